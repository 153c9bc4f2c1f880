package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// private has no floating IP, which would keep Neutron from changing its router.
var private = world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) {
	s.DisableAPIServerFloatingIP, s.Tags, s.NetworkMTU = ptr.To(true), []string{"prod"}, ptr.To(1400)
	s.ManagedSubnets[0].DNSNameservers = []string{"192.0.2.53"}
	s.ManagedSubnets[0].AllocationPools = []infrav1.AllocationPool{{Start: "10.6.0.10", End: "10.6.0.200"}}
	s.APIServerLoadBalancer.AllowedCIDRs = []string{"198.51.100.0/24"}
})

func inSyncSays(w *world.World, reason string, texts ...string) func() []string {
	return w.Shows(w.Infra(), api.InSyncCondition, reason, texts...)
}

// editing returns a change of the cluster's resource in a collection of Neutron or Octavia. An empty body deletes it.
func editing(collection, suffix, body string) func(*world.World) {
	return func(w *world.World) {
		service, method := w.Project.Network, http.MethodPut
		if strings.HasPrefix(collection, "lbaas/") {
			service = w.Project.LoadBalancer
		}
		if body == "" {
			method = http.MethodDelete
		}
		w.Send(service, method, collection+"/"+w.Find(service, collection, suffix), body)
	}
}

func deleteBalancer(w *world.World) {
	w.Send(w.Project.LoadBalancer, http.MethodDelete, "lbaas/loadbalancers/"+w.Infra().Status.APIServerLoadBalancer.ID+"?cascade=true", "")
}

// withControlPlanes also lets InSync tell of their members.
func withControlPlanes(w *world.World, b world.Blueprint) {
	b.Serving(w)
	w.CreateFleet("cp", 3, world.Shape{ControlPlane: true})
	w.Await(time.Minute, w.Expect("cp", world.IsReady))
	for i := range 3 {
		w.AllowDrift(fmt.Sprint("cp", i))
	}
}

func wayToTheAPI(w *world.World) func() []string {
	return func() []string {
		cloud := w.Knobs.Snapshot()
		members := world.Where(cloud.Members, func(m simulator.Member) bool { return m.Status == "ACTIVE" })
		if port := w.Address(w.Infra().Spec.ControlPlaneEndpoint.Host).PortID; len(cloud.LoadBalancers) != 1 || len(members) != 3 || port == "" {
			return []string{fmt.Sprintf("%d load balancers, %d members, and the address on port %q", len(cloud.LoadBalancers), len(members), port)}
		}
		inSync := func(m *infrav1.OpenStackMachine) bool { return conditions.IsTrue(m, api.InSyncCondition) }
		return slices.Concat(w.ClusterIsWell(), inSyncSays(w, "")(), w.Expect("cp", inSync)())
	}
}

func TestTheWayToTheAPIIsPutBack(t *testing.T) {
	for name, test := range map[string]struct {
		lose          func(*world.World)
		shows, synced string
	}{
		"load balancer": {deleteBalancer, "The API load balancer, or its pool for port 6443, is gone", "put back load balancer k8s-clusterapi-cluster-soak-main-kubeapi"},
		"pool":          {editing("lbaas/pools", "-6443", ""), "lacks this control plane's member", "put back pool "},
		"monitor":       {editing("lbaas/healthmonitors", "-6443", ""), "", "put back health monitor "},
		"member": {func(w *world.World) {
			member := w.Knobs.Snapshot().Members[1]
			w.Send(w.Project.LoadBalancer, http.MethodDelete, "lbaas/pools/"+member.PoolID+"/members/"+member.ID, "")
		}, "pool for port 6443 lacks this control plane's member", "Put back the control plane's member"},
		"floating IP": {func(w *world.World) { w.Attach(w.Infra().Spec.ControlPlaneEndpoint.Host, "") }, "", "attached floating IP 203.0.113."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slowOctavia := world.BriskCloud
			slowOctavia.BalancerTime = 4 * time.Second
			world.MustPlay(t, world.Setup{Ingress: world.RealControllers, Cloud: slowOctavia}, func(w *world.World) {
				withControlPlanes(w, world.BalancedCluster)
				// Each loss comes at another point of a round, and the last ones follow a repair closely.
				for _, pause := range []time.Duration{0, 5 * time.Minute, 17 * time.Second} {
					time.Sleep(pause)
					lost := time.Now()
					test.lose(w)
					time.Sleep(world.LossLimit)
					if len(w.Injector.Requests().Since(lost).Writes()) == 0 {
						w.Problemf("nothing was put back within %s", world.LossLimit)
					}
					w.Await(time.Minute, wayToTheAPI(w))
				}
				w.ExpectEvent(api.SyncedEvent, test.synced)
				if test.shows != "" {
					w.ExpectEvent(api.RestoringReason, test.shows)
				}
			})
		})
	}
}

