package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/faults"
)

const (
	controlPlanesPerCluster = 3
	// The n-th resync comes after n periods, give or take a tenth, and a manager may skip the first. The window holds the second.
	shortSyncPeriod                    = 2 * time.Minute
	resyncWindowStart, resyncWindowEnd = 160 * time.Second, 280 * time.Second
)

func watchedExperiment(c *config) experiment {
	return experiment{
		name: "watched", size: c.watchedMachines, shared: true, candorArgs: []string{"--sync-period=24h"},
		run: func(ctx context.Context, r *rig) error {
			f, err := r.buildManagedProject(ctx)
			if err != nil {
				return err
			}
			if err := r.idly(func() error { return f.measureWatching(ctx) }); err != nil {
				return err
			}
			r.ownArgs, r.commonArgs = nil, []string{fmt.Sprint("--sync-period=", shortSyncPeriod)}
			if err := f.measureResync(ctx, candor); err != nil || c.stockLimit == 0 {
				return err
			}
			return f.measureResync(ctx, stock)
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d managed clusters and %d machines at rest: ", c.watchedClusters, c.watchedMachines)
			return []row{
				p.limited("watching", fmt.Sprintf("%scloud requests in %s without a resync, further pages aside", what, c.restTime), "", 6*c.restTime.Minutes()),
				p.row("pages", what+"further pages", ""),
				p.limited("rest writes", what+"Kubernetes writes", "", 0),
				p.relative("resync", what+"all those cloud requests, and one resync's", "", 1),
			}
		},
	}
}

// buildManagedProject gives each control plane a volume, so that every kind of list is needed.
func (r *rig) buildManagedProject(ctx context.Context) (*fleet, error) {
	proxy, err := r.newProxy()
	if err != nil {
		return nil, err
	}
	f, err := r.newManagedFleet(ctx, proxy, r.watchedClusters)
	if err != nil {
		return nil, err
	}
	if err := f.provisionManaged(ctx); err != nil {
		return nil, err
	}

	f.stopWatching()
	f.observer, f.size, f.addsControlPlanes = &observer{}, 0, true
	if err := f.watch(ctx, r.bed, f.namespace, &infrav1.OpenStackMachine{}); err != nil {
		return nil, err
	}
	withVolume := func(_ string, spec *infrav1.OpenStackMachineSpec) { spec.RootVolume = &infrav1.RootVolume{SizeGiB: 1} }
	if err := f.grow(ctx, min(controlPlanesPerCluster*f.clusters, r.watchedMachines), 0, withVolume); err != nil {
		return nil, err
	}
	f.addsControlPlanes = false
	_, err = f.build(ctx, r.watchedMachines)
	return f, err
}

// provisionManaged makes the clusters ready for machines.
func (f *fleet) provisionManaged(ctx context.Context) error {
	if err := errors.Join(f.createBootstrapData(ctx), f.createManaged(ctx)); err != nil {
		return err
	}
	if err := f.await(ctx, "all clusters are Ready", f.allReady); err != nil {
		return err
	}
	return forEach(ctx, 0, f.clusters, 0, func(ctx context.Context, i int) error {
		return f.markProvisioned(ctx, &clusterv1.Cluster{ObjectMeta: f.meta(clusterName(i), clusterName(i))})
	})
}

func (f *fleet) measureWatching(ctx context.Context) error {
	// Keystone is asked once about each credential, in the first round of lists.
	if err := f.await(ctx, "each credential's expiry is known", func() bool {
		return len(f.proxy.Requests().Where(faults.Identity, "GET", "/application_credentials/")) >= f.clusters
	}); err != nil {
		return err
	}
	if err := f.measureRest(ctx, f.restTime); err != nil {
		return err
	}
	requests := f.proxy.Requests()
	firstPages := slices.DeleteFunc(slices.Clone(requests), func(r faults.Request) bool { return strings.Contains(r.Query, "marker=") })
	f.record("watching", exactly(len(firstPages)))
	f.record("pages", exactly(len(requests)-len(firstPages)))
	return nil
}

// measureResync adds what Candor's watching has cost. Stock asks nothing between its resyncs.
func (f *fleet) measureResync(ctx context.Context, p provider) error {
	f.bed.Provider.Stop()
	if err := f.switchTo(ctx, p); err != nil {
		return err
	}
	start := time.Now()
	settleAfter := func(d time.Duration) error {
		if err := f.sleep(ctx, time.Until(start.Add(d))); err != nil {
			return err
		}
		_, err := f.settle(ctx, f.size)
		return err
	}
	return f.idly(func() error {
		if err := settleAfter(resyncWindowStart); err != nil {
			return err
		}
		f.startCounting()
		if err := settleAfter(resyncWindowEnd); err != nil {
			return err
		}
		requests := f.proxy.Requests()
		count := f.count("one resync", requests)
		// Each reconcile of a cluster asks for its router.
		if reconciles := len(requests.Where(faults.Network, "GET", "/routers/.")); reconciles/f.clusters != 1 {
			return fmt.Errorf("the window for one resync of %d clusters held %d reconciles of them", f.clusters, reconciles)
		}
		f.record("resync", exactly(count.value+f.results[p]["rest"].value))
		return nil
	})
}
