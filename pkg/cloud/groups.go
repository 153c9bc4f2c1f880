package cloud

import (
	"context"
	"net/http"
	"slices"

	"github.com/capo-candor/candor/api"
)

// Policies of a server group.
const (
	AntiAffinity     = "anti-affinity"
	SoftAntiAffinity = "soft-anti-affinity"
	Affinity         = "affinity"
)

// ServerGroup is a Nova server group.
type ServerGroup struct {
	ID, Name string
	// Policies has one entry.
	Policies []string
	// Members are the IDs of its servers, from when Nova accepts them. Some may be deleted.
	Members []string
}

// Has reports whether the group has the policy.
func (g ServerGroup) Has(policy string) bool { return slices.Contains(g.Policies, policy) }

// Stamp is at the end of the name, since a group has neither metadata nor a description.
func (g ServerGroup) Stamp() Stamp { return StampIn(g.Name) }

func listServerGroups() request {
	return nova("to list server groups", "", "server_group", "os-server-groups")
}

// ServerGroups lists the project's server groups, as they were a moment ago.
func (c *Connection) ServerGroups(ctx context.Context) ([]ServerGroup, error) {
	return lookup[ServerGroup](ctx, c, listServerGroups(), "server_groups")
}

// ServerGroupsNow shares no answer, so their members are up to date.
func (c *Connection) ServerGroupsNow(ctx context.Context) ([]ServerGroup, error) {
	return all[ServerGroup](ctx, c, listServerGroups(), "server_groups")
}

// CreateServerGroup returns the new group.
func (c *Connection) CreateServerGroup(ctx context.Context, name, policy string) (*ServerGroup, error) {
	r := nova("the server group", api.InstanceCreateFailedReason, "server_group", "os-server-groups")
	r.method, r.verb = http.MethodPost, "create"
	r.body = map[string]any{"server_group": map[string]any{"name": name, "policies": []string{policy}}}
	return one[ServerGroup](ctx, c, r, "server_group")
}

// DeleteServerGroup works on a group with members too, which then are in none.
func (c *Connection) DeleteServerGroup(ctx context.Context, id string) error {
	return c.remove(ctx, nova("to delete the server group", api.InstanceDeleteFailedReason, "server_group", pathOf("os-server-groups", id)))
}
