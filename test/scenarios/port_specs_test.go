package scenarios

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

func TestPortsThatNameNoNetwork(t *testing.T) {
	s := harness.New(t)
	storage, err := s.Project.CreateNetwork(s.Ctx, "storage", "10.7.0.0/24")
	s.Must(err)
	machines := []*harness.Machine{
		s.Machine("subnet", withPorts(infrav1.PortOpts{FixedIPs: []infrav1.FixedIP{{Subnet: &infrav1.SubnetParam{ID: &storage.SubnetID}}}})),
		s.Machine("address", withPorts(infrav1.PortOpts{FixedIPs: []infrav1.FixedIP{{IPAddress: ptr.To("10.6.9.9")}}})),
		s.Machine("neither", withPorts(infrav1.PortOpts{Description: ptr.To("Says nothing of its network")})),
	}
	// With no cluster, there is no network to fall back on.
	alone := s.Server("alone", func(spec *infrav1alpha1.OpenStackServerSpec) { spec.Ports = []infrav1.PortOpts{{}} })

	for _, m := range machines {
		m.Ready()
	}
	harness.Equal(s, "the network of the subnet", portNamed(s, "subnet-0").NetworkID, storage.ID)
	harness.Equal(s, "the fixed IP", portNamed(s, "address-0").FixedIPs, []ports.IP{{SubnetID: s.Project.Net.SubnetID, IPAddress: "10.6.9.9"}})
	harness.Equal(s, "the default network", portNamed(s, "neither-0").NetworkID, s.Project.Net.ID)
	s.Has(alone, api.ReadyCondition, corev1.ConditionFalse, api.InvalidMachineSpecReason, "ports[0]", "network")
}

func TestExplicitPortsBesideSecurityGroups(t *testing.T) {
	s := harness.New(t, harness.ManagedSecurityGroups())
	group, err := s.Project.CreateSecurityGroup(s.Ctx, "monitoring")
	s.Must(err)
	open := portOn(s.Project.Net)
	open.DisablePortSecurity = ptr.To(true)
	machine, asked := s.MachineObjects("worker", withPorts(infrav1.PortOpts{}, open), inSecurityGroup(infrav1.SecurityGroupParam{ID: &group}))
	s.Create(asked, machine)

	now := s.Existing("worker").Ready().OpenStackMachine().Spec

	harness.Equal(s, "the groups of the guarded port", sorted(portNamed(s, "worker-0").SecurityGroups...),
		sorted(group, s.OpenStackCluster().Status.WorkerSecurityGroup.ID))
	harness.Equal(s, "the groups of the open port", portNamed(s, "worker-1").SecurityGroups, nil)
	now.ProviderID = nil
	harness.Equal(s, "the spec, providerID aside", now, asked.Spec)
}

func TestFixedIPIsTaken(t *testing.T) {
	s := harness.New(t)
	port := portOn(s.Project.Net)
	port.FixedIPs = []infrav1.FixedIP{{IPAddress: ptr.To("10.6.9.9")}}
	first := s.Machine("first", withPorts(port)).Ready()

	m := s.Machine("second", withPorts(port))
	cannotCreate(m, api.AddressInUseReason, "10.6.9.9")

	first.Delete().Gone()
	m.Ready().NeverFailed()
}

func TestExternallyManagedClusterGivesNoNetwork(t *testing.T) {
	s := harness.New(t, harness.ExternallyManaged(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		spec.DisableExternalNetwork, spec.DisableAPIServerFloatingIP = nil, nil
	}))
	worker := s.Machine("worker")
	controlPlane := s.Machine("control-plane", harness.ControlPlane(), withPorts(portOn(s.Project.Net)))

	worker.Says(api.NetworkNotFoundReason, "status.network")
	controlPlane.Says(api.FloatingIPErrorReason, "no external network").NeverFailed().Delete().Gone()

	cluster := s.OpenStackCluster()
	s.PatchStatus(cluster, func() {
		cluster.Status.Network = &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: s.Project.Net.ID, Name: s.Project.Net.Name}}
	})
	worker.Ready().NeverFailed()
}

func TestOneNameSuffixOnTwoNetworks(t *testing.T) {
	s := harness.New(t)
	s.Waive(invariants.NoDuplicates) // The two ports share their name.
	storage, err := s.Project.CreateNetwork(s.Ctx, "storage", "10.7.0.0/24")
	s.Must(err)
	first, second := portOn(s.Project.Net), portOn(storage)
	first.NameSuffix, second.NameSuffix = ptr.To("nic"), ptr.To("nic")

	m := s.Machine("worker", withPorts(first, second)).Ready()

	harness.Equal(s, "internal addresses", len(addressesOf(m, corev1.NodeInternalIP)), 2)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 2})
}

func TestOneTagOnTheClusterAndOnAPort(t *testing.T) {
	s := harness.New(t, harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.Tags = []string{"a"} }))

	s.Machine("worker", withPorts(infrav1.PortOpts{Tags: []string{"a"}})).Ready()

	harness.Equal(s, "the port's tags", portNamed(s, "worker-0").Tags, []string{"a"})
}
