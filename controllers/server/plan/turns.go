package plan

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// Machines of one spec that wait for the same thing take turns at trying it.

// AwaitRetryTurn ends the reconcile, without a word, if another machine is to try in this one's place.
type AwaitRetryTurn struct{}

func (AwaitRetryTurn) String() string { return "await the turn to retry" }

// AskForRebuildTurn asks whether the machine may repeat its failed build.
type AskForRebuildTurn struct {
	answeredWith[TurnGrant]
	ForQuota bool
}

func (AskForRebuildTurn) String() string { return "ask for the turn to rebuild" }

// AskForVolumeTurn asks whether the machine may replace volumes. It is given the IDs of all of its own that are in error.
type AskForVolumeTurn struct {
	answeredWith[bool]
	FailedIDs []string
}

func (AskForVolumeTurn) String() string { return "ask for the turn to replace volumes" }

// TurnGrant is the answer to AskForRebuildTurn.
type TurnGrant struct {
	Granted bool
	// LastSuccess is when another machine's build last got further.
	LastSuccess time.Time
}

// Turn is what a reconcile tells the machines that wait for the same thing.
type Turn int

// The outcomes of a turn.
const (
	// Undecided means that the try goes on, or has not begun.
	Undecided Turn = iota
	Failed
	Succeeded
	// Withdrawn means that the machine's fate says nothing about the others', and must not hold them up.
	Withdrawn
)

func awaitTurn(f Facts) decision {
	failed := f.Record.FailedBuild
	if !failed.Gone {
		return f.run(AwaitRetryTurn{})
	}
	if d := f.run(AskForRebuildTurn{ForQuota: cause.IsQuotaFault(failed.Fault)}); d.stops() || f.triesAgain() {
		return d
	}
	// keepFailedBuildsCause puts the failure in place of this wait.
	d := stop(cause.Provisioning())
	if answerTo(f, AskForRebuildTurn{}).Granted {
		d.recheck = f.pauseLeft()
	}
	return d
}

func (f Facts) pauseLeft() time.Duration {
	failed := f.Record.FailedBuild
	return failed.pause(f.Timers) - f.Now.Sub(failed.At)
}

// triesAgain reports whether this reconcile repeats a failed build.
func (f Facts) triesAgain() bool {
	failedAt := f.Record.FailedBuild.At
	// A try whose answer was lost goes on. A create from before the failure is no reason to skip the pause.
	underWay := slices.ContainsFunc(f.Loaded.Creates.Unconfirmed, func(c creates.Create) bool { return c.At.After(failedAt) })
	turn := answerTo(f, AskForRebuildTurn{})
	isDue := f.pauseLeft() <= 0 || turn.LastSuccess.After(failedAt)
	return f.done(AskForRebuildTurn{}) && (underWay || turn.Granted && isDue)
}

// turnAfter is given the cause that the steps have found. For a machine that has had
// no failed build, the controller overrides it if that cause is one that machines share.
func (f Facts) turnAfter(why *cause.Cause) Turn {
	switch {
	case f.Object.Deleting:
		return Withdrawn
	case f.Record.ServerID != "":
		return f.turnOfKnownServer(why)
	case !f.Record.FailedBuild.Gone:
		return Succeeded
	case !f.triesAgain(), why.IsWait():
		return Undecided
	case why.Entry().Shared:
		return Failed
	default:
		return Withdrawn
	}
}

func (f Facts) turnOfKnownServer(why *cause.Cause) Turn {
	failed := f.Record.FailedBuild
	switch {
	case f.NewServerID != "" && failed.Count == 0:
		return Succeeded
	case !f.serverIsConfirmed(), f.awaitsFault():
		return Undecided
	case f.markedForRebuild() && f.Now.Sub(failed.At) > f.Timers.RetryMaxDelay:
		// Its server will not go.
		return Withdrawn
	case f.markedForRebuild(), neverRan(f.Server) && failed.Count > 0 && f.Server.TaskState != taskDeleting:
		return Failed
	case !alive(f.Server), f.Server.Status == cloud.StateError, why != nil && why.Reason == api.BuildOverdueReason:
		return Withdrawn
	case f.isPastLastFailure():
		return Succeeded
	default:
		return Undecided
	}
}

// deleteInTurn is for a volume in error. It proceeds without deleting while other machines find out whether Cinder works again.
func (f Facts) deleteInTurn(volume cloud.Volume) decision {
	if d := f.run(AskForVolumeTurn{FailedIDs: f.failedVolumeIDs()}); d.stops() || !answerTo(f, AskForVolumeTurn{}) {
		return d
	}
	return f.write(DeleteVolume{Volume: volume})
}

func (f Facts) failedVolumeIDs() (ids []string) {
	for _, wanted := range f.Object.volumes() {
		if volume := f.volumeFor(wanted); volume != nil && volume.Status == volumeError {
			ids = append(ids, volume.ID)
		}
	}
	return ids
}

func (f Facts) volumeTurnAfter(why *cause.Cause) Turn {
	switch {
	case f.Object.Deleting:
		return Withdrawn
	case f.Record.ServerID != "", f.surveyed() && f.volumesAreAvailable():
		return Succeeded
	case why.IsWait(), len(f.failedVolumeIDs()) > 0, len(f.NewVolumes) > 0:
		return Undecided
	default:
		return Withdrawn
	}
}
