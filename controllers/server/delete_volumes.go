package server

import (
	"context"
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// removeVolumes waits until each is gone. Nova deletes only those that it attached, and says nothing if that fails.
func (r *removal) removeVolumes(ctx context.Context) (why *cause.Cause) {
	var pending []cloud.Volume
	for _, wanted := range resolve.Volumes(r.key.Name, &r.server.Spec) {
		named, err := r.cloud.VolumesNamed(ctx, wanted.Name)
		why = cause.Worst(why, cause.Of(err))
		for _, volume := range named {
			switch {
			case !r.ownsVolume(volume, wanted):
			case r.softDeleted && r.attachedToUs(volume):
				r.left = append(r.left, "volume "+volume.Name+" ("+volume.ID+"), which goes when Nova reclaims the soft-deleted server "+r.instanceID())
			case r.hasBeenReady() && volume.Status != volumeDeleting && !slices.Contains(r.deletionRecord().Volumes, volume.ID):
				r.left = append(r.left, "volume "+volume.Name+" ("+volume.ID+"), which was not set to go with the server")
			default:
				why = cause.Worst(why, r.removeVolume(ctx, &volume))
				pending = append(pending, volume)
			}
		}
	}
	if len(pending) > 0 {
		r.fleet.AwaitVolumes(r.key, r.cloud, pending)
	}
	return why
}

// removeVolume never returns nil: only the next look-up shows that the volume is gone.
func (r *removal) removeVolume(ctx context.Context, volume *cloud.Volume) *cause.Cause {
	stuck := func(trouble string) *cause.Cause {
		return cause.New(api.VolumeDeleteFailedReason, "Volume %q cannot be deleted: %s", volume.Name, trouble).WithDetail("volume %s", volume.ID)
	}
	overdue := time.Since(r.noteDeleteAsked(volume.ID)) >= r.options.VolumeOverdueAfter
	leavingUs := volumeTaken(*volume) && (len(volume.Attachments) == 0 || len(volume.Attachments) == 1 && r.attachedToUs(*volume))
	switch {
	case leavingUs || slices.Contains([]string{volumeDeleting, "creating", "downloading", "detaching"}, volume.Status):
		if overdue {
			return stuck("it is still in state " + cause.Clean(volume.Status) + " after " + r.options.VolumeOverdueAfter.String())
		}
		return report.Deleting()
	case volumeTaken(*volume):
		return stuck("it is attached to another server").WithDetail("server %s", volume.Attachments[0].ServerID)
	}
	if err := r.cloud.DeleteVolume(ctx, volume.ID); err != nil {
		why := cause.Of(err)
		if why.Blind() {
			return why
		}
		return stuck("it is in state "+cause.Clean(volume.Status)+", and Cinder says: "+cause.Words(err)).WithDetail("%s", why.Detail)
	}
	if volume.Status == "error_deleting" {
		return stuck("it is in state error_deleting")
	}
	volume.Status = volumeDeleting
	return report.Deleting()
}
