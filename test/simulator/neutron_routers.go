package simulator

import (
	"cmp"
	"net/http"
	"slices"
)

type router struct {
	neutronResource
	Status       string   `json:"status"`
	AdminStateUp bool     `json:"admin_state_up"`
	Gateway      *gateway `json:"external_gateway_info"`

	gatewayPort *port
	interfaces  []*port
}

type gateway struct {
	NetworkID string    `json:"network_id"`
	SNAT      bool      `json:"enable_snat"`
	FixedIPs  []fixedIP `json:"external_fixed_ips"`
}

var routerKind = kind[*router]{
	"/v2.0/routers", "router", "routers", func(r *region) *table[*router] { return &r.routers },
	neutronNotFound("RouterNotFound", "Router %s could not be found"),
}

func routerRoutes() routes {
	all := neutronRoutes(routerKind, (*call).createRouter, (*call).updateRouter, (*call).deleteRouter)
	all["PUT /v2.0/routers/{id}/add_router_interface"] = routerKind.with((*call).addRouterInterface)
	all["PUT /v2.0/routers/{id}/remove_router_interface"] = routerKind.with((*call).removeRouterInterface)
	return all
}

func (c *call) createRouter() *reply {
	r := &router{Status: "ACTIVE", AdminStateUp: true}
	if refusal := decodeCreation(c, routerKind, r); refusal != nil {
		return refusal
	}
	if refusal := c.setGateway(r, r.Gateway); refusal != nil {
		return refusal
	}
	return routerKind.show(http.StatusCreated, c.routers.add(r))
}

func (c *call) updateRouter(r *router) *reply {
	asked := router{AdminStateUp: r.AdminStateUp}
	if refusal := decode(c, routerKind.singular, &asked); refusal != nil {
		return refusal
	}
	needsGateway := func(f *floatingIP) bool { return string(f.RouterID) == r.ID }
	if asked.Gateway != nil && asked.Gateway.NetworkID == "" && len(c.floatingIPs.where(needsGateway)) > 0 {
		return neutronError(http.StatusConflict, "RouterExternalGatewayInUseByFloatingIp",
			"Gateway cannot be updated for router %s, since a gateway to external network %s is required by one or more floating IPs.", r.ID, r.Gateway.NetworkID)
	}
	r.AdminStateUp = asked.AdminStateUp
	if asked.Gateway != nil {
		if refusal := c.setGateway(r, asked.Gateway); refusal != nil {
			return refusal
		}
	}
	return relabel(c, routerKind, r)
}

func (c *call) findExternalNetwork(id, kind string) (*network, *reply) {
	n, ok := c.networks.find(c, id)
	if !ok {
		return nil, networkKind.notFound(id)
	}
	if !n.External {
		return nil, neutronError(http.StatusBadRequest, "BadRequest", "Bad %s request: Network %s is not a valid external network.", kind, id)
	}
	return n, nil
}

func (c *call) setGateway(r *router, wanted *gateway) *reply {
	if r.gatewayPort != nil {
		c.removePort(r.gatewayPort)
	}
	r.Gateway, r.gatewayPort = nil, nil
	if wanted == nil || wanted.NetworkID == "" {
		return nil
	}
	n, refusal := c.findExternalNetwork(wanted.NetworkID, "router")
	if refusal != nil {
		return refusal
	}
	p := c.newPort(n.owner, n)
	p.DeviceID, p.DeviceOwner = r.ID, "network:router_gateway"
	if refusal := c.addPort(p, wanted.FixedIPs); refusal != nil {
		return refusal
	}
	r.Gateway, r.gatewayPort = &gateway{n.ID, true, p.FixedIPs}, p
	return nil
}

func (c *call) deleteRouter(r *router) *reply {
	if len(r.interfaces) > 0 {
		return neutronError(http.StatusConflict, "RouterInUse", "Router %s still has ports", r.ID)
	}
	if r.gatewayPort != nil {
		c.removePort(r.gatewayPort)
	}
	c.routers.remove(r)
	return done(http.StatusNoContent)
}

type routerInterface struct {
	ID       string `json:"id"`
	SubnetID string `json:"subnet_id"`
	PortID   string `json:"port_id"`
}

func (r *router) interfaceOn(subnetID string) *port {
	if i := slices.IndexFunc(r.interfaces, func(p *port) bool { return p.FixedIPs[0].SubnetID == subnetID }); i >= 0 {
		return r.interfaces[i]
	}
	return nil
}

func (c *call) addRouterInterface(r *router) *reply {
	var asked routerInterface
	if refusal := decode(c, "", &asked); refusal != nil {
		return refusal
	}
	s, ok := c.subnets.find(c, asked.SubnetID)
	if !ok {
		return subnetKind.notFound(asked.SubnetID)
	}
	if r.interfaceOn(s.ID) != nil {
		return neutronError(http.StatusBadRequest, "BadRequest", "Bad router request: Router already has a port on subnet %s.", s.ID)
	}
	p := c.newPort(r.owner, c.networks.byID[s.NetworkID])
	p.DeviceID, p.DeviceOwner = r.ID, "network:router_interface"
	if refusal := c.addPort(p, []fixedIP{{s.ID, s.Gateway}}); refusal != nil {
		return refusal
	}
	r.interfaces = append(r.interfaces, p)
	return answer(http.StatusOK, routerInterface{r.ID, s.ID, p.ID})
}

func (c *call) removeRouterInterface(r *router) *reply {
	var asked routerInterface
	if refusal := decode(c, "", &asked); refusal != nil {
		return refusal
	}
	p := cmp.Or(r.interfaceOn(asked.SubnetID), c.ports.byID[asked.PortID])
	if !slices.Contains(r.interfaces, p) {
		return neutronError(http.StatusNotFound, "RouterInterfaceNotFoundForSubnet", "Router %s has no interface on subnet %s", r.ID, asked.SubnetID)
	}
	subnetID := p.FixedIPs[0].SubnetID
	needsIt := func(f *floatingIP) bool {
		return string(f.RouterID) == r.ID && f.port.hasFixedIP("subnet_id="+subnetID)
	}
	if len(c.floatingIPs.where(needsIt)) > 0 {
		return neutronError(http.StatusConflict, "RouterInterfaceInUseByFloatingIP",
			"Router interface for subnet %s on router %s cannot be deleted, as it is required by one or more floating IPs.", subnetID, r.ID)
	}
	r.interfaces = without(r.interfaces, p)
	c.removePort(p)
	return answer(http.StatusOK, routerInterface{r.ID, subnetID, p.ID})
}
