package inquiry

import (
	"context"
	"slices"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

// examineCluster looks for drift in one that has served, and for the cause of one that has not or that stock complains of.
func (p *project) examineCluster(ctx context.Context, connection *cloud.Connection, c *cluster) {
	infra := c.infra
	deleting := !infra.DeletionTimestamp.IsZero()
	balancer, seen := p.balancerOf(ctx, infra)
	if infra.Status.Ready && !deleting {
		if !p.findClusterDrift(ctx, c, seen) {
			c.report(cloud.EmptyLocation(connection.Location()), time.Time{})
			return
		}
	}
	if balancer != nil {
		why := verdict.Balancer(*balancer, p.connection.Now(cause.Octavia), p.Timers.LoadBalancerOverdueAfter)
		if why != nil && (!why.IsWait() || !infra.Status.Ready) {
			c.report(why, cloud.ParseTime(balancer.Updated))
			return
		}
	}
	if infra.Status.Ready && !deleting && !hasComplaint(infra) {
		return
	}

	if why, since := addressRefusal(infra); why != nil {
		c.report(why, since)
		return
	}
	if why, since := infrastructureRefusal(infra, p.Warnings[infra.UID]); why != nil {
		c.report(why, since)
		return
	}
	if deleting {
		return
	}
	switch why := p.prober.Cluster(ctx, connection, infra); {
	case why == nil:
	case !p.troublesProvider(why) || why.Reason == preflight.NotCheckedReason:
		p.noteGap("what a cluster's spec names", why.Text())
	default:
		c.report(why, infra.CreationTimestamp.Time)
	}
}

// balancerOf returns the cluster's API load balancer, or nil.
func (p *project) balancerOf(ctx context.Context, infra *infrav1.OpenStackCluster) (*cloud.Resource, drift.Seen) {
	if infra.Spec.APIServerLoadBalancer.IsEnabled() {
		if inventory := p.inventory(ctx, drift.LoadBalancers); inventory != nil {
			return inventory.BalancerNamed(stock.BalancerName(stock.ResourceName(infra.Namespace, stock.ClusterName(infra))))
		}
	}
	return nil, drift.Seen{}
}

// findClusterDrift reports whether the cluster is in this project at all.
func (p *project) findClusterDrift(ctx context.Context, c *cluster, seen drift.Seen) bool {
	// Stock passes over a monitor that the provider refuses, as older releases of OVN do, and leaves no trace of that.
	judged := seen
	judged.NoMonitors = seen.Provider == "ovn"
	found := p.findDrift(ctx, drift.OfCluster(c.infra, judged))
	if slices.ContainsFunc(found, func(f drift.Finding) bool { return f.Reason == api.RestoringReason }) && p.lacksAllOf(ctx, c.infra) {
		return false
	}
	// Settings of a load balancer that was not found would all seem dropped.
	if seen.Provider != "" || !c.infra.Spec.APIServerLoadBalancer.IsEnabled() {
		found = append(found, drift.OfCluster(c.infra, seen).Dropped()...)
	}
	noteDrift(&c.answer, found)
	return true
}

// lacksAllOf takes a single resource that is missing for one that somebody has deleted.
func (p *project) lacksAllOf(ctx context.Context, infra *infrav1.OpenStackCluster) bool {
	recorded := cloud.RecordedBy(infra)
	return len(recorded) > 1 && !slices.ContainsFunc(recorded, func(r cloud.Recorded) bool {
		found, err := p.connection.Resource(ctx, r.Kind, r.ID)
		return err != nil || found != nil && found.ProjectID == p.connection.ProjectID
	})
}
