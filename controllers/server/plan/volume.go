package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/verdict"
)

// Cinder's states.
const (
	volumeAvailable = "available"
	volumeReserved  = "reserved"
	volumeDeleting  = "deleting"
	volumeError     = "error"
)

// clockSlack covers the whole seconds in which Kubernetes and the cloud give their times.
const clockSlack = 2 * time.Second

func volumeTarget(device string) string { return "volume/" + device }

func (o Object) volumes() []resolve.Volume { return resolve.Volumes(o.Name, o.Spec) }

func (o Object) volumeTargets() (targets []string) {
	for _, wanted := range o.volumes() {
		targets = append(targets, volumeTarget(wanted.Device))
	}
	return targets
}

// Finding volumes.

// FindVolumes fills in Volumes and CinderSkew.
type FindVolumes struct{ Names, IDs []string }

func (FindVolumes) String() string { return "find volumes" }

// ReadVolumeFault adds Cinder's words for a volume in error to VolumeFaults.
type ReadVolumeFault struct{ ID string }

func (a ReadVolumeFault) String() string { return "read the fault of volume " + a.ID }

// ReadAttachedVolumes fills in AttachedVolumes and CinderSkew.
type ReadAttachedVolumes struct{ IDs []string }

func (ReadAttachedVolumes) String() string { return "read the server's volumes" }

// WatchVolumes has the watcher wake the object when one of them changes its state, or goes.
type WatchVolumes struct{ Volumes []cloud.Volume }

func (WatchVolumes) String() string { return "watch the volumes" }

func findVolumes(f Facts) decision {
	var find FindVolumes
	for _, wanted := range f.Object.volumes() {
		find.Names = append(find.Names, wanted.Name)
	}
	if len(find.Names) == 0 {
		return proceed
	}
	if f.Object.Deleting {
		// One that was renamed stays, but a Warning must name it.
		find.IDs = slices.Sorted(maps.Values(f.Record.Creates.Volumes))
	}
	return f.try(find)
}

func (f Facts) volumesUnknown() *cause.Cause {
	return cmp.Or(f.failure(FindVolumes{}), f.failure(FindReservations{}))
}

// asItIsNow adds what this reconcile has done to a volume since the survey.
func (f Facts) asItIsNow(volume cloud.Volume) cloud.Volume {
	switch {
	case f.succeeded(DeleteVolume{Volume: volume}):
		volume.Status = volumeDeleting
	case f.wasReleased(volume):
		volume.Status = volumeAvailable
	}
	return volume
}

func (f Facts) watchVolumes(volumes []cloud.Volume) decision {
	if len(volumes) == 0 {
		return proceed
	}
	var watch WatchVolumes
	for _, volume := range volumes {
		watch.Volumes = append(watch.Volumes, f.asItIsNow(volume))
	}
	return f.run(watch)
}

func (f Facts) ageOf(volume cloud.Volume) time.Duration {
	return f.Now.Add(f.CinderSkew).Sub(volume.Created())
}

func volumeTaken(volume cloud.Volume) bool {
	return len(volume.Attachments) > 0 || slices.Contains([]string{volumeReserved, "attaching", "in-use"}, volume.Status)
}

// volumesGoingWith returns the IDs of those that Nova deletes with a server.
func volumesGoingWith(server *cloud.Server) (ids []string) {
	for _, attached := range server.Volumes {
		if attached.DeleteOnTermination {
			ids = append(ids, attached.ID)
		}
	}
	return ids
}

// Owning volumes.

// volumeEvidence judges a volume as the one for a device.
func (f Facts) volumeEvidence(volume cloud.Volume, wanted resolve.Volume) ownership.Evidence {
	evidence := ownership.Evidence{Maker: ownership.MakerOf(volume.Stamp, f.Record.Token, f.volumeIsLikeStocks(volume, wanted))}
	if volume.Restored {
		evidence.Maker = ownership.Unknown
	}
	if evidence.Maker != ownership.Ours && len(f.neighbours()) > 0 && !f.recordsVolume(volume, wanted) {
		// Stock records no volume, so it may as well be the namesake's.
		evidence.Maker = ownership.Another
	}
	if len(volume.Attachments) > 0 && !f.isOnOurServer(volume) {
		evidence.UsedBy = "server " + volume.Attachments[len(volume.Attachments)-1].ServerID
	}
	if volume.Name != wanted.Name {
		evidence.Changed = "renamed"
	}
	return evidence
}

