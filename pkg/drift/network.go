package drift

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// This file has a cluster's network, subnet, router and security groups.

type network struct {
	resource
	MTU     *int
	Secured *bool `json:"port_security_enabled"`
}

func (c Cluster) checkNetwork(in *Inventory) []Finding {
	subject, listed := called("Network", c.status.Network.Name), in.networks[c.status.Network.ID]
	if len(listed) == 0 {
		return gone(subject)
	}
	n := listed[0]
	var f flaws
	f.note(isOff(n.Up), "is set down")
	f.note(differs(n.MTU, c.spec.NetworkMTU), "has the MTU %d in place of %d", ptr.Deref(n.MTU, 0), ptr.Deref(c.spec.NetworkMTU, 0))
	f.note(ptr.Deref(c.spec.DisablePortSecurity, false) && ptr.Deref(n.Secured, false), "has port security although the spec disables it")
	f.noteTags(n.Tags, c.spec.Tags)
	return f.of(api.NetworkDriftedReason, subject)
}

type subnet struct {
	resource
	DHCP        *bool                    `json:"enable_dhcp"`
	Nameservers []string                 `json:"dns_nameservers"`
	Pools       []infrav1.AllocationPool `json:"allocation_pools"`
}

func (c Cluster) checkSubnet(in *Inventory) []Finding {
	recorded, wanted := c.status.Network.Subnets[0], c.spec.ManagedSubnets[0]
	subject, listed := called("Subnet", recorded.Name), in.subnets[recorded.ID]
	if len(listed) == 0 {
		return gone(subject)
	}
	s := listed[0]
	var lasting, undone flaws
	lasting.note(isOff(s.DHCP), "lacks DHCP")
	for _, pool := range wanted.AllocationPools {
		lasting.note(!hasRange(s.Pools, pool), "lacks the allocation pool from %s to %s", cause.Clean(pool.Start), cause.Clean(pool.End))
	}
	lasting.noteTags(s.Tags, c.spec.Tags)
	undone.note(!slices.Equal(s.Nameservers, wanted.DNSNameservers), "has other DNS servers than the spec")
	return append(lasting.of(api.NetworkDriftedReason, subject), undone.of(api.RestoringReason, subject)...)
}

// hasRange also accepts a pool that has been widened.
func hasRange(pools []infrav1.AllocationPool, wanted infrav1.AllocationPool) bool {
	atMost := func(a, b string) bool {
		// Neutron has accepted both.
		first, _ := netip.ParseAddr(a)
		second, _ := netip.ParseAddr(b)
		return first.Compare(second) <= 0
	}
	return slices.ContainsFunc(pools, func(pool infrav1.AllocationPool) bool {
		return atMost(pool.Start, wanted.Start) && atMost(wanted.End, pool.End)
	})
}

type router struct {
	resource
	Gateway struct {
		NetworkID string    `json:"network_id"`
		FixedIPs  []fixedIP `json:"external_fixed_ips"`
	} `json:"external_gateway_info"`
}

func (c Cluster) checkRouter(in *Inventory) []Finding {
	subject, listed := called("Router", c.status.Router.Name), in.routers[c.status.Router.ID]
	if len(listed) == 0 {
		return gone(subject)
	}
	r, external := listed[0], c.status.ExternalNetwork
	var lasting, undone flaws
	lasting.note(isOff(r.Up), "is set down")
	// CAPO sets the gateway again only where the spec gives it addresses.
	gateway := &lasting
	if len(c.spec.ExternalRouterIPs) > 0 {
		gateway = &undone
	}
	gateway.note(r.Gateway.NetworkID != external.ID, "lacks its gateway to network %s", cause.Clean(external.Name))
	for _, ip := range c.spec.ExternalRouterIPs {
		undone.note(ip.FixedIP != "" && !hasAddress(r.Gateway.FixedIPs, ip.FixedIP), "lacks the external address %s", cause.Clean(ip.FixedIP))
	}
	lasting.noteTags(r.Tags, c.spec.Tags)
	return append(lasting.of(api.RouterDriftedReason, subject), undone.of(api.RestoringReason, subject)...)
}

func (c Cluster) checkRouterInterface(in *Inventory) []Finding {
	onSubnet := func(p port) bool { return hasSubnet(p.FixedIPs, c.status.Network.Subnets[0].ID) }
	var f flaws
	ports := in.portsByDevice[c.status.Router.ID]
	if i := slices.IndexFunc(ports, onSubnet); i >= 0 {
		f.note(isOff(ports[i].Up), "has its interface on the cluster's subnet set down")
		return f.of(api.RouterDriftedReason, called("Router", c.status.Router.Name))
	}
	return one(api.RestoringReason, "%s lacks its interface on the cluster's subnet", called("Router", c.status.Router.Name))
}

type group struct {
	resource
	Rules []reference `json:"security_group_rules"`
}

func (c Cluster) checkGroups(in *Inventory) (found []Finding) {
	rules := sets.New[string]()
	for _, recorded := range managedGroups(c.status) {
		subject, listed := called("Security group", recorded.Name), in.groups[recorded.ID]
		if len(listed) == 0 {
			return gone(subject)
		}
		var f flaws
		f.noteTags(listed[0].Tags, c.spec.Tags)
		found = append(found, f.of(api.RestoringReason, subject)...)
		for _, rule := range listed[0].Rules {
			rules.Insert(rule.ID)
		}
	}
	if len(c.seen.RuleIDs) > 0 && !rules.Equal(sets.New(c.seen.RuleIDs...)) {
		// Only the reconcile can tell which rules the spec asks for.
		found = append(found, one("", "The security groups have %d rules, and other ones than before", len(rules))...)
	}
	return found
}
