package plan

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file creates a server's volumes, and waits for them.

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
	fault := answerTo(f, ReadVolumeFault{ID: volume.ID})
	judged := verdict.Volume{Actual: volume, Wanted: wanted, Fault: fault, Age: age, OverdueAfter: overdueAfter}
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
