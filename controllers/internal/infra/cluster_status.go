package infra

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/stock"
)

// verdict is what a pass has found.
type verdict struct {
	why *cause.Cause
	// serves keeps Ready True all the same.
	serves bool
}

// serves is the rule for Ready, without which Cluster API stops its health checks: a cluster that has served loses it
// only while its endpoint is known to be lost. That lasts until upstream has been through all of the endpoint again.
func (c *clusterPass) serves(draft *infrav1.OpenStackCluster) bool {
	wasLost := !report.IsTrue(c.infra, api.ReadyCondition) && conditions.IsFalse(c.infra, infrav1.APIEndpointReadyCondition)
	lost := (c.endpointLost || wasLost) && !report.IsTrue(draft, infrav1.APIEndpointReadyCondition)
	return draft.Status.Ready && !lost && !c.deleting()
}

// clusterStatus returns the draft's status with conditions fit to show.
func clusterStatus(stored, draft *infrav1.OpenStackCluster, v verdict) infrav1.OpenStackClusterStatus {
	next := draft.DeepCopy()
	status := &next.Status
	if was, is := stored.Status.Network, status.Network; v.why != nil && was != nil && is != nil && was.ID == is.ID && len(is.Subnets) == 0 {
		// Upstream empties the subnets before it looks them up, and machines need them.
		status.Network = was
	}
	if v.serves {
		status.FailureReason, status.FailureMessage = nil, nil
	}
	switch passing := v.why.Inconclusive() || v.why != nil && v.why.Entry().Kind == cause.Progress; {
	case v.serves && passing && report.IsTrue(stored, api.ReadyCondition):
		// Neither an outage nor a busy load balancer says anything against a working cluster.
		status.Conditions = slices.Clone(stored.Status.Conditions)
	case v.serves || v.why == nil:
		report.Set(next, api.ResourcesReadyCondition, v.why)
		report.Put(next, clusterv1beta1.Condition{Type: api.ReadyCondition, Status: corev1.ConditionTrue, Message: cmp.Or(v.why, &cause.Cause{}).Message})
		if v.why != nil {
			reword(next, v.why)
		}
	default:
		setNotReady(next, api.ReadyCondition, v.why)
		if status.FailureMessage != nil {
			status.FailureMessage = &v.why.Message
		}
	}
	report.SetAccess(next, v.why)
	report.KeepTimes(status.Conditions, stored.Status.Conditions)
	return *status
}

func setNotReady(object report.Object, ready clusterv1beta1.ConditionType, why *cause.Cause) {
	report.Set(object, api.ResourcesReadyCondition, why)
	if stocks := report.Get(object, ready); stocks == nil || stocks.Status != corev1.ConditionFalse {
		report.Put(object, clusterv1beta1.Condition{Type: ready, Status: corev1.ConditionFalse, Reason: infrav1.OpenStackErrorReason})
	}
	reword(object, why)
}

// reword puts the cause's words in place of upstream's, which hold whole HTTP answers. Upstream's reasons stay.
func reword(object report.Object, why *cause.Cause) {
	for _, condition := range slices.Clone(object.GetConditions()) {
		if condition.Status != corev1.ConditionFalse || !stock.WritesClusterCondition(condition.Type) {
			continue
		}
		if why.Entry().Kind == cause.Progress && condition.Type == api.ReadyCondition {
			condition.Reason = why.Reason
		}
		condition.Message, condition.Severity = why.Message, why.Entry().Severity()
		report.Put(object, condition)
	}
}

// report stores the status, and then logs and announces it.
func (c *clusterPass) report(ctx context.Context, v verdict, draft *infrav1.OpenStackCluster) error {
	before := c.infra.DeepCopy()
	if err := storeStatus(ctx, c.pass, &c.infra.Status, clusterStatus(before, draft, v)); err != nil {
		return err
	}
	logChange(ctx, before, c.infra, v.why)
	return c.announce(ctx, v.why)
}

// reportSlow runs in the middle of upstream's reconcile, so it stores nothing of the draft.
func (c *clusterPass) reportSlow(ctx context.Context, why *cause.Cause) {
	if known := storedCause(c.infra); known == nil || known.Entry().Kind == cause.Progress {
		_ = c.report(ctx, verdict{why: why, serves: c.serves(c.infra)}, c.infra) // If this write fails, so does the pass's own.
	}
}
