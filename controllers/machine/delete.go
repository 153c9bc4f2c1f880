package machine

import (
	"context"
	"strings"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// remove takes a control plane out of the API endpoint, then deletes the OpenStackServer and
// waits for it. It works without the Machine, the Cluster and the OpenStackCluster.
func (p *pass) remove(ctx context.Context, orphaned bool) (gone bool, own *cause.Cause) {
	if p.server == nil {
		// The cache may not have a server yet that was created a moment ago.
		var err error
		if p.server, err = kube.Find[infrav1alpha1.OpenStackServer](ctx, p.Store.Live, p.key.Namespace, p.key.Name); err != nil {
			own = cause.OfKubernetes("read the OpenStackServer", err)
		}
	}
	if own == nil && !orphaned {
		own = p.removeIngress(ctx)
	}
	if own == nil && p.server != nil && p.server.DeletionTimestamp.IsZero() {
		own = p.deleteServer(ctx)
	}
	if own == nil && p.server == nil && !orphaned {
		own = p.sweepMembers(ctx)
	}
	switch {
	case own != nil:
		report.SetAccess(p.machine, own)
		p.hold(report.Removing, own)
	case p.server == nil:
		return true, nil
	case reported(p.server) && !p.server.DeletionTimestamp.IsZero() && reportsOnDeletion(p.server):
		p.reconcileMachineState()
	default:
		p.hold(report.Removing, p.waitForServer(report.Deleting()))
	}
	return false, own
}

// deleteServer names the version of a server that has no finalizer yet, or the API server would overlook one that is added meanwhile.
func (p *pass) deleteServer(ctx context.Context) *cause.Cause {
	seen := client.Preconditions{UID: &p.server.UID}
	if !controllerutil.ContainsFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer) {
		seen.ResourceVersion = &p.server.ResourceVersion
	}
	return p.ExplainWrite("delete the OpenStackServer", client.IgnoreNotFound(p.Client.Delete(ctx, p.server, seen)))
}

// reportsOnDeletion is false while the server's conditions are still those from before its deletion.
func reportsOnDeletion(server *infrav1alpha1.OpenStackServer) bool {
	instance := report.Get(server, api.InstanceReadyCondition)
	return instance != nil && (instance.Reason == api.DeletingReason || instance.Reason == api.InstanceDeleteFailedReason)
}

// removeIngress gives up after the grace period: a broken load balancer must not keep a server alive.
func (p *pass) removeIngress(ctx context.Context) *cause.Cause {
	cluster := p.openStackCluster
	if p.ingressRemoved() || !p.controlPlane() || cluster == nil || !usesLoadBalancer(cluster) && !p.endsFloatingIP() {
		return nil
	}
	why := p.withCloud(ctx, func(in ingress) *cause.Cause {
		if usesLoadBalancer(cluster) {
			return in.removeMembers(ctx)
		}
		return in.removeFloatingIP(ctx)
	})
	left := p.options.CleanupGrace - time.Since(p.machine.DeletionTimestamp.Time)
	if why != nil && (p.Interrupted() || left > 0 && !kube.Abandoned(p.machine)) {
		report.Set(p.machine, api.APIServerIngressReadyCondition, why)
		p.Recheck(left)
		return why
	}
	report.Set(p.machine, api.APIServerIngressReadyCondition, report.Deleting())
	if why != nil {
		p.leaveIngress(why)
	}
	return nil
}

func (p *pass) leaveIngress(why *cause.Cause) {
	p.memory.memberMayLandUntil = time.Time{}
	p.Events.Warn(p.machine, api.LeftBehindEvent, "Left in OpenStack, if it exists: %s. %s", p.ingressNames(), why.EventText())
}

// ingressRemoved reports whether a deletion is past the member and the floating IP.
func (p *pass) ingressRemoved() bool {
	stored := report.CauseIn(p.machine, api.APIServerIngressReadyCondition)
	return stored != nil && stored.Reason == api.DeletingReason
}

func (p *pass) ingressNames() string {
	if !usesLoadBalancer(p.openStackCluster) {
		return "floating IP " + p.endpointAddress()
	}
	var members []string
	for _, pool := range p.pools() {
		members = append(members, "load balancer member "+pool.memberName)
	}
	return strings.Join(members, ", ")
}
