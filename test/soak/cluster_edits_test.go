package soak

import (
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const sshPort = 2222

func openPorts(from, to int) func(*infrav1.OpenStackClusterSpec) {
	return func(s *infrav1.OpenStackClusterSpec) {
		s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules = []infrav1.SecurityGroupRuleSpec{{
			Name: "ssh", Direction: "ingress", EtherType: ptr.To("IPv4"), Protocol: ptr.To("tcp"), PortRangeMin: &from, PortRangeMax: &to,
		}}
	}
}

func (w *world) workerPortIsOpen(port int) bool {
	group, err := groups.Get(w.ctx, w.project.Network, w.infra().Status.WorkerSecurityGroup.ID).Extract()
	w.must(err)
	return slices.ContainsFunc(group.Rules, func(r rules.SecGroupRule) bool { return r.PortRangeMin == port })
}

func TestEditThatTheCloudRefusesDestroysNothing(t *testing.T) {
	type spec = infrav1.OpenStackClusterSpec
	for _, c := range []struct {
		name, reason, text string
		edit               func(*spec)
	}{
		{"flavor", api.FlavorNotFoundReason, "spec.bastion", func(s *spec) { s.Bastion.Spec.Flavor = ptr.To("nope") }},
		{"flavor ID", api.FlavorNotFoundReason, "spec.bastion", func(s *spec) { s.Bastion.Spec.FlavorID = ptr.To("nope") }},
		{"image", api.ImageNotFoundReason, "spec.bastion", func(s *spec) { s.Bastion.Spec.Image.Filter.Name = ptr.To("nope") }},
		{"key pair", api.KeyPairNotFoundReason, "spec.bastion", func(s *spec) { s.Bastion.Spec.SSHKeyName = "nope" }},
		{"zone", api.AvailabilityZoneNotFoundReason, "spec.bastion", func(s *spec) { s.Bastion.AvailabilityZone = ptr.To("nope") }},
		{"volume type", api.VolumeTypeNotFoundReason, "spec.bastion", func(s *spec) {
			s.Bastion.Spec.RootVolume = &infrav1.RootVolume{SizeGiB: 10, BlockDeviceVolume: infrav1.BlockDeviceVolume{Type: "nope"}}
		}},
		{"ports", api.InfrastructureFailedReason, "spec.managedSecurityGroups", openPorts(200, 100)},
		{"DNS server", api.InfrastructureFailedReason, "spec.managedSubnets[0].dnsNameservers", func(s *spec) { s.ManagedSubnets[0].DNSNameservers = []string{"192.0.2.1,192.0.2.2"} }},
	} {
		t.Run(c.name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				managedCluster.with(openPorts(sshPort, sshPort)).ready(w)
				before, stayedReady := w.infra(), w.watchReady()

				w.editCluster(c.edit)

				w.within(time.Minute, w.clusterSays(c.reason, c.text))
				w.editCluster(func(s *spec) { *s = before.Spec })
				w.within(time.Minute, func() []string { return managedCluster.flaws(w) })
				if deletes := w.injector.Requests().Where("", "DELETE", ""); len(deletes) > 0 {
					w.problemf("the edit cost:\n%s", deletes)
				}
				stayedReady()
			})
		})
	}
}

func TestBastionIsKeptWhileItsSuccessorLacksQuota(t *testing.T) {
	for name, moved := range map[string]bool{"built here": false, "moved, so that no status has its flavor": true} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				managedCluster.ready(w)
				first := w.infra().Status.Bastion.ID
				w.must(w.project.SetQuota(w.ctx, tenant.Cores, 1))
				w.must(flavors.Create(w.ctx, w.project.Admin.Compute, flavors.CreateOpts{Name: "large", VCPUs: 2, RAM: 512, Disk: ptr.To(1)}).Err)
				if moved {
					w.dropServerStatus(clusterName + "-bastion")
				}
				time.Sleep(time.Minute)

				w.editCluster(func(s *infrav1.OpenStackClusterSpec) { s.Bastion.Spec.Flavor = ptr.To("large") })

				w.within(time.Minute, w.clusterSays(api.QuotaExceededReason, "cores"))
				w.expectAtMost("deletions", len(w.injector.Requests().Where("", "DELETE", "")), 0)
				w.must(w.project.SetQuota(w.ctx, tenant.Cores, tenant.Unlimited))
				w.within(time.Minute, func() []string { return managedCluster.flaws(w) })
				if w.infra().Status.Bastion.ID == first {
					w.problemf("the bastion was not replaced")
				}
			})
		})
	}
}

