package diagnosis

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/api"
)

// guest returns GuestBootstrapped if it has this status. One that a Node has overtaken does not count.
func (j *judge) guest(status corev1.ConditionStatus) *clusterv1beta1.Condition {
	conditions, _ := j.providerConditions()
	condition := find(conditions, api.GuestBootstrappedCondition)
	if condition == nil || condition.Status != status || j.machine != nil && j.machine.Status.NodeRef.IsDefined() {
		return nil
	}
	return condition
}

func (j *judge) failedBoot() *Finding {
	condition := j.guest(corev1.ConditionFalse)
	if condition == nil {
		return nil
	}
	return &Finding{Level: Unhealthy, Reason: condition.Reason, Message: condition.Message, Since: condition.LastTransitionTime.Time}
}

// lateNode counts from when the server became ready.
func (j *judge) lateNode(serverReady time.Time) *Finding {
	switch condition := j.guest(corev1.ConditionUnknown); {
	case condition == nil:
		return nil
	case j.overdue(serverReady):
		return notJoined(serverReady)
	default:
		return &Finding{Level: Pending, Reason: condition.Reason, Message: condition.Message, Since: serverReady}
	}
}

func notJoined(serverReady time.Time) *Finding {
	return unhealthy(NodeNotJoinedReason, "The server runs, but no Node has joined the cluster", "", serverReady)
}

// controlPlanesWithoutNode tells of each cluster that has control planes whether all of them lack a Node.
func controlPlanesWithoutNode(machines []Machine) map[[2]string]bool {
	without := map[[2]string]bool{}
	for _, m := range machines {
		key := [2]string{m.Namespace, m.Cluster}
		if soFar, seen := without[key]; m.Group == ControlPlaneGroup {
			without[key] = !m.Joined && (soFar || !seen)
		}
	}
	return without
}
