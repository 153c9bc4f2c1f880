package cluster_test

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
	"github.com/capo-candor/candor/test/world"
)

const sshPort = 2222

func openPorts(from, to int) func(*infrav1.OpenStackClusterSpec) {
	return func(s *infrav1.OpenStackClusterSpec) {
		s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules = []infrav1.SecurityGroupRuleSpec{{
			Name: "ssh", Direction: "ingress", EtherType: ptr.To("IPv4"), Protocol: ptr.To("tcp"), PortRangeMin: &from, PortRangeMax: &to,
		}}
	}
}

func workerPortIsOpen(w *world.World, port int) bool {
	group, err := groups.Get(w.Ctx, w.Project.Network, w.Infra().Status.WorkerSecurityGroup.ID).Extract()
	w.Must(err)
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
			world.PlayCluster(t, func(w *world.World) {
				world.ManagedCluster.With(openPorts(sshPort, sshPort)).Ready(w)
				before, stayedReady := w.Infra(), w.WatchReady()

				w.EditCluster(c.edit)

				w.Within(time.Minute, clusterSays(w, c.reason, c.text))
				w.EditCluster(func(s *spec) { *s = before.Spec })
				w.Within(time.Minute, func() []string { return world.ManagedCluster.Flaws(w) })
				if deletes := w.Injector.Requests().Where("", "DELETE", ""); len(deletes) > 0 {
					w.Problemf("the edit cost:\n%s", deletes)
				}
				stayedReady()
			})
		})
	}
}

func TestBastionIsKeptWhileItsSuccessorLacksQuota(t *testing.T) {
	for name, moved := range map[string]bool{"built here": false, "moved, so that no status has its flavor": true} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.ManagedCluster.Ready(w)
				first := w.Infra().Status.Bastion.ID
				w.Must(w.Project.SetQuota(w.Ctx, tenant.Cores, 1))
				w.Must(flavors.Create(w.Ctx, w.Project.Admin.Compute, flavors.CreateOpts{Name: "large", VCPUs: 2, RAM: 512, Disk: ptr.To(1)}).Err)
				if moved {
					w.DropServerStatus(world.ClusterName + "-bastion")
				}
				time.Sleep(time.Minute)

				w.EditCluster(func(s *infrav1.OpenStackClusterSpec) { s.Bastion.Spec.Flavor = ptr.To("large") })

				w.Within(time.Minute, clusterSays(w, api.QuotaExceededReason, "cores"))
				w.ExpectAtMost("deletions", len(w.Injector.Requests().Where("", "DELETE", "")), 0)
				w.Must(w.Project.SetQuota(w.Ctx, tenant.Cores, tenant.Unlimited))
				w.Within(time.Minute, func() []string { return world.ManagedCluster.Flaws(w) })
				if w.Infra().Status.Bastion.ID == first {
					w.Problemf("the bastion was not replaced")
				}
			})
		})
	}
}

func TestRuleIsReplacedAtTheQuota(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.With(openPorts(sshPort, sshPort)).Serving(w)
		page, err := rules.List(w.Project.Network, rules.ListOpts{ProjectID: w.Project.ID}).AllPages(w.Ctx)
		w.Must(err)
		all, err := rules.ExtractRules(page)
		w.Must(err)
		w.Must(w.Project.SetQuota(w.Ctx, tenant.SecurityGroupRules, len(all)))

		w.EditCluster(openPorts(sshPort+1, sshPort+1))

		w.Within(10*time.Second, w.ClusterIsWell)
		if workerPortIsOpen(w, sshPort) || !workerPortIsOpen(w, sshPort+1) {
			w.Problemf("the rule was not replaced")
		}
	})
}

func TestRuleThatNeutronSpellsOtherwiseStays(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.With(openPorts(sshPort, sshPort)).With(func(s *infrav1.OpenStackClusterSpec) {
			s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules[0].RemoteIPPrefix = ptr.To("192.0.2.1")
		}).Serving(w)

		touchCluster(w)

		w.Within(10*time.Second, w.ClusterIsWell)
		if !workerPortIsOpen(w, sshPort) {
			w.Problemf("the rule is gone")
		}
	})
}

func TestRuleGoesWhileTheLoadBalancerIsStuck(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.With(openPorts(sshPort, sshPort)).Serving(w)
		stayedReady := w.WatchReady()
		w.Must(w.Knobs.SetLoadBalancerStatus(w.Infra().Status.APIServerLoadBalancer.ID, "PENDING_UPDATE"))
		touchCluster(w)
		w.Within(11*time.Minute, clusterSays(w, api.LoadBalancerOverdueReason, "PENDING_UPDATE"))

		w.EditCluster(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSecurityGroups.WorkerNodesSecurityGroupRules = nil })

		time.Sleep(10 * time.Second)
		if workerPortIsOpen(w, sshPort) {
			w.Problemf("the port is still open")
		}
		stayedReady()
	})
}

func TestBrokenPoolLeavesTheClusterReady(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		stayedReady := w.WatchReady()
		page, err := pools.List(w.Project.LoadBalancer, nil).AllPages(w.Ctx)
		w.Must(err)
		found, err := pools.ExtractPools(page)
		w.Must(err)
		w.Must(w.Knobs.SetPoolStatus(found[0].ID, "ERROR"))

		touchCluster(w)

		w.Within(time.Minute, clusterSays(w, api.LoadBalancerErrorReason, "pool "+found[0].Name+" is in state ERROR"))
		stayedReady()
	})
}

func TestReadyEndsWhileTheEndpointIsLost(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Must(loadbalancers.Delete(w.Ctx, w.Project.LoadBalancer, w.Infra().Status.APIServerLoadBalancer.ID, loadbalancers.DeleteOpts{Cascade: true}).Err)
		time.Sleep(5 * time.Second)
		w.Knobs.Configure(func(s *simulator.Settings) { s.BalancerTime = 5 * time.Minute })

		touchCluster(w)

		w.Within(time.Minute, clusterSays(w, api.WaitingForLoadBalancerReason, "PENDING_CREATE"))
		if !conditions.IsFalse(w.Infra(), api.ReadyCondition) {
			w.Problemf("the cluster is Ready without a load balancer")
		}
		w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud })
		w.Await(5*time.Minute, w.ClusterIsWell)
	})
}

func TestRefusalNamesTheFieldToChange(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		mistyped := world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSubnets[0].CIDR = "10.9.0.0/33" })
		mistyped.Create(w)
		w.Within(5*time.Second, clusterSays(w, api.LookupRejectedReason, "spec.managedSubnets[0].cidr"))
		mistyped.End(w)
	})
}
