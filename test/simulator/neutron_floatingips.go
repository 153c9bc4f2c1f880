package simulator

import (
	"encoding/json"
	"net/http"
	"slices"
)

type floatingIP struct {
	neutronResource
	NetworkID    string   `json:"floating_network_id"`
	Address      string   `json:"floating_ip_address"`
	PortID       nullable `json:"port_id"`
	FixedAddress nullable `json:"fixed_ip_address"`
	RouterID     nullable `json:"router_id"`
	Status       string   `json:"status"`

	// holder is the port that reserves the address, and port the one it leads to.
	holder, port *port
}

var floatingIPKind = kind[*floatingIP]{
	"/v2.0/floatingips", "floatingip", "floatingips", func(r *region) *table[*floatingIP] { return &r.floatingIPs },
	neutronNotFound("FloatingIPNotFound", "Floating IP %s could not be found"),
}

func floatingIPRoutes() routes {
	return neutronRoutes(floatingIPKind, (*call).createFloatingIP, (*call).updateFloatingIP, (*call).deleteFloatingIP)
}

func (c *call) createFloatingIP() *reply {
	f := &floatingIP{Status: "DOWN"}
	if refusal := decodeCreation(c, floatingIPKind, f); refusal != nil {
		return refusal
	}
	f.Revision = 0
	var wanted []fixedIP
	if f.Address != "" {
		if !c.isAdmin() {
			return neutronForbids("(rule:create_floatingip and rule:create_floatingip:floating_ip_address)")
		}
		wanted = []fixedIP{{Address: f.Address}}
	}
	n, refusal := c.findExternalNetwork(f.NetworkID, "floatingip")
	if refusal != nil {
		return refusal
	}
	if len(n.Subnets) == 0 {
		return neutronError(http.StatusBadRequest, "BadRequest", "Bad floatingip request: Network %s does not contain any IPv4 subnet.", n.ID)
	}
	f.holder = c.newPort(n.owner, n)
	f.holder.DeviceID, f.holder.DeviceOwner = f.ID, "network:floatingip"
	if refusal := c.addPort(f.holder, wanted); refusal != nil {
		return refusal
	}
	f.Address = f.holder.FixedIPs[0].Address
	if refusal := c.associate(f, string(f.PortID)); refusal != nil {
		c.removePort(f.holder)
		return refusal
	}
	return floatingIPKind.show(http.StatusCreated, c.floatingIPs.add(f))
}

func (c *call) updateFloatingIP(f *floatingIP) *reply {
	var fields map[string]json.RawMessage
	var asked floatingIP
	if refusal := decode(c, floatingIPKind.singular, &fields); refusal != nil {
		return refusal
	}
	if refusal := decode(c, floatingIPKind.singular, &asked); refusal != nil {
		return refusal
	}
	if fields["port_id"] != nil || len(fields) == 0 {
		if refusal := c.associate(f, string(asked.PortID)); refusal != nil {
			return refusal
		}
	}
	return relabel(c, floatingIPKind, f)
}

// associate points the address at a port, or at none. The status follows a moment later.
func (c *call) associate(f *floatingIP, portID string) *reply {
	if portID == "" {
		f.disassociate()
		return nil
	}
	p, ok := c.ports.find(c, portID)
	if !ok {
		return portKind.notFound(portID)
	}
	i := slices.IndexFunc(p.FixedIPs, func(ip fixedIP) bool { return c.subnets.byID[ip.SubnetID].IPVersion == 4 })
	if i < 0 {
		return neutronError(http.StatusBadRequest, "BadRequest", "Bad floatingip request: Cannot add floating IP to port %s that has no fixed IPv4 addresses.", p.ID)
	}
	ip := p.FixedIPs[i]
	routers := c.routers.where(func(r *router) bool {
		return r.Gateway != nil && r.Gateway.NetworkID == f.NetworkID && r.interfaceOn(ip.SubnetID) != nil
	})
	if len(routers) == 0 {
		return neutronError(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.", f.NetworkID, ip.SubnetID, p.ID)
	}
	if slices.ContainsFunc(p.floatingIPs, func(other *floatingIP) bool { return other != f && other.NetworkID == f.NetworkID }) {
		return neutronError(http.StatusConflict, "FloatingIPPortAlreadyAssociated",
			"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP on external network %s.",
			f.Address, f.ID, p.ID, ip.Address, f.NetworkID)
	}
	if f.port == p {
		return nil
	}
	f.disassociate()
	f.port, f.PortID, f.FixedAddress, f.RouterID = p, nullable(p.ID), nullable(ip.Address), nullable(routers[0].ID)
	p.floatingIPs = append(p.floatingIPs, f)
	c.after(0, f.settle)
	return nil
}

// settle brings the status into line, which is a revision of its own.
func (f *floatingIP) settle() {
	status := "DOWN"
	if f.port != nil {
		status = "ACTIVE"
	}
	if f.Status != status {
		f.Status = status
		f.touch()
	}
}

func (f *floatingIP) disassociate() {
	if f.port != nil {
		f.port.floatingIPs = without(f.port.floatingIPs, f)
	}
	f.port, f.PortID, f.FixedAddress, f.RouterID = nil, "", "", ""
	f.owner.cloud.after(0, f.settle)
}

func (c *call) deleteFloatingIP(f *floatingIP) *reply {
	if c.settings().ForbidFloatingIPDelete {
		return neutronForbids("rule:delete_floatingip")
	}
	f.disassociate()
	c.removePort(f.holder)
	c.floatingIPs.remove(f)
	return done(http.StatusNoContent)
}
