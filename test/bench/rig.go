package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
)

// patience bounds every wait that is expected to end.
const patience = 30 * time.Minute

// rig is a management plane, a cloud and one provider's manager. Cluster API's
// own manager does not run: it would cost both providers the same, and use the
// CPU that they are measured on.
type rig struct {
	*config
	name string
	// ownArgs are the experiment's flags for Candor, and commonArgs those for both.
	ownArgs, commonArgs []string
	provider            provider
	results             map[provider]figures
	turn                chan struct{}
	report              *report

	bed      *bed.Bed
	cloud    *harness.Cloud
	profiler string
	fleets   []*fleet
	proxies  []*faults.Proxy
}

func (r *rig) conduct(ctx context.Context, e experiment) (err error) {
	defer func() { err = errors.Join(err, r.close(context.WithoutCancel(ctx))) }()
	if err := r.open(ctx); err != nil {
		return err
	}
	return e.run(ctx, r)
}

func (r *rig) open(ctx context.Context) (err error) {
	if onRealCloud() {
		r.cloud, err = harness.OpenCloud(ctx)
	} else {
		r.cloud, err = harness.Simulate(ctx, r.config.cloud)
	}
	if err != nil {
		return err
	}
	options := bed.Options{CAPI: bed.CRDsOnly, ORC: bed.CRDsOnly}
	if r.logs != "" {
		options.LogDir = filepath.Join(r.logs, r.name+"-"+string(r.provider))
	}
	if options.ProviderLaunch, err = r.launch(); err != nil {
		return err
	}
	r.bed, err = bed.Start(ctx, options)
	return err
}

func (r *rig) close(ctx context.Context) (err error) {
	for _, f := range r.fleets {
		f.stopWatching()
	}
	if r.bed != nil {
		err = r.bed.Stop()
	}
	for _, proxy := range r.proxies {
		proxy.Close()
	}
	for _, f := range r.fleets {
		if r.cloud.Real() {
			err = errors.Join(err, f.project.Remove(ctx))
		}
	}
	return err
}

func (r *rig) launch() (bed.Launch, error) {
	if r.provider == stock {
		return bed.Launch{Binary: r.stockBinary, Args: slices.Concat(r.sharedArgs(), r.commonArgs)}, nil
	}
	launch := bed.Launch{Binary: r.candorBinary, Args: slices.Concat(r.sharedArgs(), r.ownArgs, r.commonArgs, r.candorArgs)}
	if r.profiles == "" {
		return launch, nil
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return launch, err
	}
	r.profiler = free.Addr().String()
	launch.Args = append(launch.Args, "--profiler-address="+r.profiler)
	return launch, free.Close()
}

// switchTo replaces the running manager.
func (r *rig) switchTo(ctx context.Context, p provider) error {
	r.provider = p
	launch, err := r.launch()
	if err != nil {
		return err
	}
	return r.bed.Provider.Start(ctx, launch)
}

func (r *rig) record(name string, f figure) { r.results[r.provider][name] = f }

// count also prints the kinds of requests, if that is wanted.
func (r *rig) count(what string, requests faults.Requests) figure {
	if r.verbose {
		r.report.progress("%s, %s, %s: %d cloud requests%s", r.name, r.provider, what, len(requests), breakdown(requests))
	}
	return exactly(len(requests))
}

// idly lets other experiments use the CPUs during something that hardly needs them.
func (r *rig) idly(do func() error) error {
	<-r.turn
	defer func() { r.turn <- struct{}{} }()
	return do()
}

// idlyIfStock is for work that stock's workers sleep through, or never start. A real cloud is busy meanwhile.
func (r *rig) idlyIfStock(do func() error) error {
	if r.provider == stock && !r.cloud.Real() {
		return r.idly(do)
	}
	return do()
}

// within reports whether the condition came true in time.
func (r *rig) within(ctx context.Context, limit time.Duration, condition func() bool) (bool, error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, max(limit, time.Millisecond), true, func(context.Context) (bool, error) {
		return condition(), r.bed.Provider.Crashed()
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return false, nil
	}
	return err == nil, err
}

func (r *rig) await(ctx context.Context, what string, condition func() bool) error {
	happened, err := r.within(ctx, patience, condition)
	if err == nil && !happened {
		return fmt.Errorf("waited %s until %s", patience, what)
	}
	return err
}

func (r *rig) sleep(ctx context.Context, d time.Duration) error {
	_, err := r.within(ctx, d, func() bool { return false })
	return err
}

// timeUntil measures from start, and gives up at limit.
func (r *rig) timeUntil(ctx context.Context, start time.Time, limit time.Duration, condition func() bool) (figure, error) {
	happened, err := r.within(ctx, time.Until(start.Add(limit)), condition)
	return figure{value: time.Since(start).Seconds(), measured: err == nil, capped: !happened}, err
}
