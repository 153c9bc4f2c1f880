package soak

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
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/soak/memkube"
	"github.com/capo-candor/candor/test/tenant"
)

func playCluster(t *testing.T, script func(*world)) {
	t.Helper()
	t.Parallel()
	mustPlay(t, setup{realControllers, briskCloud}, script)
}

// clusterSays expects the cause in Candor's condition, on Ready and in the standing Event.
func (w *world) clusterSays(reason, text string) func() []string {
	return func() []string {
		infra := w.infra()
		got := conditions.Get(infra, api.ResourcesReadyCondition)
		if got == nil || got.Reason != reason || !strings.Contains(got.Message, text) || conditions.GetMessage(infra, api.ReadyCondition) != got.Message {
			return []string{fmt.Sprintf("the cluster has %+v, not %s %q", infra.Status.Conditions, reason, text)}
		}
		if events := w.recorder.History().Events.Named(clusterName + ".zz-infrastructure"); !strings.HasPrefix(events[len(events)-1].Object.Message, got.Message) {
			return []string{"the standing Event says " + events[len(events)-1].Object.Message}
		}
		return nil
	}
}

func (w *world) kubeWrites() (writes int) {
	w.locked(func() { writes = len(where(w.kubeRequests, func(r memkube.Request) bool { return r.Verb != "get" })) })
	return writes
}

func (w *world) touchCluster() { w.touch(memkube.Request{Kind: "OpenStackCluster", Name: clusterName}) }

func (b blueprint) with(edit func(*infrav1.OpenStackClusterSpec)) blueprint {
	return blueprint{func(w *world, spec *infrav1.OpenStackClusterSpec) {
		b.edit(w, spec)
		edit(spec)
	}, b.makes}
}

func (b blueprint) ready(w *world) {
	b.create(w)
	w.await(time.Minute, func() []string { return b.flaws(w) })
}

func TestClusterQuotasShowAtOnceAndEndWithin30Seconds(t *testing.T) {
	for name, quota := range map[string]tenant.Quota{
		"network": tenant.Networks, "subnet": tenant.Subnets, "router": tenant.Routers, "security group": tenant.SecurityGroups,
		"security group rule": tenant.SecurityGroupRules, "load balancer": tenant.LoadBalancers, "floating IP": tenant.FloatingIPs,
	} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				w.must(w.project.SetQuota(w.ctx, quota, 0))
				managedCluster.create(w)
				w.within(8*time.Second, w.clusterSays(api.QuotaExceededReason, "to create the "+name+":"))
				writes := w.kubeWrites()
				time.Sleep(15 * time.Minute)
				w.expectAtMost("writes while nothing changed", w.kubeWrites()-writes, 0)
				w.expectAtMost("Warnings", len(w.warnings(api.QuotaExceededReason, "")), 1)

				w.must(w.project.SetQuota(w.ctx, quota, tenant.Unlimited))

				w.within(30*time.Second, func() []string {
					if !conditions.IsTrue(w.infra(), api.ReadyCondition) {
						return []string{"the cluster is not ready"}
					}
					return nil
				})
				w.await(time.Minute, func() []string { return managedCluster.flaws(w) })
				managedCluster.end(w)
			})
		})
	}
}

func TestClusterWithAWrongPasswordKeepsTheSlowPaceAndRecoversAtOnce(t *testing.T) {
	playCluster(t, func(w *world) {
		w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = wrongPassword }))
		existingNetwork.create(w)
		w.within(time.Second, w.clusterSays(api.AuthenticationFailedReason, "Keystone rejected"))
		time.Sleep(30 * time.Minute)
		w.expectAtMost("logins in 30 minutes", len(w.injector.Requests().Where(faults.Identity, http.MethodPost, "")), 10)

		w.restoreCredentials()

		w.within(2*time.Second, func() []string { return existingNetwork.flaws(w) })
	})
}

func TestOutageLeavesAWorkingClusterReady(t *testing.T) {
	for _, path := range []string{"", "/subnets", "/security-groups", "/loadbalancers", "/servers"} {
		t.Run("path "+path, func(t *testing.T) {
			playCluster(t, func(w *world) {
				managedCluster.ready(w)
				before, since := w.infra(), len(w.recorder.History().Clusters)
				outage := w.injector.Add(faults.Rule{Path: path, Do: faults.GatewayError(http.StatusServiceUnavailable)})
				w.touchCluster()
				time.Sleep(5 * time.Minute)
				if reason := conditions.GetReason(w.infra(), api.CloudReachableCondition); reason != api.CloudUnavailableReason {
					w.problemf("CloudReachable has the reason %q", reason)
				}

				outage.Remove()

				w.within(30*time.Second, func() []string { return managedCluster.flaws(w) })
				for _, v := range w.recorder.History().Clusters[since:] {
					if !conditions.IsTrue(v.Object, api.ReadyCondition) || !slices.EqualFunc(v.Object.Status.Network.Subnets, before.Status.Network.Subnets, sameSubnet) {
						w.problemf("the cluster had the status %+v", v.Object.Status)
					}
				}
			})
		})
	}
}

