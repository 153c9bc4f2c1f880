package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
)

const (
	machinesPerCluster = 3
	serverList         = "/servers/detail$"
)

func tenantsExperiment(c *config) experiment {
	clusters := c.tenantProjects * c.tenantClusters
	size := clusters * machinesPerCluster
	return experiment{
		name: "tenants", size: size,
		run: func(ctx context.Context, r *rig) error {
			proxy, err := r.buildTenants(ctx)
			if err != nil {
				return err
			}
			return r.idly(func() error { return r.measureTenantsAtRest(ctx, proxy, size) })
		},
		rows: func(candor, stock figures) []row {
			p, budget := pair{candor, stock}, 25*c.restTime.Minutes()/10
			what := fmt.Sprintf("%d clusters in %d projects, %s at rest: ", clusters, c.tenantProjects, c.restTime)
			return []row{
				p.limited("lists", what+"most lists for a project", "", budget),
				p.limited("records", what+"server records per machine", "", budget),
				p.row("requests", what+"cloud requests", ""),
				p.limited("writes", what+"Kubernetes writes but for summaries", "", 0),
				p.relative("memory", what+"memory at the end", "MiB", 1),
				p.relative("peak memory", what+"peak memory, with their creation", "MiB", 1),
			}
		},
	}
}

func (r *rig) buildTenants(ctx context.Context) (*faults.Proxy, error) {
	proxy, err := r.newProxy()
	if err != nil {
		return nil, err
	}
	return proxy, r.profiled(ctx, "create", func() error {
		for range r.tenantProjects {
			f, err := r.newFleetBehind(ctx, proxy, r.tenantClusters)
			if err != nil {
				return err
			}
			if err := f.grow(ctx, r.tenantClusters*machinesPerCluster, 0, nil); err != nil {
				return err
			}
		}
		return r.await(ctx, "all machines are Ready", func() bool {
			return !slices.ContainsFunc(r.fleets, func(f *fleet) bool { return !f.allReady() })
		})
	})
}

func (r *rig) measureTenantsAtRest(ctx context.Context, proxy *faults.Proxy, size int) error {
	before, err := r.settle(ctx, size)
	if err != nil {
		return err
	}
	summaries, err := r.summaryVersions(ctx)
	if err != nil {
		return err
	}
	var records atomic.Int64
	proxy.ResetRequests()
	proxy.Add(faults.Rule{Service: faults.Compute, Path: "/servers", Do: faults.CountServers(func(n int) { records.Add(int64(n)) })})
	if err := r.sleep(ctx, r.restTime); err != nil {
		return err
	}

	requests, lists := proxy.Requests(), map[string]int{"": 0}
	for _, list := range requests.Where(faults.Compute, "", serverList) {
		lists[list.Project]++
	}
	r.record("lists", exactly(slices.Max(slices.Collect(maps.Values(lists)))))
	r.record("records", exactly(float64(records.Load())/float64(size)))
	r.record("requests", r.count("at rest", requests))
	r.record("memory", r.residentMemory())
	r.record("peak memory", r.peakMemory())
	after, err := r.activity(ctx)
	if err != nil {
		return err
	}
	refreshed, err := r.summaryVersions(ctx)
	if err != nil {
		return err
	}
	r.record("writes", exactly(r.writesBetween("at rest", before, after).value-float64(refreshed.Difference(summaries).Len())))
	return nil
}

// summaryVersions changes by one element for each Event of a Cluster that is written.
func (r *rig) summaryVersions(ctx context.Context) (sets.Set[string], error) {
	var events corev1.EventList
	err := r.bed.Client.List(ctx, &events, client.MatchingFields{"involvedObject.kind": "Cluster"})
	versions := sets.New[string]()
	for _, event := range events.Items {
		versions.Insert(string(event.UID) + "@" + event.ResourceVersion)
	}
	return versions, err
}
