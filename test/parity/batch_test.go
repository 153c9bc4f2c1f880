package parity

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
)

const (
	cleanupGrace = 3 * time.Second
	// concurrentRuns keeps the processors busy while some runs wait, and no wait so long that patience runs out.
	concurrentRuns = 40
	// lazyGC trades memory for processor time.
	lazyGC = "300"
)

// batch runs cases on one bed: first under stock, and then under Candor. Neither Cluster API's manager nor ORC's runs.
type batch struct {
	patience time.Duration
	// seen has the subjects of the differences that showed.
	seen *sync.Map

	bed *bed.Bed
	// swapped is set once Candor runs.
	swapped bool
	// cache spares the API server the polls.
	cache cache.Cache
	// lapses has what a machine said when Candor took Ready from it, by its key.
	lapses sync.Map
}

// step is a part of a run, with its failures.
type step struct {
	name string
	run  *run
	do   func(*run)
	err  error
}

// play returns the failures of each case, or an error if the bed has failed.
func (b *batch) play(ctx context.Context, cases []*testCase) (failures map[*testCase]error, err error) {
	var underStock, underCandor []*step
	defer func() {
		// The proxies go last: a later run could get the port of one that a manager still dials.
		if b.bed != nil {
			err = errors.Join(err, b.bed.Stop())
		}
		for _, s := range slices.Concat(underStock, underCandor) {
			if s.run.proxy != nil {
				s.run.proxy.Close()
			}
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := b.start(ctx, fmt.Sprint("parity-", cases[0].Seed)); err != nil {
		return nil, err
	}

	for _, c := range cases {
		stock := &outcome{alive: map[checkpoint]sets.Set[string]{}}
		newRun := func(name string) *run {
			return &run{testCase: c, batch: b, stock: stock, namespace: fmt.Sprintf("%s-%d-ns", name, c.Seed), ids: map[string]string{}}
		}
		if stockRefusal(c) == nil {
			underStock = append(underStock, &step{name: "under stock", run: newRun("stock"), do: (*run).underStock})
		}
		swapped := newRun("swapped")
		underStock = append(underStock, &step{name: "under stock, before the swap", run: swapped, do: (*run).beforeSwap})
		underCandor = append(underCandor,
			&step{name: "after the swap", run: swapped, do: (*run).afterSwap},
			&step{name: "under Candor", run: newRun("candor"), do: (*run).underCandor})
	}

	failures = map[*testCase]error{}
	perform(ctx, underStock, failures)
	if err := errors.Join(b.bed.Provider.Crashed(), b.bed.Provider.Start(ctx, candorLaunch())); err != nil {
		return failures, err
	}
	b.swapped = true
	perform(ctx, slices.DeleteFunc(slices.Clone(underCandor), func(s *step) bool { return failures[s.run.testCase] != nil }), failures)
	return failures, nil
}

func perform(ctx context.Context, steps []*step, failures map[*testCase]error) {
	var group errgroup.Group
	group.SetLimit(concurrentRuns)
	for _, s := range steps {
		group.Go(func() error {
			s.err = harness.Run(ctx, s.name, io.Discard, func(t harness.T) {
				s.run.t = t
				s.do(s.run)
			})
			return nil
		})
	}
	_ = group.Wait() // Each step keeps its own error.
	for _, s := range steps {
		if s.err == nil {
			continue
		}
		report := fmt.Errorf("--- %s, in namespace %s:\n%w", s.name, s.run.namespace, s.err)
		if s.run.proxy != nil {
			writes := s.run.proxy.Requests().Writes()
			report = fmt.Errorf("%w\nits last writes to the cloud:\n%s", report, writes[max(0, len(writes)-12):])
		}
		failures[s.run.testCase] = errors.Join(failures[s.run.testCase], report)
	}
}

// busy adds workers, and drops the trace of reconciles, which JSON logs do not allow.
func busy(flags []string) []string {
	flags = slices.DeleteFunc(flags, func(flag string) bool { return flag == harness.TraceFlag })
	return append(flags, fmt.Sprint("--openstackmachine-concurrency=", concurrentRuns))
}

func candorLaunch() bed.Launch {
	return bed.Launch{Binary: os.Getenv(harness.ProviderVariable), Env: []string{"GOGC=" + lazyGC}, Args: append(busy(harness.CandorFlags()),
		"--cleanup-grace="+cleanupGrace.String(), "--late-create-window=2s", "--cloud-poll-interval=5s")}
}

func (b *batch) start(ctx context.Context, name string) error {
	builder, err := bed.NewBuilder(nil)
	if err != nil {
		return err
	}
	stock, err := builder.Stock(ctx)
	if err != nil {
		return err
	}
	options := bed.Options{CAPI: bed.CRDsOnly, ORC: bed.CRDsOnly, ProviderLaunch: bed.Launch{
		Binary: stock, Env: []string{"GOGC=" + lazyGC}, Args: append(busy(harness.StockFlags()), "--logging-format=json"),
	}}
	if logs := os.Getenv(harness.LogsVariable); logs != "" {
		options.LogDir = filepath.Join(logs, name)
	}
	if b.bed, err = bed.Start(ctx, options); err != nil {
		return err
	}
	return b.watchMachines(ctx)
}

func (b *batch) watchMachines(ctx context.Context) (err error) {
	if b.cache, err = cache.New(b.bed.Config, cache.Options{Scheme: b.bed.Client.Scheme()}); err != nil {
		return err
	}
	informer, err := b.cache.GetInformer(ctx, &infrav1.OpenStackMachine{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		// Only Candor writes a Paused condition.
		machine := after.(*infrav1.OpenStackMachine)
		if isReady(before.(*infrav1.OpenStackMachine)) && !isReady(machine) && machine.DeletionTimestamp == nil && conditions.Has(machine, api.PausedCondition) {
			b.lapses.Store(client.ObjectKeyFromObject(machine), verdict(machine))
		}
	}})
	if err != nil {
		return err
	}
	go func() { _ = b.cache.Start(ctx) }() // It fails only if it is started twice.
	if !b.cache.WaitForCacheSync(ctx) {
		return errors.New("the cache of OpenStackMachines did not fill")
	}
	return nil
}
