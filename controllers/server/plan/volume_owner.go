package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file decides which volumes are a server's own, and which one each device gets.

// clockSlack covers the whole seconds in which Kubernetes and the cloud give their times.
const clockSlack = 2 * time.Second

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
