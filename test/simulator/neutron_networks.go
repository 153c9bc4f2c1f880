package simulator

import (
	"cmp"
	"net/http"
	"net/netip"
)

type network struct {
	neutronResource
	Status       string   `json:"status"`
	AdminStateUp bool     `json:"admin_state_up"`
	Shared       bool     `json:"shared"`
	External     bool     `json:"router:external"`
	PortSecurity bool     `json:"port_security_enabled"`
	MTU          int      `json:"mtu"`
	Subnets      []string `json:"subnets"`
}

var networkKind = kind[*network]{
	"/v2.0/networks", "network", "networks", func(r *region) *table[*network] { return &r.networks },
	neutronNotFound("NetworkNotFound", "Network %s could not be found."),
}

func networkRoutes() routes {
	return neutronRoutes(networkKind, (*call).createNetwork, (*call).updateNetwork, (*call).deleteNetwork)
}

func newNetwork() *network {
	return &network{Status: "ACTIVE", AdminStateUp: true, PortSecurity: true, MTU: 1450, Subnets: []string{}}
}

func (r *region) seedExternalNetwork(admin *Project) {
	n, s := newNetwork(), &subnet{}
	n.Name, s.Name = ExternalNetwork, ExternalNetwork+"-subnet"
	n.initialize(admin)
	s.initialize(admin)
	n.External, n.public = true, true
	r.addSubnet(s, r.networks.add(n), netip.MustParsePrefix(cmp.Or(r.cloud.defaults.ExternalCIDR, "203.0.113.0/24")))
}

func (c *call) createNetwork() *reply {
	n := newNetwork()
	if refusal := decodeCreation(c, networkKind, n); refusal != nil {
		return refusal
	}
	if n.public = n.Shared || n.External; n.public && !c.isAdmin() {
		return neutronForbids("(rule:create_network and rule:create_network:shared)")
	}
	return networkKind.show(http.StatusCreated, c.networks.add(n))
}

func (c *call) updateNetwork(n *network) *reply {
	var asked struct {
		AdminStateUp *bool `json:"admin_state_up"`
		MTU          *int
	}
	if refusal := decode(c, networkKind.singular, &asked); refusal != nil {
		return refusal
	}
	assign(&n.AdminStateUp, asked.AdminStateUp)
	assign(&n.MTU, asked.MTU)
	return relabel(c, networkKind, n)
}

func (c *call) deleteNetwork(n *network) *reply {
	if len(c.ports.where(func(p *port) bool { return p.network == n })) > 0 {
		return neutronError(http.StatusConflict, "NetworkInUse",
			"Unable to complete operation on network %s. There are one or more ports still in use on the network.", n.ID)
	}
	for _, id := range n.Subnets {
		c.subnets.remove(c.subnets.byID[id])
	}
	c.networks.remove(n)
	return done(http.StatusNoContent)
}
