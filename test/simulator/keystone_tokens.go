package simulator

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

const zonelessLayout = "2006-01-02T15:04:05.000000"

type token struct {
	id         string
	user       *user
	project    *Project
	credential *applicationCredential
	roles      []string
	methods    []string

	issued, expires time.Time
	revoked         bool
	// trustedUntil is, for each service, the end of its cached validation.
	trustedUntil map[string]time.Time
}

// namedRef selects a user, project or role by ID or by name.
type namedRef struct {
	ID     string    `json:"id"`
	Name   string    `json:"name"`
	Domain *namedRef `json:"domain,omitempty"`
}

var defaultDomain = &namedRef{ID: "default", Name: Domain}

type authRequest struct {
	Identity struct {
		Methods  []string
		Password struct {
			User struct {
				namedRef
				Password string
			}
		}
		Token      reference
		Credential struct {
			ID, Name, Secret string
			User             namedRef
		} `json:"application_credential"`
	}
	Scope *struct {
		Project *namedRef
		Trust   *reference `json:"OS-TRUST:trust"`
	}
}

func tokenRoutes() routes {
	return routes{
		"POST /v3/auth/tokens": (*call).issueToken,
		"GET /v3/auth/tokens": withSubjectToken(func(c *call, t *token) *reply {
			return c.showToken(http.StatusOK, t)
		}),
		"DELETE /v3/auth/tokens": withSubjectToken(func(_ *call, t *token) *reply {
			t.revoked = true
			return done(http.StatusNoContent)
		}),
	}
}

func withSubjectToken(handle func(*call, *token) *reply) handler {
	return func(c *call) *reply {
		t := c.tokens[c.req.Header.Get("X-Subject-Token")]
		if !c.valid(t) {
			return keystoneError(http.StatusNotFound, "Failed to validate token")
		}
		return handle(c, t)
	}
}

func (c *Cloud) valid(t *token) bool { return t != nil && !t.revoked && c.now.Before(t.expires) }

func (c *Cloud) revokeTokens(affected func(*token) bool) {
	for _, t := range c.tokens {
		t.revoked = t.revoked || affected(t)
	}
}

func (c *call) authenticate() *reply {
	if c.service == keystone && c.req.Method == http.MethodPost && c.path == "/v3/auth/tokens" {
		return nil
	}
	t := c.token
	if t == nil || !c.now.Before(t.expires) || (t.project == nil && c.service != keystone) || !t.allows(c) {
		return unauthorized()
	}
	if c.service != keystone && c.now.Before(t.trustedUntil[c.service]) {
		return nil
	}
	if t.revoked {
		return unauthorized()
	}
	t.trustedUntil[c.service] = c.now.Add(c.settings().TokenCacheTime)
	return nil
}

func resolve[T row](t *table[T], ref namedRef) (item T, ok bool) {
	if ref.ID != "" {
		item, ok = t.byID[ref.ID]
		return item, ok
	}
	inDomain := ref.Domain != nil && (ref.Domain.ID == defaultDomain.ID || strings.EqualFold(ref.Domain.Name, Domain))
	if found := t.named(ref.Name); inDomain && len(found) > 0 {
		return found[0], true
	}
	return item, false
}

func (c *call) issueToken() *reply {
	var auth authRequest
	if refusal := decode(c, "auth", &auth); refusal != nil {
		return refusal
	}
	t := &token{id: "gAAAAA" + hexID() + hexID(), methods: auth.Identity.Methods, issued: c.now, trustedUntil: map[string]time.Time{}}
	if refusal := c.identify(&auth, t); refusal != nil {
		return refusal
	}
	if auth.Scope != nil && auth.Scope.Trust != nil {
		trust, ok := c.trusts[auth.Scope.Trust.ID]
		if !ok {
			return keystoneError(http.StatusNotFound, "Could not find trust: %s.", auth.Scope.Trust.ID)
		}
		if trust.trustee != t.user {
			return notAuthorized()
		}
		t.user, t.project = trust.trustor, trust.project
	} else if t.credential == nil && auth.Scope != nil && auth.Scope.Project != nil {
		var ok bool
		if t.project, ok = resolve(&c.projects, *auth.Scope.Project); !ok || !t.project.enabled {
			return unauthorized()
		}
	} else if t.credential == nil {
		t.project = c.projects.byID[t.user.DefaultProjectID]
	}
	if t.project != nil {
		if t.roles = t.user.rolesIn(t.project); len(t.roles) == 0 {
			return unauthorized()
		}
	}
	if !t.user.Enabled {
		return unauthorized()
	}
	c.project = t.project
	if t.expires.IsZero() {
		t.expires = c.now.Add(cmp.Or(c.settings().TokenLifetime, time.Hour))
	}
	if t.credential != nil && !t.credential.expires.IsZero() && t.credential.expires.Before(t.expires) {
		t.expires = t.credential.expires
	}
	c.tokens[t.id] = t
	return c.showToken(http.StatusCreated, t)
}

