package plan

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// This file repeats a build that has failed before any guest ran: always for a quota, and else with the user's opt-in.

const (
	// faultDelay covers the moment in which Nova has set ERROR and has yet to store the fault.
	faultDelay   = 10 * time.Second
	longestFault = 512
)

// pastQuotaCheck are the tasks of a build that Nova counts against the quota, and has found room for.
var pastQuotaCheck = []string{"networking", "block_device_mapping", "spawning"}

// OptIn tells whether failed builds are repeated.
type OptIn struct {
	Yes bool
	// Invalid quotes an annotation that is no boolean, and so counts as no.
	Invalid string
}

// ReadOptIn reads the annotation, or else the manager's default.
type ReadOptIn struct{ answeredWith[OptIn] }

func (ReadOptIn) String() string { return "read the opt-in" }

// neverRan reports whether Nova ended a server's build before any guest had run.
func neverRan(server *cloud.Server) bool {
	return alive(server) && server.Status == cloud.StateError && server.LaunchedAt == ""
}

func (f Facts) awaitsFault() bool {
	return neverRan(f.Server) && f.Server.Fault.Message == "" && f.NovaNow.Sub(f.Server.Updated) < faultDelay
}

func (f Facts) markedForRebuild() bool {
	return f.Record.ServerID != "" && f.Record.FailedBuild.Server == f.Record.ServerID
}

// buildIsToBeRepeated is asked of a server that never ran.
func (f Facts) buildIsToBeRepeated() bool {
	return answerTo(f, ReadOptIn{}).Yes || f.markedForRebuild() || cause.IsQuotaFault(f.Server.Fault.Message)
}

// replaceFailedBuild deletes a failed build's server, and gives up its ID once it is gone. It proceeds for a server that stays.
func replaceFailedBuild(f Facts) decision {
	marked := f.markedForRebuild()
	switch {
	case f.awaitsFault():
		return proceed
	case f.Object.Served:
		return f.endRebuild(nil)
	case marked && !alive(f.Server):
		d := stop(f.causeOfRebuild(f.Record.FailedBuild.Fault))
		f.Record.ServerID, f.Record.FailedBuild.Gone = "", true
		d.record, d.requeueNow = &f.Record, true
		return d
	case marked && f.Server.TaskState == taskDeleting:
		return stop(f.causeOfRebuild(f.Record.FailedBuild.Fault))
	case !neverRan(f.Server), f.Server.TaskState == taskDeleting:
		// It was repaired, is still being built, or is somebody else's to delete.
		if marked {
			f.Record.FailedBuild.Server = ""
		}
		return update(f.Record).and(watchQuotaCheck(f))
	case !f.buildIsToBeRepeated():
		return f.endRebuild(f.invalidOptIn())
	default:
		return f.inOrder(spareVolumesAtStake, reportFailedBuild, deleteFailedBuild)
	}
}

func (f Facts) causeOfRebuild(fault string) *cause.Cause {
	return cause.OfRepeatedBuild(fault).WithDetail("server %s", f.Record.ServerID)
}

// endRebuild leaves the server as it is. why is nil unless there is more to say than the server's state.
func (f Facts) endRebuild(why *cause.Cause) decision {
	f.Record.FailedBuild = FailedBuild{}
	if why != nil {
		why = why.WithDetail("server %s", f.Record.ServerID)
	}
	return decision{record: &f.Record, cause: why}
}

func (f Facts) invalidOptIn() *cause.Cause {
	invalid := answerTo(f, ReadOptIn{}).Invalid
	if invalid == "" {
		return nil
	}
	final := cause.OfFault(f.Server.Fault.Message)
	return cause.New(final.Reason, "%s The annotation %s is %s, which is neither true nor false",
		final.Text(), api.RetryFailedBuildsAnnotation, invalid)
}

// spareVolumesAtStake keeps a server whose deletion would take a volume along that is not the object's to delete. Stock sets all to go.
func spareVolumesAtStake(f Facts) decision {
	if d := f.run(ReadAttachedVolumes{IDs: volumesGoingWith(f.Server)}); d.stops() {
		return d
	}
	for _, volume := range f.AttachedVolumes {
		if f.mayDeleteVolume(volume) {
			continue
		}
		final := cause.OfFault(f.Server.Fault.Message)
		why := cause.New(final.Reason, "%s It is not built again, since Nova would delete volume %q with it, which may hold data: "+
			"to keep that, first turn off its delete_on_termination", final.Text(), volume.Name)
		return f.endRebuild(why.WithDetail("volume %s", volume.ID))
	}
	return proceed
}

// reportFailedBuild has the machine tell of the failure before its evidence goes. Any other ID in status is then a later server's.
func reportFailedBuild(f Facts) decision {
	if f.Status.InstanceID == f.Record.ServerID && f.Status.InstanceState == cloud.StateError {
		return proceed
	}
	return decision{cause: f.causeOfRebuild(f.Server.Fault.Message), requeueNow: true}
}

func deleteFailedBuild(f Facts) decision {
	if !f.markedForRebuild() {
		f.Record.FailedBuild = FailedBuild{
			Server: f.Record.ServerID,
			Fault:  cause.Truncate(cause.Clean(f.Server.Fault.Message), longestFault),
			Count:  f.Record.FailedBuild.Count + 1,
			At:     f.Now.UTC().Truncate(time.Second),
		}
	}
	return update(f.Record).and(f.inOrder(
		writing(DeleteServer{Server: *f.Server}),
		func(f Facts) decision { return f.run(WatchServerGo{}) },
		func(f Facts) decision { return stop(f.causeOfRebuild(f.Record.FailedBuild.Fault)) },
	))
}

// watchQuotaCheck looks often at a build that others wait for, since the watcher wakes nobody for a change of task. That costs no request.
func watchQuotaCheck(f Facts) decision {
	if cause.IsQuotaFault(f.Record.FailedBuild.Fault) && f.serverState() == cloud.StateBuild && !f.isPastLastFailure() {
		return decision{recheck: f.Timers.BusyPollInterval}
	}
	return proceed
}

// isPastLastFailure reports whether a sound server has come further than the build that failed before it.
func (f Facts) isPastLastFailure() bool {
	if f.Record.FailedBuild.Count == 0 || f.Server.Status != cloud.StateBuild {
		return true
	}
	return cause.IsQuotaFault(f.Record.FailedBuild.Fault) && slices.Contains(pastQuotaCheck, f.Server.TaskState)
}

// pause is the time from a failure to the next try. A quota's is short, since Nova refuses at no cost while that is full.
func (b FailedBuild) pause(t timers.Timers) time.Duration {
	doublings := min(max(b.Count-1, 0), 20)
	if cause.IsQuotaFault(b.Fault) {
		return min((t.BuildRetryDelay/16)<<doublings, t.RetryMaxDelay)
	}
	return min(t.BuildRetryDelay<<doublings, t.BuildRetryMaxDelay)
}

// keepFailedBuildsCause puts the last failure in place of an ordinary wait, until the next build runs.
func (f Facts) keepFailedBuildsCause(d decision) decision {
	failed := f.Record.FailedBuild
	if f.Object.Deleting || failed.Count == 0 || !d.cause.IsWait() {
		return d
	}
	d.recheck = timers.Sooner(d.recheck, d.cause.After)
	d.cause = cause.OfRepeatedBuild(failed.Fault)
	if cause.IsQuotaFault(failed.Fault) && d.yieldsTo.Reason == "" {
		// Nova may have refused a later try outright, with today's figures.
		d.yieldsTo.Reason = api.QuotaExceededReason
	}
	return d
}
