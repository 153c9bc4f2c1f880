package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// membersByName maps the name of each load balancer member to its address and port.
func membersByName(s *harness.Scenario) map[string]string {
	found := map[string]string{}
	for _, member := range s.Inventory().Members {
		found[member.Name] = fmt.Sprintf("%s:%d", member.Address, member.ProtocolPort)
	}
	return found
}

func TestControlPlaneBehindLoadBalancer(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(8132))
	expected := func(machines ...*harness.Machine) map[string]string {
		want := map[string]string{}
		for _, m := range machines {
			for _, port := range []int{6443, 8132} {
				name := fmt.Sprintf("k8s-clusterapi-cluster-%s-%s-kubeapi-%d-%s", s.Namespace, harness.ClusterName, port, m.Name)
				want[name] = fmt.Sprintf("%s:%d", addressesOf(m, corev1.NodeInternalIP)[0], port)
			}
		}
		return want
	}

	first, second := s.Machine("first", harness.ControlPlane()), s.Machine("second", harness.ControlPlane())
	s.Machine("worker").Ready()
	first.Ready().Has(api.APIServerIngressReadyCondition, corev1.ConditionTrue, "")
	second.Ready()
	harness.Equal(s, "members", membersByName(s), expected(first, second))

	first.Delete().Gone()
	s.Eventually("only the other's members are left", func() error { return harness.Differs(membersByName(s), expected(second)) })
}

func TestControlPlaneWaitsForItsMember(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer())
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Members, 0))

	m := s.Machine("control-plane", harness.ControlPlane())
	m.Says("", "Quota has been met").Has(api.APIServerIngressReadyCondition, corev1.ConditionFalse, "", "Quota has been met")
	harness.Equal(s, "status.ready without a member", m.OpenStackMachine().Status.Ready, false)

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Members, tenant.Unlimited))
	m.Ready().NeverFailed()
	harness.Equal(s, "members", len(s.Inventory().Members), 1)
}

func TestAPIFloatingIPOutlivesAControlPlane(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	endpoint := s.Cluster().Spec.ControlPlaneEndpoint.Host
	heldBy := func(port string) func() error {
		return func() error {
			address := harness.Only(s, "floating IPs", s.Inventory().FloatingIPs)
			return harness.Differs([]string{address.FloatingIP, address.PortID}, []string{endpoint, portNamed(s, port).ID})
		}
	}

	first := s.Machine("first", harness.ControlPlane()).Ready()
	second := s.Machine("second", harness.ControlPlane()).Ready()
	s.Must(heldBy("first-0")())

	first.Delete().Gone()
	s.Eventually("the other control plane takes the address", heldBy("second-0"))
	second.Ready()
}

func TestAPIFloatingIPGoesWithTheCluster(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	m := s.Machine("control-plane", harness.ControlPlane()).Ready()

	cluster := s.Cluster()
	s.Delete(cluster)

	m.Gone()
	s.Gone(cluster)
	harness.Equal(s, "floating IPs", len(s.Inventory().FloatingIPs), 0)
}

func TestUsersAPIFloatingIPIsKept(t *testing.T) {
	var reserved string
	s := harness.New(t, harness.NoCluster(), harness.APIFloatingIP(),
		harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.APIServerFloatingIP = &reserved }))
	address, err := s.Project.CreateFloatingIP(s.Ctx)
	s.Must(err)
	reserved = address.FloatingIP
	s.CreateCluster()

	s.Machine("control-plane", harness.ControlPlane()).Ready()
	harness.Equal(s, "the address's port", harness.Only(s, "floating IPs", s.Inventory().FloatingIPs).PortID, portNamed(s, "control-plane-0").ID)

	cluster := s.Cluster()
	s.Delete(cluster)
	s.Gone(cluster)
	harness.Equal(s, "the address that is left", harness.Only(s, "floating IPs", s.Inventory().FloatingIPs).ID, address.ID)
}

func TestBastion(t *testing.T) {
	s := harness.New(t, harness.Bastion())

	var bastion *infrav1.BastionStatus
	s.Eventually("the cluster shows the bastion's address", func() error {
		if bastion = s.OpenStackCluster().Status.Bastion; bastion == nil || bastion.FloatingIP == "" {
			return errors.New("it does not")
		}
		return nil
	})
	inventory := s.Inventory()
	address := harness.Only(s, "floating IPs", inventory.FloatingIPs)
	harness.Equal(s, "the bastion's server", bastion.ID, harness.Only(s, "servers", inventory.Servers).ID)
	harness.Equal(s, "its address", []string{address.FloatingIP, address.PortID}, []string{bastion.FloatingIP, portNamed(s, harness.BastionName+"-0").ID})

	// The cluster controller replaces a bastion whose OpenStackServer differs from what it wrote.
	cluster := s.OpenStackCluster()
	s.Consistently("the bastion is not replaced", func() error {
		return harness.Differs(len(s.Proxy.Requests().Where(faults.Compute, http.MethodDelete, "/servers/")), 0)
	}, cluster, s.Existing(harness.BastionName).OpenStackServer())

	s.Patch(cluster, func() { cluster.Spec.Bastion.Enabled = ptr.To(false) })
	s.Eventually("nothing of the bastion is left", func() error { return harness.Differs(s.Inventory().Leftovers(), nil) })
}
