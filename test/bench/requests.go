package main

import (
	"context"
	"fmt"
)

func requestsExperiment(c *config) experiment {
	size := c.requestMachines
	return experiment{
		name: "requests", size: size,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			if err := f.measureCreation(ctx, size); err != nil {
				return err
			}
			return r.idlyIfStock(func() error { return f.measureDeletion(ctx) })
		},
		rows: func(candor, stock figures) []row {
			p, aboutWrites := pair{candor, stock}, fmt.Sprintf("Kubernetes writes per machine to create %d", size)
			writes := p.limited("writes", aboutWrites, "", 9)
			if onRealCloud() {
				writes = p.relative("writes", aboutWrites, "", 1)
			}
			return []row{
				p.limited("create", fmt.Sprintf("Cloud requests per machine to create %d", size), "", 4),
				p.limited("delete", fmt.Sprintf("Cloud requests per machine to delete %d", size), "", 5),
				writes,
			}
		},
	}
}

// measureCreation counts from the first login until the manager has nothing left to do.
func (f *fleet) measureCreation(ctx context.Context, size int) error {
	before, err := f.activity(ctx)
	if err != nil {
		return err
	}
	if _, err := f.build(ctx, size); err != nil {
		return err
	}
	after, err := f.settle(ctx, size)
	if err != nil {
		return err
	}
	f.record("create", f.count("create", f.proxy.Requests()).times(1/float64(size)))
	f.record("writes", f.writesBetween("create", before, after).times(1/float64(size)))
	return nil
}

func (f *fleet) measureDeletion(ctx context.Context) error {
	f.startCounting()
	if err := f.deleteAll(ctx); err != nil {
		return err
	}
	if err := f.await(ctx, "all machines are gone", f.allGone); err != nil {
		return err
	}
	f.record("delete", f.count("delete", f.proxy.Requests()).times(1/float64(f.size)))
	return f.checkEmpty(ctx)
}
