package soak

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
)

// asIfStockMadeIt takes Candor's stamps and annotations off the cluster's load balancer, network, router and groups.
func (w *world) asIfStockMadeIt() {
	cloud := w.knobs.Snapshot()
	unstamped := func(r simulator.Resource) *string {
		text, _, _ := strings.Cut(r.Description, "[candor-")
		text = strings.TrimSpace(text)
		return &text
	}
	for _, r := range cloud.LoadBalancers {
		w.must(loadbalancers.Update(w.ctx, w.project.LoadBalancer, r.ID, loadbalancers.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range cloud.Networks {
		w.must(networks.Update(w.ctx, w.project.Network, r.ID, networks.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range cloud.Routers {
		w.must(routers.Update(w.ctx, w.project.Network, r.ID, routers.UpdateOpts{Description: unstamped(r)}).Err)
	}
	for _, r := range where(cloud.SecurityGroups, func(r simulator.Resource) bool { return r.Name != "default" }) {
		w.must(groups.Update(w.ctx, w.project.Network, r.ID, groups.UpdateOpts{Description: unstamped(r)}).Err)
	}
	time.Sleep(2 * w.cloud.BalancerTime)
	infra := w.infra()
	w.must(w.kube.Edit(infra, func() { infra.Annotations = nil }))
}

func TestSlipInTheSecretChangesNothing(t *testing.T) {
	for name, underStock := range map[string]bool{"made by Candor": false, "made by stock": true} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				managedCluster.ready(w)
				if underStock {
					w.restart(time.Minute)
					w.asIfStockMadeIt()
				}
				stayedReady, changedNothing := w.watchReady(), w.watchCloud()

				w.useStrangersCredentials()

				time.Sleep(2 * time.Minute)
				if reason := conditions.GetReason(w.infra(), api.CloudReachableCondition); reason != api.WrongProjectReason {
					w.problemf("CloudReachable has the reason %q", reason)
				}
				w.restoreCredentials()
				w.within(35*time.Second, func() []string { return managedCluster.flaws(w) })
				stayedReady()
				changedNothing()
			})
		})
	}
}

func TestClusterIsNotDeletedThroughAnotherProject(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		w.useStrangersCredentials()
		time.Sleep(time.Second)

		balancedCluster.delete(w)

		w.within(10*time.Minute, w.clusterSays(api.WrongProjectReason, w.project.ID))
		w.restoreCredentials()
		balancedCluster.end(w)
	})
}

func TestProjectMayBeCorrectedWhileNothingIsMade(t *testing.T) {
	playCluster(t, func(w *world) {
		w.must(w.project.SetQuota(w.ctx, tenant.Networks, 0))
		balancedCluster.create(w)
		w.within(time.Minute, w.clusterSays(api.QuotaExceededReason, "network"))

		w.useStrangersCredentials()

		w.await(time.Minute, w.clusterIsWell)
	})
}
