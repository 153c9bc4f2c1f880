package simulator

import (
	"cmp"
	"net/http"
)

type pool struct {
	octaviaResource
	BalancerID string      `json:"loadbalancer_id"`
	ListenerID string      `json:"listener_id,omitempty"`
	Balancers  []reference `json:"loadbalancers"`
	Listeners  []reference `json:"listeners"`
	Members    []reference `json:"members"`
	Protocol   string      `json:"protocol"`
	Algorithm  string      `json:"lb_algorithm"`
	MonitorID  nullable    `json:"healthmonitor_id"`
}

var poolKind = kind[*pool]{
	"/v2/lbaas/pools", "pool", "pools", func(r *region) *table[*pool] { return &r.pools }, octaviaNotFound("Pool"),
}

func poolRoutes() routes { return partRoutes(poolKind, (*call).createPool, (*region).removePool) }

func (c *call) createPool() *reply {
	p := &pool{Listeners: []reference{}, Members: []reference{}}
	if refusal := decode(c, poolKind.singular, p); refusal != nil {
		return refusal
	}
	l, hasListener := c.listeners.find(c, p.ListenerID)
	if hasListener {
		p.BalancerID, p.Listeners = l.balancer.ID, []reference{referTo(l)}
	} else if p.ListenerID != "" {
		return listenerKind.notFound(p.ListenerID)
	}
	b, ok := c.balancers.find(c, p.BalancerID)
	if !ok {
		return balancerKind.notFound(p.BalancerID)
	}
	if refusal := cmp.Or(b.checkMutable(), c.checkBalancerQuota(b.owner, "pool", "Pool", c.pools.count(b.projectID))); refusal != nil {
		return refusal
	}
	if hasListener && l.PoolID != "" {
		return octaviaError(http.StatusConflict, "This listener already has a default pool")
	}
	if refusal := cmp.Or(b.checkProtocol(p.Protocol), b.checkAlgorithm(p.Algorithm)); refusal != nil {
		return refusal
	}
	p.Balancers = []reference{referTo(b)}
	created := addPart(c, poolKind, b, p)
	b.Pools = append(b.Pools, referTo(p))
	if hasListener {
		l.PoolID = nullable(p.ID)
	}
	return created
}

func (r *region) removePool(p *pool) {
	for _, ref := range p.Members {
		r.removeMember(r.members.byID[ref.ID])
	}
	if m := r.monitors.byID[string(p.MonitorID)]; m != nil {
		r.removeMonitor(m)
	}
	for _, ref := range p.Listeners {
		r.listeners.byID[ref.ID].PoolID = ""
	}
	p.balancer.Pools = without(p.balancer.Pools, referTo(p))
	r.pools.remove(p)
}
