package report

import (
	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// SetSlow says that a request is still awaited, and reports whether that is news. It is less than any
// problem that is known already, or a retry on a slow cloud would hide what the machine is retrying for.
func SetSlow(object Object, phase Phase, why *cause.Cause) bool {
	known := Problem(object)
	if known != nil && (known.Message == why.Message || known.Reason != why.Reason && (known.Inconclusive() || phase == Creating)) {
		return false
	}
	SetAccess(object, why)
	ready := CauseIn(object, api.ReadyCondition)
	if ready != nil && ready.Entry().Kind == cause.Problem || phase != Removing && IsTrue(object, api.ReadyCondition) {
		return true
	}
	if phase == Served {
		Doubt(object, why)
		return true
	}
	Set(object, api.ReadyCondition, why)
	if phase != Existing || !IsTrue(object, api.InstanceReadyCondition) {
		SetInstance(object, phase, why)
	}
	return true
}