func TestALossThatCannotBePutBackShows(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		withControlPlanes(w, world.BalancedCluster)
		deleteBalancer(w)
		w.Must(w.Project.SetQuota(w.Ctx, tenant.LoadBalancers, 0))
		w.Within(world.LossLimit, inSyncSays(w, api.RestoringReason, "is gone"))
		w.Within(0, clusterSays(w, api.QuotaExceededReason, "Load Balancer"))
		w.Within(0, w.Expect("cp", world.IsReady))

		w.Must(w.Project.SetQuota(w.Ctx, tenant.LoadBalancers, tenant.Unlimited))
		w.Within(world.LossLimit, wayToTheAPI(w))
	})
}

// CAPO makes the listener again, but without its pool, so the API stays out of reach.
func TestAListenerThatIsMadeAgainLacksItsPool(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		editing("lbaas/listeners", "-6443", "")(w)
		w.Within(world.LossLimit, inSyncSays(w, api.LoadBalancerDriftedReason, "pool for port 6443 belongs to no listener"))
		w.ExpectEvent(api.SyncedEvent, "put back listener")
		w.Within(world.DriftLimit, inSyncSays(w, api.LoadBalancerDriftedReason))
	})
}

func TestAControlPlaneTakesTheAPIAddressBack(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		withControlPlanes(w, world.ExistingNetwork)
		address := w.Infra().Spec.ControlPlaneEndpoint.Host
		w.Attach(address, "")
		time.Sleep(world.LossLimit)
		if w.Address(address).PortID == "" {
			w.Problemf("the address is still detached")
		}
		w.ExpectEvent(api.SyncedEvent, address)
	})
}

func TestAnAddressThatWasTakenBackIsStillKept(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		address := w.Infra().Spec.ControlPlaneEndpoint.Host
		w.Attach(address, "")
		time.Sleep(world.LossLimit)
		w.ExpectEvent(api.SyncedEvent, address)
		w.DeleteCluster()
		w.ExpectLeftWithWarning(address)
	})
}

func TestAnAddressThatWasTakenBackLongAgoIsReleased(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Attach(w.Infra().Spec.ControlPlaneEndpoint.Host, "")
		time.Sleep(world.LossLimit + 10*time.Minute)
		world.BalancedCluster.End(w)
	})
}

func TestTheAddressOfALoadBalancerThatWasPutBackIsReleased(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Knobs.Configure(func(s *simulator.Settings) { s.BalancerTime = 10 * time.Second })
		deleteBalancer(w)
		w.Within(world.DriftLimit, w.ClusterIsWell)
		world.BalancedCluster.End(w)
	})
}

func TestDriftOfAClusterIsNamed(t *testing.T) {
	for name, test := range map[string]struct {
		change       func(*world.World)
		reason, text string
	}{
		"gateway":     {editing("routers", "-main", `{"router": {"external_gateway_info": {}}}`), api.RouterDriftedReason, "Router k8s-clusterapi-cluster-soak-main lacks its gateway to network public."},
		"router down": {editing("routers", "-main", `{"router": {"admin_state_up": false}}`), api.RouterDriftedReason, "is set down"},
		"MTU":         {editing("networks", "-main", `{"network": {"mtu": 1300}}`), api.NetworkDriftedReason, "has the MTU 1300 in place of 1400"},
		"DHCP":        {editing("subnets", "-main", `{"subnet": {"enable_dhcp": false}}`), api.NetworkDriftedReason, "lacks DHCP"},
		"pool": {editing("subnets", "-main", `{"subnet": {"allocation_pools": [{"start": "10.6.0.10", "end": "10.6.0.99"}]}}`),
			api.NetworkDriftedReason, "lacks the allocation pool from 10.6.0.10 to 10.6.0.200"},
		"disabled": {editing("lbaas/listeners", "-6443", `{"listener": {"admin_state_up": false}}`), api.LoadBalancerDriftedReason, "listener for port 6443 is disabled"},
		"tag":      {editing("lbaas/loadbalancers", "-kubeapi", `{"loadbalancer": {"tags": []}}`), api.LoadBalancerDriftedReason, `lacks the tag "prod"`},
	} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				// The router's address is among the allowed CIDRs, which upstream would update.
				private.With(func(s *infrav1.OpenStackClusterSpec) { s.APIServerLoadBalancer.AllowedCIDRs = nil }).Serving(w)
				stayedReady, unchanged := w.WatchReady(), w.WatchCloud()
				test.change(w)
				w.Within(world.DriftLimit, inSyncSays(w, test.reason, test.text))
				w.ExpectEvent(test.reason, test.text)

				writes := kubeWrites(w)
				w.Restart(time.Second)
				time.Sleep(2 * time.Second)
				w.RequestsDuring(20 * time.Minute)
				w.ExpectAtMost("writes after a restart", kubeWrites(w)-writes, 0)
				stayedReady()
				unchanged()
			})
		})
	}
}

