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
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

// ShowPause implements reconcile.Subject.
func (s *subject) ShowPause() { report.SetPaused(s.machine, s.Pause) }

// ShowSlow implements reconcile.Subject.
func (s *subject) ShowSlow(why *cause.Cause) {
	phase := phaseOf(s.machine)
	if phase == report.Creating {
		// The machine asks the cloud only once its server runs.
		phase = report.Existing
	}
	if reconcile.SetSlow(s.machine, phase, why) {
		s.machine.Status.Ready = s.machine.Status.Ready && report.IsTrue(s.machine, api.ReadyCondition)
	}
}

// ShowRefusal implements reconcile.Subject.
func (s *subject) ShowRefusal(why *cause.Cause) { hold(s.machine, report.Existing, why) }

// ShowResult implements reconcile.Subject.
func (s *subject) ShowResult(why *cause.Cause) {
	s.ShowPause()
	switch {
	case s.Deleting():
		s.showDeletion(why)
	case !s.found.hasServer:
		hold(s.machine, report.Creating, why)
	default:
		if serverIsReady := reconcileMachineState(s.machine, s.server); serverIsReady {
			s.showReadiness(why)
		}
		s.showNotices()
	}
}

// showReadiness is for a machine whose server is ready. Its cause says nothing about that server.
func (s *subject) showReadiness(why *cause.Cause) {
	machine := s.machine
	if s.found.ingressChecked && !ingressStands(machine, s.found.ingress) {
		report.Set(machine, api.APIServerIngressReadyCondition, s.found.ingress)
	}
	if why.Inconclusive() {
		report.SetAccess(machine, why)
	}
	if !reconcile.StandsThroughWait(machine, api.ReadyCondition, why) {
		setReady(machine, why)
	}
	if why == nil {
		machine.Status.Initialization = &infrav1.MachineInitialization{Provisioned: true}
	}
}

// ingressStands reports whether a cause leaves the way in as it was last seen. A wait for the cluster does, and one for a member does not.
func ingressStands(machine *infrav1.OpenStackMachine, why *cause.Cause) bool {
	if why != nil && why.Reason == api.WaitingForClusterInfrastructureReason {
		return reconcile.StandsThroughWait(machine, api.APIServerIngressReadyCondition, why)
	}
	return reconcile.Stands(machine, api.APIServerIngressReadyCondition, report.Served, why)
}

func (s *subject) showDeletion(why *cause.Cause) {
	if s.found.ingressChecked {
		report.Set(s.machine, api.APIServerIngressReadyCondition, s.found.ingress)
	}
	switch {
	case why != nil:
		report.SetAccess(s.machine, why)
		hold(s.machine, report.Removing, why)
	case reported(s.server) && !s.server.DeletionTimestamp.IsZero() && reportsOnDeletion(s.server):
		reconcileMachineState(s.machine, s.server)
	default:
		hold(s.machine, report.Removing, waitForServer(s.server, cause.Deleting()))
	}
}

// reportsOnDeletion is false while the object's conditions are still those from before its deletion.
func reportsOnDeletion(object report.Object) bool {
	reason := conditions.GetReason(object, api.InstanceReadyCondition)
	return reason == api.DeletingReason || reason == api.InstanceDeleteFailedReason
}

// reportsIngressRemoved stays true while the other conditions tell of a wait for a member that came late.
func reportsIngressRemoved(machine *infrav1.OpenStackMachine) bool {
	return conditions.GetReason(machine, api.APIServerIngressReadyCondition) == api.DeletingReason
}

