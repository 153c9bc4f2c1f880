package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file finds and watches a server's volumes.

// Cinder's states.
const (
	volumeAvailable = "available"
	volumeReserved  = "reserved"
	volumeDeleting  = "deleting"
	volumeError     = "error"
)

func volumeTarget(device string) string { return "volume/" + device }

func (o Object) volumes() []resolve.Volume { return resolve.Volumes(o.Name, o.Spec) }

func (o Object) volumeTargets() (targets []string) {
	for _, wanted := range o.volumes() {
		targets = append(targets, volumeTarget(wanted.Device))
	}
	return targets
}

// FindVolumes fills in Volumes and CinderSkew.
type FindVolumes struct{ Names, IDs []string }

func (FindVolumes) String() string { return "find volumes" }

// ReadVolumeFault asks for Cinder's words about a volume in error.
type ReadVolumeFault struct {
	answeredWith[string]
	ID string
}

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