func TestWhatUpstreamUndoesLeavesAnEvent(t *testing.T) {
	for text, change := range map[string]func(*world.World){
		`put back the rule "ingress IPv4 tcp 6443" in security group k8s-cluster-soak-main-secgroup-controlplane`: func(w *world.World) {
			rule := w.Find(w.Project.Network, "security-group-rules?port_range_min=6443", "")
			w.Send(w.Project.Network, http.MethodDelete, "security-group-rules/"+rule, "")
		},
		`removed the rule "ingress IPv4 tcp 22 for 192.0.2.0/24" from security group k8s-cluster-soak-main-secgroup-worker`: func(w *world.World) {
			w.Send(w.Project.Network, http.MethodPost, "security-group-rules", `{"security_group_rule": {"direction": "ingress", "protocol": "tcp", "port_range_min": 22,
				"port_range_max": 22, "remote_ip_prefix": "192.0.2.0/24", "security_group_id": "`+w.Infra().Status.WorkerSecurityGroup.ID+`"}}`)
		},
		"put back the router's interface": func(w *world.World) {
			status := w.Infra().Status
			w.Send(w.Project.Network, http.MethodPut, "routers/"+status.Router.ID+"/remove_router_interface", `{"subnet_id": "`+status.Network.Subnets[0].ID+`"}`)
		},
		"set the subnet's DNS servers":   editing("subnets", "-main", `{"subnet": {"dns_nameservers": []}}`),
		"set a listener's allowed CIDRs": editing("lbaas/listeners", "-6443", `{"listener": {"allowed_cidrs": []}}`),
		"set a health monitor's timing":  editing("lbaas/healthmonitors", "-6443", `{"healthmonitor": {"delay": 99}}`),
	} {
		t.Run(text, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				private.Serving(w)
				change(w)
				w.Within(world.DriftLimit, inSyncSays(w, ""))
				w.ExpectEvent(api.SyncedEvent, text)
				if reconciles := w.RequestsDuring(9*time.Minute).Where(faults.Compute, "", ""); len(reconciles) > 0 {
					w.Problemf("the cluster was reconciled again:\n%s", reconciles)
				}
			})
		})
	}
}

func TestASettingThatUpstreamDropsIsNamed(t *testing.T) {
	type balancer = infrav1.APIServerLoadBalancer
	for text, edit := range map[string]func(*infrav1.OpenStackClusterSpec, *balancer){
		`allowedCIDRs has "198.51.100.0/33", which is no IPv4 address or CIDR`: func(_ *infrav1.OpenStackClusterSpec, b *balancer) {
			b.AllowedCIDRs = []string{"192.0.2.0/24", "198.51.100.0/33"}
		},
		"allowedCIDRs is not applied by Octavia's provider ovn": func(_ *infrav1.OpenStackClusterSpec, b *balancer) {
			b.Provider, b.AllowedCIDRs = ptr.To(simulator.OVN), []string{"192.0.2.0/24"}
		},
		`has the provider amphora in place of "f5"`: func(_ *infrav1.OpenStackClusterSpec, b *balancer) { b.Provider = ptr.To("f5") },
		`lacks the flavor "large"`:                  func(_ *infrav1.OpenStackClusterSpec, b *balancer) { b.Flavor = ptr.To("large") },
		`controlPlaneAvailabilityZones has "az9"`: func(s *infrav1.OpenStackClusterSpec, _ *balancer) {
			s.ControlPlaneAvailabilityZones = []string{"az1", "az9"}
		},
	} {
		t.Run(text, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				w.Knobs.Configure(func(s *simulator.Settings) { s.BalancerProviders = []string{"amphora", simulator.OVN} })
				world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { edit(s, s.APIServerLoadBalancer) }).Serving(w)
				w.Within(0, inSyncSays(w, api.SettingDroppedReason, text))
				w.Restart(time.Second)
				w.Within(time.Hour, inSyncSays(w, api.SettingDroppedReason, text))

				w.EditCluster(func(s *infrav1.OpenStackClusterSpec) {
					s.ControlPlaneAvailabilityZones, s.APIServerLoadBalancer = nil, &balancer{Enabled: ptr.To(true)}
				})
				w.Within(10*time.Second, inSyncSays(w, ""))
			})
		})
	}
}

