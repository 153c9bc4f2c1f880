package parity

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/parity/dice"
)

func (g *generator) drawPorts() {
	if g.Chance(20) {
		g.networks = []string{nodesNetwork}
		return
	}
	for range dice.OneOf(g, 1, 1, 2, 2, 3) {
		g.networks = append(g.networks, dice.OneOf(g, nodesNetwork, nodesNetwork, edgeNetwork, edgeNetwork, storageNetwork))
	}
	// A member needs an address on the cluster's network. The API floating IP makes do with a first port that is routed.
	if !slices.Contains(g.networks, nodesNetwork) && (g.hasMembers() || g.hasAPIFloatingIP() && !routed(g.networks[0])) {
		g.networks[g.IntN(len(g.networks))] = nodesNetwork
	}
	for i, network := range g.networks {
		port := g.port(i)
		g.place(&port, i, network)
		// Stock takes two ports of one name on one network for the same port.
		if slices.Index(g.networks, network) == i {
			port.NameSuffix = dice.Maybe(g, 55, "nic", "nic", "nic", network)
		}
		g.Spec.Ports = append(g.Spec.Ports, port)
	}
}

func (g *generator) port(i int) infrav1.PortOpts {
	port := infrav1.PortOpts{
		Description: dice.Maybe(g, 30, "uplink", "see [ticket=7]", strings.Repeat("d", 250)),
		Tags:        dice.Sometimes(g, 30, someOf(g, "port", "a-port", "vlan=7")),
		Trunk:       dice.Maybe(g, 30, true, true, false),
		ResolvedPortSpecFields: infrav1.ResolvedPortSpecFields{
			AdminStateUp: dice.Maybe(g, 15, true, false), PropagateUplinkStatus: dice.Maybe(g, 15, true, false),
			DisablePortSecurity: dice.Maybe(g, 22, true, false),
			MACAddress:          dice.Maybe(g, 15, fmt.Sprintf("fa:16:3e:aa:00:%02x", i)),
			// The simulator's hosts bind no other type.
			VNICType: dice.Maybe(g, 15, "normal"),
			AllowedAddressPairs: dice.Sometimes(g, 25, someOf(g,
				infrav1.AddressPair{IPAddress: "192.168.0.0/16"},
				infrav1.AddressPair{IPAddress: "10.6.15.1", MACAddress: ptr.To("fa:16:3e:bb:00:01")})),
			ValueSpecs: dice.Sometimes(g, 15, someOf(g,
				infrav1.ValueSpec{Name: "dns", Key: "dns_name", Value: "node"},
				infrav1.ValueSpec{Name: "numa", Key: "numa_affinity_policy", Value: "preferred"})),
		},
	}
	if g.Chance(6) {
		port.Tags = append(port.Tags, "shared")
	}
	if !ptr.Deref(port.DisablePortSecurity, false) {
		port.SecurityGroups = dice.Sometimes(g, 30, g.securityGroups())
	}
	if port.Profile = dice.Maybe(g, 10, infrav1.BindingProfile{TrustedVF: ptr.To(false)}); g.Admin {
		port.HostID = dice.Maybe(g, 50, "host-1")
		port.Profile = &infrav1.BindingProfile{OVSHWOffload: dice.Maybe(g, 70, true, false), TrustedVF: dice.Maybe(g, 70, true, false)}
	}
	return port
}

// place gives a port its network and addresses. The first address is always in the first subnet, which has the router.
func (g *generator) place(port *infrav1.PortOpts, i int, network string) {
	if network != nodesNetwork || g.Chance(50) {
		port.Network = ptr.To(dice.OneOf(g,
			infrav1.NetworkParam{ID: ptr.To(label("network", network))},
			infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: network}},
			infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{FilterByNeutronTags: tagged(network)}}))
	}
	if !g.Chance(35) {
		return
	}
	for _, subnet := range []string{network, network + secondSubnet}[:dice.OneOf(g, 1, 1, 2)] {
		octets := netip.MustParsePrefix(subnetRanges[subnet]).Addr().AsSlice()
		octets[len(octets)-1] = byte(200 + i)
		address, _ := netip.AddrFromSlice(octets)
		port.FixedIPs = append(port.FixedIPs, dice.OneOf(g,
			infrav1.FixedIP{Subnet: g.subnet(subnet)},
			infrav1.FixedIP{IPAddress: ptr.To(address.String())},
			infrav1.FixedIP{Subnet: g.subnet(subnet), IPAddress: ptr.To(address.String())}))
	}
}

func (g *generator) subnet(name string) *infrav1.SubnetParam {
	return ptr.To(dice.OneOf(g,
		infrav1.SubnetParam{ID: ptr.To(label("subnet", name))},
		infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{Name: name}},
		infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{CIDR: subnetRanges[name]}}))
}

// securityGroups may name one group twice, since the tag matches both.
func (g *generator) securityGroups() []infrav1.SecurityGroupParam {
	return someOf(g,
		infrav1.SecurityGroupParam{ID: ptr.To(label("security group", "web"))},
		infrav1.SecurityGroupParam{Filter: &infrav1.SecurityGroupFilter{Name: "db"}},
		infrav1.SecurityGroupParam{Filter: &infrav1.SecurityGroupFilter{FilterByNeutronTags: tagged(userGroupTag)}})
}

func tagged(tag string) infrav1.FilterByNeutronTags {
	return infrav1.FilterByNeutronTags{Tags: []infrav1.NeutronTag{infrav1.NeutronTag(tag)}}
}
