package cluster_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memcap"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// clusterSays expects the cause in Candor's condition, on Ready and in the standing Event.
func clusterSays(w *world.World, reason, text string) func() []string {
	return func() []string {
		infra := w.Infra()
		got := conditions.Get(infra, api.ResourcesReadyCondition)
		if got == nil || got.Reason != reason || !strings.Contains(got.Message, text) || conditions.GetMessage(infra, api.ReadyCondition) != got.Message {
			return []string{fmt.Sprintf("the cluster has %+v, not %s %q", infra.Status.Conditions, reason, text)}
		}
		if events := w.Recorder.History().Events.Named(world.ClusterName + ".zz-infrastructure"); !strings.HasPrefix(events[len(events)-1].Object.Message, got.Message) {
			return []string{"the standing Event says " + events[len(events)-1].Object.Message}
		}
		return nil
	}
}

func kubeWrites(w *world.World) (writes int) {
	w.Locked(func() {
		writes = len(world.Where(w.KubeRequests, func(r memkube.Request) bool { return r.Verb != "get" }))
	})
	return writes
}

func touchCluster(w *world.World) {
	w.Touch(memkube.Request{Kind: "OpenStackCluster", Name: world.ClusterName})
}

func TestClusterQuotasShowAtOnceAndEndWithin30Seconds(t *testing.T) {
	for name, quota := range map[string]tenant.Quota{
		"network": tenant.Networks, "subnet": tenant.Subnets, "router": tenant.Routers, "security group": tenant.SecurityGroups,
		"security group rule": tenant.SecurityGroupRules, "load balancer": tenant.LoadBalancers, "floating IP": tenant.FloatingIPs,
	} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				w.Must(w.Project.SetQuota(w.Ctx, quota, 0))
				world.ManagedCluster.Create(w)
				w.Within(8*time.Second, clusterSays(w, api.QuotaExceededReason, "to create the "+name+":"))
				writes := kubeWrites(w)
				time.Sleep(15 * time.Minute)
				w.ExpectAtMost("writes while nothing changed", kubeWrites(w)-writes, 0)
				w.ExpectAtMost("Warnings", len(w.Warnings(api.QuotaExceededReason, "")), 1)

				w.Must(w.Project.SetQuota(w.Ctx, quota, tenant.Unlimited))

				w.Within(30*time.Second, func() []string {
					if !conditions.IsTrue(w.Infra(), api.ReadyCondition) {
						return []string{"the cluster is not ready"}
					}
					return nil
				})
				w.Await(time.Minute, func() []string { return world.ManagedCluster.Flaws(w) })
				world.ManagedCluster.End(w)
			})
		})
	}
}

func TestClusterWithAWrongPasswordKeepsTheSlowPaceAndRecoversAtOnce(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = world.WrongPassword }))
		world.ExistingNetwork.Create(w)
		w.Within(time.Second, clusterSays(w, api.AuthenticationFailedReason, "Keystone rejected"))
		time.Sleep(30 * time.Minute)
		w.ExpectAtMost("logins in 30 minutes", len(w.Injector.Requests().Where(faults.Identity, http.MethodPost, "")), 10)

		w.RestoreCredentials()

		w.Within(2*time.Second, func() []string { return world.ExistingNetwork.Flaws(w) })
	})
}

func TestOutageLeavesAWorkingClusterReady(t *testing.T) {
	for _, path := range []string{"", "/subnets", "/security-groups", "/loadbalancers", "/servers"} {
		t.Run("path "+path, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.ManagedCluster.Ready(w)
				before, since := w.Infra(), len(w.Recorder.History().Clusters)
				outage := w.Injector.Add(faults.Rule{Path: path, Do: faults.GatewayError(http.StatusServiceUnavailable)})
				touchCluster(w)
				time.Sleep(5 * time.Minute)
				if reason := conditions.GetReason(w.Infra(), api.CloudReachableCondition); reason != api.CloudUnavailableReason {
					w.Problemf("CloudReachable has the reason %q", reason)
				}

				outage.Remove()

				w.Within(30*time.Second, func() []string { return world.ManagedCluster.Flaws(w) })
				for _, v := range w.Recorder.History().Clusters[since:] {
					if !conditions.IsTrue(v.Object, api.ReadyCondition) || !slices.EqualFunc(v.Object.Status.Network.Subnets, before.Status.Network.Subnets, sameSubnet) {
						w.Problemf("the cluster had the status %+v", v.Object.Status)
					}
				}
			})
		})
	}
}

