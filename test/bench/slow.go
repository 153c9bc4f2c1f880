package main

import (
	"context"
	"fmt"

	"github.com/capo-candor/candor/test/faults"
)

const slowSpeedUp = 4

func slowExperiment(c *config) experiment {
	size := c.slowMachines
	return experiment{
		name: "slow", size: size,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			f.proxy.SetLatency(c.slowLatency)
			return r.idly(func() error { return f.measureLife(ctx, size) })
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d machines, %s for every answer: ", size, c.slowLatency)
			return []row{p.relative("ready", what+"all Ready", "s", 1.0/slowSpeedUp), p.relative("gone", what+"all deleted", "s", 1.0/slowSpeedUp)}
		},
	}
}

func (f *fleet) measureLife(ctx context.Context, size int) error {
	took, err := f.build(ctx, size)
	if err != nil {
		return err
	}
	f.record("ready", took)
	f.count("create", f.proxy.Requests())
	if _, err := f.settle(ctx, size); err != nil {
		return err
	}
	f.startCounting()
	if err := f.deleteAll(ctx); err != nil {
		return err
	}
	if took, err = f.timeUntil(ctx, f.countingSince, patience, f.allGone); err != nil {
		return err
	}
	f.record("gone", took)
	f.count("delete", f.proxy.Requests())
	return f.checkEmpty(ctx)
}

func crowdedExperiment(c *config) experiment {
	size := c.crowdedMachines
	return experiment{
		name: "crowded", size: size,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			f.simulated().SeedServers(c.otherServers, "other")
			f.proxy.Add(faults.Rule{Service: faults.Compute, Path: serverList, Do: faults.DelayPerServer(c.recordTime)})
			if err := f.measureActivation(ctx, size); err != nil {
				return err
			}
			f.record("requests", f.count("create", f.proxy.Requests()))
			return nil
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d machines among %d other servers, %s a record: ", size, c.otherServers, c.recordTime)
			return []row{p.limited("active", what+"ACTIVE to `Ready`, p99", "s", 15), p.relative("requests", what+"cloud requests", "", 1)}
		},
	}
}
