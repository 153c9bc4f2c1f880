package simulator

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
)

// Octavia's providers, for Settings.BalancerProviders.
const (
	Amphora = "amphora"
	OVN     = "ovn"
)

const healthPortOwner = "ovn-lb-hm:distributed"

func (c *call) providers() []string {
	if enabled := c.settings().BalancerProviders; len(enabled) > 0 {
		return enabled
	}
	return []string{Amphora}
}

// ovnLacks refuses an option if it is asked of OVN.
func (b *balancer) ovnLacks(asked bool, format string, args ...any) *reply {
	if b.Provider != OVN || !asked {
		return nil
	}
	return octaviaError(http.StatusNotImplemented, "Provider 'ovn' does not support a requested option: "+format, args...)
}

func (b *balancer) checkProtocol(protocol string) *reply {
	return b.ovnLacks(!slices.Contains([]string{"TCP", "UDP", "SCTP"}, protocol), "OVN provider does not support %s protocol", protocol)
}

func (b *balancer) checkAllowedCIDRs(cidrs []string) *reply {
	return b.ovnLacks(len(cidrs) > 0, "OVN provider does not support allowed_cidrs option")
}

func (b *balancer) checkAlgorithm(algorithm string) *reply {
	return b.ovnLacks(algorithm != "SOURCE_IP_PORT", "OVN provider does not support %s algorithm", algorithm)
}

func (b *balancer) checkMonitorType(kind string) *reply {
	return b.ovnLacks(kind != "TCP" && kind != "UDP-CONNECT",
		"OVN provider does not support %s health monitor type. Supported types: UDP-CONNECT, TCP", kind)
}

func (r *region) checkMemberAddress(b *balancer, m *member) *reply {
	address, _ := netip.ParseAddr(m.Address)
	vip, _ := netip.ParseAddr(b.Address)
	home := r.subnets.byID[b.SubnetID]
	return cmp.Or(
		b.ovnLacks(address.Is6() != vip.Is6(), "OVN provider does not support mixing IPv4/IPv6 configuration within the same Load Balancer."),
		b.ovnLacks(m.SubnetID == "" && (home == nil || !home.prefix.Contains(address)),
			"Subnet is required, or Loadbalancer associated with Pool must have a subnet, "+
				"for Member creation with OVN Provider Driver if it is not the same as LB VIP subnet"))
}

// syncHealthPorts keeps the port from which OVN checks members: one on each subnet that has a monitored member, whatever its load balancer.
func (r *region) syncHealthPorts(owner *Project) {
	if !slices.Contains(owner.settings.BalancerProviders, OVN) {
		return
	}
	var wanted []string
	for _, m := range r.members.of(owner.ID) {
		if m.balancer.Provider == OVN && m.pool.MonitorID != "" {
			wanted = append(wanted, cmp.Or(string(m.SubnetID), m.balancer.SubnetID))
		}
	}
	for _, p := range r.ports.of(owner.ID) {
		if p.DeviceOwner == healthPortOwner && !slices.Contains(wanted, p.FixedIPs[0].SubnetID) {
			r.removePort(p)
		}
	}
	for _, id := range wanted {
		name := "ovn-lb-hm-" + id
		if s := r.subnets.byID[id]; s != nil && len(r.ports.named(name)) == 0 {
			p := r.newPort(owner, r.networks.byID[s.NetworkID])
			p.Name, p.DeviceID, p.DeviceOwner, p.PortSecurity = name, name, healthPortOwner, new(bool)
			r.addPort(p, []fixedIP{{SubnetID: id}})
		}
	}
}
