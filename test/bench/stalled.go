package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
)

// stalledResumeTarget is in seconds.
const stalledResumeTarget = 190

func stalledExperiment(c *config) experiment {
	size := c.tenantProjects * c.tenantClusters
	return experiment{
		name: "stalled", size: size,
		run: measureStalled,
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d clusters in %d projects wait for a quota: ", size, c.tenantProjects)
			return []row{
				p.limited("rate", what+"cloud requests a second", "", 4),
				p.row("alone", "A new cluster alone", "s"),
				p.comparedWith("beside", "alone", what+"a neighbour's new cluster", neighbourSlack),
				p.limited("resume", what+"room to all Ready", "s", stalledResumeTarget),
			}
		},
	}
}

func measureStalled(ctx context.Context, r *rig) error {
	proxy, err := r.newProxy()
	if err != nil {
		return err
	}
	if err := r.timeNewCluster(ctx, proxy, "alone"); err != nil {
		return err
	}
	stalled, err := r.stallClusters(ctx, proxy)
	if err != nil {
		return err
	}
	if err := r.idly(func() error { return r.measureRate(ctx, proxy) }); err != nil {
		return err
	}
	if err := r.timeNewCluster(ctx, proxy, "beside"); err != nil {
		return err
	}
	start := time.Now()
	for _, f := range stalled {
		if err := f.project.SetQuota(ctx, tenant.FloatingIPs, tenant.Unlimited); err != nil {
			return err
		}
	}
	return r.idlyIfStock(func() error {
		took, err := r.timeUntil(ctx, start, stalledResumeTarget*time.Second+time.Minute, func() bool {
			return !slices.ContainsFunc(stalled, func(f *fleet) bool { return !f.allReady() })
		})
		r.record("resume", took)
		return err
	})
}

// timeNewCluster builds one in a new project.
func (r *rig) timeNewCluster(ctx context.Context, proxy *faults.Proxy, name string) error {
	f, err := r.newManagedFleet(ctx, proxy, 1)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := f.createManaged(ctx); err != nil {
		return err
	}
	took, err := r.timeUntil(ctx, start, patience, f.allReady)
	r.record(name, took)
	return err
}

// stallClusters returns once every cluster says that it has no floating IP.
func (r *rig) stallClusters(ctx context.Context, proxy *faults.Proxy) (stalled []*fleet, err error) {
	for range r.tenantProjects {
		f, err := r.newManagedFleet(ctx, proxy, r.tenantClusters)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(f.project.SetQuota(ctx, tenant.FloatingIPs, 0), f.createManaged(ctx)); err != nil {
			return nil, err
		}
		stalled = append(stalled, f)
	}
	refused := func(_ string, s sighting) bool { return strings.Contains(s.message, "Quota exceeded") }
	return stalled, r.await(ctx, "every cluster names the quota", func() bool {
		return !slices.ContainsFunc(stalled, func(f *fleet) bool { return f.countWhere(refused) < f.size })
	})
}

func (r *rig) measureRate(ctx context.Context, proxy *faults.Proxy) error {
	if err := r.sleep(ctx, r.settleTime); err != nil {
		return err
	}
	proxy.ResetRequests()
	if err := r.sleep(ctx, r.stalledTime); err != nil {
		return err
	}
	r.record("rate", r.count("stalled", proxy.Requests()).times(1/r.stalledTime.Seconds()))
	return nil
}
