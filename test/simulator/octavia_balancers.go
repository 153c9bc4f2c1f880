package simulator

import (
	"cmp"
	"net/http"
	"strings"
)

type balancer struct {
	octaviaResource
	Address   string      `json:"vip_address"`
	PortID    string      `json:"vip_port_id"`
	SubnetID  string      `json:"vip_subnet_id"`
	NetworkID string      `json:"vip_network_id"`
	Provider  string      `json:"provider"`
	FlavorID  nullable    `json:"flavor_id"`
	Zone      nullable    `json:"availability_zone"`
	Listeners []reference `json:"listeners"`
	Pools     []reference `json:"pools"`
}

const balancerProvider = "amphora"

var balancerKind = kind[*balancer]{
	"/v2/lbaas/loadbalancers", "loadbalancer", "loadbalancers", func(r *region) *table[*balancer] { return &r.balancers },
	octaviaNotFound("Load Balancer"),
}

func balancerRoutes() routes {
	all := balancerKind.routes((*call).createBalancer, func(c *call, b *balancer) *reply { return updatePart(c, balancerKind, b) }, (*call).deleteBalancer)
	all["GET /v2/lbaas/providers"] = func(*call) *reply {
		return wrapped(http.StatusOK, "providers", []map[string]string{{"name": balancerProvider, "description": "Simulated"}})
	}
	all["GET /v2/lbaas/flavors"] = func(*call) *reply { return wrapped(http.StatusOK, "flavors", []reference{}) }
	return all
}

func (c *call) createBalancer() *reply {
	b := &balancer{Listeners: []reference{}, Pools: []reference{}}
	if refusal := decode(c, balancerKind.singular, b); refusal != nil {
		return refusal
	}
	if n, ok := c.networks.find(c, b.NetworkID); ok && b.SubnetID == "" && len(n.Subnets) > 0 {
		b.SubnetID = n.Subnets[0]
	}
	s, ok := c.subnets.find(c, b.SubnetID)
	if !ok {
		return c.invalid("Subnet %s not found.", b.SubnetID)
	}
	if b.Provider = cmp.Or(b.Provider, balancerProvider); b.Provider != balancerProvider {
		return c.invalid("Provider '%s' is not enabled.", b.Provider)
	}
	owner := c.ownerFor(b.ProjectID)
	if refusal := c.checkBalancerQuota(owner, "load_balancer", "Load Balancer", c.balancers.count(owner.ID)); refusal != nil {
		return refusal
	}
	b.initialize(owner, b)
	vip := c.newPort(owner, c.networks.byID[s.NetworkID])
	vip.Name, vip.DeviceID, vip.DeviceOwner = "octavia-lb-"+b.ID, "lb-"+b.ID, "Octavia"
	if c.addPort(vip, []fixedIP{{s.ID, b.Address}}) != nil {
		return octaviaError(http.StatusInternalServerError,
			"Provider '%s' reports error: No more IP addresses available on network %s.\nNeutron server returns request_ids: ['%s']", b.Provider, s.NetworkID, c.requestID)
	}
	b.Address, b.PortID, b.NetworkID = vip.FixedIPs[0].Address, vip.ID, s.NetworkID
	b.provision("PENDING_CREATE", new(bool), func() {})
	return balancerKind.show(http.StatusCreated, c.balancers.add(b))
}

func (c *call) deleteBalancer(b *balancer) *reply {
	if !c.flag("cascade") && len(b.Listeners)+len(b.Pools) > 0 {
		return c.invalid("Validation failure: Cannot delete Load Balancer %s - it has children", b.ID)
	}
	if strings.HasPrefix(b.ProvisioningStatus, "PENDING") {
		return octaviaError(http.StatusConflict, "Invalid state %s of loadbalancer resource %s", b.ProvisioningStatus, b.ID)
	}
	b.provision("PENDING_DELETE", new(bool), func() {
		for _, ref := range b.Pools {
			c.removePool(c.pools.byID[ref.ID])
		}
		for _, ref := range b.Listeners {
			c.removeListener(c.listeners.byID[ref.ID])
		}
		if vip := c.ports.byID[b.PortID]; vip != nil {
			c.removePort(vip)
		}
		c.balancers.remove(b)
	})
	return done(http.StatusNoContent)
}