func sameSubnet(a, b infrav1.Subnet) bool { return a.ID == b.ID }

func TestLoadBalancerStatesShow(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.BalancerTime = time.Hour })
		world.ManagedCluster.Create(w)
		w.Within(8*time.Second, clusterSays(w, api.WaitingForLoadBalancerReason, "PENDING_CREATE"))
		waiting, id := time.Now(), w.Knobs.Snapshot().LoadBalancers[0].ID
		w.Within(10*time.Minute+20*time.Second, clusterSays(w, api.LoadBalancerOverdueReason, "PENDING_CREATE for more than 10m"))
		w.ExpectAtMost("requests to Neutron while waiting", len(w.Injector.Requests().Since(waiting).Where(faults.Network, "", "")), 0)
		w.ExpectAtMost("requests to Octavia while waiting", len(w.Injector.Requests().Since(waiting)), 70)

		w.Must(w.Knobs.SetLoadBalancerStatus(id, "ERROR"))
		w.Within(25*time.Second, clusterSays(w, api.LoadBalancerErrorReason, "kubeapi is in state ERROR"))
		w.ExpectAtMost("requests to Neutron for a broken load balancer", len(w.RequestsDuring(time.Minute).Where(faults.Network, "", "")), 0)

		w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud })
		w.Must(w.Knobs.SetLoadBalancerStatus(id, "ACTIVE"))
		w.Await(time.Minute, func() []string { return world.ManagedCluster.Flaws(w) })
	})
}

func TestPoolInErrorShowsOnTheControlPlaneAndTheCluster(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ManagedCluster.Ready(w)
		page, err := pools.List(w.Project.LoadBalancer, nil).AllPages(w.Ctx)
		w.Must(err)
		found, err := pools.ExtractPools(page)
		w.Must(err)
		w.Must(w.Knobs.SetPoolStatus(found[0].ID, "ERROR"))

		w.CreateMachine("plane", world.Shape{ControlPlane: true})

		w.Within(15*time.Second, w.Expect("plane", world.HasReason(api.LoadBalancerMemberErrorReason)))
		w.Within(0, clusterSays(w, api.LoadBalancerErrorReason, "pool "+found[0].Name+" is in state ERROR"))
		w.Must(w.Knobs.SetPoolStatus(found[0].ID, "ACTIVE"))
		w.Within(35*time.Second, w.Expect("plane", world.IsReady))
		w.Within(0, func() []string {
			if !conditions.IsTrue(w.Infra(), api.ReadyCondition) {
				return []string{"the cluster is not ready"}
			}
			return nil
		})
	})
}

func TestClusterSpecsThatCannotBeBuilt(t *testing.T) {
	type spec = infrav1.OpenStackClusterSpec
	const absent = "6f1f0d0e-5c0b-4a57-9d53-0b6f3b1c2a10"
	for _, c := range []struct {
		reason, text string
		edit         func(*spec)
	}{
		{api.NetworkNotFoundReason, "No network in Neutron matches id " + absent, func(s *spec) { s.Network.ID = ptr.To(absent) }},
		{api.NetworkNotFoundReason, "No external network in Neutron matches name nope", func(s *spec) {
			s.ExternalNetwork = &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: "nope"}}
		}},
		{api.FilterAmbiguousReason, "More than one network", func(s *spec) { s.Network = &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{}} }},
		{api.SubnetNotFoundReason, "No subnet in Neutron matches id " + absent, func(s *spec) { s.Subnets[0].ID = ptr.To(absent) }},
		{api.RouterNotFoundReason, "No router in Neutron matches name nope", func(s *spec) {
			s.Router = &infrav1.RouterParam{Filter: &infrav1.RouterFilter{Name: "nope"}}
		}},
		{api.ControlPlaneEndpointMissingReason, "no API endpoint", func(s *spec) { s.DisableAPIServerFloatingIP = ptr.To(true) }},
		{api.FloatingIPNotFoundReason, "203.0.113.77, which spec.apiServerFloatingIP names", func(s *spec) { s.APIServerFloatingIP = ptr.To("203.0.113.77") }},
		{api.InfrastructureFailedReason, "no network or subnets specified", func(s *spec) { s.Network, s.Subnets = nil, nil }},
		{api.FlavorNotFoundReason, "The bastion is not ready.", func(s *spec) {
			s.Bastion = &infrav1.Bastion{Spec: &infrav1.OpenStackMachineSpec{Flavor: ptr.To("nope"), Image: world.Shape{}.Spec().Image}}
		}},
	} {
		t.Run(c.text, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				broken := world.ExistingNetwork.With(c.edit)
				broken.Create(w)
				w.Within(5*time.Second, clusterSays(w, c.reason, c.text))
				// Health checks stop while Ready is False, which a bastion must not cause.
				if ready, bastion := conditions.IsTrue(w.Infra(), api.ReadyCondition), w.Infra().Spec.Bastion != nil; ready != bastion {
					w.Problemf("Ready is %t", ready)
				}
				broken.End(w)
			})
		})
	}
}

