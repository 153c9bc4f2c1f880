package machine

import (
	"context"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/survey"
)

// This file has a control plane woken when its way in is lost, and tells of that loss. All other drift is the OpenStackServer's.

// watch follows a look at the way in that found it whole.
func (in ingress) watch(wants drift.Ingress) {
	in.Watchlist.Reconciled(in.Key, false)
	in.Watchlist.Watch(survey.Target{Key: in.Key, Connection: in.cloud, Wants: wants, Cluster: in.clusterName()})
}

// noteMember is told of each pool that a control plane has looked at.
func (in ingress) noteMember(p balancerPool) {
	member := p.own()
	if member != nil {
		in.found.members = append(in.found.members, drift.Member{ID: member.ID, PoolName: p.name, Port: p.port})
	}
	if hasServed(in.machine) && (member == nil || in.record.ingress.NewMember && member.Status != octaviaActive) {
		in.memory.lostMember = drift.Cause([]drift.Finding{drift.MemberLost(p.port)})
	}
}

// noteMembersWhole ends a loss.
func (in ingress) noteMembersWhole() {
	if in.record.ingress.NewMember {
		in.Events.Note(in.machine, api.SyncedEvent, "Put back the control plane's member in the API load balancer.")
	}
	in.memory.lostMember = nil
	in.watch(drift.Ingress{Members: in.found.members})
}

// showNotices copies the server's, and puts a lost member ahead of other drift.
func (s *subject) showNotices() {
	if reported(s.server) {
		copyConditions(s.machine, s.server, report.NoticeConditions...)
	}
	if s.memory.lostMember != nil {
		report.Set(s.machine, api.InSyncCondition, s.memory.lostMember)
	}
}

func (s *subject) announceLostMember(ctx context.Context, before report.Object) {
	isLoss := func(why *cause.Cause) bool { return why != nil && why.Reason == api.RestoringReason }
	if now := report.CauseIn(s.machine, api.InSyncCondition); isLoss(now) && !isLoss(report.CauseIn(before, api.InSyncCondition)) {
		s.Events.Warn(ctx, s.machine, now.Reason, "%s", now.Message)
	}
}
