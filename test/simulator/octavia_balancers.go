package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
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

	region *region
}

var balancerKind = kind[*balancer]{
	"/v2/lbaas/loadbalancers", "loadbalancer", "loadbalancers", func(r *region) *table[*balancer] { return &r.balancers },
	octaviaNotFound("Load Balancer"),
}

func balancerRoutes() routes {
	all := balancerKind.routes((*call).createBalancer, func(c *call, b *balancer) *reply { return updatePart(c, balancerKind, b) }, (*call).deleteBalancer)
	all["GET /v2/lbaas/providers"] = func(c *call) *reply {
		return wrapped(http.StatusOK, "providers", convert(c.providers(), func(name string) map[string]string {
			return map[string]string{"name": name, "description": "Simulated"}
		}))
	}
	all["GET /v2/lbaas/flavors"] = func(*call) *reply { return wrapped(http.StatusOK, "flavors", []reference{}) }
	all["GET /v2/lbaas/availabilityzones"] = func(*call) *reply { return wrapped(http.StatusOK, "availability_zones", []reference{}) }
	return all
}

func (c *call) createBalancer() *reply {
	b := &balancer{Listeners: []reference{}, Pools: []reference{}, region: c.region}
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
	if b.Provider = cmp.Or(b.Provider, c.providers()[0]); !slices.Contains(c.providers(), b.Provider) {
		return c.invalid("Provider '%s' is not enabled.", b.Provider)
	}
	owner := c.ownerFor(b.ProjectID)
	if refusal := c.checkBalancerQuota(owner, "load_balancer", "Load Balancer", c.balancers.count(owner.ID)); refusal != nil {
		return refusal
	}
	b.initialize(owner, b)
	vip := c.newPort(owner, c.networks.byID[s.NetworkID])
	vip.Name, vip.DeviceID, vip.DeviceOwner = "octavia-lb-"+b.ID, "lb-"+b.ID, "Octavia"
	if b.Provider == OVN {
		vip.Name, vip.DeviceOwner = "ovn-lb-vip-"+b.ID, "ovn-lb:vip"
	}
	if refusal := c.checkNetworkQuota(owner, portKind.singular); refusal != nil {
		return c.providerFailed(b, refusal)
	}
	if refusal := c.addPort(vip, []fixedIP{{s.ID, b.Address}}); refusal != nil {
		return c.providerFailed(b, refusal)
	}
	b.Address, b.PortID, b.NetworkID = vip.FixedIPs[0].Address, vip.ID, s.NetworkID
	b.provision("PENDING_CREATE", new(bool), func() {})
	return balancerKind.show(http.StatusCreated, c.balancers.add(b))
}

// providerFailed is the 500 that Octavia makes of Neutron's refusal of the VIP's port.
func (c *call) providerFailed(b *balancer, refusal *reply) *reply {
	var said struct{ NeutronError struct{ Message string } }
	_ = json.Unmarshal(refusal.body, &said) // It is this package's own JSON.
	return octaviaError(http.StatusInternalServerError,
		"Provider '%s' reports error: %s\nNeutron server returns request_ids: ['%s']", b.Provider, said.NeutronError.Message, c.requestID)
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
