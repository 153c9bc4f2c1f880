package cluster

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/survey"
)

// This file has the survey watch a cluster that has served. A loss that upstream undoes brings on a reconcile,
// and shows only for as long as no reconcile gets through.

// CreateMonitor notes a provider that has none, which upstream passes over.
func (c balancerClient) CreateMonitor(options monitors.CreateOptsBuilder) (*monitors.Monitor, error) {
	created, err := c.LbClient.CreateMonitor(options)
	c.cluster.seen.NoMonitors = c.cluster.seen.NoMonitors || cause.HasStatus(c.cluster.Last.Err, http.StatusNotImplemented)
	return created, err
}

// noteReconciled follows a reconcile in which upstream has been through all but the bastion.
func (s *subject) noteReconciled(ctx context.Context) {
	seen := s.seen
	seen.RuleIDs, seen.VIPPortID = s.ruleIDs(), s.balancer.portID
	if balancer := s.infra.Spec.APIServerLoadBalancer; seen.FlavorID != "" && balancer.Flavor != nil {
		flavors, _ := s.Cloud.BalancerFlavors(ctx) // Without them, any flavor passes.
		if i := slices.IndexFunc(flavors, func(flavor cloud.Named) bool { return flavor.ID == seen.FlavorID }); i >= 0 {
			seen.FlavorName = flavors[i].Name
		}
	}
	s.memory.reconciled = &reconciled{seen, drift.OfCluster(s.draft(), seen).Dropped(), s.draft().Spec.DeepCopy()}
	s.Watchlist.Reconciled(s.Key, len(s.changes()) > 0)
}

// reconciled is what the last such reconcile has left.
type reconciled struct {
	seen    drift.Seen
	dropped []drift.Finding
	spec    *infrav1.OpenStackClusterSpec
}

// findDrift returns nil for a cluster that has yet to serve, or cannot be watched.
func (s *subject) findDrift() *survey.Verdict {
	if s.Cloud == nil || s.Deleting() || !s.draft().Status.Ready || !s.Record.Location.Known() && s.memory.reconciled == nil {
		return nil
	}
	last := ptr.Deref(s.memory.reconciled, reconciled{})
	verdict := s.Watchlist.Watch(survey.Target{
		Key: s.Key, Connection: s.Cloud, Wants: drift.OfCluster(s.draft(), last.seen), Cluster: s.clusterName, ShowsTrouble: report.HasNotice(s.infra),
	})
	verdict.Findings = append(verdict.Findings, last.dropped...)
	verdict.Partial = verdict.Partial || s.memory.reconciled == nil
	return &verdict
}
