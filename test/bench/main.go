// Command bench measures Candor and stock CAPO side by side, and prints each
// figure with its target. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/capo-candor/candor/test/bed"
)

func main() {
	cfg, err := parseFlags(os.Args[1:])
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, cfg, os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// experiment is run once for each provider, on a management plane of its own.
type experiment struct {
	name string
	// size is how many machines or clusters a provider must build for it.
	size int
	// candorArgs are further flags that it needs.
	candorArgs []string
	run        func(context.Context, *rig) error
	rows       func(candor, stock figures) []row
	// shared says that stock takes over Candor's machines instead of building its own.
	shared bool
}

func run(ctx context.Context, cfg *config, out io.Writer) error {
	if err := cfg.findBinaries(ctx); err != nil {
		return err
	}
	start, experiments := time.Now(), cfg.experiments()
	report := &report{out: out}
	report.say("%s/%s, %d CPUs. %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), cfg)

	// One experiment at a time uses the CPUs. The others wait, or measure idleness.
	turn := make(chan struct{}, 1)
	rows, errs := make([][]row, len(experiments)), make([]error, len(experiments))
	var all sync.WaitGroup
	for i, e := range experiments {
		results := map[provider]figures{candor: {}, stock: {}}
		var runs sync.WaitGroup
		var failures [2]error
		for j, p := range cfg.providersFor(e) {
			turn <- struct{}{}
			report.progress("%s: %s, %d objects", e.name, p, e.size)
			r := &rig{config: cfg, name: e.name, ownArgs: e.candorArgs, provider: p, results: results, turn: turn, report: report}
			runs.Go(func() {
				defer func() { <-turn }()
				if err := r.conduct(ctx, e); err != nil {
					failures[j] = fmt.Errorf("%s with %s: %w", e.name, p, err)
					report.progress("%v", failures[j])
				}
			})
		}
		all.Go(func() {
			runs.Wait()
			rows[i], errs[i] = e.rows(results[candor], results[stock]), errors.Join(failures[:]...)
			report.finished(rows[i])
		})
	}
	all.Wait()
	report.table(rows)
	report.say("\nThe run took %s.\n", time.Since(start).Round(time.Second))
	return errors.Join(errs...)
}

func (c *config) findBinaries(ctx context.Context) error {
	builder, err := bed.NewBuilder(os.Stderr)
	if err != nil {
		return err
	}
	if c.candorBinary == "" {
		if c.candorBinary, err = builder.Candor(ctx); err != nil {
			return err
		}
	}
	c.stockBinary, err = builder.Stock(ctx)
	return err
}
