package simulator

import (
	"cmp"
	"net/http"
	"net/netip"
)

type subnet struct {
	neutronResource
	NetworkID   string         `json:"network_id"`
	CIDR        string         `json:"cidr"`
	IPVersion   int            `json:"ip_version"`
	Gateway     string         `json:"gateway_ip"`
	DHCP        bool           `json:"enable_dhcp"`
	Nameservers []string       `json:"dns_nameservers"`
	Pools       []addressRange `json:"allocation_pools"`

	prefix netip.Prefix
	taken  map[netip.Addr]bool
	// last is the latest address handed out, after which the next search starts.
	last netip.Addr
}

type addressRange struct {
	Start netip.Addr `json:"start"`
	End   netip.Addr `json:"end"`
}

var subnetKind = kind[*subnet]{
	"/v2.0/subnets", "subnet", "subnets", func(r *region) *table[*subnet] { return &r.subnets },
	neutronNotFound("SubnetNotFound", "Subnet %s could not be found."),
}

func subnetRoutes() routes {
	all := neutronRoutes(subnetKind, (*call).createSubnet, (*call).updateSubnet, (*call).deleteSubnet)
	all["GET "+subnetKind.path] = func(c *call) *reply {
		if refusal := cmp.Or(convert(c.query["cidr"], checkCIDR)...); refusal != nil {
			return refusal
		}
		return subnetKind.list(c, search(c, &c.subnets))
	}
	return all
}

func (c *call) createSubnet() *reply {
	s := &subnet{DHCP: true}
	if refusal := decodeCreation(c, subnetKind, s); refusal != nil {
		return refusal
	}
	if refusal := cmp.Or(checkCIDR(s.CIDR), c.checkNameservers("new subnet", s.Nameservers)); refusal != nil {
		return refusal
	}
	n, ok := c.networks.find(c, s.NetworkID)
	if !ok {
		return networkKind.notFound(s.NetworkID)
	}
	prefix, _ := parseCIDR(s.CIDR)
	for _, id := range n.Subnets {
		if c.subnets.byID[id].prefix.Overlaps(prefix) {
			return neutronError(http.StatusBadRequest, "InvalidInput",
				"Invalid input for operation: Requested subnet with cidr: %s for network: %s overlaps with another subnet.", s.CIDR, n.ID)
		}
	}
	return subnetKind.show(http.StatusCreated, c.addSubnet(s, n, prefix.Masked()))
}

func (r *region) addSubnet(s *subnet, n *network, prefix netip.Prefix) *subnet {
	s.NetworkID, s.CIDR, s.prefix, s.public = n.ID, prefix.String(), prefix, n.Shared
	s.IPVersion, s.taken, s.Nameservers = 4, map[netip.Addr]bool{}, orEmpty(s.Nameservers)
	if prefix.Addr().Is6() {
		s.IPVersion = 6
	}
	if s.Gateway == "" {
		s.Gateway = prefix.Addr().Next().String()
	}
	if len(s.Pools) == 0 {
		s.Pools = []addressRange{{prefix.Addr().Next().Next(), broadcast(prefix).Prev()}}
	}
	n.Subnets = append(n.Subnets, s.ID)
	return r.subnets.add(s)
}

func broadcast(prefix netip.Prefix) netip.Addr {
	octets := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	address, _ := netip.AddrFromSlice(octets)
	return address
}

// freeAddress prefers addresses that were never used, as Neutron's random choice does.
func (s *subnet) freeAddress() (netip.Addr, bool) {
	for _, from := range []netip.Addr{s.last.Next(), {}} {
		for _, pool := range s.Pools {
			address := pool.Start
			if address.Less(from) {
				address = from
			}
			for ; address.IsValid() && !pool.End.Less(address); address = address.Next() {
				if !s.taken[address] {
					s.last = address
					return address, true
				}
			}
		}
	}
	return netip.Addr{}, false
}

func (c *call) updateSubnet(s *subnet) *reply {
	var asked struct {
		Nameservers *[]string       `json:"dns_nameservers"`
		DHCP        *bool           `json:"enable_dhcp"`
		Pools       *[]addressRange `json:"allocation_pools"`
	}
	if refusal := decode(c, subnetKind.singular, &asked); refusal != nil {
		return refusal
	}
	if asked.Nameservers != nil {
		if refusal := c.checkNameservers(s.ID, *asked.Nameservers); refusal != nil {
			return refusal
		}
		s.Nameservers = *asked.Nameservers
	}
	assign(&s.DHCP, asked.DHCP)
	assign(&s.Pools, asked.Pools)
	return relabel(c, subnetKind, s)
}

func (c *call) deleteSubnet(s *subnet) *reply {
	if len(s.taken) > 0 {
		return neutronError(http.StatusConflict, "SubnetInUse",
			"Unable to complete operation on subnet %s: One or more ports have an IP allocation from this subnet.", s.ID)
	}
	n := c.networks.byID[s.NetworkID]
	n.Subnets = without(n.Subnets, s.ID)
	c.subnets.remove(s)
	return done(http.StatusNoContent)
}
