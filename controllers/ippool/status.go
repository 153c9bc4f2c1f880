package ippool

import (
	"context"
	"slices"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
)

const poolReady = infrav1alpha1.OpenstackFloatingIPPoolReadyCondition

// prepareDraft makes what the draft says of readiness upstream's verdict in this very reconcile.
func (s *subject) prepareDraft() { report.Remove(s.draft(), poolReady) }

func (s *subject) upstreamCallsItFull() bool {
	return conditions.GetReason(s.draft(), poolReady) == infrav1alpha1.MaxIPsReachedReason
}

// ShowPause implements reconcile.Subject. A paused pool says nothing.
func (s *subject) ShowPause() {}

// ShowSlow implements reconcile.Subject.
func (s *subject) ShowSlow(why *cause.Cause) {
	if report.Shown(s.pool) == nil {
		s.show(s.pool, why)
	}
}

// ShowRefusal implements reconcile.Subject.
func (s *subject) ShowRefusal(why *cause.Cause) { s.show(s.pool, why) }

// ShowResult implements reconcile.Subject.
func (s *subject) ShowResult(why *cause.Cause) { s.show(s.draft(), why) }

func (s *subject) show(draft *infrav1alpha1.OpenStackFloatingIPPool, why *cause.Cause) {
	next := draft.DeepCopy()
	if why == nil {
		report.Set(next, api.ResourcesReadyCondition, nil)
		report.Set(next, poolReady, nil)
	} else {
		wrapper.SetNotReady(next, poolReady, why)
	}
	report.SetAccess(next, why)
	// Upstream has these in a new order every time, and repeats an address after a failed write.
	next.Status.AvailableIPs = sortedSet(next.Status.AvailableIPs)
	next.Status.ClaimedIPs = sortedSet(next.Status.ClaimedIPs)
	s.pool.Status = next.Status
}

// storeRetained puts an address that the pool keeps into the status, which is its only record once its IPAddress is gone.
func (s *subject) storeRetained(ctx context.Context, address string) error {
	status := &s.pool.Status
	if !slices.Contains(s.draft().Status.AvailableIPs, address) || slices.Contains(status.AvailableIPs, address) {
		return nil
	}
	return s.SetStatus(ctx, func() {
		status.AvailableIPs = sortedSet(append(status.AvailableIPs, address))
		status.ClaimedIPs = sortedSet(slices.DeleteFunc(status.ClaimedIPs, func(claimed string) bool { return claimed == address }))
	})
}

func sortedSet(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// Announce implements reconcile.Subject.
func (s *subject) Announce(ctx context.Context, before report.Object, why *cause.Cause) error {
	report.LogChange(ctx, before, s.pool, why)
	s.EmitChange(s.pool, report.Problem(before), why)
	return nil
}
