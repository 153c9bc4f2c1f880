package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

const (
	healthyMachines = 20
	// cellTimeout is Nova's own.
	cellTimeout = time.Minute
	// cellNoticeLimit is longer than the pause between two full lists, and only those show that a server is missing.
	cellNoticeLimit = 10 * time.Minute
)

func cellExperiment(c *config) experiment {
	size := c.cellMachines
	return experiment{
		name: "cell", size: size + healthyMachines, shared: true,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			if _, err := f.build(ctx, size+healthyMachines); err != nil {
				return err
			}
			if err := f.measureCell(ctx, size); err != nil || c.stockLimit == 0 {
				return err
			}
			f.bed.Provider.Stop()
			if err := f.switchTo(ctx, stock); err != nil {
				return err
			}
			return f.measureCell(ctx, size)
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d servers in a cell that is down: ", size)
			return []row{
				p.row("alone", "A new control plane, with every cell up", "s"),
				p.comparedWith("beside", "alone", what+"a new control plane", 2),
				p.limited("notice", what+"a healthy server's stop to `Ready` False", "s", noticeTarget),
			}
		},
	}
}

// measureCell takes the cell of the oldest servers down, and brings it up again at the end.
func (f *fleet) measureCell(ctx context.Context, size int) error {
	if _, err := f.settle(ctx, f.size); err != nil {
		return err
	}
	if err := f.timeNewControlPlane(ctx, "alone"); err != nil {
		return err
	}
	var lost []string
	for _, server := range f.simulated().Snapshot().Servers[:size] {
		lost = append(lost, server.ID)
	}
	f.simulated().Configure(func(s *simulator.Settings) { s.CellTimeout = cellTimeout })
	f.startCounting()
	f.simulated().SetCellDown(lost...)
	defer f.simulated().SetCellDown()
	// The worst moment is when the manager begins to ask about the servers. Stock does that at its next resync.
	if err := f.idly(func() error {
		_, err := f.within(ctx, cellNoticeLimit, func() bool { return len(f.proxy.Requests().Where(faults.Compute, "GET", idInPath.String())) > 0 })
		return err
	}); err != nil {
		return err
	}
	if err := f.idlyIfStock(func() error { return f.timeNewControlPlane(ctx, "beside") }); err != nil {
		return err
	}
	return f.idly(func() error { return f.measureStop(ctx) })
}

func (f *fleet) timeNewControlPlane(ctx context.Context, name string) error {
	const limit = 5 * time.Minute
	f.addsControlPlanes = true
	start := time.Now()
	if err := f.grow(ctx, f.size+1, 0, nil); err != nil {
		return err
	}
	took, err := f.timeUntil(ctx, start, limit, func() bool { return f.sighting(machineName(f.size - 1)).ready })
	f.record(name, took)
	return err
}

// measureStop stops the newest server that is ready, just after the manager has looked.
func (f *fleet) measureStop(ctx context.Context) error {
	if err := f.awaitPoll(ctx); err != nil {
		return err
	}
	for _, server := range slices.Backward(f.simulated().Snapshot().Servers) {
		if !f.sighting(server.Name).ready {
			continue
		}
		start := time.Now()
		if err := f.project.StopServer(ctx, server.ID); err != nil {
			return err
		}
		took, err := f.timeUntil(ctx, start, noticeLimit, func() bool { return !f.sighting(server.Name).ready })
		f.record("notice", took)
		return err
	}
	return errors.New("no machine is ready")
}
