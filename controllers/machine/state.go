package machine

import (
	"cmp"
	"context"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capoerrors "sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/errors"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// reconcileMachineState copies what the server says to the machine, and reports whether
// the server is ready. It runs before any wait for the server, so that no cause stays behind there.
func reconcileMachineState(machine *infrav1.OpenStackMachine, server *infrav1alpha1.OpenStackServer) (serverReady bool) {
	status := &machine.Status
	if !reported(server) {
		// Stock's words are not copied, since they may hold user data. What the machine says stands until the server is judged.
		if !hasVerdict(machine) {
			hold(machine, report.Creating, waitForServer(server, report.Provisioning()))
		}
		return false
	}
	copyConditions(machine, server, api.AuthenticatedCondition, api.CloudReachableCondition, api.FloatingAddressFromPoolReadyCondition)
	why := report.CauseIn(server, api.ReadyCondition)
	if why == nil && len(server.Status.Addresses) == 0 {
		// That Ready is stock's, which stores no addresses, and an outage has kept Candor from seeing the server.
		why = report.CauseIn(server, api.CloudReachableCondition)
	}
	if why.Inconclusive() && server.DeletionTimestamp.IsZero() && report.IsTrue(machine, api.ReadyCondition) {
		return false
	}
	if id := kube.ProvidedID(machine); id != "" && id != ptr.Deref(server.Status.InstanceID, id) {
		hold(machine, report.Existing, cause.New(api.InstanceDeletedReason, "The server in the machine's providerID was deleted, and stock CAPO built another in its place"))
		return false
	}

	// A server that is on its way out may be that of an earlier machine of this name.
	if server.DeletionTimestamp.IsZero() || status.InstanceID != nil {
		status.InstanceID = cmp.Or(server.Status.InstanceID, status.InstanceID)
		status.InstanceState = server.Status.InstanceState
	}
	if server.Annotations[api.FailedBuildAnnotation] != "" && kube.ProvidedID(machine) == "" {
		// A failed build's server is deleted, and must not count as the machine's.
		status.InstanceID = server.Status.InstanceID
	}
	if len(server.Status.Addresses) > 0 {
		status.Addresses = server.Status.Addresses
	}
	copyConditions(machine, server, api.InstanceReadyCondition)
	judgeFailure(machine, server, why)
	if why != nil {
		lower(machine, why)
	}
	return why == nil && server.Status.InstanceID != nil && server.DeletionTimestamp.IsZero()
}

// needsFreshServer reports whether the cache's OpenStackServer, or its absence, would lower the machine's verdict.
func needsFreshServer(machine *infrav1.OpenStackMachine, server *infrav1alpha1.OpenStackServer) bool {
	if server == nil {
		// The cache may also lack one that was created a moment ago, which a deletion must not miss.
		return knownServerID(machine) != "" || !machine.DeletionTimestamp.IsZero()
	}
	judged := machine.DeepCopy()
	reconcileMachineState(judged, server)
	return kube.ProvidedID(machine) != "" && machine.DeletionTimestamp.IsZero() &&
		conditions.GetReason(judged, api.ReadyCondition) != conditions.GetReason(machine, api.ReadyCondition)
}

// reported tells whether the server's conditions are Candor's. Stock writes no
// Paused condition, and only stock writes ERROR without an ID.
func reported(server *infrav1alpha1.OpenStackServer) bool {
	frozen := server.Status.InstanceID == nil && server.Status.InstanceState != nil
	return report.Get(server, api.PausedCondition) != nil && !report.IsPaused(server) && !frozen &&
		(report.IsTrue(server, api.ReadyCondition) || report.CauseIn(server, api.ReadyCondition) != nil)
}

// waitForServer returns the ordinary wait, unless the server alone is paused and that wait would never end.
func waitForServer(server *infrav1alpha1.OpenStackServer, ordinary *cause.Cause) *cause.Cause {
	if annotations.HasPaused(server) {
		return cause.New(api.PausedReason, "The machine's OpenStackServer has the %s annotation", clusterv1.PausedAnnotation)
	}
	return ordinary
}

func hasVerdict(machine *infrav1.OpenStackMachine) bool {
	return report.IsTrue(machine, api.ReadyCondition) || report.CauseIn(machine, api.ReadyCondition) != nil && machine.Status.InstanceID != nil
}

func copyConditions(machine *infrav1.OpenStackMachine, server *infrav1alpha1.OpenStackServer, types ...clusterv1beta1.ConditionType) {
	for _, conditionType := range types {
		condition := report.Get(server, conditionType)
		if condition == nil {
			report.Remove(machine, conditionType)
			continue
		}
		// Stock has one reason for a vanished server on the server, and another on the machine.
		if condition.Reason == infrav1.InstanceNotFoundReason {
			condition.Reason = infrav1.InstanceDeletedReason
		}
		report.Put(machine, *condition)
	}
}

// judgeFailure marks only a vanished server and a build that ended in ERROR for good, and takes the mark back if the server returns.
func judgeFailure(machine *infrav1.OpenStackMachine, server *infrav1alpha1.OpenStackServer, why *cause.Cause) {
	status := &machine.Status
	state := ptr.Deref(server.Status.InstanceState, "")
	// After a rollback, stock's verdict on a build that is being repeated may still stand.
	final := kube.ProvidedID(machine) == "" && !server.Status.Ready && server.Annotations[api.FailedBuildAnnotation] == ""
	switch {
	case why.Inconclusive() || !server.DeletionTimestamp.IsZero():
	case why != nil && (why.Reason == api.InstanceDeletedReason || state == infrav1.InstanceStateError && final && why.Entry().Retry == cause.Never):
		status.FailureReason, status.FailureMessage = ptr.To(capoerrors.DeprecatedCAPIUpdateMachineError), &why.Message
	default:
		status.FailureReason, status.FailureMessage = nil, nil
	}
}

// hold reports a cause that keeps the instance from being made or deleted.
func hold(machine *infrav1.OpenStackMachine, phase report.Phase, why *cause.Cause) {
	// A machine with a providerID never goes back to a wait for its owners, whatever a cache says of them.
	waitsAgain := why.Entry().Kind == cause.Progress && kube.ProvidedID(machine) != "" && hasVerdict(machine)
	if phase != report.Removing && (waitsAgain || why.Inconclusive() && report.IsTrue(machine, api.ReadyCondition)) {
		return
	}
	report.SetInstance(machine, phase, why)
	lower(machine, why)
}

// lower says why the machine is not ready.
func lower(machine *infrav1.OpenStackMachine, why *cause.Cause) {
	if why.Inconclusive() && phaseOf(machine) == report.Served {
		report.Doubt(machine, why)
	} else {
		report.Set(machine, api.ReadyCondition, why)
	}
	machine.Status.Ready = report.IsTrue(machine, api.ReadyCondition)
}

func phaseOf(machine *infrav1.OpenStackMachine) report.Phase {
	switch {
	case !machine.DeletionTimestamp.IsZero():
		return report.Removing
	case kube.ProvidedID(machine) != "":
		return report.Served
	default:
		return report.Existing
	}
}

// holdReady reports a cause that arises once the instance runs. Neither an outage nor
// a wait, such as for a member that is put back, says anything about the server, so a True stays.
func holdReady(machine *infrav1.OpenStackMachine, why *cause.Cause) {
	if why.Inconclusive() {
		report.SetAccess(machine, why)
	}
	noNews := why.Inconclusive() || why.Entry().Kind == cause.Progress
	if !noNews || !report.IsTrue(machine, api.ReadyCondition) {
		lower(machine, why)
	}
}

// announce logs, and emits the Events for, this controller's own causes. The server controller does so for the server's.
func (p *pass) announce(ctx context.Context, own *cause.Cause) {
	if own != nil || p.machine.Status.Ready && report.Problem(p.machine) == nil {
		report.LogChange(ctx, p.stored, p.machine, own, knownServerID(p.machine))
	}
	before := p.memory.problem
	if stored := report.Problem(p.stored); before == nil && own != nil && stored != nil && stored.Reason == own.Reason {
		// An earlier manager has announced it.
		before = stored
	}
	p.memory.problem = nil
	switch {
	case own != nil && own.Entry().Kind != cause.Progress:
		p.memory.problem = own
	case report.Problem(p.machine) != nil || p.ingressRemoved():
		// The server's problem has taken over, or the deletion has given up. Neither is a recovery.
		return
	}
	p.Events.Change(p.machine, !p.machine.DeletionTimestamp.IsZero(), &p.memory.events, before, own)
}
