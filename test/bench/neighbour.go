package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/capo-candor/candor/test/faults"
)

const (
	neighbourSlack = 1.1
	// neighbourLimit times the time alone is how long a fleet that stalls is waited for.
	neighbourLimit = 2
)

// troubles are what Nova does to a neighbour. The hang comes last, since stock never recovers from it.
var troubles = []struct {
	name string
	do   faults.Action
}{
	{"is rate-limited", faults.GatewayError(http.StatusTooManyRequests).WithHeader("Retry-After", "600")},
	{"hangs", faults.Hang()},
}

func neighbourExperiment(c *config) experiment {
	size := c.neighbourMachines
	return experiment{
		name: "neighbour", size: size,
		run: func(ctx context.Context, r *rig) error { return measureNeighbours(ctx, r, size) },
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d machines all Ready: ", size)
			rows := []row{p.row("alone", what+"alone", "s")}
			for _, trouble := range troubles {
				rows = append(rows, p.comparedWith(trouble.name, "alone", what+"a neighbour "+trouble.name, neighbourSlack))
			}
			return rows
		},
	}
}

func measureNeighbours(ctx context.Context, r *rig, size int) error {
	first, err := r.newFleet(ctx)
	if err != nil {
		return err
	}
	alone, err := first.build(ctx, size)
	if err != nil {
		return err
	}
	r.record("alone", alone)
	for _, trouble := range troubles {
		if err := first.troubleNeighbour(ctx, size, trouble.do); err != nil {
			return err
		}
		f, err := r.newFleetBehind(ctx, first.proxy, 1)
		if err != nil {
			return err
		}
		start := time.Now()
		if err := f.grow(ctx, size, 0, nil); err != nil {
			return err
		}
		took, err := f.timeUntil(ctx, start, time.Duration(neighbourLimit*alone.value*float64(time.Second)), f.allReady)
		if err != nil {
			return err
		}
		r.record(trouble.name, took)
	}
	return nil
}

// troubleNeighbour has another project of the same cloud ask for machines, and waits until Nova has failed it.
func (f *fleet) troubleNeighbour(ctx context.Context, size int, do faults.Action) error {
	neighbour, err := f.newFleetBehind(ctx, f.proxy, 1)
	if err != nil {
		return err
	}
	rule := f.proxy.Add(faults.Rule{Service: faults.Compute, Project: neighbour.project.ID, Do: do})
	if err := neighbour.grow(ctx, size, 0, nil); err != nil {
		return err
	}
	if err := f.await(ctx, "the neighbour is in trouble", func() bool { return rule.Hits() > 0 }); err != nil {
		return err
	}
	// Its first writes to Kubernetes would share the CPUs with what is measured.
	return f.sleep(ctx, 5*time.Second)
}