func TestRuleIsReplacedAtTheQuota(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.with(openPorts(sshPort, sshPort)).serving(w)
		page, err := rules.List(w.project.Network, rules.ListOpts{ProjectID: w.project.ID}).AllPages(w.ctx)
		w.must(err)
		all, err := rules.ExtractRules(page)
		w.must(err)
		w.must(w.project.SetQuota(w.ctx, tenant.SecurityGroupRules, len(all)))

		w.editCluster(openPorts(sshPort+1, sshPort+1))

		w.within(10*time.Second, w.clusterIsWell)
		if w.workerPortIsOpen(sshPort) || !w.workerPortIsOpen(sshPort+1) {
			w.problemf("the rule was not replaced")
		}
	})
}

func TestRuleThatNeutronSpellsOtherwiseStays(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.with(openPorts(sshPort, sshPort)).with(func(s *infrav1.OpenStackClusterSpec) {
			s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules[0].RemoteIPPrefix = ptr.To("192.0.2.1")
		}).serving(w)

		w.touchCluster()

		w.within(10*time.Second, w.clusterIsWell)
		if !w.workerPortIsOpen(sshPort) {
			w.problemf("the rule is gone")
		}
	})
}

func TestRuleGoesWhileTheLoadBalancerIsStuck(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.with(openPorts(sshPort, sshPort)).serving(w)
		stayedReady := w.watchReady()
		w.must(w.knobs.SetLoadBalancerStatus(w.infra().Status.APIServerLoadBalancer.ID, "PENDING_UPDATE"))
		w.touchCluster()
		w.within(11*time.Minute, w.clusterSays(api.LoadBalancerOverdueReason, "PENDING_UPDATE"))

		w.editCluster(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules = nil })

		time.Sleep(10 * time.Second)
		if w.workerPortIsOpen(sshPort) {
			w.problemf("the port is still open")
		}
		stayedReady()
	})
}

func TestBrokenPoolLeavesTheClusterReady(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		stayedReady := w.watchReady()
		page, err := pools.List(w.project.LoadBalancer, nil).AllPages(w.ctx)
		w.must(err)
		found, err := pools.ExtractPools(page)
		w.must(err)
		w.must(w.knobs.SetPoolStatus(found[0].ID, "ERROR"))

		w.touchCluster()

		w.within(time.Minute, w.clusterSays(api.LoadBalancerErrorReason, "pool "+found[0].Name+" is in state ERROR"))
		stayedReady()
	})
}

func TestReadyEndsWhileTheEndpointIsLost(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		w.must(loadbalancers.Delete(w.ctx, w.project.LoadBalancer, w.infra().Status.APIServerLoadBalancer.ID, loadbalancers.DeleteOpts{Cascade: true}).Err)
		time.Sleep(5 * time.Second)
		w.knobs.Configure(func(s *simulator.Settings) { s.BalancerTime = 5 * time.Minute })

		w.touchCluster()

		w.within(time.Minute, w.clusterSays(api.WaitingForLoadBalancerReason, "PENDING_CREATE"))
		if !conditions.IsFalse(w.infra(), api.ReadyCondition) {
			w.problemf("the cluster is Ready without a load balancer")
		}
		w.knobs.Configure(func(s *simulator.Settings) { *s = w.cloud })
		w.await(5*time.Minute, w.clusterIsWell)
	})
}

func TestRefusalNamesTheFieldToChange(t *testing.T) {
	playCluster(t, func(w *world) {
		mistyped := balancedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSubnets[0].CIDR = "10.9.0.0/33" })
		mistyped.create(w)
		w.within(5*time.Second, w.clusterSays(api.LookupRejectedReason, "spec.managedSubnets[0].cidr"))
		mistyped.end(w)
	})
}
