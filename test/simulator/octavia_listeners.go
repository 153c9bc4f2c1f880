package simulator

import (
	"cmp"
	"net/http"
	"slices"
)

type listener struct {
	octaviaResource
	BalancerID   string      `json:"loadbalancer_id"`
	Balancers    []reference `json:"loadbalancers"`
	Protocol     string      `json:"protocol"`
	Port         int         `json:"protocol_port"`
	PoolID       nullable    `json:"default_pool_id"`
	AllowedCIDRs []string    `json:"allowed_cidrs"`
}

var listenerKind = kind[*listener]{
	"/v2/lbaas/listeners", "listener", "listeners", func(r *region) *table[*listener] { return &r.listeners }, octaviaNotFound("Listener"),
}

func listenerRoutes() routes {
	return partRoutes(listenerKind, (*call).createListener, (*region).removeListener)
}

func (c *call) createListener() *reply {
	l := &listener{}
	if refusal := decode(c, listenerKind.singular, l); refusal != nil {
		return refusal
	}
	b, ok := c.balancers.find(c, l.BalancerID)
	if !ok {
		return balancerKind.notFound(l.BalancerID)
	}
	if refusal := cmp.Or(b.checkMutable(), c.checkBalancerQuota(b.owner, "listener", "Listener", c.listeners.count(b.projectID))); refusal != nil {
		return refusal
	}
	if slices.ContainsFunc(b.Listeners, func(ref reference) bool { return c.listeners.byID[ref.ID].Port == l.Port }) {
		return octaviaError(http.StatusConflict, "Another Listener on this Load Balancer is already using protocol %s and protocol_port %d", l.Protocol, l.Port)
	}
	if refusal := cmp.Or(b.checkProtocol(l.Protocol), b.checkAllowedCIDRs(l.AllowedCIDRs)); refusal != nil {
		return refusal
	}
	l.Balancers = []reference{referTo(b)}
	created := addPart(c, listenerKind, b, l)
	b.Listeners = append(b.Listeners, referTo(l))
	return created
}

func (r *region) removeListener(l *listener) {
	l.balancer.Listeners = without(l.balancer.Listeners, referTo(l))
	if p := r.pools.byID[string(l.PoolID)]; p != nil {
		p.Listeners = without(p.Listeners, referTo(l))
	}
	r.listeners.remove(l)
}
