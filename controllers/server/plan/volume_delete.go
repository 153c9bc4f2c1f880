package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file deletes volumes: duplicates, failed ones, and those of an object that is being deleted.

// DeleteVolume asks Cinder to delete a volume.
type DeleteVolume struct {
	Volume    cloud.Volume
	Duplicate bool
}

func (a DeleteVolume) String() string { return "delete volume " + a.Volume.ID }

func (a DeleteVolume) explain(err error) *cause.Cause {
	why := cause.Of(err)
	if why.Inconclusive() {
		return why
	}
	trouble := "it is in state " + cause.Clean(a.Volume.Status) + ", and Cinder says: " + cause.Words(err)
	return volumeStuck(a.Volume, trouble).WithDetail("%s", why.Detail)
}

func (a DeleteVolume) record(f Facts, err error) Record {
	if f.Object.Deleting && !cause.Of(err).Inconclusive() {
		asked := map[string]time.Time{}
		maps.Copy(asked, f.Record.Deletion.VolumesAsked)
		asked[a.Volume.ID] = f.Now
		f.Record.Deletion.VolumesAsked = asked
	}
	return f.Record
}

func volumeStuck(volume cloud.Volume, trouble string) *cause.Cause {
	return cause.New(api.VolumeDeleteFailedReason, "Volume %q cannot be deleted: %s", volume.Name, trouble).WithDetail("volume %s", volume.ID)
}

func deleteDuplicateVolumes(f Facts) decision {
	var deletions []Action
	for _, volume := range f.Volumes {
		if f.isDuplicate(volume.ID) && (volume.Status == volumeAvailable || volume.Status == volumeError) {
			deletions = append(deletions, DeleteVolume{Volume: volume, Duplicate: true})
		}
	}
	return f.write(deletions...)
}

// deleteFailedVolumes makes room for new ones. The other states of error are those of a volume that holds data.
func deleteFailedVolumes(f Facts) (d decision) {
	for _, wanted := range f.Object.volumes() {
		volume := f.volumeFor(wanted)
		if volume == nil || volume.Status != volumeError {
			continue
		}
		if read := f.run(ReadVolumeFault{ID: volume.ID}); read.stops() {
			return read
		}
		if f.ageOf(*volume) >= f.Timers.VolumeReplaceAfter && f.volumeEvidence(*volume, wanted).Allows(ownership.Delete) {
			d = f.deleteInTurn(*volume)
		}
		if d.stops() {
			// If the deletion has failed, the volume's own failure still tells more.
			return f.judgeVolume(*volume, wanted).and(d)
		}
	}
	return proceed
}

// deleteVolumes is for the object's deletion. Nova deletes those that it attached, and says nothing if that fails.
func deleteVolumes(f Facts) decision {
	if why := f.volumesUnknown(); why != nil {
		return startGrace(f).and(f.awaitCinderOrLeave(why))
	}
	if d := releaseReservations(f); len(d.actions) > 0 {
		// If it fails, the volume's own refusal tells of that, and starts the grace.
		return d
	}

	var d decision
	var awaited []cloud.Volume
	var deletions []Action
	for _, volume := range f.Volumes {
		wanted, isOurs := f.deviceOf(volume)
		if !isOurs {
			continue
		}
		if f.wasReleased(volume) {
			volume.Status = volumeAvailable
		}
		if because := f.reasonToLeave(volume, wanted); because != "" {
			d = d.and(leaveBecause(because, "volume %s (%s)", volume.Name, volume.ID))
			continue
		}
		if isIdle(volume) && f.pauseBeforeDeleting(volume) <= 0 {
			deletions = append(deletions, DeleteVolume{Volume: volume})
		}
		awaited = append(awaited, volume)
		d = d.and(f.awaitVolumesEnd(volume))
	}
	if len(awaited) == 0 {
		return d
	}
	watch := func(f Facts) decision { return f.watchVolumes(awaited) }
	return f.eachOf(startGrace, writing(deletions...), watch).and(d)
}

