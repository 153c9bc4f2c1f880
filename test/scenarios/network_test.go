package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
)

func portNamed(s *harness.Scenario, name string) ports.Port {
	s.T.Helper()
	return harness.Only(s, "ports named "+name, slices.DeleteFunc(s.Inventory().Ports, func(p ports.Port) bool { return p.Name != name }))
}

func sorted(items ...string) []string { return slices.Sorted(slices.Values(items)) }

func addressesOf(m *harness.Machine, kind corev1.NodeAddressType) (addresses []string) {
	for _, address := range m.OpenStackMachine().Status.Addresses {
		if address.Type == kind {
			addresses = append(addresses, address.Address)
		}
	}
	return addresses
}

func TestPorts(t *testing.T) {
	s := harness.New(t)
	storage, err := s.Project.CreateNetwork(s.Ctx, "a-storage", "10.7.0.0/24")
	s.Must(err)

	m := s.Machine("worker", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Ports = []infrav1.PortOpts{{
			Network: &infrav1.NetworkParam{ID: &s.Project.Net.ID},
			ResolvedPortSpecFields: infrav1.ResolvedPortSpecFields{
				AllowedAddressPairs: []infrav1.AddressPair{{IPAddress: "10.6.9.9"}},
			},
		}, {
			Network:    &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: storage.Name}},
			NameSuffix: ptr.To("storage"), Description: ptr.To("For Ceph"), Tags: []string{"ceph"},
			FixedIPs: []infrav1.FixedIP{{
				Subnet: &infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{CIDR: storage.CIDR}}, IPAddress: ptr.To("10.7.0.42"),
			}},
			ResolvedPortSpecFields: infrav1.ResolvedPortSpecFields{DisablePortSecurity: ptr.To(true), MACAddress: ptr.To("fa:16:3e:00:00:42")},
		}}
	})).Ready()

	first, second := portNamed(s, "worker-0"), portNamed(s, "worker-storage")
	harness.Equal(s, "the address pair", harness.Only(s, "address pairs", first.AllowedAddressPairs).IPAddress, "10.6.9.9")
	harness.Equal(s, "the fixed IP", second.FixedIPs, []ports.IP{{SubnetID: storage.SubnetID, IPAddress: "10.7.0.42"}})
	harness.Equal(s, "the MAC address", second.MACAddress, "fa:16:3e:00:00:42")
	harness.Equal(s, "the tags", second.Tags, []string{"ceph"})
	harness.Equal(s, "security groups without port security", second.SecurityGroups, nil)
	harness.Equal(s, "the description is kept", strings.HasPrefix(second.Description, "For Ceph"), true)
	harness.Equal(s, "the ports' server", []string{first.DeviceID, second.DeviceID}, []string{m.InstanceID(), m.InstanceID()})
	harness.Equal(s, "addresses, by network name", addressesOf(m, corev1.NodeInternalIP), []string{"10.7.0.42", first.FixedIPs[0].IPAddress})
}

func TestTrunkGoesWithItsSubports(t *testing.T) {
	s := harness.New(t)
	s.Machine("worker", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Trunk, spec.Tags = true, []string{"kuryr"}
	})).Ready()

	trunk := harness.Only(s, "trunks", s.Inventory().Trunks)
	harness.Equal(s, "the trunk", []string{trunk.Name, trunk.PortID}, []string{"worker-0", portNamed(s, "worker-0").ID})
	harness.Equal(s, "its tags", trunk.Tags, []string{"kuryr"})

	// A CNI adds sub-ports like this one. The checker fails if it outlives the machine.
	subport, err := ports.Create(s.Ctx, s.Project.Network, ports.CreateOpts{Name: "pod", NetworkID: s.Project.Net.ID}).Extract()
	s.Must(err)
	s.Must(trunks.AddSubports(s.Ctx, s.Project.Network, trunk.ID, trunks.AddSubportsOpts{
		Subports: []trunks.Subport{{PortID: subport.ID, SegmentationType: "vlan", SegmentationID: 7}},
	}).Err)
}

func TestSecurityGroups(t *testing.T) {
	s := harness.New(t, harness.ManagedSecurityGroups())
	managed := s.OpenStackCluster().Status
	machineWide, err := s.Project.CreateSecurityGroup(s.Ctx, "monitoring")
	s.Must(err)
	portOnly, err := s.Project.CreateSecurityGroup(s.Ctx, "storage")
	s.Must(err)
	monitored := harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.SecurityGroups = []infrav1.SecurityGroupParam{{Filter: &infrav1.SecurityGroupFilter{Name: "monitoring"}}}
	})

	for _, m := range []*harness.Machine{
		s.Machine("control-plane", harness.ControlPlane()),
		s.Machine("worker", monitored),
		s.Machine("storage", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
			spec.Ports = []infrav1.PortOpts{{
				Network: &infrav1.NetworkParam{ID: &s.Project.Net.ID}, SecurityGroups: []infrav1.SecurityGroupParam{{ID: &portOnly}},
			}}
		})),
	} {
		m.Ready()
	}

	for port, want := range map[string][]string{
		"control-plane-0": {managed.ControlPlaneSecurityGroup.ID},
		"worker-0":        {managed.WorkerSecurityGroup.ID, machineWide},
		"storage-0":       {portOnly},
	} {
		harness.Equal(s, "the groups of "+port, sorted(portNamed(s, port).SecurityGroups...), sorted(want...))
	}
}

func TestManagedNetwork(t *testing.T) {
	s := harness.New(t, harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		spec.Network, spec.ManagedSubnets = nil, []infrav1.SubnetSpec{{CIDR: "10.8.0.0/24"}}
		spec.DisableExternalNetwork, spec.ExternalNetwork = nil, harness.ExternalNetwork()
	}))

	s.Machine("worker").Ready()

	harness.Equal(s, "the port's network", portNamed(s, "worker-0").NetworkID, s.OpenStackCluster().Status.Network.ID)
}

func TestExternallyManagedCluster(t *testing.T) {
	s := harness.New(t, harness.ExternallyManaged())

	s.Machine("worker", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: &s.Project.Net.ID}}}
	})).Ready()

	harness.Equal(s, "the port's network", portNamed(s, "worker-0").NetworkID, s.Project.Net.ID)
}

func TestFloatingIPFromPool(t *testing.T) {
	s := harness.New(t, harness.Routed())
	m := s.Machine("worker", harness.AddressFrom("pool"))
	claim := &ipamv1.IPAddressClaim{ObjectMeta: s.Meta("worker-floating-ip-address")}
	s.Eventually("the address is claimed under stock's name", func() error { return s.Get(claim) })
	m.Says(api.WaitingForIPAMProviderReason, "pool")

	s.Create(s.NewPool("pool", infrav1alpha1.ReclaimDelete))

	m.Ready().ServerHas(api.FloatingAddressFromPoolReadyCondition, corev1.ConditionTrue, "")
	address := harness.Only(s, "floating IPs", s.Inventory().FloatingIPs)
	harness.Equal(s, "the address's port", address.PortID, portNamed(s, "worker-0").ID)
	harness.Equal(s, "external addresses", addressesOf(m, corev1.NodeExternalIP), []string{address.FloatingIP})
}
