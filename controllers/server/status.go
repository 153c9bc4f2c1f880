package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func init() {
	performs((*subject).warnLeftBehind)
}

func loadStatus(server *infrav1alpha1.OpenStackServer) plan.Status {
	return plan.Status{
		InstanceID:    ptr.Deref(server.Status.InstanceID, ""),
		InstanceState: string(ptr.Deref(server.Status.InstanceState, "")),
		Addresses:     server.Status.Addresses,
		Resolved:      cmp.Or(server.Status.Resolved, &infrav1alpha1.ResolvedServerSpec{}),
	}
}

// ShowPause implements reconcile.Subject.
func (s *subject) ShowPause() {
	s.showPause()
	if s.facts.Record.ServerID == "" {
		s.server.Status.InstanceID = nil
	}
}

// ShowSlow implements reconcile.Subject.
func (s *subject) ShowSlow(why *cause.Cause) {
	if reconcile.SetSlow(s.server, s.phase(), why) {
		s.showPause()
	}
}

// ShowResult implements reconcile.Subject.
func (s *subject) ShowResult(why *cause.Cause) {
	status, next := &s.server.Status, s.plan.Status
	status.InstanceID = orNil(next.InstanceID)
	status.InstanceState = orNil(infrav1.InstanceState(next.InstanceState))
	status.Addresses = next.Addresses
	status.Resolved = next.Resolved
	status.Resources = &infrav1alpha1.ServerResources{}
	for _, id := range next.PortIDs {
		status.Resources.Ports = append(status.Resources.Ports, infrav1.PortStatus{ID: id})
	}
	if next.PoolAddress != nil {
		report.Set(s.server, api.FloatingAddressFromPoolReadyCondition, next.PoolAddress.Cause)
	}
	s.showCause(why, next.InstanceIsReady)
	report.SetNotices(s.server, s.drift, s.owners.identity(s.server).Name)
}

// ShowRefusal implements reconcile.Subject. It keeps the server's ID, without which stock would build another.
func (s *subject) ShowRefusal(why *cause.Cause) {
	status := &s.server.Status
	status.InstanceID = orNil(s.plan.Status.InstanceID)
	if status.InstanceID == nil {
		status.InstanceState = nil
	}
	s.showCause(why, false)
}

// showPause is part of every status. It also adds the two fields without which stock panics, or provisions during a deletion.
func (s *subject) showPause() {
	report.SetPaused(s.server, s.Pause)
	status := &s.server.Status
	status.Resolved = cmp.Or(status.Resolved, &infrav1alpha1.ResolvedServerSpec{})
	status.Resources = cmp.Or(status.Resources, &infrav1alpha1.ServerResources{})
}

func (s *subject) showCause(why *cause.Cause, instanceIsReady bool) {
	status, phase := &s.server.Status, s.phase()
	s.showPause()
	report.SetAccess(s.server, why)
	if phase == report.Served && ptr.Deref(status.InstanceState, "") == cloud.StateDeleted {
		// A server that is gone cannot come back during an outage, so its verdict is not put in doubt.
		phase = report.Existing
	}
	if !reconcile.SetReady(s.server, phase, why) {
		return
	}
	if instanceIsReady {
		report.SetInstance(s.server, phase, nil)
	} else {
		report.SetInstance(s.server, phase, why)
	}
	// It never goes back: upstream's cluster controller reruns its whole network reconcile while a bastion's is false.
	status.Ready = status.Ready || why == nil
}

func orNil[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (s *subject) phase() report.Phase {
	switch {
	case s.Deleting():
		return report.Removing
	case s.facts.Record.ServerID == "":
		return report.Creating
	case s.facts.Object.Served:
		return report.Served
	default:
		return report.Existing
	}
}

func (s *subject) showsReady() bool { return report.IsTrue(s.server, api.ReadyCondition) }

// causeToShow is the plan's, unless that yields to the problem which the object shows already.
func (s *subject) causeToShow() *cause.Cause {
	if s.plan.YieldsTo.Include(s.previousCause) {
		return s.previousCause
	}
	return s.plan.Cause
}

// Announce implements reconcile.Subject.
func (s *subject) Announce(ctx context.Context, before report.Object, why *cause.Cause) error {
	// A machine has more to do before it is ready, and logs that itself.
	if why != nil || s.owners.machine == nil {
		report.LogChange(ctx, before, s.server, why, "serverID", s.facts.Record.ServerID)
	}
	s.EmitChange(s.eventTarget(), report.Problem(before), why)
	s.Events.Notices(ctx, s.eventTarget(), before, s.server)
	return nil
}

// eventTarget is the object that people describe when they ask about this server.
func (s *subject) eventTarget() client.Object {
	if s.owners.machine != nil {
		return s.owners.machine
	}
	return s.server
}

func (s *subject) noteDuplicate(kind, id string) {
	s.Events.Note(s.eventTarget(), api.DuplicateRemovedEvent, "Deleted %s %s, a duplicate from a create whose answer was lost.", kind, id)
}

func (s *subject) warnLeftBehind(ctx context.Context, a plan.WarnLeftBehind) error {
	sentences := []string{a.Message}
	if previous := s.previousCause; previous != nil && slices.Contains(a.Reasons, previous.Reason) {
		sentences = append(sentences, previous.Text())
	}
	s.Events.Warn(ctx, s.eventTarget(), api.LeftBehindEvent, "%s", strings.Join(sentences, " "))
	return nil
}
