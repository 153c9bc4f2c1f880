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
	"github.com/capo-candor/candor/pkg/creates"
)

// remove takes a control plane out of the load balancer, then deletes the OpenStackServer.
// It works without the Machine, the Cluster and the OpenStackCluster.
func (s *subject) remove(ctx context.Context) *cause.Cause {
	if s.Pause == report.Orphaned {
		// What it has in the cloud is another management cluster's now.
		return s.deleteServer(ctx)
	}
	for _, step := range []func(context.Context) *cause.Cause{s.restoreServer, s.removeIngress, s.deleteServer, s.awaitLateMembers} {
		if why := step(ctx); why != nil {
			return why
		}
	}
	return nil
}

// restoreServer makes an OpenStackServer that was lost before the deletion reached it, since only that can clean up.
func (s *subject) restoreServer(ctx context.Context) *cause.Cause {
	id := knownServerID(s.machine)
	lost := s.server == nil && id != "" && creates.TokenOf(s.machine) != "" && !s.record.deletionIsUnderWay
	if !lost || kube.Abandoned(s.machine) {
		return nil
	}
	why := s.ensureServer(ctx)
	if why == nil || why.Inconclusive() && s.graceLeft() > 0 {
		// Status must not tell of a deletion until there is something to delete.
		s.Interrupt(s.Timers.BusyPollInterval)
		return cause.Deleting()
	}
	s.Events.Warn(ctx, s.machine, api.LeftBehindEvent,
		"The OpenStackServer was lost. Left in OpenStack, if they still exist: server %s, with its ports and volumes.", id)
	return nil
}

func (s *subject) graceLeft() time.Duration {
	return s.Timers.CleanupGrace - s.Clock.Since(s.machine.DeletionTimestamp.Time)
}

// deleteServer names the version of a server that has no finalizer yet, or the API server would overlook one that is added meanwhile.
func (s *subject) deleteServer(ctx context.Context) *cause.Cause {
	if s.server == nil || !s.server.DeletionTimestamp.IsZero() {
		return nil
	}
	seen := client.Preconditions{UID: &s.server.UID}
	if !controllerutil.ContainsFinalizer(s.server, infrav1alpha1.OpenStackServerFinalizer) {
		seen.ResourceVersion = &s.server.ResourceVersion
	}
	return s.ExplainWrite("delete the OpenStackServer", client.IgnoreNotFound(s.Client.Delete(ctx, s.server, seen)))
}

// removeIngress gives up after the grace period: a broken load balancer must not keep a server alive.
func (s *subject) removeIngress(ctx context.Context) *cause.Cause {
	var why *cause.Cause
	switch cluster := s.openStackCluster; {
	case !s.controlPlane() || cluster == nil:
		return nil
	case s.ingressIsDone():
	case usesLoadBalancer(cluster):
		why = s.withCloud(ctx, ingress.removeMembers)
	case usesFloatingIP(cluster) && s.hadAddress() && s.server != nil && s.server.DeletionTimestamp.IsZero():
		why = s.withCloud(ctx, ingress.leaveFloatingIP)
	default:
		return nil
	}

	s.found.ingressChecked = true
	if left := s.graceLeft(); why != nil && (s.Interrupted() || left > 0 && !kube.Abandoned(s.machine)) {
		s.found.ingress = why
		s.Recheck(left)
		return why
	}
	s.found.ingress = cause.Deleting()
	if why != nil {
		return s.giveUpOnIngress(ctx, why)
	}
	s.memory.ingressIsGone = true
	return nil
}

func (s *subject) ingressIsDone() bool { return s.memory.ingressIsGone || s.record.ingress.GivenUp }

// giveUpOnIngress fails only for a lost race with another writer, since the server must go.
func (s *subject) giveUpOnIngress(ctx context.Context, why *cause.Cause) *cause.Cause {
	address := endpointAddress(s.openStackCluster)
	switch {
	case usesLoadBalancer(s.openStackCluster):
		s.leaveMembers(ctx, why)
	case s.releasesAddress():
		s.Events.Warn(ctx, s.machine, api.LeftBehindEvent, "Left in OpenStack, if it exists: floating IP %s. %s", address, why.EventText())
	default:
		// In doubt the address is kept.
		if failed := s.setKeptAddress(ctx, address); s.Interrupted() {
			return failed
		}
	}
	s.record.ingress.GivenUp = true
	if failed := s.storeRecord(ctx); s.Interrupted() {
		return failed
	}
	return nil
}

// awaitLateMembers holds back the end of a deletion while a member may still appear, and removes one that does.
func (s *subject) awaitLateMembers(ctx context.Context) *cause.Cause {
	if s.server != nil || len(s.record.creates.Unconfirmed) == 0 || s.openStackCluster == nil || !usesLoadBalancer(s.openStackCluster) {
		return nil
	}
	now, window := s.Clock.Now(), s.Timers.LateCreateWindow
	withinGrace := s.record.creates.MayLandFor(now, window+s.Timers.CleanupGrace) > 0
	why := s.withCloud(ctx, ingress.removeMembers)
	if left := s.record.creates.MayLandFor(now, window); why == nil && left > 0 {
		why = cause.AwaitingLateCreate(window).RetryIn(min(left, s.Timers.RetryMaxDelay))
	}
	if why == nil || s.Interrupted() || withinGrace && !kube.Abandoned(s.machine) {
		return why
	}
	s.leaveMembers(ctx, why)
	return nil
}

func (s *subject) leaveMembers(ctx context.Context, why *cause.Cause) {
	var members []string
	for _, pool := range s.balancerPools() {
		members = append(members, "load balancer member "+pool.memberName)
	}
	s.Events.Warn(ctx, s.machine, api.LeftBehindEvent, "Left in OpenStack, if it exists: %s. %s", strings.Join(members, ", "), why.EventText())
}
