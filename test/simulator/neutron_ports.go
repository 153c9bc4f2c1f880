package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

type port struct {
	neutronResource
	NetworkID      string          `json:"network_id"`
	Status         string          `json:"status"`
	AdminStateUp   bool            `json:"admin_state_up"`
	MAC            string          `json:"mac_address"`
	FixedIPs       []fixedIP       `json:"fixed_ips"`
	DeviceID       string          `json:"device_id"`
	DeviceOwner    string          `json:"device_owner"`
	SecurityGroups []string        `json:"security_groups"`
	PortSecurity   *bool           `json:"port_security_enabled"`
	AddressPairs   []addressPair   `json:"allowed_address_pairs"`
	VNICType       string          `json:"binding:vnic_type"`
	HostID         string          `json:"binding:host_id,omitempty"`
	Profile        json.RawMessage `json:"binding:profile,omitempty"`
	UplinkStatus   bool            `json:"propagate_uplink_status"`
	Trunk          *trunkDetails   `json:"trunk_details,omitempty"`

	network     *network
	server      *server
	floatingIPs []*floatingIP
	// subportOf is the trunk that has the port as a subport.
	subportOf  *trunk
	madeByNova bool
}

type fixedIP struct {
	SubnetID string `json:"subnet_id"`
	Address  string `json:"ip_address"`
}

type addressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address"`
}

var portKind = kind[*port]{
	"/v2.0/ports", "port", "ports", func(r *region) *table[*port] { return &r.ports },
	neutronNotFound("PortNotFound", "Port %s could not be found."),
}

func portRoutes() routes {
	all := neutronRoutes(portKind, (*call).createPort, (*call).updatePort, (*call).deletePort)
	all["GET "+portKind.path] = func(c *call) *reply {
		return portKind.list(c, slices.DeleteFunc(search(c, &c.ports), func(p *port) bool {
			return slices.ContainsFunc(c.query["fixed_ips"], func(filter string) bool { return !p.hasFixedIP(filter) })
		}))
	}
	return all
}

// hasFixedIP applies a filter such as ip_address=10.0.0.2.
func (p *port) hasFixedIP(filter string) bool {
	key, value, _ := strings.Cut(filter, "=")
	return slices.ContainsFunc(p.FixedIPs, func(ip fixedIP) bool {
		return (key == "ip_address" && ip.Address == value) || (key == "subnet_id" && ip.SubnetID == value) ||
			(key == "ip_address_substr" && strings.Contains(ip.Address, value))
	})
}

// newPort returns a port that a service makes for itself.
func (r *region) newPort(owner *Project, n *network) *port {
	p := &port{NetworkID: n.ID, AdminStateUp: true, network: n}
	p.initialize(owner)
	return p
}

func (c *call) createPort() *reply {
	p := &port{AdminStateUp: true, UplinkStatus: true}
	if refusal := decodeCreation(c, portKind, p); refusal != nil {
		return refusal
	}
	if (p.HostID != "" || p.Profile != nil) && !c.isAdmin() {
		return neutronForbids("(rule:create_port and rule:create_port:binding:profile)")
	}
	var ok bool
	if p.network, ok = c.networks.find(c, p.NetworkID); !ok {
		return networkKind.notFound(p.NetworkID)
	}
	if !c.owns(&p.network.resource) && !p.network.Shared {
		return neutronError(http.StatusForbidden, "HTTPForbidden", "Tenant %s not allowed to create port on this network", c.project.ID)
	}
	secured := p.network.PortSecurity
	assign(&secured, p.PortSecurity)
	if refusal := c.checkPortSecurity(secured, p.SecurityGroups, p.AddressPairs); refusal != nil {
		return refusal
	}
	if secured && p.SecurityGroups == nil {
		p.SecurityGroups = []string{c.defaultSecurityGroup(p.owner).ID}
	}
	return cmp.Or(c.addPort(p, p.FixedIPs), portKind.show(http.StatusCreated, p))
}

func (c *call) checkPortSecurity(secured bool, groups []string, pairs []addressPair) *reply {
	for _, id := range groups {
		if _, ok := c.securityGroups.find(c, id); !ok {
			return securityGroupKind.notFound(id)
		}
	}
	switch {
	case !secured && len(groups) > 0:
		return neutronError(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups",
			"Port security must be enabled and port must have an IP address in order to use security groups.")
	case !secured && len(pairs) > 0:
		return neutronError(http.StatusConflict, "AddressPairAndPortSecurityRequired",
			"Port Security must be enabled in order to have allowed address pairs on a port.")
	}
	return nil
}

