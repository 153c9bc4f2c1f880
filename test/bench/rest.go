package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

const (
	noticeTarget = 35
	noticeLimit  = time.Minute
)

func restExperiment(c *config, size int) experiment {
	return experiment{
		name: fmt.Sprint("rest-", size), size: size,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			if _, err := f.build(ctx, size); err != nil {
				return err
			}
			return r.idly(func() error {
				if err := f.measureRest(ctx, c.restTime); err != nil {
					return err
				}
				return f.measureNotice(ctx)
			})
		},
		rows: func(candor, stock figures) []row {
			p, perTenMinutes := pair{candor, stock}, 30.0
			if size > 50 {
				perTenMinutes = 40
			}
			return []row{
				p.limited("rest", fmt.Sprintf("Cloud requests in %s at rest, %d machines", c.restTime, size), "", perTenMinutes*c.restTime.Minutes()/10),
				p.limited("rest writes", fmt.Sprintf("Kubernetes writes in %s at rest, %d machines", c.restTime, size), "", 0),
				noticeRow(p, size),
			}
		},
	}
}

func noticeRow(p pair, size int) row {
	return p.limited("notice", fmt.Sprintf("A VM deleted or stopped to `Ready` False, %d machines", size), "s", noticeTarget)
}

func (f *fleet) measureRest(ctx context.Context, period time.Duration) error {
	before, err := f.settle(ctx, f.size)
	if err != nil {
		return err
	}
	f.startCounting()
	if err := f.sleep(ctx, period); err != nil {
		return err
	}
	f.record("rest", f.count("at rest", f.proxy.Requests()))
	after, err := f.activity(ctx)
	if err != nil {
		return err
	}
	f.record("rest writes", f.writesBetween("at rest", before, after))
	return nil
}

// measureNotice deletes one VM and stops another just after the manager has
// looked, which is the worst moment, and times the later of the two reports.
func (f *fleet) measureNotice(ctx context.Context) error {
	if err := f.awaitPoll(ctx); err != nil {
		return err
	}
	// Without a delay in the cloud, the time is the manager's alone.
	f.simulated().Configure(func(s *simulator.Settings) { s.DeleteTime = 0 })
	servers := f.simulated().Snapshot().Servers
	deleted, stopped, start := servers[0], servers[len(servers)-1], time.Now()
	if err := errors.Join(f.project.DeleteServer(ctx, deleted.ID), f.project.StopServer(ctx, stopped.ID)); err != nil {
		return err
	}
	took, err := f.timeUntil(ctx, start, noticeLimit, func() bool { return !f.sighting(deleted.Name).ready && !f.sighting(stopped.Name).ready })
	f.record("notice", took)
	return err
}

// awaitPoll returns just after the manager has listed the servers, or when it would have.
func (f *fleet) awaitPoll(ctx context.Context) error {
	f.startCounting()
	_, err := f.within(ctx, noticeTarget*time.Second, func() bool {
		lists := f.proxy.Requests().Where(faults.Compute, "GET", serverList)
		return len(lists) > 0 && lists[len(lists)-1].Status != 0
	})
	return err
}
