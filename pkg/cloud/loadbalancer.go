package cloud

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// LoadBalancer is an Octavia load balancer.
type LoadBalancer struct {
	Resource
	VIPAddress string `json:"vip_address"`
	VIPPortID  string `json:"vip_port_id"`
}

// BalancerFlavors lists Octavia's flavors.
func (c *Connection) BalancerFlavors(ctx context.Context) ([]Named, error) {
	return lookup[Named](ctx, c, octavia("to list flavors", "loadbalancer_flavor", "flavors"), "flavors")
}

// Member is a member of an Octavia pool.
type Member struct {
	Resource
	Address         string
	Port            int    `json:"protocol_port"`
	OperatingStatus string `json:"operating_status"`
}

func octavia(what, resource, path string) request {
	call := cause.Call{Service: cause.Octavia, What: what, Otherwise: api.LoadBalancerMemberErrorReason}
	return request{Call: call, resource: resource, verb: "get", method: http.MethodGet, path: "lbaas/" + path}
}

// LoadBalancer returns nil if Octavia itself says that it has no such load balancer.
func (c *Connection) LoadBalancer(ctx context.Context, id string) (*LoadBalancer, error) {
	return optional(one[LoadBalancer](ctx, c, octavia("to show the load balancer", "loadbalancer", pathOf("loadbalancers", id)), "loadbalancer"))
}

// BalancerPool is an Octavia pool.
type BalancerPool struct {
	Resource
	Members []Named
	// Balancers has one element.
	Balancers []Named `json:"loadbalancers"`
}

// PoolsNamed returns the pools with exactly this name that the credentials can see.
func (c *Connection) PoolsNamed(ctx context.Context, name string) ([]BalancerPool, error) {
	found, err := all[BalancerPool](ctx, c, octavia("to list pools", "loadbalancer_pool", "pools?name="+url.QueryEscape(name)), "pools")
	return slices.DeleteFunc(found, func(p BalancerPool) bool { return p.Name != name || len(p.Balancers) == 0 }), err
}

func membersOf(poolID string) string { return pathOf("pools", poolID) + "/members" }

// Members lists a pool's members.
func (c *Connection) Members(ctx context.Context, poolID string) ([]Member, error) {
	return all[Member](ctx, c, octavia("to list the pool's members", "loadbalancer_pool", membersOf(poolID)), "members")
}

// CreateMember starts to add a member. Octavia answers 409 while the load balancer is busy.
func (c *Connection) CreateMember(ctx context.Context, poolID string, options pools.CreateMemberOpts) error {
	r, err := octavia("the load balancer member", "loadbalancer_member", membersOf(poolID)).creating(options.ToMemberCreateMap)
	if err == nil {
		_, err = one[Member](ctx, c, r, "member")
	}
	return err
}

// DeleteMember starts to remove a member.
func (c *Connection) DeleteMember(ctx context.Context, poolID, id string) error {
	return c.remove(ctx, octavia("to delete the load balancer member", "loadbalancer_member", pathOf(membersOf(poolID), id)))
}