func TestAnExpiryShowsFromTwoWeeksAhead(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		lastingSays := func(reason string, texts ...string) func() []string {
			return w.Shows(w.Infra(), api.CredentialsLastingCondition, reason, texts...)
		}
		expires := time.Now().UTC().Add(14*24*time.Hour + 30*time.Minute).Truncate(time.Second)
		w.AddCredentialAs(fixture.CredentialsName, applicationcredentials.CreateOpts{Name: "brief", ExpiresAt: &expires})
		withControlPlanes(w, world.BalancedCluster)
		w.Within(20*time.Minute, lastingSays(""))
		w.Within(12*time.Minute, lastingSays(api.CredentialsExpiringReason, expires.Format(time.RFC3339)))
		w.ExpectAtMost("questions to Keystone", len(w.Injector.Requests().Where(faults.Identity, http.MethodGet, "application_credentials")), 1)

		w.Restart(time.Second)
		w.Within(world.DriftLimit, lastingSays(api.CredentialsExpiringReason))
		if warnings := w.Warnings(api.CredentialsExpiringReason, ""); len(warnings) != 1 {
			w.Problemf("the Warnings are %q, not one", warnings)
		}

		w.AddCredentialAs(fixture.CredentialsName, applicationcredentials.CreateOpts{Name: "lasting"})
		w.Within(world.LossLimit, lastingSays(""))
	})
}

func TestAProjectAtRestIsWatchedWithFewRequests(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		const clusters = 30
		createClusters(w, "c", clusters)
		w.Await(5*time.Minute, allSay(w, "c", ""))
		private.Serving(w)
		for i := range clusters {
			w.CreateMachine(fmt.Sprint("m", i), world.Shape{Rich: true, ControlPlane: i < 3, Secret: fmt.Sprint("c", i)})
		}
		w.Await(5*time.Minute, w.Expect("m", world.IsReady))
		_, err := w.Project.ActAsAddOns(w.Ctx, w.Knobs.Snapshot().Servers[0].ID, w.Knobs.Snapshot().Servers[0].PortIDs[0])
		w.Must(err)
		time.Sleep(world.DriftLimit)

		writes := kubeWrites(w)
		for range 3 {
			start := time.Now()
			time.Sleep(10 * time.Minute)
			requests := world.Where(w.Injector.Requests().Since(start), func(r faults.Request) bool { return !strings.Contains(r.Query, "marker=") })
			w.ExpectAtMost("requests in ten minutes", len(requests), 60)
		}
		w.ExpectAtMost("writes to Kubernetes", kubeWrites(w)-writes, 0)
		w.Within(0, inSyncSays(w, ""))
	})
}

// Neutron's policy hides what a role may not see, and answers 200.
func TestAListThatHidesEverythingRaisesNoAlarm(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Injector.Add(faults.Rule{Path: "/floatingips$", Query: "limit=", Do: faults.Answer(http.StatusOK, `{"floatingips": []}`)})
		start, writes := time.Now(), kubeWrites(w)
		time.Sleep(time.Hour)
		w.ExpectAtMost("reconciles", len(w.Injector.Requests().Since(start).Where(faults.Compute, "", "availability-zone")), 6)
		w.ExpectAtMost("writes to Kubernetes", kubeWrites(w)-writes, 0)
	})
}

func TestAPausedClusterIsNotWatched(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		withControlPlanes(w, world.BalancedCluster)
		w.SetPaused(true)
		time.Sleep(time.Second)
		deleteBalancer(w)
		w.ExpectAtMost("requests", len(w.RequestsDuring(20*time.Minute)), 0)
		w.SetPaused(false)
		w.Within(world.LossLimit, wayToTheAPI(w))
	})
}
