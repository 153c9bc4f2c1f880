package simulator

import (
	"net/http"
	"slices"
)

type member struct {
	octaviaResource
	Address  string   `json:"address"`
	Port     int      `json:"protocol_port"`
	SubnetID nullable `json:"subnet_id"`
	Weight   int      `json:"weight"`

	pool *pool
}

var memberKind = kind[*member]{
	"/v2/lbaas/pools/{pool}/members", "member", "members", func(r *region) *table[*member] { return &r.members }, octaviaNotFound("Member"),
}

func memberRoutes() routes {
	all := partRoutes(memberKind, (*call).createMember, (*region).removeMember)
	all["GET "+memberKind.path] = func(c *call) *reply {
		return memberKind.list(c, slices.DeleteFunc(search(c, &c.members), func(m *member) bool { return m.pool.ID != c.req.PathValue("pool") }))
	}
	for pattern, handle := range all {
		all[pattern] = func(c *call) *reply {
			p, ok := c.pools.find(c, c.req.PathValue("pool"))
			if !ok {
				return missingParentPool(c.req.PathValue("pool"))
			}
			if c.req.Method == http.MethodPost && (p.balancer.checkMutable() != nil || p.ProvisioningStatus == "ERROR") {
				return immutable("Pool", p.ID)
			}
			return handle(c)
		}
	}
	return all
}

// missingParentPool comes from Octavia's router, in a shape unlike its other errors.
func missingParentPool(id string) *reply {
	return answer(http.StatusNotFound, struct {
		Code        int    `json:"code"`
		Title       string `json:"title"`
		Description string `json:"description"`
	}{http.StatusNotFound, "Bad Request", "Pool " + id + " not found."})
}

func (c *call) createMember() *reply {
	p := c.pools.byID[c.req.PathValue("pool")]
	m := &member{Weight: 1, pool: p}
	if refusal := decode(c, memberKind.singular, m); refusal != nil {
		return refusal
	}
	if _, ok := c.subnets.find(c, string(m.SubnetID)); !ok && m.SubnetID != "" {
		return c.invalid("Subnet %s not found.", m.SubnetID)
	}
	if refusal := c.checkBalancerQuota(p.owner, "member", "Member", c.members.count(p.projectID)); refusal != nil {
		return refusal
	}
	for _, ref := range p.Members {
		if other := c.members.byID[ref.ID]; other.Address == m.Address && other.Port == m.Port {
			return octaviaError(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %d", m.Address, m.Port)
		}
	}
	if refusal := c.checkMemberAddress(p.balancer, m); refusal != nil {
		return refusal
	}
	m.initialize(p.owner, p.balancer)
	m.provision("PENDING_CREATE", &p.owner.settings.StuckMembers, func() {
		if p.owner.settings.FailMembers {
			m.ProvisioningStatus = "ERROR"
		}
	})
	p.Members = append(p.Members, referTo(m))
	return memberKind.show(http.StatusCreated, c.members.add(m))
}

func (r *region) removeMember(m *member) {
	m.pool.Members = without(m.pool.Members, referTo(m))
	r.members.remove(m)
}
