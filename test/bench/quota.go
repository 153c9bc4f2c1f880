package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
)

const resumeLimit = 90 * time.Second

func quotaExperiment(c *config) experiment {
	size := c.quotaMachines
	return experiment{
		name: "quota", size: size,
		run: func(ctx context.Context, r *rig) error {
			f, err := r.newFleet(ctx)
			if err != nil {
				return err
			}
			if err := f.block(ctx, size); err != nil {
				return err
			}
			if err := r.idly(func() error { return f.measureBlocked(ctx, c.settleTime, time.Minute) }); err != nil {
				return err
			}
			if err := f.measureBlockedRestart(ctx, time.Minute); err != nil {
				return err
			}
			return r.idlyIfStock(func() error { return f.measureResumption(ctx, resumeLimit) })
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d machines blocked by quota: ", size)
			return []row{
				p.limited("blocked", what+"cloud requests a minute", "", 60),
				p.limited("blocked restart", what+"cloud requests in the minute after a restart", "", 100),
				p.limited("blocked restart ports", what+"ports written in that minute", "", 0),
				p.limited("resume", what+"room to the last server accepted", "s", 60),
			}
		},
	}
}

func (f *fleet) block(ctx context.Context, size int) error {
	if err := f.project.SetQuota(ctx, tenant.Instances, 0); err != nil {
		return err
	}
	before, err := f.activity(ctx)
	if err != nil {
		return err
	}
	if err := f.grow(ctx, size, 0, nil); err != nil {
		return err
	}
	// The writes never end: each try is recorded before it is sent.
	_, err = f.awaitCalm(ctx, func(_, now activity) bool { return now.reconciles < before.reconciles+size || now.queued > 0 })
	return err
}

func (f *fleet) measureBlocked(ctx context.Context, settling, period time.Duration) error {
	if err := f.sleep(ctx, settling); err != nil {
		return err
	}
	f.count("until settled", f.proxy.Requests())
	f.startCounting()
	if err := f.sleep(ctx, period); err != nil {
		return err
	}
	f.record("blocked", f.count("blocked", f.proxy.Requests()))
	return nil
}

func (f *fleet) measureBlockedRestart(ctx context.Context, period time.Duration) error {
	f.bed.Provider.Stop()
	f.startCounting()
	if err := f.switchTo(ctx, f.provider); err != nil {
		return err
	}
	return f.idly(func() error {
		if err := f.sleep(ctx, period); err != nil {
			return err
		}
		requests := f.proxy.Requests()
		f.record("blocked restart", f.count("after a restart", requests))
		f.record("blocked restart ports", exactly(len(requests.Writes().Where(faults.Network, "", "/ports"))))
		return nil
	})
}

// measureResumption makes room just after a refusal, which is the worst moment.
func (f *fleet) measureResumption(ctx context.Context, limit time.Duration) error {
	creates := func(status int) (n int) {
		for _, request := range f.proxy.Requests().Where(faults.Compute, "POST", "/servers$") {
			if request.Status == status {
				n++
			}
		}
		return n
	}
	f.startCounting()
	if _, err := f.within(ctx, 30*time.Second, func() bool { return creates(http.StatusForbidden) > 0 }); err != nil {
		return err
	}
	start := time.Now()
	if err := f.project.SetQuota(ctx, tenant.Instances, tenant.Unlimited); err != nil {
		return err
	}
	took, err := f.timeUntil(ctx, start, limit, func() bool { return creates(http.StatusAccepted) >= f.size })
	f.record("resume", took)
	f.count("resuming", f.proxy.Requests())
	return err
}
