package server

import (
	"context"
	"slices"

	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Nova reserves a server's volumes before it checks the server group's quota, and does not release them when it then refuses.
// Such a volume can be neither attached nor deleted until its attachment, to a server that never existed, is gone.

const volumeReserved = "reserved"

// reservation is an attachment of a volume in the state reserved.
type reservation struct {
	cloud.Attachment
	// stranded is set if Nova has no such server.
	stranded bool
}

// findReservations asks nothing while the object's server lives, whose build reserves the volumes.
func (p *pass) findReservations(ctx context.Context, f *facts) error {
	if found, _ := f.chooseServer(); alive(f.server) || found != nil {
		return nil
	}
	for _, volume := range f.volumes {
		if volume.Status != volumeReserved {
			continue
		}
		attachments, err := p.cloud.AttachmentsOf(ctx, volume.ID)
		if err != nil {
			return err
		}
		for _, attachment := range attachments {
			found := reservation{Attachment: attachment}
			if attachment.Status == volumeReserved && attachment.ServerID != "" {
				server, err := p.cloud.Server(ctx, attachment.ServerID)
				if err != nil {
					return err
				}
				found.stranded = server == nil || server.Status == cloud.StateDeleted
			}
			f.reservations = append(f.reservations, found)
		}
	}
	return nil
}

func (f *facts) reservationsOf(volume cloud.Volume) []reservation {
	return slices.DeleteFunc(slices.Clone(f.reservations), func(r reservation) bool { return r.VolumeID != volume.ID })
}

// reservationEvidence counts a stranded one as made for the object if it is on the object's volume, whoever made that.
func (f *facts) reservationEvidence(r reservation, volume cloud.Volume, wanted resolve.Volume) owner.Evidence {
	var e owner.Evidence
	if f.ownsVolume(volume, wanted) {
		e.Maker = owner.Ours
	}
	// Nova reserves the volumes of a create some time before it shows the server.
	mayLand := slices.ContainsFunc(f.creates.Unconfirmed, func(c attempt.Create) bool {
		return c.Target == serverTarget && f.now.Before(c.At.Add(f.options.LateCreateWindow))
	})
	if !r.stranded || mayLand {
		e.UsedBy = "server " + r.ServerID
	}
	return e
}

// stranded reports whether a volume is held by nothing but reservations for servers that do not exist.
func (f *facts) stranded(volume cloud.Volume) bool {
	all := f.reservationsOf(volume)
	return len(all) > 0 && !slices.ContainsFunc(all, func(r reservation) bool { return !r.stranded })
}

// planRelease returns the volume as it will be once the plan has released what it may.
func (f *facts) planRelease(p *plan, volume cloud.Volume, wanted resolve.Volume) cloud.Volume {
	all := f.reservationsOf(volume)
	if len(all) == 0 || slices.ContainsFunc(all, func(r reservation) bool { return !f.reservationEvidence(r, volume, wanted).Allows(owner.Delete) }) {
		return volume
	}
	for _, r := range all {
		p.release = append(p.release, r.Attachment)
	}
	volume.Status = volumeAvailable
	return volume
}
