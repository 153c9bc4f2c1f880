package main

import (
	"context"
	"fmt"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/simulator"
)

const volumeSpeedUp = 5

func volumesExperiment(c *config) experiment {
	size := c.volumeMachines
	return experiment{
		name: "volumes", size: size,
		run: func(ctx context.Context, r *rig) error { return measureVolumes(ctx, r, size) },
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d machines with %s root volumes: ", size, c.cloud.VolumeTime)
			return []row{p.relative("ready", what+"all Ready", "s", 1.0/volumeSpeedUp), p.relative("gone", what+"all deleted", "s", 1.0/volumeSpeedUp)}
		},
	}
}

func withRootVolume(_ string, spec *infrav1.OpenStackMachineSpec) {
	spec.RootVolume = &infrav1.RootVolume{SizeGiB: 1}
}

func measureVolumes(ctx context.Context, r *rig, size int) error {
	f, err := r.newFleet(ctx)
	if err != nil {
		return err
	}
	if err := f.timePhase(ctx, "ready", f.allReady, func() error {
		return f.grow(ctx, size, 0, withRootVolume)
	}); err != nil {
		return err
	}
	// If the wait was capped, let the rest finish quickly.
	f.simulated().Configure(func(s *simulator.Settings) { s.VolumeTime = 0 })
	if err := f.await(ctx, "all machines are Ready", f.allReady); err != nil {
		return err
	}
	if err := f.timePhase(ctx, "gone", f.allGone, func() error { return f.deleteAll(ctx) }); err != nil || !f.allGone() {
		return err
	}
	return f.checkEmpty(ctx)
}

// timePhase waits for stock only until the target is plainly met.
func (f *fleet) timePhase(ctx context.Context, name string, finished func() bool, begin func() error) error {
	limit := patience
	if f.provider == stock {
		limit = time.Duration((volumeSpeedUp + 1) * f.results[candor][name].value * float64(time.Second))
	}
	f.startCounting()
	return f.profiled(ctx, name, func() error {
		start := time.Now()
		if err := begin(); err != nil {
			return err
		}
		return f.idlyIfStock(func() error {
			took, err := f.timeUntil(ctx, start, limit, finished)
			f.record(name, took)
			f.count(name, f.proxy.Requests())
			return err
		})
	})
}
