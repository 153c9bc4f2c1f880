package machine

import (
	"context"
	"strings"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// remove takes a control plane out of the load balancer, then deletes the OpenStackServer and
// waits for it. It works without the Machine, the Cluster and the OpenStackCluster.
func (p *pass) remove(ctx context.Context, orphaned bool) (gone bool, own *cause.Cause) {
	if p.server == nil && !orphaned {
		own = p.restoreServer(ctx)
	}
	if own == nil && !orphaned {
		own = p.removeIngress(ctx)
	}
	if own == nil && p.server != nil && p.server.DeletionTimestamp.IsZero() {
		own = p.deleteServer(ctx)
	}
	if own == nil && p.server == nil && !orphaned {
		own = p.awaitLateMembers(ctx)
	}
	switch {
	case own != nil:
		report.SetAccess(p.machine, own)
		hold(p.machine, report.Removing, own)
	case p.server == nil:
		return true, nil
	case reported(p.server) && !p.server.DeletionTimestamp.IsZero() && reportsOnDeletion(p.server):
		reconcileMachineState(p.machine, p.server)
	default:
		hold(p.machine, report.Removing, waitForServer(p.server, report.Deleting()))
	}
	return false, own
}

// restoreServer makes an OpenStackServer that was lost before the deletion reached it, since only that can clean up.
func (p *pass) restoreServer(ctx context.Context) *cause.Cause {
	id := knownServerID(p.machine)
	if id == "" || owner.Token(p.machine) == "" || reportsOnDeletion(p.machine) || p.ingressRemoved() || kube.Abandoned(p.machine) {
		return nil
	}
	why := p.ensureServer(ctx)
	if why == nil || why.Inconclusive() && p.Clock.Since(p.machine.DeletionTimestamp.Time) < p.options.CleanupGrace {
		// Status must not tell of a deletion until there is something to delete.
		p.Interrupt(p.options.PollInterval)
		return report.Deleting()
	}
	p.Events.Warn(ctx, p.machine, api.LeftBehindEvent, "The OpenStackServer was lost. Left in OpenStack, if they still exist: server %s, with its ports and volumes.", id)
	return nil
}

// deleteServer names the version of a server that has no finalizer yet, or the API server would overlook one that is added meanwhile.
func (p *pass) deleteServer(ctx context.Context) *cause.Cause {
	seen := client.Preconditions{UID: &p.server.UID}
	if !controllerutil.ContainsFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer) {
		seen.ResourceVersion = &p.server.ResourceVersion
	}
	return p.ExplainWrite("delete the OpenStackServer", client.IgnoreNotFound(p.Client.Delete(ctx, p.server, seen)))
}

// reportsOnDeletion is false while the object's conditions are still those from before its deletion.
func reportsOnDeletion(object report.Object) bool {
	instance := report.Get(object, api.InstanceReadyCondition)
	return instance != nil && (instance.Reason == api.DeletingReason || instance.Reason == api.InstanceDeleteFailedReason)
}

// removeIngress gives up after the grace period: a broken load balancer must not keep a server alive.
func (p *pass) removeIngress(ctx context.Context) *cause.Cause {
	cluster := p.openStackCluster
	if p.ingressRemoved() || !p.controlPlane() || cluster == nil {
		return nil
	}
	var why *cause.Cause
	switch {
	case usesLoadBalancer(cluster):
		why = p.withCloud(ctx, func(in ingress) *cause.Cause { return in.removeMembers(ctx) })
	case usesFloatingIP(cluster) && p.hadAddress() && p.server != nil && p.server.DeletionTimestamp.IsZero():
		why = p.withCloud(ctx, func(in ingress) *cause.Cause { return in.leaveFloatingIP(ctx) })
	default:
		return nil
	}
	left := p.options.CleanupGrace - p.Clock.Since(p.machine.DeletionTimestamp.Time)
	if why != nil && (p.Interrupted() || left > 0 && !kube.Abandoned(p.machine)) {
		report.Set(p.machine, api.APIServerIngressReadyCondition, why)
		p.Recheck(left)
		return why
	}
	report.Set(p.machine, api.APIServerIngressReadyCondition, report.Deleting())
	switch {
	case why == nil:
	case usesLoadBalancer(cluster):
		p.leaveIngress(ctx, why)
	case p.releasesAddress():
		p.Events.Warn(ctx, p.machine, api.LeftBehindEvent, "Left in OpenStack, if it exists: floating IP %s. %s", endpointAddress(cluster), why.EventText())
	default:
		// In doubt the address is kept. Only a lost race is tried again, since the server must go.
		if failed := p.setKeptAddress(ctx, endpointAddress(cluster)); p.Interrupted() {
			return failed
		}
	}
	return nil
}

// awaitLateMembers holds back the end of a deletion while a member may still appear, and removes one that does.
func (p *pass) awaitLateMembers(ctx context.Context) *cause.Cause {
	if len(p.creates.Unconfirmed) == 0 || p.openStackCluster == nil || !usesLoadBalancer(p.openStackCluster) {
		return nil
	}
	now, window := p.Clock.Now(), p.options.LateCreateWindow
	withinGrace := p.creates.MayLandFor(now, window+p.options.CleanupGrace) > 0
	why := p.withCloud(ctx, func(in ingress) *cause.Cause { return in.removeMembers(ctx) })
	if left := p.creates.MayLandFor(now, window); why == nil && left > 0 {
		why = report.AwaitingLateCreate(window).RetryIn(min(left, p.options.RetryMaxDelay))
	}
	if why == nil || p.Interrupted() || withinGrace && !kube.Abandoned(p.machine) {
		return why
	}
	p.leaveIngress(ctx, why)
	return nil
}

func (p *pass) leaveIngress(ctx context.Context, why *cause.Cause) {
	p.Events.Warn(ctx, p.machine, api.LeftBehindEvent, "Left in OpenStack, if it exists: %s. %s", p.ingressNames(), why.EventText())
}

// ingressRemoved reports whether a deletion is past the members.
func (p *pass) ingressRemoved() bool {
	stored := report.CauseIn(p.machine, api.APIServerIngressReadyCondition)
	return stored != nil && stored.Reason == api.DeletingReason
}

func (p *pass) ingressNames() string {
	var members []string
	for _, pool := range p.pools() {
		members = append(members, "load balancer member "+pool.memberName)
	}
	return strings.Join(members, ", ")
}
