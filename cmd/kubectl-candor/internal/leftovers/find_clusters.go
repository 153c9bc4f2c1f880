package leftovers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/stock"
)

// ovnHealthOwner owns the port from which OVN checks a subnet's members. It goes with the last of them.
const ovnHealthOwner = "ovn-lb-hm:distributed"

func isInterface(port *cloud.Port) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:") && strings.Contains(port.DeviceOwner, "_interface")
}

// unlessRenamed is the note for what no longer has a name that CAPO gives.
func (f *finder) unlessRenamed(c candidate, given ...string) string {
	if slices.Contains(given, c.Name) {
		return ""
	}
	return f.named.unlessNamedItself(c, "Someone has renamed it.")
}

func (f *finder) findBalancers() {
	for _, balancer := range f.unclaimed(cloud.LoadBalancerKind) {
		note := cmp.Or(f.unlessRenamed(balancer, stock.BalancerName(stockName(balancer.cluster))), f.named.unlessNamed(balancer, "It may be serving."))
		f.add(balancer, balancer.Status, note, command("loadbalancer delete --cascade --wait", balancer.ID))
		for _, port := range f.vips[balancer.ID] {
			f.listed[port.ID], f.going[port.ID] = true, f.going[balancer.ID]
		}
	}
}

// findFloatingIPs passes over an address on a stranger's port. One that is released never comes back, so each needs naming.
func (f *finder) findFloatingIPs() {
	for c, ip := range unclaimed(cloud.FloatingIPKind, f.floatingIPs, f.accounts) {
		if f.accounts.words[ip.Address] {
			continue
		}
		c.address = ip.Address
		state, note := "attached to port "+f.portName(ip.PortID), ""
		switch {
		case ip.PortID == "":
			state, note = "not attached", f.named.unlessNamedItself(c, "Someone may have kept it for its address.")
		case !f.listed[ip.PortID]:
			continue
		case f.going[ip.PortID] || !f.named.hasCluster(c.cluster):
			note = f.named.unlessNamed(c, "It may be serving.")
		default:
			note = f.named.unlessNamedItself(c, "Its port stays.")
		}
		f.add(c, state, note, command("floating ip delete", ip.ID))
	}
}

// usersOf leaves out the ports that the cloud itself keeps on a network.
func (f *finder) usersOf(networkID string) []*cloud.Port {
	return where(f.byNetwork[networkID], func(port *cloud.Port) bool {
		return !strings.HasPrefix(port.DeviceOwner, "network:") && port.DeviceOwner != ovnHealthOwner
	})
}

// usedBy is a note on the first of the ports that stays, or "".
func (f *finder) usedBy(ports []*cloud.Port) string {
	for _, port := range ports {
		if !f.going[port.ID] {
			return fmt.Sprintf("The port %s still uses it.", cmp.Or(port.Name, port.ID))
		}
	}
	return ""
}

// findRouters wants each named: it may serve another project's ports on a shared network, which the inventory lacks.
func (f *finder) findRouters() {
	for _, router := range f.unclaimed(cloud.RouterKind) {
		interfaces := where(f.byDevice[router.ID], isInterface)
		var commands []string
		used := ""
		for _, port := range interfaces {
			commands, used = append(commands, command("router remove port", router.ID, port.ID)), cmp.Or(used, f.usedBy(f.usersOf(port.NetworkID)))
		}
		note := cmp.Or(used, f.unlessRenamed(router, stock.NetworkPrefix+stockName(router.cluster)), f.named.unlessNamed(router, "It may be serving."))
		f.add(router, diagnosis.Count(len(interfaces), "interface"), note, append(commands, command("router delete", router.ID))...)
	}
}

func (f *finder) findNetworks() {
	for _, network := range f.unclaimed(cloud.NetworkKind) {
		users, routed := f.usersOf(network.ID), ""
		for _, port := range f.byNetwork[network.ID] {
			if isInterface(port) && !f.going[port.DeviceID] {
				routed = fmt.Sprintf("The router %s still uses it.", port.DeviceID)
			}
		}
		note := cmp.Or(f.usedBy(users), routed, f.unlessRenamed(network, stock.NetworkPrefix+stockName(network.cluster)), f.unlessIdle(network))
		f.add(network, diagnosis.Count(len(users), "port"), note, command("network delete", network.ID))
	}
}

func (f *finder) findSecurityGroups() {
	for _, group := range f.unclaimed(cloud.SecurityGroupKind) {
		users := f.byGroup[group.ID]
		cluster := stockName(group.cluster)
		renamed := f.unlessRenamed(group, stock.GroupName(cluster, "controlplane"), stock.GroupName(cluster, "worker"), stock.GroupName(cluster, "bastion"))
		f.add(group, diagnosis.Count(len(users), "port"), cmp.Or(f.usedBy(users), renamed, f.unlessIdle(group)), command("security group delete", group.ID))
	}
}
