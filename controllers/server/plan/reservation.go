package plan

import (
	"slices"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Nova reserves a server's volumes before it checks the server group's quota, and does not release them when it then refuses.
// Such a volume can be neither attached nor deleted until its attachment, to a server that never existed, is gone.

// Reservation is an attachment of a volume in the state reserved.
type Reservation struct {
	cloud.Attachment
	// Stranded is set if Nova has no such server.
	Stranded bool
}

// FindReservations lists those of the volumes.
type FindReservations struct {
	answeredWith[[]Reservation]
	VolumeIDs []string
}

func (FindReservations) String() string { return "find reservations" }

// DeleteReservation deletes a stranded attachment.
type DeleteReservation struct{ cloud.Attachment }

func (a DeleteReservation) String() string { return "delete reservation " + a.ID }

func (a DeleteReservation) explain(err error) *cause.Cause {
	return cause.Of(err).WithDetail("volume %s", a.VolumeID)
}

// findReservations asks nothing while the object's server lives, whose build reserves the volumes.
func findReservations(f Facts) decision {
	var find FindReservations
	for _, volume := range f.Volumes {
		if volume.Status == volumeReserved {
			find.VolumeIDs = append(find.VolumeIDs, volume.ID)
		}
	}
	if len(find.VolumeIDs) == 0 || f.volumesUnknown() != nil || alive(f.Server) || f.adoptableServer() != nil {
		return proceed
	}
	return f.try(find)
}

func (f Facts) reservationsOf(volume cloud.Volume) []Reservation {
	all := answerTo(f, FindReservations{})
	return slices.DeleteFunc(slices.Clone(all), func(r Reservation) bool { return r.VolumeID != volume.ID })
}

func (f Facts) liveReservationOf(volume cloud.Volume) (reservation Reservation, exists bool) {
	for _, r := range f.reservationsOf(volume) {
		if !r.Stranded {
			return r, true
		}
	}
	return Reservation{}, false
}

// isStranded reports whether a volume is held by nothing but reservations for servers that do not exist.
func (f Facts) isStranded(volume cloud.Volume) bool {
	_, isHeld := f.liveReservationOf(volume)
	return !isHeld && len(f.reservationsOf(volume)) > 0
}

// reservationEvidence counts the reservations on the object's volume as made for the object, whoever made the volume.
func (f Facts) reservationEvidence(volume cloud.Volume) ownership.Evidence {
	var evidence ownership.Evidence
	if slices.ContainsFunc(f.Object.volumes(), func(wanted resolve.Volume) bool { return f.ownsVolume(volume, wanted) }) {
		evidence.Maker = ownership.Ours
	}
	// Nova reserves the volumes of a create some time before it shows the server.
	mayLand := f.Record.Creates.For(serverTarget).MayLandFor(f.SurveyedAt, f.Timers.LateCreateWindow) > 0
	if mayLand || !f.isStranded(volume) {
		evidence.UsedBy = "a server"
	}
	return evidence
}

// releaseReservations frees the volumes that the next server needs, or in a deletion all of the object's.
func releaseReservations(f Facts) decision {
	volumes := f.Volumes
	if !f.Object.Deleting {
		volumes = slices.DeleteFunc(slices.Clone(volumes), func(volume cloud.Volume) bool {
			wanted, _ := f.deviceOf(volume)
			return !f.recordsVolume(volume, wanted)
		})
	}
	var deletions []Action
	for _, volume := range volumes {
		if !f.reservationEvidence(volume).Allows(ownership.Delete) {
			continue
		}
		for _, r := range f.reservationsOf(volume) {
			deletions = append(deletions, DeleteReservation{r.Attachment})
		}
	}
	return f.write(deletions...)
}

func (f Facts) wasReleased(volume cloud.Volume) bool {
	return slices.ContainsFunc(f.reservationsOf(volume), func(r Reservation) bool { return f.done(DeleteReservation{r.Attachment}) })
}
