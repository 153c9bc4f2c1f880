package simulator

import (
	"cmp"
	"net/http"
)

type monitor struct {
	octaviaResource
	PoolID         string      `json:"pool_id"`
	Pools          []reference `json:"pools"`
	Type           string      `json:"type"`
	Delay          int         `json:"delay"`
	Timeout        int         `json:"timeout"`
	MaxRetries     int         `json:"max_retries"`
	MaxRetriesDown int         `json:"max_retries_down"`

	pool *pool
}

var monitorKind = kind[*monitor]{
	"/v2/lbaas/healthmonitors", "healthmonitor", "healthmonitors", func(r *region) *table[*monitor] { return &r.monitors },
	octaviaNotFound("Health Monitor"),
}

func monitorRoutes() routes {
	return partRoutes(monitorKind, (*call).createMonitor, (*region).removeMonitor)
}

func (c *call) createMonitor() *reply {
	m := &monitor{MaxRetriesDown: 3}
	if refusal := decode(c, monitorKind.singular, m); refusal != nil {
		return refusal
	}
	p, ok := c.pools.find(c, m.PoolID)
	if !ok {
		return poolKind.notFound(m.PoolID)
	}
	if refusal := cmp.Or(p.balancer.checkMutable(), c.checkBalancerQuota(p.owner, "health_monitor", "Health Monitor", c.monitors.count(p.projectID))); refusal != nil {
		return refusal
	}
	if p.MonitorID != "" {
		return octaviaError(http.StatusConflict, "This pool already has a health monitor")
	}
	if refusal := p.balancer.checkMonitorType(m.Type); refusal != nil {
		return refusal
	}
	m.pool, m.Pools = p, []reference{referTo(p)}
	created := addPart(c, monitorKind, p.balancer, m)
	p.MonitorID = nullable(m.ID)
	return created
}

func (r *region) removeMonitor(m *monitor) {
	m.pool.MonitorID = ""
	r.monitors.remove(m)
}
