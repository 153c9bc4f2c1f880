package server

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
)

// Turns change when a machine tries, and never what it decides.

// retryGroup is for tries that cost a request or two. Its members have
// the same spec and cause, and have come equally far, so that one's try answers for all.
func (s *subject) retryGroup(why *cause.Cause) pace.Group {
	record := s.facts.Record
	group := s.groupFor(why.Reason, len(record.PortIDs), len(record.Creates.Volumes))
	group.AllUpTo, group.Every, group.Followers = 3, s.Timers.SharedRetryInterval, 2
	return group
}

// rebuildGroup is for tries that cost a build. Its turns stay with the same machines, whose pauses therefore grow.
func (s *subject) rebuildGroup(forQuota bool) pace.Group {
	group := s.groupFor(forQuota)
	group.Seats, group.Followers = 3, 3
	if forQuota {
		// More than one would race for it again.
		group.Seats = 1
	}
	return group
}

func (s *subject) groupFor(circumstances ...any) pace.Group {
	spec := s.server.Spec
	spec.UserDataRef = nil
	encoded, _ := json.Marshal(append(circumstances, spec)) // An API type always encodes.
	return pace.Group{Connection: s.held.cloud, Digest: sha256.Sum256(encoded)}
}

func (s *subject) askForRebuildTurn(a plan.AskForRebuildTurn) {
	lastSuccess := s.controller.turns.Join(s.Key, s.rebuildGroup(a.ForQuota))
	_, waiting := s.controller.turns.GroupOf(s.Key)
	s.facts.Turn = plan.TurnGrant{Granted: !waiting, LastSuccess: lastSuccess}
}

func (s *subject) awaitRetryTurn() error {
	shown, memory := report.Problem(s.server), s.controller.memories.Of(s.server)
	restarted := !memory.hasAskedForTurn
	memory.hasAskedForTurn = true

	// After a restart, the machine queues for what it last waited for, unless that may have changed unseen.
	mayLand := s.facts.Record.Creates.MayLandFor(s.facts.Now, s.Timers.LateCreateWindow) > 0
	if restarted && s.sharesRetry(shown) && !shown.Inconclusive() && !report.IsPaused(s.server) && !mayLand {
		s.controller.turns.Join(s.Key, s.retryGroup(shown))
	}
	// Other credentials always deserve a try.
	group, waiting := s.controller.turns.GroupOf(s.Key)
	if shown == nil || !waiting || group.Connection != s.held.cloud {
		return nil
	}
	s.Interrupt(0)
	return shown
}

func (s *subject) sharesRetry(why *cause.Cause) bool {
	return s.phase() == report.Creating && s.held.cloud != nil && !s.facts.Record.FailedBuild.Gone && why != nil && why.Entry().Shared
}

// EndTurn implements reconcile.TurnTaker.
func (s *subject) EndTurn(why *cause.Cause) (queued bool) {
	turns := s.controller.turns
	if s.sharesRetry(why) {
		return s.queueForRetry(s.retryGroup(why))
	}
	switch s.plan.Turn {
	case plan.Failed:
		turns.Failed(s.Key)
	case plan.Succeeded:
		turns.Succeeded(s.Key, s.Clock.Now())
	case plan.Withdrawn:
		turns.Leave(s.Key)
	case plan.Undecided:
	}
	return false
}

func (s *subject) queueForRetry(group pace.Group) (queued bool) {
	turns := s.controller.turns
	if s.plan.RequeueNow {
		// Its try is not over.
		return false
	}
	if former, _ := turns.GroupOf(s.Key); former != group {
		// It has got past what its former group waits for.
		turns.Succeeded(s.Key, s.Clock.Now())
	}
	turns.Join(s.Key, group)
	turns.Failed(s.Key)
	_, queued = turns.GroupOf(s.Key)
	return queued
}
