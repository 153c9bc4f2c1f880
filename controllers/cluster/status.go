package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
)

// prepareDraft changes the status that upstream starts from.
func (s *subject) prepareDraft() {
	draft := s.draft()
	// What Ready says in the draft is then upstream's verdict in this very reconcile.
	report.Remove(draft, api.ReadyCondition)
	if s.Deleting() && draft.Status.Network == nil {
		// Without one, upstream waits for the bastion to go and never deletes it.
		draft.Status.Network = &infrav1.NetworkStatusWithSubnets{}
	}
}

// forgetBastionAddress has the next reconcile give the bastion another.
func (s *subject) forgetBastionAddress() { s.draft().Status.Bastion.FloatingIP = "" }

// forgetRouter has upstream look for it by name, and not by the ID of one that is gone.
func (s *subject) forgetRouter() { s.draft().Status.Router = nil }

func (s *subject) showFirstStatus(ctx context.Context) *cause.Cause {
	if len(s.infra.Status.Conditions) > 0 {
		return nil
	}
	why := cause.New(api.ProvisioningReason, "Asking OpenStack for the cluster's network, security groups and API endpoint")
	return s.ExplainWrite("update the OpenStackCluster's status", s.SetStatus(ctx, func() { s.show(s.infra, why) }))
}

// ShowPause implements reconcile.Subject. As in stock, a paused cluster says nothing.
func (s *subject) ShowPause() {}

// ShowSlow implements reconcile.Subject.
func (s *subject) ShowSlow(why *cause.Cause) {
	if report.Problem(s.infra) == nil {
		s.show(s.infra, why)
	}
}

// ShowRefusal implements reconcile.Subject.
func (s *subject) ShowRefusal(why *cause.Cause) { s.show(s.infra, why) }

// ShowResult implements reconcile.Subject.
func (s *subject) ShowResult(why *cause.Cause) {
	draft := s.draft()
	if s.endpoint() == "" {
		// Cluster API must not see the infrastructure ready before its endpoint.
		draft.Status.Ready, draft.Status.Initialization = s.infra.Status.Ready, s.infra.Status.Initialization
	}
	s.show(draft, cause.FirstProblem(why, s.serversCause))
	report.SetNotices(s.infra, s.drift, s.infra.Spec.IdentityRef.Name)
}

// serves is the rule for Ready, without which Cluster API stops its health checks: a cluster that has served loses it
// only while its endpoint is known to be lost. That lasts until upstream has been through all of the endpoint again.
func (s *subject) serves(draft *infrav1.OpenStackCluster) bool {
	wasLost := !report.IsTrue(s.infra, api.ReadyCondition) && conditions.IsFalse(s.infra, infrav1.APIEndpointReadyCondition)
	lost := (s.endpointLost || wasLost) && !report.IsTrue(draft, infrav1.APIEndpointReadyCondition)
	return draft.Status.Ready && !lost && !s.Deleting()
}

func (s *subject) show(draft *infrav1.OpenStackCluster, why *cause.Cause) {
	s.infra.Status = nextStatus(s.infra, draft, why, s.serves(draft))
}

// nextStatus returns the draft's status with conditions fit to show. serves keeps Ready True whatever the cause.
func nextStatus(stored, draft *infrav1.OpenStackCluster, why *cause.Cause, serves bool) infrav1.OpenStackClusterStatus {
	next := draft.DeepCopy()
	status := &next.Status
	if was, is := stored.Status.Network, status.Network; why != nil && was != nil && is != nil && was.ID == is.ID && len(is.Subnets) == 0 {
		// Upstream empties the subnets before it looks them up, and machines need them.
		status.Network = was
	}
	if serves {
		status.FailureReason, status.FailureMessage = nil, nil
	}
	switch {
	case why == nil:
		report.Set(next, api.ResourcesReadyCondition, nil)
		report.Set(next, api.ReadyCondition, nil)
	case serves && reconcile.StandsThroughWait(stored, api.ReadyCondition, why):
		status.Conditions = slices.Clone(stored.Status.Conditions)
	case serves:
		report.Set(next, api.ResourcesReadyCondition, why)
		report.Put(next, clusterv1beta1.Condition{Type: api.ReadyCondition, Status: corev1.ConditionTrue, Message: why.Message})
		wrapper.Reword(next, why)
	default:
		wrapper.SetNotReady(next, api.ReadyCondition, why)
		if status.FailureMessage != nil {
			status.FailureMessage = &why.Message
		}
	}
	report.SetAccess(next, why)
	return *status
}

// Announce implements reconcile.Subject.
func (s *subject) Announce(ctx context.Context, before report.Object, why *cause.Cause) error {
	why = cause.FirstProblem(why, s.serversCause)
	report.LogChange(ctx, before, s.infra, why)
	s.Events.Notices(ctx, s.infra, before, s.infra)
	return s.updateStandingEvent(ctx, why, report.Shown(before) != nil)
}
