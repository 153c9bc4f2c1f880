package preflight

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// addressesOf begins the name of a need for IPv4 addresses. A network's ID and a slash follow, and perhaps a subnet's ID.
const addressesOf = "addresses of "

func addresses(network, subnet string) string { return addressesOf + network + "/" + subnet }

// space is the addresses that Neutron hands out on some subnets.
type space struct {
	cidrs      []string
	size, used int
}

func (s *space) add(cidr string, pools []subnets.AllocationPool) {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil || !prefix.Addr().Is4() {
		return
	}
	s.cidrs = append(s.cidrs, cidr)
	if len(pools) == 0 {
		s.size += max(1<<(32-prefix.Bits())-3, 0) // Without the network's, the gateway's and the broadcast address.
	}
	for _, pool := range pools {
		s.size += max(number(pool.End)-number(pool.Start)+1, 0)
	}
}

// number is 0 for what is no IPv4 address.
func number(address string) (n int) {
	if parsed, err := netip.ParseAddr(address); err == nil && parsed.Is4() {
		for _, octet := range parsed.As4() {
			n = n<<8 | int(octet)
		}
	}
	return n
}

func plannedSpace(managed []infrav1.SubnetSpec) (s space) {
	for _, subnet := range managed {
		var pools []subnets.AllocationPool
		for _, pool := range subnet.AllocationPools {
			pools = append(pools, subnets.AllocationPool(pool))
		}
		s.add(subnet.CIDR, pools)
	}
	return s
}

// space counts the ports that the project can see. On a shared network there may be more.
func (p *project) space(ctx context.Context, network, subnet string) (s space, err error) {
	filter := "?network_id=" + url.QueryEscape(network)
	listed, err := get[struct{ Subnets []subnets.Subnet }](ctx, p, cause.Neutron, "to list subnets", "subnets"+filter)
	if err != nil {
		return s, err
	}
	var pools []subnets.AllocationPool
	for _, found := range listed.Subnets {
		if cmp.Or(subnet, found.ID) == found.ID && found.IPVersion == 4 && len(found.AllocationPools) > 0 {
			s.add(found.CIDR, found.AllocationPools)
			pools = append(pools, found.AllocationPools...)
		}
	}
	taken, err := get[struct {
		Ports []struct {
			IPs []ports.IP `json:"fixed_ips"`
		}
	}](ctx, p, cause.Neutron, "to list ports", "ports"+filter+"&fields=fixed_ips")
	for _, port := range taken.Ports {
		for _, ip := range port.IPs {
			at := number(ip.IPAddress)
			if slices.ContainsFunc(pools, func(pool subnets.AllocationPool) bool { return number(pool.Start) <= at && at <= number(pool.End) }) {
				s.used++
			}
		}
	}
	return s, err
}

func (c *checker) checkAddresses(ctx context.Context, p *project, r resource) {
	network, subnet, _ := strings.Cut(strings.TrimPrefix(r.name, addressesOf), "/")
	s, n := c.plannedSpaces[network], p.needs[r]
	if !strings.HasPrefix(network, unmadeNetwork) {
		if _, known := p.spaces[r.name]; !known {
			found, err := p.space(ctx, network, subnet)
			if err != nil {
				c.add(unchecked(err))
				return
			}
			p.spaces[r.name] = found
		}
		s = p.spaces[r.name]
	}
	if len(s.cidrs) > 0 && s.used+n.amount > s.size {
		c.add(cause.New(api.AddressesExhaustedReason, "%s %d addresses in %s, which has %d free of %d",
			strings.ToUpper(c.whoNeeds[:1])+c.whoNeeds[1:], n.amount, listed(s.cidrs), max(s.size-s.used, 0), s.size), n.places...)
	}
}

// measureAddresses counts those of one machine. The ports are nil if they could not be resolved.
func (s *serverCheck) measureAddresses(resolved []infrav1.ResolvedPortSpec) {
	for _, port := range resolved {
		if len(port.FixedIPs) == 0 {
			s.need(cause.Neutron, addresses(port.NetworkID, ""), 1)
		}
		for _, ip := range port.FixedIPs {
			if ip.IPAddress == nil {
				s.need(cause.Neutron, addresses(port.NetworkID, *cmp.Or(ip.SubnetID, new(""))), 1)
			}
		}
	}
}