// addPort gives the port the wanted addresses, or with nil one of each IP version.
func (r *region) addPort(p *port, wanted []fixedIP) *reply {
	p.FixedIPs = []fixedIP{}
	if wanted == nil {
		wanted = r.automaticAddresses(p.network)
	}
	for _, want := range wanted {
		ip, refusal := r.allocate(p.network, want)
		if refusal != nil {
			r.freeAddresses(p)
			return refusal
		}
		p.FixedIPs = append(p.FixedIPs, ip)
	}
	secured := p.network.PortSecurity
	p.Status, p.VNICType, p.PortSecurity = cmp.Or(p.Status, "DOWN"), cmp.Or(p.VNICType, "normal"), cmp.Or(p.PortSecurity, &secured)
	p.MAC = cmp.Or(p.MAC, fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", byte(p.serial>>16), byte(p.serial>>8), byte(p.serial)))
	p.SecurityGroups, p.AddressPairs = orEmpty(p.SecurityGroups), orEmpty(p.AddressPairs)
	r.ports.add(p)
	return nil
}

// automaticAddresses picks, for each IP version, the first subnet with room.
func (r *region) automaticAddresses(n *network) []fixedIP {
	var wanted []fixedIP
	for _, version := range []int{4, 6} {
		var chosen fixedIP
		for _, id := range n.Subnets {
			if s := r.subnets.byID[id]; s.IPVersion == version && chosen.Address == "" {
				chosen.SubnetID = id
				if address, ok := s.freeAddress(); ok {
					chosen.Address = address.String()
				}
			}
		}
		if chosen.SubnetID != "" {
			wanted = append(wanted, chosen)
		}
	}
	return wanted
}

func (r *region) allocate(n *network, want fixedIP) (fixedIP, *reply) {
	address, err := netip.ParseAddr(want.Address)
	if err != nil && want.Address != "" {
		return want, neutronError(http.StatusBadRequest, "HTTPBadRequest", "Invalid input for fixed_ips. Reason: '%s' is not a valid IP address.", want.Address)
	}
	if want.SubnetID == "" {
		i := slices.IndexFunc(n.Subnets, func(id string) bool { return r.subnets.byID[id].prefix.Contains(address) })
		if i < 0 {
			return want, neutronError(http.StatusBadRequest, "InvalidIpForNetwork", "IP address %s is not a valid IP for any of the subnets on the specified network.", want.Address)
		}
		want.SubnetID = n.Subnets[i]
	}
	s, ok := r.subnets.byID[want.SubnetID]
	switch {
	case !ok:
		return want, subnetKind.notFound(want.SubnetID)
	case s.NetworkID != n.ID:
		return want, neutronError(http.StatusBadRequest, "InvalidInput",
			"Invalid input for operation: Failed to create port on network %s, because fixed_ips included invalid subnet %s.", n.ID, s.ID)
	case want.Address == "":
		if address, ok = s.freeAddress(); !ok {
			return want, neutronError(http.StatusConflict, "IpAddressGenerationFailure", "No more IP addresses available on network %s.", n.ID)
		}
	case !s.prefix.Contains(address):
		return want, neutronError(http.StatusBadRequest, "InvalidIpForSubnet", "IP address %s is not a valid IP for the specified subnet.", address)
	case s.taken[address]:
		return want, neutronError(http.StatusConflict, "IpAddressAlreadyAllocated", "IP address %s already allocated in subnet %s", address, s.ID)
	}
	s.taken[address] = true
	return fixedIP{s.ID, address.String()}, nil
}

func (r *region) freeAddresses(p *port) {
	for _, ip := range p.FixedIPs {
		delete(r.subnets.byID[ip.SubnetID].taken, netip.MustParseAddr(ip.Address))
	}
}

func (c *call) updatePort(p *port) *reply {
	var asked struct {
		DeviceID       *string        `json:"device_id"`
		DeviceOwner    *string        `json:"device_owner"`
		AdminStateUp   *bool          `json:"admin_state_up"`
		PortSecurity   *bool          `json:"port_security_enabled"`
		SecurityGroups *[]string      `json:"security_groups"`
		AddressPairs   *[]addressPair `json:"allowed_address_pairs"`
	}
	if refusal := decode(c, portKind.singular, &asked); refusal != nil {
		return refusal
	}
	secured, groups, pairs := cmp.Or(asked.PortSecurity, p.PortSecurity), cmp.Or(asked.SecurityGroups, &p.SecurityGroups), cmp.Or(asked.AddressPairs, &p.AddressPairs)
	if refusal := c.checkPortSecurity(*secured, *groups, *pairs); refusal != nil {
		return refusal
	}
	p.PortSecurity, p.SecurityGroups, p.AddressPairs = secured, *groups, *pairs
	assign(&p.DeviceID, asked.DeviceID)
	assign(&p.DeviceOwner, asked.DeviceOwner)
	assign(&p.AdminStateUp, asked.AdminStateUp)
	return relabel(c, portKind, p)
}

func (c *call) deletePort(p *port) *reply {
	switch {
	case strings.HasPrefix(p.DeviceOwner, "network:"):
		return neutronError(http.StatusConflict, "ServicePortInUse", "Port %s cannot be deleted directly via the port API: has device owner %s.", p.ID, p.DeviceOwner)
	case p.Trunk != nil:
		return neutronError(http.StatusConflict, "PortInUseAsTrunkParent", "Port %s is currently a parent port for trunk %s.", p.ID, p.Trunk.ID)
	case p.subportOf != nil:
		return neutronError(http.StatusConflict, "PortInUseAsSubPort", "Port %s is currently a subport for trunk %s.", p.ID, p.subportOf.ID)
	}
	c.removePort(p)
	return done(http.StatusNoContent)
}

// removePort does not move the server's time of update, as Nova does not.
func (r *region) removePort(p *port) {
	if !r.ports.has(p) {
		return
	}
	if p.server != nil {
		p.server.ports = without(p.server.ports, p)
	}
	for _, f := range p.floatingIPs {
		f.disassociate()
		f.touch()
	}
	r.freeAddresses(p)
	r.ports.remove(p)
}