func sameSubnet(a, b infrav1.Subnet) bool { return a.ID == b.ID }

func TestLoadBalancerStatesShow(t *testing.T) {
	playCluster(t, func(w *world) {
		w.knobs.Configure(func(s *simulator.Settings) { s.BalancerTime = time.Hour })
		managedCluster.create(w)
		w.within(8*time.Second, w.clusterSays(api.WaitingForLoadBalancerReason, "PENDING_CREATE"))
		waiting, id := time.Now(), w.knobs.Snapshot().LoadBalancers[0].ID
		w.within(10*time.Minute, w.clusterSays(api.LoadBalancerOverdueReason, "PENDING_CREATE for more than 10m"))
		w.expectAtMost("requests to Neutron while waiting", len(w.injector.Requests().Since(waiting).Where(faults.Network, "", "")), 0)

		w.must(w.knobs.SetLoadBalancerStatus(id, "ERROR"))
		w.within(25*time.Second, w.clusterSays(api.LoadBalancerErrorReason, "kubeapi is in state ERROR"))

		w.knobs.Configure(func(s *simulator.Settings) { *s = w.cloud })
		w.must(w.knobs.SetLoadBalancerStatus(id, "ACTIVE"))
		w.await(time.Minute, func() []string { return managedCluster.flaws(w) })
	})
}

func TestPoolInErrorShowsOnTheControlPlaneAndTheCluster(t *testing.T) {
	playCluster(t, func(w *world) {
		managedCluster.ready(w)
		page, err := pools.List(w.project.LoadBalancer, nil).AllPages(w.ctx)
		w.must(err)
		found, err := pools.ExtractPools(page)
		w.must(err)
		w.must(w.knobs.SetPoolStatus(found[0].ID, "ERROR"))

		w.createMachine("plane", shape{controlPlane: true})

		w.within(15*time.Second, w.expect("plane", hasReason(api.LoadBalancerMemberErrorReason)))
		w.within(0, w.clusterSays(api.LoadBalancerErrorReason, "pool "+found[0].Name+" is in state ERROR"))
		w.must(w.knobs.SetPoolStatus(found[0].ID, "ACTIVE"))
		w.within(35*time.Second, w.expect("plane", isReady))
		w.within(0, func() []string {
			if !conditions.IsTrue(w.infra(), api.ReadyCondition) {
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
			s.Bastion = &infrav1.Bastion{Spec: &infrav1.OpenStackMachineSpec{Flavor: ptr.To("nope"), Image: shape{}.spec().Image}}
		}},
	} {
		t.Run(c.text, func(t *testing.T) {
			playCluster(t, func(w *world) {
				broken := existingNetwork.with(c.edit)
				broken.create(w)
				w.within(5*time.Second, w.clusterSays(c.reason, c.text))
				// Health checks stop while Ready is False, which a bastion must not cause.
				if ready, bastion := conditions.IsTrue(w.infra(), api.ReadyCondition), w.infra().Spec.Bastion != nil; ready != bastion {
					w.problemf("Ready is %t", ready)
				}
				broken.end(w)
			})
		})
	}
}

func TestSuppliedAddressesAreNeverDeleted(t *testing.T) {
	for name, supply := range map[string]func(*infrav1.OpenStackClusterSpec, string){
		"apiServerFloatingIP": func(s *infrav1.OpenStackClusterSpec, address string) { s.APIServerFloatingIP = &address },
		"controlPlaneEndpoint": func(s *infrav1.OpenStackClusterSpec, address string) {
			s.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: address, Port: apiPort}
		},
		"bastion": func(s *infrav1.OpenStackClusterSpec, address string) { s.Bastion.FloatingIP = &address },
	} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				ip, err := w.project.CreateFloatingIP(w.ctx)
				w.must(err)
				cluster := managedCluster.with(func(s *infrav1.OpenStackClusterSpec) { supply(s, ip.FloatingIP) })
				cluster.ready(w)

				cluster.delete(w)

				w.within(2*time.Minute, func() []string { return w.differsFrom(map[tenant.Kind]int{tenant.FloatingIPKind: 1}) })
				if left := w.infrastructure(); w.infra() != nil || len(left) == 0 || left[0].ID != ip.ID {
					w.problemf("%v is left", left)
				}
			})
		})
	}
}

func TestAbandonedClusterGoesWithoutItsCredentials(t *testing.T) {
	playCluster(t, func(w *world) {
		existingNetwork.ready(w)
		w.setSecret(fixture.CredentialsName, nil)
		time.Sleep(time.Second)
		existingNetwork.delete(w)
		w.within(time.Second, w.clusterSays(api.CredentialsInvalidReason, ""))

		infra := w.infra()
		w.must(w.kube.Edit(infra, func() { metav1.SetMetaDataAnnotation(&infra.ObjectMeta, api.AbandonAnnotation, "true") }))

		time.Sleep(time.Second)
		if w.infra() != nil || len(w.warnings(api.LeftBehindEvent, "abandoned")) != 1 {
			w.problemf("the cluster is not gone with one Warning")
		}
	})
}
