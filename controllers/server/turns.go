package server

import (
	"context"
	"errors"

	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Turns change when a machine tries, and never what it decides.

func init() {
	performs((*subject).awaitRetryTurn)
	answers((*subject).askForRebuildTurn)
	answers((*subject).askForVolumeTurn)
}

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
	return pace.Group{Connection: s.held.cloud, Digest: pace.Digest(circumstances, spec)}
}

// askForVolumeTurn puts together all of a project's machines that want the same volumes, whatever else their specs say.
func (s *subject) askForVolumeTurn(_ context.Context, a plan.AskForVolumeTurn) (bool, error) {
	wanted := resolve.Volumes("", &s.server.Spec)
	group := pace.ReplacementGroup(s.held.cloud.Route(), s.Timers.VolumeReplaceAfter, wanted, s.facts.Resolved.ImageID)
	granted := s.Turns.MayReplace(s.Key, group, a.FailedIDs...)
	s.awaitsVolumeTurn = !granted
	return granted, nil
}

// noteRead is given the outcome of reading the server.
func (s *subject) noteRead(err error) {
	memory := s.controller.memories.Of(s.server)
	wasUnreadable := memory.unreadable
	memory.unreadable = errors.As(err, &fleet.FetchError{})
	if wasUnreadable && !memory.unreadable {
		s.Turns.Succeeded(s.Key, s.Clock.Now())
	}
}

func (s *subject) askForRebuildTurn(_ context.Context, a plan.AskForRebuildTurn) (plan.TurnGrant, error) {
	if s.Turns.Replaces(s.Key) {
		// It has had its turn to rebuild, and keeps its place among those whose volumes fail.
		return plan.TurnGrant{Granted: true}, nil
	}
	lastSuccess := s.Turns.Join(s.Key, s.rebuildGroup(a.ForQuota))
	_, waiting := s.Turns.GroupOf(s.Key)
	return plan.TurnGrant{Granted: !waiting, LastSuccess: lastSuccess}, nil
}

func (s *subject) awaitRetryTurn(context.Context, plan.AwaitRetryTurn) error {
	shown, memory := report.Problem(s.server), s.controller.memories.Of(s.server)
	restarted := !memory.hasAskedForTurn
	memory.hasAskedForTurn = true

	// After a restart, the machine queues for what it last waited for, unless that may have changed unseen.
	mayLand := s.facts.Record.Creates.MayLandFor(s.facts.Now, s.Timers.LateCreateWindow) > 0
	if restarted && s.sharesRetry(shown) && !shown.Inconclusive() && !report.IsPaused(s.server) && !mayLand {
		s.Turns.Join(s.Key, s.retryGroup(shown))
	}
	// Other credentials always deserve a try.
	group, waiting := s.Turns.GroupOf(s.Key)
	unchanged := group.Connection == s.held.cloud || s.Turns.Replaces(s.Key) && s.volumesAreAsTheyWere()
	if shown == nil || !waiting || !unchanged {
		return nil
	}
	s.Interrupt(0)
	return shown
}

// volumesAreAsTheyWere spares a resync the look at volumes in error, of which the watcher would tell any change.
func (s *subject) volumesAreAsTheyWere() bool {
	return !s.Prompted && len(s.facts.Record.Creates.Unconfirmed) == 0 && s.controller.fleet.StillAwaitsVolumes(s.Key)
}

func (s *subject) sharesRetry(why *cause.Cause) bool {
	return s.phase() == report.Creating && s.held.cloud != nil && !s.facts.Record.FailedBuild.Gone && why != nil && why.Entry().Shared
}

// EndTurn implements reconcile.Subject.
func (s *subject) EndTurn(why *cause.Cause) (queued bool) {
	unreadable := s.controller.memories.Of(s.server).unreadable && s.held.cloud != nil && why.Inconclusive()
	switch {
	case unreadable && why.Entry().Kind == cause.Outage:
		return s.Turns.Retry(s.Key, pace.RetryGroup(s.held.cloud.Route(), why, s.Timers.SharedRetryInterval), s.Clock.Now())
	case s.sharesRetry(why):
		// With RequeueNow, its try is not over.
		return !s.plan.RequeueNow && s.Turns.Retry(s.Key, s.retryGroup(why), s.Clock.Now())
	case s.awaitsVolumeTurn:
		return true
	case s.Turns.Replaces(s.Key):
		// Somebody may have deleted the failed volume, which ends the wait.
		s.Turns.Grant(s.Key)
		s.tellOthers(s.plan.VolumeTurn)
		return false
	default:
		s.tellOthers(s.plan.Turn)
		return false
	}
}

func (s *subject) tellOthers(outcome plan.Turn) {
	switch outcome {
	case plan.Failed:
		s.Turns.Failed(s.Key)
	case plan.Succeeded:
		s.Turns.Succeeded(s.Key, s.Clock.Now())
	case plan.Withdrawn:
		s.Turns.Leave(s.Key)
	case plan.Undecided:
	}
}
