package plan

import (
	"cmp"
	"slices"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
)

// This file has what goes through all kinds of resource. A new kind joins each function.

// survey looks for all that the object may have made. Servers come after ports, so that none holds a port unseen.
// Only a failure to read the servers stops it: a deletion does what it can while Neutron or Cinder is down.
func survey(f Facts) decision {
	return f.inOrder(findPorts, findVolumes, findServers, findReservations)
}

// surveyFailure tells why the survey has a gap, or is nil.
func (f Facts) surveyFailure() *cause.Cause { return cmp.Or(f.portsUnknown(), f.volumesUnknown()) }

// resultsOf returns what the survey has found of one create.
func (f Facts) resultsOf(c creates.Create) []result {
	return slices.Concat(f.serversMadeBy(c), f.portsMadeBy(c), f.volumesMadeBy(c))
}

func deleteDuplicates(f Facts) decision {
	return f.eachOf(deleteDuplicateServers, deleteDuplicatePorts, deleteDuplicateVolumes)
}

// Targets names every create that the object may need.
func (o Object) Targets() []string {
	return slices.Concat(o.portTargets(), o.volumeTargets(), []string{serverTarget})
}

// missingTargets names the creates that can be sent now.
func (f Facts) missingTargets() []string {
	return slices.Concat(f.missingPorts(), f.missingVolumes(), f.missingServer())
}

// The rest holds for any kind.

// result is a resource that an unconfirmed create has made.
type result struct {
	id string
	// spare is set if nothing needs it, and the ownership rule lets it go.
	spare bool
}

func (f Facts) surveyed() bool { return f.succeeded(FindServers{}) && f.surveyFailure() == nil }

func requireWholeSurvey(f Facts) decision { return stop(f.surveyFailure()) }

func settleCreates(f Facts) decision {
	if !f.surveyed() {
		return proceed
	}
	f.Record.Creates = f.Record.Creates.Settle(f.SurveyedAt, f.Timers.LateCreateWindow, func(c creates.Create) creates.Finding {
		results := f.resultsOf(c)
		switch {
		case slices.ContainsFunc(results, func(r result) bool { return r.spare }):
			return creates.Unused
		case len(results) > 0:
			return creates.Accounted
		default:
			return creates.Missing
		}
	})
	return update(f.Record)
}

// isDuplicate reports whether an unconfirmed create made the resource in vain.
// A copy that somebody made bears a settled attempt, and so is never taken for a duplicate.
func (f Facts) isDuplicate(id string) bool {
	return slices.ContainsFunc(f.Record.Creates.Unconfirmed, func(c creates.Create) bool {
		return slices.Contains(f.resultsOf(c), result{id: id, spare: true})
	})
}

// removeLateDuplicates is for a server that is known. What goes wrong here never affects its readiness.
func removeLateDuplicates(f Facts) decision {
	if !f.suspectsDuplicateServer() && len(f.Loaded.Creates.Unconfirmed) == 0 {
		return proceed
	}
	d := f.inOrder(survey, requireWholeSurvey, adoptSoundDuplicate, settleCreates, deleteDuplicates)
	if d.cause != nil {
		d.cause, d.postponed = nil, d.cause
		d.recheck = f.Timers.DuplicateCheckInterval
	}
	return d
}

// madeBy reports whether a stamp may come from a create.
func (f Facts) madeBy(c creates.Create, stamp cloud.Stamp) bool {
	return f.stampedOurs(stamp) && (c.Attempt == creates.UnknownAttempt || c.Covers(stamp.AttemptNumber()))
}

func (f Facts) stampedOurs(stamp cloud.Stamp) bool {
	return ownership.MakerOf(stamp, f.Record.Token, false) == ownership.Ours
}

// isAbandoned reports whether a stamp is that of an attempt which was given up.
func (f Facts) isAbandoned(stamp cloud.Stamp) bool {
	return f.stampedOurs(stamp) && stamp.AttemptNumber() < f.Record.Creates.AbandonedBelow
}

// latestAttemptWith keeps a new attempt from reusing a stamp's number, as after the record was lost or restored from a backup.
func (f Facts) latestAttemptWith(stamp cloud.Stamp) int {
	if !f.stampedOurs(stamp) {
		return f.Record.Creates.Latest
	}
	return max(f.Record.Creates.Latest, stamp.AttemptNumber())
}
