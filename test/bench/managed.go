package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// mostRequestsPerCluster is half of what stock needs.
const mostRequestsPerCluster = 36

func managedExperiment(c *config) experiment {
	size := c.managedClusters
	return experiment{
		name: "clusters", size: size,
		run: func(ctx context.Context, r *rig) error {
			proxy, err := r.newProxy()
			if err != nil {
				return err
			}
			f, err := r.newManagedFleet(ctx, proxy, size)
			if err != nil {
				return err
			}
			for _, measure := range []func(context.Context) error{f.measureClusterCreation, f.measureClusterRestart, f.measureClusterDeletion} {
				if err := measure(ctx); err != nil {
					return err
				}
			}
			return nil
		},
		rows: func(candor, stock figures) []row {
			p, what := pair{candor, stock}, fmt.Sprintf("%d managed clusters: ", size)
			return []row{
				p.relative("ready", what+"all Ready", "s", 1),
				p.relative("restart", what+"a restart", "s", 1),
				p.relative("gone", what+"all deleted", "s", 1),
				p.limited("create", what+"cloud requests to create one", "", mostRequestsPerCluster),
				p.row("restart requests", what+"cloud requests for one in a restart", ""),
				p.row("delete", what+"cloud requests to delete one", ""),
				p.relative("create writes", what+"Kubernetes writes to create one", "", 1),
				p.relative("delete writes", what+"Kubernetes writes to delete one", "", 1),
			}
		},
	}
}

// newManagedFleet returns a fleet whose size counts OpenStackClusters. They have yet to be created.
func (r *rig) newManagedFleet(ctx context.Context, proxy *faults.Proxy, size int) (*fleet, error) {
	f, err := r.newTenant(ctx, proxy, size, &infrav1.OpenStackCluster{})
	if err != nil {
		return nil, err
	}
	f.size = size
	for _, quota := range []tenant.Quota{tenant.Networks, tenant.Subnets, tenant.Routers, tenant.SecurityGroups, tenant.SecurityGroupRules, tenant.FloatingIPs} {
		if err := f.project.SetQuota(ctx, quota, tenant.Unlimited); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// createManaged asks for a network, a router, security groups and a load balancer with a floating IP for each cluster.
func (f *fleet) createManaged(ctx context.Context) error {
	return forEach(ctx, 0, f.size, 0, func(ctx context.Context, i int) error {
		cluster, infra, err := f.createOwner(ctx, clusterName(i))
		if err != nil {
			return err
		}
		infra.OwnerReferences = fixture.OwnedBy(clusterv1.ClusterKind, cluster)
		infra.Spec.ManagedSubnets = []infrav1.SubnetSpec{{CIDR: "10.8.0.0/24"}}
		infra.Spec.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{}
		infra.Spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		return f.create(ctx, infra)
	})
}

func (f *fleet) measureClusterCreation(ctx context.Context) error {
	return f.measureClusterPhase(ctx, "ready", "create", f.createManaged, f.allReady)
}

func (f *fleet) measureClusterDeletion(ctx context.Context) error {
	deleteAll := func(ctx context.Context) error {
		return forEach(ctx, 0, f.size, 0, func(ctx context.Context, i int) error {
			return f.bed.Client.Delete(ctx, &infrav1.OpenStackCluster{ObjectMeta: f.meta(clusterName(i), clusterName(i))})
		})
	}
	if err := f.measureClusterPhase(ctx, "gone", "delete", deleteAll, f.allGone); err != nil {
		return err
	}
	return f.checkEmpty(ctx)
}

// measureClusterPhase times it until it is finished, and counts until the manager has nothing left to do.
func (f *fleet) measureClusterPhase(ctx context.Context, timeName, countName string, begin func(context.Context) error, finished func() bool) error {
	before, err := f.activity(ctx)
	if err != nil {
		return err
	}
	f.startCounting()
	if err := f.profiled(ctx, countName, func() error {
		start := time.Now()
		if err := begin(ctx); err != nil {
			return err
		}
		took, err := f.timeUntil(ctx, start, patience, finished)
		f.record(timeName, took)
		return err
	}); err != nil {
		return err
	}
	after, err := f.settle(ctx, 0)
	if err != nil {
		return err
	}
	f.record(countName, f.count(countName, f.proxy.Requests()).times(1/float64(f.size)))
	f.record(countName+" writes", f.writesBetween(countName, before, after).times(1/float64(f.size)))
	return nil
}

// measureClusterRestart times from the start of the process to its last answer from the cloud.
func (f *fleet) measureClusterRestart(ctx context.Context) error {
	f.bed.Provider.Stop()
	f.startCounting()
	if err := f.switchTo(ctx, f.provider); err != nil {
		return err
	}
	seen := 0
	if _, err := f.awaitCalm(ctx, func(_, _ activity) bool {
		before := seen
		seen = len(f.proxy.Requests())
		return seen == 0 || seen != before
	}); err != nil {
		return err
	}
	requests := f.proxy.Requests()
	f.record("restart", delay(f.countingSince, requests[len(requests)-1].Done))
	f.record("restart requests", f.count("restart", requests).times(1/float64(f.size)))
	return nil
}
