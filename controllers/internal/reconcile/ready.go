package reconcile

import (
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// Stands is the Ready rule: it reports whether a condition keeps its value despite a cause.
//
// An outage, or credentials that do not work, say nothing about the object. So a True stands, since a health check would
// act on a False. The failure of a server that never served stands too, since the outage does not mend it.
func Stands(object report.Object, condition clusterv1beta1.ConditionType, phase report.Phase, why *cause.Cause) bool {
	if !why.Inconclusive() || phase == report.Removing {
		return false
	}
	return report.IsTrue(object, condition) || phase == report.Existing && showsProblem(object, condition)
}

// StandsThroughWait is Stands for a cause that concerns only the way to what serves, such as a busy load balancer.
// An ordinary wait then leaves a True alone as well.
func StandsThroughWait(object report.Object, condition clusterv1beta1.ConditionType, why *cause.Cause) bool {
	return why.IsWait() && report.IsTrue(object, condition) || Stands(object, condition, report.Served, why)
}

// SetReady sets a machine's or a server's Ready by the rule, and reports whether it now carries the cause as its verdict.
func SetReady(object report.Object, phase report.Phase, why *cause.Cause) (judged bool) {
	switch {
	case Stands(object, api.ReadyCondition, phase, why):
		return false
	case why.Inconclusive() && phase == report.Served:
		report.Doubt(object, why)
		return false
	default:
		report.Set(object, api.ReadyCondition, why)
		return true
	}
}

// SetSlow says on a machine or server that an answer is still awaited, and reports whether that is news.
// It gives way to what is known already, or a retry on a slow cloud would hide what the machine is retrying for.
func SetSlow(object report.Object, phase report.Phase, why *cause.Cause) (news bool) {
	if known := report.Problem(object); known != nil {
		otherTrouble := known.Reason != why.Reason && (known.Inconclusive() || phase == report.Creating)
		if otherTrouble || known.Message == why.Message {
			return false
		}
	}
	report.SetAccess(object, why)
	if showsProblem(object, api.ReadyCondition) {
		return true
	}
	judged := SetReady(object, phase, why)
	if judged && (phase == report.Removing || !report.IsTrue(object, api.InstanceReadyCondition)) {
		report.SetInstance(object, phase, why)
	}
	return true
}

func showsProblem(object report.Object, condition clusterv1beta1.ConditionType) bool {
	shown := report.CauseIn(object, condition)
	return shown != nil && shown.Entry().Kind == cause.Problem
}
