// Package report words a cause as conditions and Events, alike for every kind.
package report

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Object is one of CAPO's objects with conditions.
type Object = conditions.Setter

// Set makes a condition False for a cause, and True for none.
func Set(object Object, conditionType clusterv1beta1.ConditionType, why *cause.Cause) {
	if why == nil {
		Put(object, clusterv1beta1.Condition{Type: conditionType, Status: corev1.ConditionTrue})
		return
	}
	setFalse(object, conditionType, why.Reason, why)
}

func setFalse(object Object, conditionType clusterv1beta1.ConditionType, reason string, why *cause.Cause) {
	Put(object, clusterv1beta1.Condition{
		Type:     conditionType,
		Status:   corev1.ConditionFalse,
		Reason:   reason,
		Message:  why.Message,
		Severity: why.Entry().Severity(),
	})
}

// Doubt reports an outage on a machine that has served. True stays, and the rest
// becomes Unknown: the server may be well by now, and a health check would act on a False.
func Doubt(object Object, why *cause.Cause) {
	reasons := map[clusterv1beta1.ConditionType]string{api.ReadyCondition: why.Reason, api.InstanceReadyCondition: coarseReason(Existing, why)}
	for conditionType, reason := range reasons {
		if !IsTrue(object, conditionType) {
			Put(object, clusterv1beta1.Condition{Type: conditionType, Status: corev1.ConditionUnknown, Reason: reason, Message: why.Message})
		}
	}
}

// Put stores a condition. Its time tells since when the reason has held, whatever the message.
func Put(object Object, condition clusterv1beta1.Condition) {
	condition.LastTransitionTime = metav1.NewTime(time.Now().Truncate(time.Second))
	if old := conditions.Get(object, condition.Type); old != nil && old.Status == condition.Status && old.Reason == condition.Reason {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	conditions.Delete(object, condition.Type)
	conditions.SetWithCustomLastTransitionTime(object, &condition)
}

// KeepTimes undoes the new time of a condition that a reconcile changed and then changed back.
func KeepTimes(now, stored clusterv1beta1.Conditions) {
	for i := range now {
		for _, old := range stored {
			if old.Type == now[i].Type && old.Status == now[i].Status && old.Reason == now[i].Reason {
				now[i].LastTransitionTime = old.LastTransitionTime
			}
		}
	}
}

// Get returns a condition, or nil.
func Get(object Object, conditionType clusterv1beta1.ConditionType) *clusterv1beta1.Condition {
	return conditions.Get(object, conditionType)
}

// IsTrue reports whether a condition is present and True.
func IsTrue(object Object, conditionType clusterv1beta1.ConditionType) bool {
	return conditions.IsTrue(object, conditionType)
}

// CauseIn reads a cause back from a condition. It is nil if that is absent, True, or says nothing that Candor would.
func CauseIn(object Object, conditionType clusterv1beta1.ConditionType) *cause.Cause {
	condition := conditions.Get(object, conditionType)
	if condition == nil || condition.Status == corev1.ConditionTrue || condition.Message == "" {
		return nil
	}
	if _, known := cause.Describe(condition.Reason); !known {
		return nil
	}
	return &cause.Cause{Reason: condition.Reason, Message: condition.Message, Repeated: cause.IsRepeated(*condition)}
}

// Phase is the part of its life that an instance is in.
type Phase int

// The phases.
const (
	Creating Phase = iota
	Existing
	// Served is Existing for a server that has been ready.
	Served
	Removing
)

// SetInstance sets InstanceReady, under the coarse reasons that stock uses and alerts match.
func SetInstance(object Object, phase Phase, why *cause.Cause) {
	if why == nil {
		Set(object, api.InstanceReadyCondition, nil)
		return
	}
	setFalse(object, api.InstanceReadyCondition, coarseReason(phase, why), why)
}

func coarseReason(phase Phase, why *cause.Cause) string {
	switch why.Reason {
	case api.WaitingForClusterInfrastructureReason, api.WaitingForBootstrapDataReason, api.InvalidMachineSpecReason, api.DeletingReason:
		return why.Reason
	case api.InstanceDeletedReason:
		return infrav1.InstanceNotFoundReason
	case api.NoValidHostReason, api.InstanceStateErrorReason:
		return infrav1.InstanceStateErrorReason
	}
	switch {
	case why.Reason == api.CloudSlowReason && phase == Removing:
		return api.DeletingReason
	case why.IsWait(), why.Reason == api.CloudSlowReason:
		return infrav1.InstanceNotReadyReason
	case phase == Creating:
		return infrav1.InstanceCreateFailedReason
	case phase == Removing:
		return infrav1.InstanceDeleteFailedReason
	case why.Inconclusive():
		return infrav1.OpenStackErrorReason
	default:
		return infrav1.InstanceNotReadyReason
	}
}

// SetAccess sets the two conditions that tell whether the cloud can be asked.
func SetAccess(object Object, why *cause.Cause) {
	switch {
	case !why.Inconclusive():
		Set(object, api.AuthenticatedCondition, nil)
		Set(object, api.CloudReachableCondition, nil)
	case why.Entry().Kind == cause.Credentials:
		Set(object, api.AuthenticatedCondition, why)
		Set(object, api.CloudReachableCondition, why)
	case why.Reason != api.KubernetesErrorReason:
		// An outage says nothing of the credentials, so an earlier rejection may be out of date.
		if !IsTrue(object, api.AuthenticatedCondition) {
			conditions.Delete(object, api.AuthenticatedCondition)
		}
		Set(object, api.CloudReachableCondition, why)
	}
}

// Remove takes a condition away.
func Remove(object Object, conditionType clusterv1beta1.ConditionType) {
	conditions.Delete(object, conditionType)
}

// Shown returns what holds an object up according to its conditions, or nil.
func Shown(object Object) *cause.Cause {
	return cmp.Or(CauseIn(object, api.CloudReachableCondition), CauseIn(object, causeCondition(object)))
}

// Problem is Shown, but nil for an ordinary wait.
func Problem(object Object) *cause.Cause {
	if why := Shown(object); !why.IsWait() {
		return why
	}
	return nil
}

// HasFailed reports whether the object shows a problem other than a slow answer.
func HasFailed(object Object) bool {
	why := Problem(object)
	return why != nil && why.Reason != api.CloudSlowReason
}

// causeCondition is the one that carries the specific cause. The Ready of a cluster or pool keeps stock's reasons.
func causeCondition(object Object) clusterv1beta1.ConditionType {
	switch object.(type) {
	case *infrav1.OpenStackCluster, *infrav1alpha1.OpenStackFloatingIPPool:
		return api.ResourcesReadyCondition
	default:
		return api.ReadyCondition
	}
}
