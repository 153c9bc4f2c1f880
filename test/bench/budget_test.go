package main

import (
	"context"
	"testing"
	"time"
)

// With these flags an hour's polls and retries take two minutes. The budgets
// below are per interval, so a slow machine can only lower the counts.
const (
	interval  = time.Second
	fastFlags = "--candor-args=--cloud-poll-interval=1s,--retry-max-delay=1s"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startRig(t *testing.T) *rig {
	t.Helper()
	if onRealCloud() {
		t.Skip("the budgets are counted on the simulator")
	}
	cfg, err := parseFlags([]string{"--build-time=1s", "--delete-time=500ms", "--latency=0", "--verbose", fastFlags})
	must(t, err)
	must(t, cfg.findBinaries(t.Context()))
	r := &rig{config: cfg, name: "budget", provider: candor, results: map[provider]figures{candor: {}, stock: {}}, report: &report{out: t.Output()}}
	t.Cleanup(func() { must(t, r.close(context.Background())) })
	must(t, r.open(t.Context()))
	return r
}

func TestRequestBudgets(t *testing.T) {
	const size = 30
	ctx, r := t.Context(), startRig(t)
	check := func(name string, limit float64) {
		t.Helper()
		if got := r.results[candor][name]; atMost(got, exactly(limit)) != met {
			t.Errorf("%s: %s, want at most %g", name, got.format(""), limit)
		}
	}
	// perInterval is the limit for a count that began at start.
	perInterval := func(budget float64, start time.Time) float64 { return budget * float64(time.Since(start)/interval+1) }

	f, err := r.newFleet(ctx)
	must(t, err)
	f.startCounting()
	must(t, f.measureCreation(ctx, size))
	// Polling lasts as long as the machine is slow, so it has a share of its own.
	check("create", 4+perInterval(1, f.countingSince)/size)

	must(t, f.measureRest(ctx, 5*interval))
	// 30 requests in ten minutes are 1.5 in each of the default intervals.
	check("rest", perInterval(1.5, f.countingSince))
	check("rest writes", 0)

	must(t, f.measureRestart(ctx, candor))
	check(at("restart", size), 10+perInterval(1, f.countingSince))
	check(at("restart writes", size), 0)

	must(t, f.measureDeletion(ctx))
	check("delete", 4.5+perInterval(1, f.countingSince)/size)

	blocked, err := r.newFleet(ctx)
	must(t, err)
	must(t, blocked.block(ctx, size))
	must(t, blocked.measureBlocked(ctx, 0, 5*interval))
	// If each machine asked for itself, there would be 30 or more in an interval.
	check("blocked", perInterval(10, blocked.countingSince))
	must(t, blocked.measureResumption(ctx, 5*time.Minute))
	if r.results[candor]["resume"].capped {
		t.Error("the machines did not all resume once there was room")
	}

	// A machine takes 9 writes, which controllers/machine counts exactly. A starved manager adds an interim status and a second record.
	check("writes", 12)
}