// volumeIsLikeStocks is false for one that is older than the object: somebody kept it from an earlier machine of this name.
// A move makes the object younger too, so a volume that was set to go with the server counts whatever its age.
func (f Facts) volumeIsLikeStocks(volume cloud.Volume, wanted resolve.Volume) bool {
	older := f.ageOf(volume)-clockSlack > f.Now.Sub(f.Object.Created)
	return volume.Description == wanted.Description && (!older || f.goesWithServer(volume))
}

func (f Facts) goesWithServer(volume cloud.Volume) bool {
	return slices.Contains(f.Record.Deletion.Volumes, volume.ID)
}

func (f Facts) isOnOurServer(volume cloud.Volume) bool {
	return len(volume.Attachments) == 1 && f.Record.ServerID != "" && volume.Attachments[0].ServerID == f.Record.ServerID
}

func (f Facts) recordsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	return f.Record.Creates.Volumes[wanted.Device] == volume.ID || f.isOnOurServer(volume) || f.goesWithServer(volume)
}

// ownsVolume reports whether a volume may be a device's: by its stamp, by the record, or as stock would take it, by name and size.
func (f Facts) ownsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	evidence := f.volumeEvidence(volume, wanted)
	switch {
	case volume.Name != wanted.Name || evidence.Maker == ownership.Another:
		return false
	case evidence.Maker == ownership.Ours || f.recordsVolume(volume, wanted):
		return true
	default:
		return volume.Size == wanted.SizeGiB && evidence.Allows(ownership.Adopt)
	}
}

func (f Facts) mayDeleteVolume(volume cloud.Volume) bool {
	return slices.ContainsFunc(f.Object.volumes(), func(wanted resolve.Volume) bool {
		return f.volumeEvidence(volume, wanted).Allows(ownership.Delete)
	})
}

// volumeFor returns a device's volume, or nil: the recorded one, else one that a server has taken, else the oldest that is sound.
func (f Facts) volumeFor(wanted resolve.Volume) *cloud.Volume {
	if volume, isNew := f.NewVolumes[wanted.Device]; isNew {
		return &volume
	}
	recorded := f.Record.Creates.Volumes[wanted.Device]
	preferences := []func(cloud.Volume) bool{
		func(v cloud.Volume) bool { return v.ID == recorded },
		volumeTaken,
		func(v cloud.Volume) bool { return !strings.HasPrefix(v.Status, volumeError) },
		func(cloud.Volume) bool { return true },
	}
	if recorded != "" && (f.Record.ServerID != "" || f.Object.Deleting) {
		// Only a server that has yet to be made can take a substitute.
		preferences = preferences[:1]
	}
	for _, preferred := range preferences {
		for i, volume := range f.Volumes {
			if volume.Status != volumeDeleting && f.ownsVolume(volume, wanted) && preferred(volume) {
				return &f.Volumes[i]
			}
		}
	}
	return nil
}

// volumesInUse are by device. A device without a volume is missing.
func (f Facts) volumesInUse() map[string]cloud.Volume {
	inUse := map[string]cloud.Volume{}
	for _, wanted := range f.Object.volumes() {
		if volume := f.volumeFor(wanted); volume != nil {
			inUse[wanted.Device] = f.asItIsNow(*volume)
		}
	}
	return inUse
}

// volumesToKeep are the IDs of those in use that are not the object's to delete.
func (f Facts) volumesToKeep() (ids []string) {
	for _, wanted := range f.Object.volumes() {
		if volume := f.volumeFor(wanted); volume != nil && !f.volumeEvidence(*volume, wanted).Allows(ownership.Delete) {
			ids = append(ids, volume.ID)
		}
	}
	return ids
}

// hasExclusiveVolume reports whether the server needs one that Nova gives to only one server. A new volume counts as such.
func (f Facts) hasExclusiveVolume() bool {
	return slices.ContainsFunc(f.Object.volumes(), func(wanted resolve.Volume) bool {
		volume := f.volumeFor(wanted)
		return volume == nil || !volume.Multiattach
	})
}

// requireFreeVolumes stops at a volume that has a name which the server needs, and is not free for it.
func requireFreeVolumes(f Facts) decision {
	inUse := f.volumesInUse()
	for _, wanted := range f.Object.volumes() {
		chosen, exists := inUse[wanted.Device]
		namesake := slices.IndexFunc(f.Volumes, func(v cloud.Volume) bool { return v.Name == wanted.Name && v.Status != volumeDeleting })
		switch {
		case !exists && namesake >= 0:
			return stop(nameConflict("volume", wanted.Name, f.Volumes[namesake].ID, "belongs to another machine or has another size"))
		case volumeTaken(chosen) && f.isStranded(chosen):
			return awaitLanding(f.Timers.LateCreateWindow)
		case volumeTaken(chosen):
			return stop(nameConflict("volume", wanted.Name, chosen.ID, "is in use by a server"))
		}
	}
	return proceed
}

