package server

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file says what is known of each kind of resource. The rule in package owner decides what that allows.

// clockSlack covers the whole seconds in which Kubernetes and the cloud give their times.
const clockSlack = 2 * time.Second

// volumeEvidence judges a volume as the one for a device.
func (f *facts) volumeEvidence(volume cloud.Volume, wanted resolve.Volume) owner.Evidence {
	e := owner.Evidence{Maker: owner.MakerOf(volume.Stamp, f.token, f.volumeIsLikeStocks(volume, wanted))}
	if volume.Restored {
		e.Maker = owner.Unknown
	}
	if e.Maker != owner.Ours && len(f.namesakes) > 0 && !f.recordsVolume(volume, wanted) {
		// Stock records no volume, so it may as well be the namesake's.
		e.Maker = owner.Another
	}
	if len(volume.Attachments) > 0 && !f.attachedToUs(volume) {
		e.UsedBy = "server " + volume.Attachments[len(volume.Attachments)-1].ServerID
	}
	if volume.Name != wanted.Name {
		e.Changed = "renamed"
	}
	return e
}

// volumeIsLikeStocks is false for one that is older than the object: somebody kept it from an earlier machine of this name.
// A move makes the object younger too, so a volume that was set to go with the server counts whatever its age.
func (f *facts) volumeIsLikeStocks(volume cloud.Volume, wanted resolve.Volume) bool {
	older := f.cinderNow.Sub(volume.Created())-clockSlack > f.now.Sub(f.object.CreationTimestamp.Time)
	return volume.Description == wanted.Description && (!older || slices.Contains(f.deletion.Volumes, volume.ID))
}

func (f *facts) recordsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	return f.creates.Volumes[wanted.Device] == volume.ID || f.attachedToUs(volume) || slices.Contains(f.deletion.Volumes, volume.ID)
}

// oldVolumeEvidence is for the object's deletion. Once a guest has run, only a volume that was set to go with the server is unchanged.
func (f *facts) oldVolumeEvidence(volume cloud.Volume, wanted resolve.Volume, spare bool) owner.Evidence {
	e, chosen := f.volumeEvidence(volume, wanted), f.chooseVolume(wanted)
	switch {
	case f.attachedToUs(volume) && f.server != nil && f.server.Status == cloud.StateSoftDeleted:
		e.UsedBy = "the soft-deleted server " + f.id + ", and goes when Nova reclaims that"
	case spare, e.Changed != "", slices.Contains(f.deletion.Volumes, volume.ID):
	case chosen == nil || chosen.ID != volume.ID:
		// A copy bears the original's stamp.
		e.Maker = owner.Unknown
	case f.served || f.deletion.Launched:
		e.Changed = "detached or kept"
	}
	return e
}
