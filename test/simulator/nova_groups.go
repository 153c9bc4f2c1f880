package simulator

import "net/http"

type serverGroup struct {
	resource
	// Policies is the form before microversion 2.64, and Policy the one since.
	Policies  []string `json:"policies"`
	Policy    string   `json:"policy"`
	Members   []string `json:"members"`
	ProjectID string   `json:"project_id"`
}

// liveMembers leaves out the deleted ones, which count for neither the quota nor the scheduler.
func (r *region) liveMembers(g *serverGroup) (members []*server) {
	for _, id := range g.Members {
		if member := r.servers.byID[id]; member != nil && member.deleted.IsZero() {
			members = append(members, member)
		}
	}
	return members
}

var groupKind = kind[*serverGroup]{
	"/v2.1/os-server-groups", "server_group", "server_groups", func(r *region) *table[*serverGroup] { return &r.groups },
	func(id string) *reply { return itemNotFound("Instance group %s could not be found.", id) },
}

func serverGroupRoutes() routes {
	all := groupKind.routes((*call).createServerGroup, nil, func(c *call, g *serverGroup) *reply {
		c.groups.remove(g)
		return done(http.StatusNoContent)
	})
	all["GET "+groupKind.path] = func(c *call) *reply {
		return wrapped(http.StatusOK, groupKind.plural, orEmpty(c.groups.of(c.project.ID)))
	}
	return all
}

func (c *call) createServerGroup() *reply {
	var g serverGroup
	if refusal := decode(c, groupKind.singular, &g); refusal != nil {
		return refusal
	}
	if len(g.Policies) > 0 {
		g.Policy = g.Policies[0]
	}
	if g.Policy == "" {
		return badRequest("Invalid input for field/attribute server_group. 'policies' is a required property")
	}
	if c.limits(nova, c.project.ID).exceeds("server_groups", c.groups.count(c.project.ID)+1) {
		return novaError(http.StatusForbidden, "Quota exceeded, too many server groups.")
	}
	g.resource, g.ProjectID = c.newResource(c.project, g.Name), c.project.ID
	g.Policies, g.Members = []string{g.Policy}, []string{}
	return groupKind.show(http.StatusOK, c.groups.add(&g))
}
