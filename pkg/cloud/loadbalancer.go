package cloud

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// LoadBalancer is an Octavia load balancer.
type LoadBalancer struct {
	ID, Name string
	Status   string `json:"provisioning_status"`
}

// Member is a member of an Octavia pool.
type Member struct {
	ID, Name, Address string
	Port              int    `json:"protocol_port"`
	Status            string `json:"provisioning_status"`
	OperatingStatus   string `json:"operating_status"`
	// CreatedAt is on Octavia's clock, in UTC.
	CreatedAt string `json:"created_at"`
}

// Created is zero if Octavia does not say.
func (m Member) Created() time.Time { return ParseTime(m.CreatedAt) }

func octavia(what, resource, path string) request {
	call := cause.Call{Service: cause.Octavia, What: what, Otherwise: api.LoadBalancerMemberErrorReason}
	return request{Call: call, resource: resource, verb: "get", method: http.MethodGet, path: "lbaas/" + path}
}

// LoadBalancer returns nil if Octavia itself says that it has no such load balancer.
func (c *Connection) LoadBalancer(ctx context.Context, id string) (*LoadBalancer, error) {
	return optional(one[LoadBalancer](ctx, c, octavia("to show the load balancer", "loadbalancer", pathOf("loadbalancers", id)), "loadbalancer"))
}

// PoolID returns the ID of the project's pool with this name, or "" if there is none.
func (c *Connection) PoolID(ctx context.Context, name string) (string, error) {
	found, err := all[Named](ctx, c, octavia("to list pools", "loadbalancer_pool", "pools?name="+url.QueryEscape(name)), "pools")
	for _, pool := range found {
		if pool.Name == name {
			return pool.ID, nil
		}
	}
	return "", err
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
