package soak

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func (w *world) createMachineWith(name string, s shape, edit func(*infrav1.OpenStackMachineSpec)) {
	w.addMachine(name, s, func(_ *machine, infra *infrav1.OpenStackMachine) { edit(&infra.Spec) })
}

// createInFullGroup makes the rich machine "m".
func (w *world) createInFullGroup() {
	group, err := w.project.CreateServerGroup(w.ctx, "spread", "soft-anti-affinity")
	w.must(err)
	w.must(w.project.SetQuota(w.ctx, tenant.ServerGroupMembers, 0))
	w.createMachineWith("m", shape{rich: true}, func(spec *infrav1.OpenStackMachineSpec) { spec.ServerGroup = &infrav1.ServerGroupParam{ID: &group} })
}

func TestVolumesThatAFullGroupLeavesReserved(t *testing.T) {
	t.Parallel()
	recovers := func(w *world) {
		w.must(w.project.SetQuota(w.ctx, tenant.ServerGroupMembers, 1))
		w.converge(time.Minute)
		w.expectAtMost("requests for a volume", len(w.injector.Requests().Where(faults.Volume, http.MethodPost, "/volumes$")), 2)
		w.tearDown(time.Minute)
	}
	for name, c := range map[string]struct{ before, after func(*world) }{
		"recovers": {func(*world) {}, recovers},
		"deletes":  {func(*world) {}, func(w *world) { w.tearDown(time.Minute) }},
		"the refusal is lost": {func(w *world) {
			w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: faults.LoseAnswer(faults.Break())})
		}, recovers},
		"an adopted volume is released and stays": {func(w *world) { w.makeDataVolume(volumes.CreateOpts{}) }, func(w *world) {
			w.deleteMachine("m")
			w.within(time.Minute, w.expect("m", never))
			if left := w.knobs.Snapshot().Volumes; len(left) != 1 || left[0].Status != "available" {
				w.problemf("the volumes are %v", left)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				c.before(w)
				w.createInFullGroup()

				w.within(10*time.Minute, w.expect("m", saysThat(api.QuotaExceededReason, "serverGroup")))

				if w.reasons()[api.NameConflictReason] {
					w.problemf("the machine has said NameConflict")
				}
				c.after(w)
			})
		})
	}
}

func TestMemberThatOVNRefuses(t *testing.T) {
	t.Parallel()
	cloud := briskCloud
	cloud.BalancerProviders = []string{simulator.OVN}
	mustPlay(t, setup{realControllers, cloud}, func(w *world) {
		second := w.addSubnet("10.77.0.0/24")
		existingNetwork.with(func(spec *infrav1.OpenStackClusterSpec) {
			spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true), Provider: ptr.To(simulator.OVN)}
		}).create(w)
		time.Sleep(time.Minute)

		w.createMachineWith("a", shape{controlPlane: true}, func(spec *infrav1.OpenStackMachineSpec) {
			spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: &w.project.Net.ID}, FixedIPs: []infrav1.FixedIP{{Subnet: &infrav1.SubnetParam{ID: &second}}}}}
		})

		w.within(time.Minute, w.expect("a", saysThat(api.LoadBalancerMemberErrorReason, "apiServerLoadBalancer.provider")))
		w.within(0, w.expect("a", func(m *infrav1.OpenStackMachine) bool {
			return !strings.Contains(m.Annotations[api.CreatesAnnotation], "unconfirmed")
		}))
	})
}

func (w *world) addSubnet(cidr string) string {
	subnet, err := subnets.Create(w.ctx, w.project.Network, subnets.CreateOpts{NetworkID: w.project.Net.ID, CIDR: cidr, IPVersion: 4}).Extract()
	w.must(err)
	return subnet.ID
}

func TestLoadBalancerAtThePortQuota(t *testing.T) {
	playCluster(t, func(w *world) {
		w.must(w.project.SetQuota(w.ctx, tenant.Ports, 0))
		existingNetwork.with(func(spec *infrav1.OpenStackClusterSpec) {
			spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		}).create(w)

		w.within(time.Minute, w.clusterSays(api.QuotaExceededReason, "quota of ports"))
	})
}

func TestSubnetFilterThatNeutronRejects(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachineWith("a", shape{}, func(spec *infrav1.OpenStackMachineSpec) {
			subnet := &infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{CIDR: "10.9.0.0/33"}}
			spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: &w.project.Net.ID}, FixedIPs: []infrav1.FixedIP{{Subnet: subnet}}}}
		})

		w.within(time.Minute, w.expect("a", saysThat(api.LookupRejectedReason, "cidr: 10.9.0.0/33")))
	})
}

func TestAPIAddressThatTheProjectHasLost(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{floatingIP, briskCloud}, func(w *world) {
		w.must(floatingips.Delete(w.ctx, w.project.Network, w.apiAddress).Err)

		w.createMachine("a", shape{controlPlane: true})

		w.within(time.Minute, w.expect("a", saysThat(api.FloatingIPErrorReason, "apiServerFloatingIP")))
	})
}
