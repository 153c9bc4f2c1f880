package cluster_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// asIfStockMadeIt takes Candor's stamps and annotations off the cluster's load balancer, network, router and groups.
func asIfStockMadeIt(w *world.World) {
	cloud := w.Knobs.Snapshot()
	unstamped := func(r simulator.Resource) *string {
		text, _, _ := strings.Cut(r.Description, "[candor-")
		text = strings.TrimSpace(text)
		return &text
	}
	for _, r := range cloud.LoadBalancers {
		w.Must(loadbalancers.Update(w.Ctx, w.Project.LoadBalancer, r.ID, loadbalancers.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range cloud.Networks {
		w.Must(networks.Update(w.Ctx, w.Project.Network, r.ID, networks.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range cloud.Routers {
		w.Must(routers.Update(w.Ctx, w.Project.Network, r.ID, routers.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range world.Where(cloud.SecurityGroups, func(r simulator.Resource) bool { return r.Name != "default" }) {
		w.Must(groups.Update(w.Ctx, w.Project.Network, r.ID, groups.UpdateOpts{Description: unstamped(r)}).Err)
	}
	time.Sleep(2 * w.Cloud.BalancerTime)
	infra := w.Infra()
	w.Must(w.Kube.Edit(infra, func() { infra.Annotations = nil }))
}

func TestSlipInTheSecretChangesNothing(t *testing.T) {
	for name, underStock := range map[string]bool{"made by Candor": false, "made by stock": true} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.ManagedCluster.Ready(w)
				if underStock {
					w.Restart(time.Minute)
					asIfStockMadeIt(w)
				}
				stayedReady, changedNothing := w.WatchReady(), w.WatchCloud()

				w.UseStrangersCredentials()

				time.Sleep(2 * time.Minute)
				if reason := conditions.GetReason(w.Infra(), api.CloudReachableCondition); reason != api.WrongProjectReason {
					w.Problemf("CloudReachable has the reason %q", reason)
				}
				w.RestoreCredentials()
				w.Within(35*time.Second, func() []string { return world.ManagedCluster.Flaws(w) })
				stayedReady()
				changedNothing()
			})
		})
	}
}

func TestClusterIsNotDeletedThroughAnotherProject(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.UseStrangersCredentials()
		time.Sleep(time.Second)

		world.BalancedCluster.Delete(w)

		w.Within(10*time.Minute, clusterSays(w, api.WrongProjectReason, w.Project.ID))
		w.RestoreCredentials()
		world.BalancedCluster.End(w)
	})
}

func TestProjectMayBeCorrectedWhileNothingIsMade(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.Networks, 0))
		world.BalancedCluster.Create(w)
		w.Within(time.Minute, clusterSays(w, api.QuotaExceededReason, "network"))

		w.UseStrangersCredentials()

		w.Await(time.Minute, w.ClusterIsWell)
	})
}
