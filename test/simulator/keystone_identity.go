package simulator

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
)

// roleNames lists the roles. Each of the first three implies the next ones of those.
var roleNames = []string{"admin", "member", "reader", "load-balancer_member"}

func roleRef(name string) namedRef { return namedRef{ID: digest(name)[:32], Name: name} }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

type user struct {
	resource
	DomainID         string `json:"domain_id"`
	DefaultProjectID string `json:"default_project_id,omitempty"`
	Enabled          bool   `json:"enabled"`

	password string
	grants   map[*Project][]string
}

func (u *user) grant(p *Project, roles ...string) { u.grants[p] = append(u.grants[p], roles...) }

func (u *user) rolesIn(p *Project) []string {
	roles := slices.Clone(u.grants[p])
	for i, role := range roleNames[:2] {
		if slices.Contains(roles, role) {
			roles = append(roles, roleNames[i+1])
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

func (c *Cloud) addUser(name, password string) *user {
	u := &user{resource: c.newResource(nil, name), DomainID: defaultDomain.ID, Enabled: true, password: password, grants: map[*Project][]string{}}
	u.ID = hexID()
	return c.users.add(u)
}

func (c *Cloud) addProject(name string) *Project {
	p := &Project{resource: c.newResource(nil, name), cloud: c, enabled: true, settings: c.defaults}
	p.ID = hexID()
	return c.projects.add(p)
}

type projectView struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Description string `json:"description"`
	DomainID    string `json:"domain_id"`
	Enabled     bool   `json:"enabled"`
}

func (p *Project) view() projectView {
	return projectView{p.ID, p.Name, p.description, defaultDomain.ID, p.enabled}
}

// identityChange is the body that creates or updates a project or a user.
type identityChange struct {
	Name, Description, Password *string
	Enabled                     *bool
	DefaultProjectID            *string `json:"default_project_id"`
}

func identityRoutes() routes {
	all := routes{
		"GET /v3/domains": func(*call) *reply { return wrapped(http.StatusOK, "domains", []*namedRef{defaultDomain}) },
		"GET /v3/roles": func(c *call) *reply {
			names := slices.DeleteFunc(slices.Clone(roleNames), func(name string) bool { return c.query.Has("name") && c.query.Get("name") != name })
			return wrapped(http.StatusOK, "roles", convert(names, roleRef))
		},
		"GET /v3/projects": func(c *call) *reply {
			return wrapped(http.StatusOK, "projects", convert(search(c, &c.projects), (*Project).view))
		},
		"POST /v3/projects":        (*call).createProject,
		"GET /v3/projects/{id}":    withProject(func(_ *call, p *Project) *reply { return wrapped(http.StatusOK, "project", p.view()) }),
		"PATCH /v3/projects/{id}":  withProject((*call).updateProject),
		"DELETE /v3/projects/{id}": withProject((*call).deleteProject),
		"GET /v3/users":            func(c *call) *reply { return wrapped(http.StatusOK, "users", search(c, &c.users)) },
		"POST /v3/users":           (*call).createUser,
		"GET /v3/users/{user}":     withUser(func(_ *call, u *user) *reply { return wrapped(http.StatusOK, "user", u) }),
		"PATCH /v3/users/{user}":   withUser((*call).updateUser),
		"DELETE /v3/users/{user}":  withUser((*call).deleteUser),

		"PUT /v3/projects/{id}/users/{user}/roles/{role}":    withProject((*call).changeGrant),
		"DELETE /v3/projects/{id}/users/{user}/roles/{role}": withProject((*call).changeGrant),
	}
	for pattern, handle := range all {
		all[pattern] = func(c *call) *reply {
			if !c.isAdmin() {
				return notAuthorized()
			}
			return handle(c)
		}
	}
	return all
}

func notAuthorized() *reply {
	return keystoneError(http.StatusForbidden, "You are not authorized to perform the requested action.")
}

func withProject(handle func(*call, *Project) *reply) handler {
	return func(c *call) *reply {
		p, ok := c.projects.byID[c.id()]
		if !ok {
			return keystoneError(http.StatusNotFound, "Could not find project: %s.", c.id())
		}
		return handle(c, p)
	}
}

func withUser(handle func(*call, *user) *reply) handler {
	return func(c *call) *reply {
		u, ok := c.users.byID[c.req.PathValue("user")]
		if !ok {
			return keystoneError(http.StatusNotFound, "Could not find user: %s.", c.req.PathValue("user"))
		}
		return handle(c, u)
	}
}

// decodeNew reads the request for a project or user, whose name must be free.
func decodeNew[T row](c *call, kind string, t *table[T]) (identityChange, *reply) {
	var change identityChange
	if refusal := decode(c, kind, &change); refusal != nil {
		return change, refusal
	}
	if change.Name == nil {
		return change, c.invalid("'name' is a required property")
	}
	if len(t.named(*change.Name)) > 0 {
		return change, keystoneError(http.StatusConflict, "Conflict occurred attempting to store %s - Duplicate entry found with name %s.", kind, *change.Name)
	}
	return change, nil
}

func (c *call) createProject() *reply {
	change, refusal := decodeNew(c, "project", &c.projects)
	if refusal != nil {
		return refusal
	}
	p := c.addProject(*change.Name)
	assign(&p.description, change.Description)
	assign(&p.enabled, change.Enabled)
	return wrapped(http.StatusCreated, "project", p.view())
}

func (c *call) updateProject(p *Project) *reply {
	var change identityChange
	if refusal := decode(c, "project", &change); refusal != nil {
		return refusal
	}
	c.projects.change(p, func() { assign(&p.Name, change.Name) })
	assign(&p.description, change.Description)
	assign(&p.enabled, change.Enabled)
	c.revokeTokens(func(t *token) bool { return t.project == p && !p.enabled })
	return wrapped(http.StatusOK, "project", p.view())
}

// deleteProject leaves the project's resources behind, as Keystone does.
func (c *call) deleteProject(p *Project) *reply {
	c.projects.remove(p)
	c.revokeTokens(func(t *token) bool { return t.project == p })
	return done(http.StatusNoContent)
}

func (c *call) createUser() *reply {
	change, refusal := decodeNew(c, "user", &c.users)
	if refusal != nil {
		return refusal
	}
	u := c.addUser(*change.Name, hexID())
	u.apply(change)
	return wrapped(http.StatusCreated, "user", u)
}

func (u *user) apply(change identityChange) {
	assign(&u.Name, change.Name)
	assign(&u.password, change.Password)
	assign(&u.Enabled, change.Enabled)
	assign(&u.DefaultProjectID, change.DefaultProjectID)
}

func (c *call) updateUser(u *user) *reply {
	var change identityChange
	if refusal := decode(c, "user", &change); refusal != nil {
		return refusal
	}
	c.users.change(u, func() { u.apply(change) })
	c.revokeTokens(func(t *token) bool { return t.user == u && (change.Password != nil || !u.Enabled) })
	return wrapped(http.StatusOK, "user", u)
}

func (c *call) deleteUser(u *user) *reply {
	c.users.remove(u)
	for _, credential := range c.credentials.of(u.ID) {
		c.credentials.remove(credential)
	}
	c.revokeTokens(func(t *token) bool { return t.user == u })
	return done(http.StatusNoContent)
}

func (c *call) changeGrant(p *Project) *reply {
	i := slices.IndexFunc(roleNames, func(name string) bool { return roleRef(name).ID == c.req.PathValue("role") })
	if i < 0 {
		return keystoneError(http.StatusNotFound, "Could not find role: %s.", c.req.PathValue("role"))
	}
	return withUser(func(c *call, u *user) *reply {
		if c.req.Method == http.MethodPut {
			u.grant(p, roleNames[i])
		} else {
			u.grants[p] = without(u.grants[p], roleNames[i])
			c.revokeTokens(func(t *token) bool { return t.user == u && t.project == p })
		}
		return done(http.StatusNoContent)
	})(c)
}
