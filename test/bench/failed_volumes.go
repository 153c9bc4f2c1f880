package main

import (
	"context"
	"fmt"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// timeLapse shortens the two hours of this experiment, and every time in them, to four minutes.
const timeLapse = 30

func failedVolumesExperiment(c *config) experiment {
	size := c.volumeMachines
	return experiment{
		name: "failed-volumes", size: size,
		candorArgs: []string{"--retry-max-delay=1s", "--cloud-poll-interval=1s", "--cloud-busy-poll-interval=67ms"},
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			return f.measureFailedVolumes(ctx, size)
		},
		rows: func(candor, stock figures) []row {
			what := fmt.Sprintf("%d machines whose volumes fail: volumes made in the second hour, at %d times the speed", size, timeLapse)
			return []row{pair{candor, stock}.limited("made", what, "", 30)}
		},
	}
}

func (f *fleet) measureFailedVolumes(ctx context.Context, size int) error {
	const hour = time.Hour / timeLapse
	f.simulated().Configure(func(s *simulator.Settings) {
		s.VolumeFault, s.VolumeTime, s.VolumeDeleteTime = "No valid backend was found.", s.VolumeTime/timeLapse, s.VolumeDeleteTime/timeLapse
	})
	if err := f.grow(ctx, size, 0, withRootVolume); err != nil {
		return err
	}
	made := func() faults.Requests { return f.proxy.Requests().Where(faults.Volume, "POST", "/volumes$") }
	return f.idly(func() error {
		// Stock's waits cannot be shortened, and it would still be making first volumes.
		if err := f.await(ctx, "each machine has had a volume", func() bool { return len(made()) >= size }); err != nil {
			return err
		}
		if err := f.sleep(ctx, hour); err != nil {
			return err
		}
		f.startCounting()
		if err := f.sleep(ctx, hour); err != nil {
			return err
		}
		f.record("made", f.count("second hour", made()))
		return nil
	})
}