// Creating volumes.

// CreateVolume adds to NewVolumes.
type CreateVolume struct {
	Volume  resolve.Volume
	ImageID string
	Stamp   cloud.Stamp
	inputs  cause.Inputs
}

func (a CreateVolume) String() string { return "create " + a.target() }
func (a CreateVolume) target() string { return volumeTarget(a.Volume.Device) }

func (a CreateVolume) explain(err error) *cause.Cause { return cause.Explain(err, a.inputs) }

func (a CreateVolume) record(f Facts, err error) Record {
	return f.after(recordVolumes(f)).answered(a, err)
}

func (f Facts) missingVolumes() (targets []string) {
	for _, wanted := range f.Object.volumes() {
		if f.volumeFor(wanted) == nil {
			targets = append(targets, volumeTarget(wanted.Device))
		}
	}
	return targets
}

func (f Facts) volumesAreAvailable() bool {
	inUse := f.volumesInUse()
	return !slices.ContainsFunc(f.Object.volumes(), func(wanted resolve.Volume) bool { return inUse[wanted.Device].Status != volumeAvailable })
}

func recordVolumes(f Facts) decision {
	ids := map[string]string{}
	for device, volume := range f.volumesInUse() {
		ids[device] = volume.ID
		f.Record.Creates.Latest = f.latestAttemptWith(volume.Stamp)
	}
	f.Record.Creates.Volumes = ids
	return update(f.Record)
}

// createVolumes asks for all of them before awaitVolumes waits for any.
func createVolumes(f Facts) decision {
	for _, wanted := range f.Object.volumes() {
		if f.volumeFor(wanted) == nil {
			return f.send(CreateVolume{Volume: wanted, ImageID: f.Resolved.ImageID, Stamp: f.stamp(), inputs: wanted.Inputs(f.Object.Spec)})
		}
	}
	return proceed
}

func awaitVolumes(f Facts) decision {
	var d decision
	var awaited []cloud.Volume
	for _, wanted := range f.Object.volumes() {
		volume := *f.volumeFor(wanted)
		_, isNew := f.NewVolumes[wanted.Device]
		switch {
		case f.asItIsNow(volume).Status != volumeAvailable:
			awaited = append(awaited, volume)
			d = d.and(f.judgeVolume(volume, wanted))
		case isNew:
			// The attempt was recorded without the server, so that takes another reconcile.
			d = d.and(awaitCinder(wanted, 0)).and(decision{requeueNow: true})
		}
	}
	return f.watchVolumes(awaited).and(d)
}

// judgeVolume is for one that is not available.
func (f Facts) judgeVolume(volume cloud.Volume, wanted resolve.Volume) decision {
	age, overdueAfter := f.ageOf(volume), f.Timers.VolumeOverdueAfter
	judged := verdict.Volume{Actual: volume, Wanted: wanted, Fault: f.VolumeFaults[volume.ID], Age: age, OverdueAfter: overdueAfter}
	if why := judged.Problem(); why != nil {
		return stop(why)
	}
	return awaitCinder(wanted, min(overdueAfter-age+time.Second, 2*f.Timers.RetryMaxDelay))
}

// awaitCinder yields to the failure of the volume that is being replaced, since that is likely to recur.
func awaitCinder(wanted resolve.Volume, retryIn time.Duration) decision {
	wait := verdict.AwaitingVolume(wanted).RetryIn(retryIn)
	return decision{cause: wait, yieldsTo: Problems{Reason: api.VolumeCreateFailedReason}}
}

func (f Facts) volumesMadeBy(c creates.Create) (results []result) {
	for _, wanted := range f.Object.volumes() {
		chosen := f.volumeFor(wanted)
		// Without the attempt's number, only a volume in use shows which is the spare.
		proven := c.Attempt != creates.UnknownAttempt || chosen != nil && (f.Record.ServerID == "" || volumeTaken(*chosen))
		for _, volume := range f.Volumes {
			if c.Target != volumeTarget(wanted.Device) || volume.Name != wanted.Name || !f.madeBy(c, volume.Stamp) {
				continue
			}
			unneeded := proven && !volumeTaken(volume) && (chosen == nil || chosen.ID != volume.ID)
			results = append(results, result{volume.ID, unneeded && f.volumeEvidence(volume, wanted).Allows(ownership.Delete)})
		}
	}
	return results
}

// Deleting volumes.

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