// reconcileMachineState copies what the server says to the machine, and reports whether
// the server is ready. It runs before any wait for the server, so that no cause stays behind there.
func reconcileMachineState(machine *infrav1.OpenStackMachine, server *infrav1alpha1.OpenStackServer) (serverReady bool) {
	status := &machine.Status
	if !reported(server) {
		// Stock's words are not copied, since they may hold user data. What the machine says stands until the server is judged.
		if !hasVerdict(machine) {
			hold(machine, report.Creating, waitForServer(server, cause.Provisioning()))
		}
		return false
	}
	copyConditions(machine, server, api.AuthenticatedCondition, api.CloudReachableCondition, api.FloatingAddressFromPoolReadyCondition)
	why := report.CauseIn(server, api.ReadyCondition)
	if why == nil && len(server.Status.Addresses) == 0 {
		// That Ready is stock's, which stores no addresses, and an outage has kept Candor from seeing the server.
		why = report.CauseIn(server, api.CloudReachableCondition)
	}
	if server.DeletionTimestamp.IsZero() && reconcile.Stands(machine, api.ReadyCondition, report.Served, why) {
		return false
	}
	if id := stock.ProvidedID(machine); id != "" && id != ptr.Deref(server.Status.InstanceID, id) {
		hold(machine, report.Existing, cause.New(api.InstanceDeletedReason, "The server in the machine's providerID was deleted, and stock CAPO built another in its place"))
		return false
	}

	// A server that is on its way out may be that of an earlier machine of this name.
	if server.DeletionTimestamp.IsZero() || status.InstanceID != nil {
		status.InstanceID = cmp.Or(server.Status.InstanceID, status.InstanceID)
		status.InstanceState = server.Status.InstanceState
	}
	if server.Annotations[api.FailedBuildAnnotation] != "" && !hasServed(machine) {
		// A failed build's server is deleted, and must not count as the machine's.
		status.InstanceID = server.Status.InstanceID
	}
	if len(server.Status.Addresses) > 0 {
		status.Addresses = server.Status.Addresses
	}
	copyConditions(machine, server, api.InstanceReadyCondition)
	judgeFailure(machine, server, why)
	if why != nil {
		setReady(machine, why)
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
	return hasServed(machine) && machine.DeletionTimestamp.IsZero() &&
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
	final := !hasServed(machine) && !server.Status.Ready && server.Annotations[api.FailedBuildAnnotation] == ""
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
	waitsAgain := phase != report.Removing && why.IsWait() && hasServed(machine) && hasVerdict(machine)
	if waitsAgain || reconcile.Stands(machine, api.ReadyCondition, phaseOf(machine), why) {
		return
	}
	report.SetInstance(machine, phase, why)
	setReady(machine, why)
}

func setReady(machine *infrav1.OpenStackMachine, why *cause.Cause) {
	reconcile.SetReady(machine, phaseOf(machine), why)
	machine.Status.Ready = report.IsTrue(machine, api.ReadyCondition)
}

func phaseOf(machine *infrav1.OpenStackMachine) report.Phase {
	switch {
	case !machine.DeletionTimestamp.IsZero():
		return report.Removing
	case hasServed(machine):
		return report.Served
	default:
		return report.Creating
	}
}

// waitForOctavia words a wait. That is a problem when it is overdue, or is one more try at a member that has failed.
func (s *subject) waitForOctavia(state string) *cause.Cause {
	overdueAfter := s.Timers.MemberOverdueAfter
	switch shown := report.CauseIn(s.machine, api.APIServerIngressReadyCondition); {
	case shown == nil || s.Deleting():
	case shown.Reason == api.LoadBalancerMemberErrorReason:
		return shown
	case shown.Reason == api.WaitingForLoadBalancerReason:
		if since := conditions.GetLastTransitionTime(s.machine, api.APIServerIngressReadyCondition); s.Clock.Since(since.Time) >= overdueAfter {
			return verdict.MemberOverdue(overdueAfter, state)
		}
	}
	wait := cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia to update the API load balancer: %s", state)
	return wait.RetryIn(s.Timers.BusyPollInterval)
}

// Announce implements reconcile.Subject, for this controller's own causes. The server controller announces the server's.
func (s *subject) Announce(ctx context.Context, before report.Object, own *cause.Cause) error {
	if own != nil || s.machine.Status.Ready && report.Problem(s.machine) == nil {
		report.LogChange(ctx, before, s.machine, own, "serverID", knownServerID(s.machine))
	}
	s.announceLostMember(ctx, before)
	previous := s.memory.problem
	if shown := report.Problem(before); previous == nil && own != nil && shown != nil && shown.Reason == own.Reason {
		// An earlier manager has announced it.
		previous = shown
	}
	s.memory.problem = nil
	switch {
	case own != nil && !own.IsWait():
		s.memory.problem = own
	case report.Problem(s.machine) != nil || s.ingressIsDone():
		// The server's problem has taken over, or the deletion is past the way in. Neither is a recovery.
		return nil
	}
	s.EmitChange(s.machine, previous, own)
	return nil
}