// identify fills in whose token it is.
func (c *call) identify(auth *authRequest, t *token) *reply {
	switch identity := auth.Identity; {
	case slices.Contains(identity.Methods, "application_credential"):
		return c.identifyByCredential(auth, t)
	case slices.Contains(identity.Methods, "token"):
		parent := c.tokens[identity.Token.ID]
		if !c.valid(parent) {
			return keystoneError(http.StatusNotFound, "Failed to validate token")
		}
		t.user, t.expires = parent.user, parent.expires
	default:
		found, ok := resolve(&c.users, identity.Password.User.namedRef)
		if !ok || found.password != identity.Password.User.Password {
			return unauthorized()
		}
		t.user = found
	}
	return nil
}

type catalogEntry struct {
	Type      string     `json:"type"`
	Name      string     `json:"name"`
	Endpoints []endpoint `json:"endpoints"`
}

type endpoint struct {
	Interface string `json:"interface"`
	Region    string `json:"region"`
	RegionID  string `json:"region_id"`
	URL       string `json:"url"`
}

func (c *call) showToken(status int, t *token) *reply {
	const layout = zonelessLayout + "Z"
	skew := c.settings().ClockSkew
	view := struct {
		Methods    []string       `json:"methods"`
		User       namedRef       `json:"user"`
		Project    *namedRef      `json:"project,omitempty"`
		Roles      []namedRef     `json:"roles,omitempty"`
		IssuedAt   string         `json:"issued_at"`
		ExpiresAt  string         `json:"expires_at"`
		Catalog    []catalogEntry `json:"catalog,omitempty"`
		Credential map[string]any `json:"application_credential,omitempty"`
	}{
		Methods: t.methods, User: namedRef{t.user.ID, t.user.Name, defaultDomain}, Roles: convert(t.roles, roleRef),
		IssuedAt: t.issued.Add(skew).UTC().Format(layout), ExpiresAt: t.expires.Add(skew).UTC().Format(layout),
	}
	if t.project != nil {
		view.Project, view.Catalog = &namedRef{t.project.ID, t.project.Name, defaultDomain}, c.catalog(t.project)
	}
	if t.credential != nil {
		view.Credential = map[string]any{"id": t.credential.ID, "name": t.credential.Name}
		if t.expires.Equal(t.credential.expires) {
			view.ExpiresAt = pythonTime(t.expires.Add(skew))
		}
		if rules := t.credential.AccessRules; len(rules) > 0 {
			view.Credential["access_rules"] = rules
		}
	}
	c.header.Set("X-Subject-Token", t.id)
	return wrapped(status, "token", view)
}

// pythonTime is how Keystone writes the end of a token that its credential cuts short: without a zone.
func pythonTime(t time.Time) string {
	return strings.TrimSuffix(t.UTC().Format(zonelessLayout), ".000000")
}

func (c *call) catalog(p *Project) []catalogEntry {
	entry := func(kind, name, service, path string) catalogEntry {
		e := catalogEntry{Type: kind, Name: name}
		for _, r := range c.regions {
			url := c.origin + "/" + service + "~" + r.name + path
			if service == keystone {
				url = AuthURL(c.origin)
			}
			e.Endpoints = append(e.Endpoints, endpoint{"public", r.name, r.name, url}, endpoint{"internal", r.name, r.name, url})
		}
		return e
	}
	return []catalogEntry{
		entry("identity", "keystone", keystone, ""), entry("compute", "nova", nova, "/v2.1"),
		entry("image", "glance", glance, ""), entry("network", "neutron", neutron, ""),
		entry("volumev3", "cinderv3", cinder, "/v3/"+p.ID), entry("load-balancer", "octavia", octavia, ""),
	}
}
