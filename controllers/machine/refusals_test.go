package machine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestMemberThatOVNRefuses(t *testing.T) {
	t.Parallel()
	cloud := world.BriskCloud
	cloud.BalancerProviders = []string{simulator.OVN}
	world.MustPlay(t, world.Setup{Ingress: world.RealControllers, Cloud: cloud}, func(w *world.World) {
		second := addSubnet(w, "10.77.0.0/24")
		world.ExistingNetwork.With(func(spec *infrav1.OpenStackClusterSpec) {
			spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true), Provider: ptr.To(simulator.OVN)}
		}).Create(w)
		time.Sleep(time.Minute)

		w.CreateMachineWith("a", world.Shape{ControlPlane: true}, func(spec *infrav1.OpenStackMachineSpec) {
			spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: &w.Project.Net.ID}, FixedIPs: []infrav1.FixedIP{{Subnet: &infrav1.SubnetParam{ID: &second}}}}}
		})

		w.Within(time.Minute, w.Expect("a", world.SaysThat(api.LoadBalancerMemberErrorReason, "apiServerLoadBalancer.provider")))
		w.Within(0, w.Expect("a", func(m *infrav1.OpenStackMachine) bool {
			return !strings.Contains(m.Annotations[api.CreatesAnnotation], "unconfirmed")
		}))
	})
}

func addSubnet(w *world.World, cidr string) string {
	subnet, err := subnets.Create(w.Ctx, w.Project.Network, subnets.CreateOpts{NetworkID: w.Project.Net.ID, CIDR: cidr, IPVersion: 4}).Extract()
	w.Must(err)
	return subnet.ID
}

func TestAPIAddressThatTheProjectHasLost(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.FloatingIP, Cloud: world.BriskCloud}, func(w *world.World) {
		w.Must(floatingips.Delete(w.Ctx, w.Project.Network, w.APIAddress).Err)

		w.CreateMachine("a", world.Shape{ControlPlane: true})

		w.Within(time.Minute, w.Expect("a", world.SaysThat(api.FloatingIPErrorReason, "apiServerFloatingIP")))
	})
}