func (f Facts) awaitCinderOrLeave(outage *cause.Cause) decision {
	novasToDelete := f.Record.Deletion.Volumes
	if !f.graceIsOver() || len(novasToDelete) == 0 {
		return stop(outage)
	}
	return leave("volume %s if Nova did not delete it, since Cinder cannot be asked", strings.Join(novasToDelete, ", volume "))
}

func (f Facts) deviceOf(volume cloud.Volume) (wanted resolve.Volume, isOurs bool) {
	for _, wanted := range f.Object.volumes() {
		if f.ownsVolume(volume, wanted) || f.Record.Creates.Volumes[wanted.Device] == volume.ID {
			return wanted, true
		}
	}
	return resolve.Volume{}, false
}

// reasonToLeave is "" for a volume that the deletion is to see go.
func (f Facts) reasonToLeave(volume cloud.Volume, wanted resolve.Volume) string {
	going := volume.Status == volumeDeleting
	if objection := f.evidenceAtDeletion(volume, wanted).Objection(ownership.Delete); objection != "" && !going {
		return objection
	}
	// Stock's deletion would have ended with the server's, or with Cinder's first answer.
	_, wasAsked := f.Loaded.Deletion.VolumesAsked[volume.ID]
	if f.graceIsOver() && (wasAsked || going || f.goesWithServer(volume)) {
		return fmt.Sprintf("It is still in state %s after %s", cause.Clean(volume.Status), f.Timers.CleanupGrace)
	}
	return ""
}

// evidenceAtDeletion is stricter: once a guest has run, only a volume that was set to go with the server counts as unchanged.
func (f Facts) evidenceAtDeletion(volume cloud.Volume, wanted resolve.Volume) ownership.Evidence {
	evidence, chosen := f.volumeEvidence(volume, wanted), f.volumeFor(wanted)
	holder, isHeld := f.liveReservationOf(volume)
	switch {
	case isHeld:
		evidence.UsedBy = strings.TrimSpace("server " + holder.ServerID)
	case f.isOnOurServer(volume) && f.serverState() == cloud.StateSoftDeleted:
		evidence.UsedBy = "the soft-deleted server " + f.Record.ServerID + ", and goes when Nova reclaims that"
	case evidence.Changed != "", f.goesWithServer(volume), f.isDuplicate(volume.ID):
	case chosen == nil || chosen.ID != volume.ID:
		// A copy bears the original's stamp.
		evidence.Maker = ownership.Unknown
	case f.Object.Served || f.Record.Deletion.Launched:
		evidence.Changed = "detached or kept"
	}
	return evidence
}

func isIdle(volume cloud.Volume) bool {
	return !volumeTaken(volume) && !slices.Contains([]string{volumeDeleting, "creating", "downloading", "detaching"}, volume.Status)
}

// pauseBeforeDeleting doubles with each try. It is not positive if the next is due.
func (f Facts) pauseBeforeDeleting(volume cloud.Volume) time.Duration {
	asked, wasAsked := f.Loaded.Deletion.VolumesAsked[volume.ID]
	if !wasAsked {
		return 0
	}
	pause := min(max(asked.Sub(f.cleanupBegan()), f.Timers.BusyPollInterval), f.Timers.RetryMaxDelay)
	return asked.Add(pause).Sub(f.Now)
}

// awaitVolumesEnd always stops, since only a later look-up shows that the volume is gone.
func (f Facts) awaitVolumesEnd(volume cloud.Volume) decision {
	_, wasAsked := f.Loaded.Deletion.VolumesAsked[volume.ID]
	state := cause.Clean(volume.Status)
	// Cinder's own refusal tells more than that the volume is still there.
	d := decision{cause: cause.Deleting(), yieldsTo: Problems{Reason: api.VolumeDeleteFailedReason}}
	switch {
	case isIdle(volume) && wasAsked:
		d.cause = volumeStuck(volume, "Cinder accepted its deletion, and has it in state "+state)
		d.recheck = max(f.pauseBeforeDeleting(volume), 0)
	case !isIdle(volume) && f.Now.Sub(f.cleanupBegan()) >= f.Timers.DeleteOverdueAfter:
		return stop(volumeStuck(volume, fmt.Sprintf("it is still in state %s after %s", state, f.Timers.DeleteOverdueAfter)))
	}
	return d
}
