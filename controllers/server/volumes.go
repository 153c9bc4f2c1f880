package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

const (
	volumeAvailable = "available"
	volumeDeleting  = "deleting"
	volumeError     = "error"
)

// ensureVolumes asks for all volumes before it waits for any.
func (a *attempt) ensureVolumes(ctx context.Context) *cause.Cause {
	a.volumes = map[string]cloud.Volume{}
	var waits []*cause.Cause
	var pending []cloud.Volume
	for _, wanted := range resolve.Volumes(a.key.Name, &a.server.Spec) {
		volume, why := a.ensureVolume(ctx, wanted)
		if why != nil {
			return why
		}
		a.volumes[wanted.Device] = *volume
		if volume.Status != volumeAvailable {
			waits, pending = append(waits, a.awaitVolume(ctx, wanted, volume)), append(pending, *volume)
		}
	}
	if len(pending) == 0 {
		a.memory.volumeFailure = nil
		return nil
	}
	a.fleet.AwaitVolumes(a.key, a.cloud, pending)
	// While a failed volume is replaced, the failure stays the cause: it is likely to recur.
	return cause.Worst(append(waits, a.memory.volumeFailure)...)
}

func (a *attempt) ensureVolume(ctx context.Context, wanted resolve.Volume) (*cloud.Volume, *cause.Cause) {
	named, err := a.cloud.VolumesNamed(ctx, wanted.Name)
	if err != nil {
		return nil, cause.Of(err)
	}
	named = slices.DeleteFunc(named, func(v cloud.Volume) bool { return v.Status == volumeDeleting })
	ours := slices.DeleteFunc(slices.Clone(named), func(v cloud.Volume) bool { return !a.ownsVolume(v, wanted) })
	switch {
	case len(ours) > 0:
		// Spares that are still being made are left for the sweep.
		a.removeDuplicateVolumes(ctx, ours)
		return &ours[keeper(ours)], nil
	case len(named) > 0:
		return nil, nameConflict("volume", wanted.Name, named[0].ID, "belongs to another machine or has another size")
	}
	volume, err := a.cloud.CreateVolume(ctx, wanted.Request(a.server.Status.Resolved.ImageID, a.token()))
	if err != nil {
		return nil, a.createFailed(ctx, err, wanted.Inputs(&a.server.Spec))
	}
	record.Eventf(a.server, "SuccessfulCreateVolume", "Created volume; id=%s", volume.ID)
	return volume, nil
}

// keeper picks among duplicates the one that a server has taken, else the oldest that is sound.
func keeper(volumes []cloud.Volume) int {
	if i := slices.IndexFunc(volumes, volumeTaken); i >= 0 {
		return i
	}
	return max(slices.IndexFunc(volumes, func(v cloud.Volume) bool { return !strings.HasPrefix(v.Status, volumeError) }), 0)
}

func volumeTaken(volume cloud.Volume) bool {
	return len(volume.Attachments) > 0 || slices.Contains([]string{"reserved", "attaching", "in-use"}, volume.Status)
}

func (a *attempt) awaitVolume(ctx context.Context, wanted resolve.Volume, volume *cloud.Volume) *cause.Cause {
	status := cause.Clean(volume.Status)
	left := a.options.VolumeOverdueAfter - a.cloud.Now(cause.Cinder).Sub(volume.Created())
	switch {
	case strings.HasPrefix(volume.Status, volumeError):
		return a.replaceFailedVolume(ctx, wanted, volume)
	case volumeTaken(*volume):
		// Perhaps by a server of ours, from a create that landed late.
		a.memory.noServer = false
		return nameConflict("volume", wanted.Name, volume.ID, "is in use by a server")
	case left <= 0:
		return cause.New(api.VolumeOverdueReason, "The %s is overdue: Cinder still has it in state %s after %s", wanted, status, a.options.VolumeOverdueAfter).
			WithDetail("volume %s", volume.ID)
	default:
		return cause.New(api.WaitingForVolumeReason, "Waiting for Cinder to create the %s", wanted).RetryIn(min(left+time.Second, 2*a.options.RetryMaxDelay))
	}
}

// replaceFailedVolume reports first and deletes later, so that a broken back end gets one try per delay.
func (a *attempt) replaceFailedVolume(ctx context.Context, wanted resolve.Volume, volume *cloud.Volume) *cause.Cause {
	m := a.memory
	switch {
	case m.volumeRetryAt.IsZero() || m.volumeFailure == nil:
		fault := cmp.Or(a.cloud.VolumeFault(ctx, volume.ID), "Cinder gives no reason")
		m.volumeFailure = cause.New(api.VolumeCreateFailedReason, "The %s is in state %s: %s", wanted, cause.Clean(volume.Status), fault).WithDetail("volume %s", volume.ID)
		m.volumeRetryAt = time.Now().Add(a.options.RetryMaxDelay)
	case time.Now().After(m.volumeRetryAt):
		if err := a.cloud.DeleteVolume(ctx, volume.ID); err == nil {
			m.volumeRetryAt = time.Time{}
		}
	}
	return m.volumeFailure
}
