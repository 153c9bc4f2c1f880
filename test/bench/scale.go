package main

import (
	"context"
	"fmt"
	"slices"
)

const (
	// linearSlack is how much more a further machine may cost than in the step before.
	linearSlack = 1.5
	// restartBudget holds for fleets of up to one page of Nova's list.
	restartBudget, restartBudgetSize = 20, 1000
)

func scaleExperiment(c *config) experiment {
	sizes := c.scaleMachines
	return experiment{
		name: "scale", size: slices.Max(sizes), shared: true,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			for _, size := range sizes {
				if err := f.measureSize(ctx, size); err != nil {
					return err
				}
			}
			return r.idly(func() error { return f.measureNotice(ctx) })
		},
		rows: func(candor, stock figures) []row { return scaleRows(pair{candor, stock}, sizes) },
	}
}

func at(name string, size int) string { return fmt.Sprint(name, " at ", size) }

// measureSize lets Candor grow the fleet, and then starts each manager afresh on it.
func (f *fleet) measureSize(ctx context.Context, size int) error {
	added := size - f.size
	took, err := f.build(ctx, size)
	if err != nil {
		return err
	}
	f.report.progress("scale: %d machines are Ready after %s", size, took.format("s"))
	f.record(at("time", size), exactly(1000*(took.value-f.config.cloud.BuildTime.Seconds())/float64(added)))
	f.record(at("building memory", size), f.peakMemory())
	if _, err := f.settle(ctx, size); err != nil {
		return err
	}
	if err := f.measureRestart(ctx, candor); err != nil || f.stockLimit == 0 {
		return err
	}
	if err := f.measureRestart(ctx, stock); err != nil {
		return err
	}
	if err := f.switchTo(ctx, candor); err != nil {
		return err
	}
	_, err = f.settle(ctx, size)
	return err
}

func (f *fleet) measureRestart(ctx context.Context, p provider) error {
	f.bed.Provider.Stop()
	f.startCounting()
	versions, err := f.resourceVersions(ctx)
	if err != nil {
		return err
	}
	if err := f.switchTo(ctx, p); err != nil {
		return err
	}
	if err := f.profiled(ctx, fmt.Sprint("restart-", f.size), func() error {
		if _, err := f.settle(ctx, f.size); err != nil {
			return err
		}
		f.record(at("restart", f.size), f.count(at("restart", f.size), f.proxy.Requests()))
		f.record(at("memory", f.size), f.peakMemory())
		return nil
	}); err != nil {
		return err
	}
	after, err := f.resourceVersions(ctx)
	if err != nil {
		return err
	}
	f.record(at("restart writes", f.size), exactly(after.Difference(versions).Len()))
	return nil
}

func scaleRows(p pair, sizes []int) (rows []row) {
	// The memory of each further machine, in KiB.
	for i := 1; i < len(sizes); i++ {
		if low, high := p.candor[at("memory", sizes[i-1])], p.candor[at("memory", sizes[i])]; low.measured && high.measured {
			p.candor[at("further memory", sizes[i])] = exactly(1024 * (high.value - low.value) / float64(sizes[i]-sizes[i-1]))
		}
	}
	linear := func(name, measure, unit string, i int) row {
		r := p.row(at(name, sizes[i]), fmt.Sprintf("%s, growing to %d", measure, sizes[i]), unit)
		if i > 0 && p.candor[at(name, sizes[i-1])].measured {
			r.target = fmt.Sprintf("at most %g times the step before", linearSlack)
			r.verdict = atMost(p.candor[at(name, sizes[i])], p.candor[at(name, sizes[i-1])].times(linearSlack))
		}
		return r
	}
	for i, size := range sizes {
		restart := fmt.Sprintf("Restart with %d machines: ", size)
		requests := p.limited(at("restart", size), restart+"cloud requests", "", restartBudget)
		if size > restartBudgetSize {
			requests.target, requests.verdict = "", noTarget
		}
		rows = append(rows,
			linear("time", "Time per further machine", "ms", i),
			p.row(at("building memory", size), fmt.Sprintf("Peak memory, growing to %d", size), "MiB"),
			requests,
			p.limited(at("restart writes", size), restart+"machines and servers written", "", 0),
			p.relative(at("memory", size), restart+"peak memory", "MiB", 1))
		if i > 0 {
			rows = append(rows, linear("further memory", "Memory per further machine", "KiB", i))
		}
	}
	return append(rows, noticeRow(p, slices.Max(sizes)))
}