func TestSuppliedAddressesAreNeverDeleted(t *testing.T) {
	for name, supply := range map[string]func(*infrav1.OpenStackClusterSpec, string){
		"apiServerFloatingIP": func(s *infrav1.OpenStackClusterSpec, address string) { s.APIServerFloatingIP = &address },
		"controlPlaneEndpoint": func(s *infrav1.OpenStackClusterSpec, address string) {
			s.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: address, Port: world.ApiPort}
		},
		"bastion": func(s *infrav1.OpenStackClusterSpec, address string) { s.Bastion.FloatingIP = &address },
	} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				ip, err := w.Project.CreateFloatingIP(w.Ctx)
				w.Must(err)
				cluster := world.ManagedCluster.With(func(s *infrav1.OpenStackClusterSpec) { supply(s, ip.FloatingIP) })
				cluster.Ready(w)

				cluster.Delete(w)

				w.Within(2*time.Minute, func() []string { return w.DiffersFrom(map[tenant.Kind]int{tenant.FloatingIPKind: 1}) })
				if left := w.Infrastructure(); w.Infra() != nil || len(left) == 0 || left[0].ID != ip.ID {
					w.Problemf("%v is left", left)
				}
			})
		})
	}
}

func TestAbandonedClusterGoesWithoutItsCredentials(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ExistingNetwork.Ready(w)
		w.SetSecret(fixture.CredentialsName, nil)
		time.Sleep(time.Second)
		world.ExistingNetwork.Delete(w)
		w.Within(time.Second, clusterSays(w, api.CredentialsInvalidReason, ""))

		infra := w.Infra()
		w.Must(w.Kube.Edit(infra, func() { metav1.SetMetaDataAnnotation(&infra.ObjectMeta, api.AbandonAnnotation, "true") }))

		time.Sleep(time.Second)
		if w.Infra() != nil || len(w.Warnings(api.LeftBehindEvent, "abandoned")) != 1 {
			w.Problemf("the cluster is not gone with one Warning")
		}
	})
}

func TestAClusterNamesAnAnswerBeyondALimitAndRecovers(t *testing.T) {
	for name, answer := range map[string]faults.Action{
		"1 GiB":             cloudtest.Large(`{"networks": [`, `{"id": "1", "name": "a-network"},`, "{}]}", 1<<30),
		"pages without end": cloudtest.EndlessPages("networks", `{"id": "1", "name": "a-network"}`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			memcap.Run(t, 128, func() {
				world.MustPlay(t, world.Setup{Ingress: world.RealControllers, Cloud: world.BriskCloud}, func(w *world.World) {
					rule := w.Injector.Add(faults.Rule{Method: "GET", Path: "/networks$", Do: answer})
					world.ManagedCluster.Create(w)
					w.Await(time.Minute, clusterSays(w, api.CloudUnavailableReason, "which is the limit"))

					rule.Remove()

					w.Await(2*time.Minute, func() []string { return world.ManagedCluster.Flaws(w) })
				})
			})
		})
	}
}

func TestLoadBalancerAtThePortQuota(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.Ports, 0))
		world.ExistingNetwork.With(func(spec *infrav1.OpenStackClusterSpec) {
			spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		}).Create(w)

		w.Within(time.Minute, clusterSays(w, api.QuotaExceededReason, "quota of ports"))
	})
}
