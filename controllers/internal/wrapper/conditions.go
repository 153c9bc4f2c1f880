package wrapper

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/stock"
)

// SetNotReady shows a cause, and makes upstream's condition for readiness False if upstream has not.
func SetNotReady(object report.Object, ready clusterv1beta1.ConditionType, why *cause.Cause) {
	report.Set(object, api.ResourcesReadyCondition, why)
	if stocks := report.Get(object, ready); stocks == nil || stocks.Status != corev1.ConditionFalse {
		report.Put(object, clusterv1beta1.Condition{Type: ready, Status: corev1.ConditionFalse, Reason: infrav1.OpenStackErrorReason})
	}
	Reword(object, why)
}

// Reword puts the cause's words in place of upstream's, which hold whole HTTP answers. Upstream's reasons stay.
func Reword(object report.Object, why *cause.Cause) {
	for _, condition := range slices.Clone(object.GetConditions()) {
		if condition.Status != corev1.ConditionFalse || !stock.WritesClusterCondition(condition.Type) {
			continue
		}
		if why.IsWait() && condition.Type == api.ReadyCondition {
			condition.Reason = why.Reason
		}
		condition.Message, condition.Severity = why.Message, why.Entry().Severity()
		report.Put(object, condition)
	}
}
