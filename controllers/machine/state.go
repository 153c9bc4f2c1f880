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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// reconcileMachineState copies what the server says to the machine, and reports whether
// the server is ready. It runs before any wait for the server, so that no cause stays behind there.
func (p *pass) reconcileMachineState() (serverReady bool) {
	status, server := &p.machine.Status, p.server
	if !reported(server) {
		// Stock's words are not copied, since they may hold user data. What the machine says stands until the server is judged.
		if !report.IsTrue(p.machine, api.ReadyCondition) && !p.hasVerdict() {
			p.hold(report.Creating, p.waitForServer(report.Provisioning()))
		}
		return false
	}
	p.copyConditions(api.AuthenticatedCondition, api.CloudReachableCondition, api.FloatingAddressFromPoolReadyCondition)
	why := report.CauseIn(server, api.ReadyCondition)
	if why.Blind() && server.DeletionTimestamp.IsZero() && report.IsTrue(p.machine, api.ReadyCondition) {
		return false
	}
	if id := kube.ProvidedID(p.machine); id != "" && id != ptr.Deref(server.Status.InstanceID, id) {
		p.hold(report.Existing, cause.New(api.InstanceDeletedReason, "The server in the machine's providerID was deleted, and stock CAPO built another in its place"))
		return false
	}

	// A server that is on its way out may be that of an earlier machine of this name.
	if server.DeletionTimestamp.IsZero() || status.InstanceID != nil {
		status.InstanceID = cmp.Or(server.Status.InstanceID, status.InstanceID)
		status.InstanceState = server.Status.InstanceState
	}
	if len(server.Status.Addresses) > 0 {
		status.Addresses = server.Status.Addresses
	}
	p.copyConditions(api.InstanceReadyCondition)
	p.judgeFailure(why)
	if why != nil {
		report.Set(p.machine, api.ReadyCondition, why)
		status.Ready = false
	}
	return why == nil && server.Status.InstanceID != nil && server.DeletionTimestamp.IsZero()
}

// reported tells whether the server's conditions are Candor's. Stock writes no
// Paused condition, and only stock writes ERROR without an ID.
func reported(server *infrav1alpha1.OpenStackServer) bool {
	frozen := server.Status.InstanceID == nil && server.Status.InstanceState != nil
	return report.Get(server, api.PausedCondition) != nil && !report.IsPaused(server) && !frozen &&
		(report.IsTrue(server, api.ReadyCondition) || report.CauseIn(server, api.ReadyCondition) != nil)
}

// waitForServer returns the ordinary wait, unless the server alone is paused and that wait would never end.
func (p *pass) waitForServer(ordinary *cause.Cause) *cause.Cause {
	if annotations.HasPaused(p.server) {
		return cause.New(api.PausedReason, "The machine's OpenStackServer has the %s annotation", clusterv1.PausedAnnotation)
	}
	return ordinary
}

func (p *pass) hasVerdict() bool {
	stored := report.CauseIn(p.machine, api.ReadyCondition)
	return stored != nil && p.machine.Status.InstanceID != nil
}

func (p *pass) copyConditions(types ...clusterv1beta1.ConditionType) {
	for _, conditionType := range types {
		condition := report.Get(p.server, conditionType)
		if condition == nil {
			report.Remove(p.machine, conditionType)
			continue
		}
		// Stock has one reason for a vanished server on the server, and another on the machine.
		if condition.Reason == infrav1.InstanceNotFoundReason {
			condition.Reason = infrav1.InstanceDeletedReason
		}
		report.Put(p.machine, *condition)
	}
}

// judgeFailure marks only a vanished server and a build that ended in ERROR, and takes the mark back if the server returns.
func (p *pass) judgeFailure(why *cause.Cause) {
	status := &p.machine.Status
	state := ptr.Deref(p.server.Status.InstanceState, "")
	neverRan := kube.ProvidedID(p.machine) == "" && !p.server.Status.Ready
	switch {
	case why.Blind() || !p.server.DeletionTimestamp.IsZero():
	case why != nil && (why.Reason == api.InstanceDeletedReason || state == infrav1.InstanceStateError && neverRan):
		status.FailureReason, status.FailureMessage = ptr.To(capoerrors.DeprecatedCAPIUpdateMachineError), &why.Message
	default:
		status.FailureReason, status.FailureMessage = nil, nil
	}
}

// hold reports a cause that keeps the instance from being made or deleted.
func (p *pass) hold(phase report.Phase, why *cause.Cause) {
	if why.Blind() && phase != report.Removing && report.IsTrue(p.machine, api.ReadyCondition) {
		return
	}
	report.SetInstance(p.machine, phase, why)
	report.Set(p.machine, api.ReadyCondition, why)
	p.machine.Status.Ready = false
}

// holdReady reports a cause that arises once the instance runs. One that tells nothing new leaves a ready machine ready.
func (p *pass) holdReady(why *cause.Cause) {
	if why.Blind() {
		report.SetAccess(p.machine, why)
	}
	noNews := why.Blind() || why.Reason == api.WaitingForClusterInfrastructureReason
	if noNews && report.IsTrue(p.machine, api.ReadyCondition) {
		return
	}
	report.Set(p.machine, api.ReadyCondition, why)
	p.machine.Status.Ready = false
}

func (p *pass) markReady() {
	report.Set(p.machine, api.ReadyCondition, nil)
	p.machine.Status.Ready = true
	p.machine.Status.Initialization = &infrav1.MachineInitialization{Provisioned: true}
}

// announce emits the Events for this controller's own causes.
func (p *pass) announce(ctx context.Context, own *cause.Cause) {
	before := p.memory.problem
	if stored := report.Problem(p.stored); before == nil && own != nil && stored != nil && stored.Reason == own.Reason {
		// An earlier manager has announced it.
		before = stored
	}
	if !p.machine.DeletionTimestamp.IsZero() {
		before = p.memory.told.Deleting(before)
	}
	p.memory.problem = nil
	switch {
	case own != nil && own.Entry().Kind != cause.Progress:
		p.memory.problem = own
	case report.Problem(p.machine) != nil || p.ingressRemoved():
		// The server's problem has taken over, or the deletion has given up. Neither is a recovery.
		return
	}
	p.Events.Change(ctx, p.machine, &p.memory.told, before, own)
}
