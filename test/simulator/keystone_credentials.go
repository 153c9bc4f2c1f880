package simulator

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

type applicationCredential struct {
	resource
	ProjectID string   `json:"project_id"`
	ExpiresAt nullable `json:"expires_at"`
	// Secret is shown once, on creation.
	Secret      string       `json:"secret,omitempty"`
	AccessRules []accessRule `json:"access_rules,omitempty"`

	secret  string
	user    *user
	expires time.Time
}

type accessRule struct {
	Service string `json:"service"`
	Method  string `json:"method"`
	Path    string `json:"path"`
}

var pathWildcards = strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]+")

// allows is true of every call for a token without access rules.
func (t *token) allows(c *call) bool {
	if t.credential == nil || len(t.credential.AccessRules) == 0 {
		return true
	}
	service := c.service
	if service == cinder {
		service = "volumev3"
	}
	return slices.ContainsFunc(t.credential.AccessRules, func(rule accessRule) bool {
		path := regexp.MustCompile("^" + pathWildcards.Replace(regexp.QuoteMeta(rule.Path)) + "$")
		return rule.Service == service && rule.Method == c.req.Method && path.MatchString(c.path)
	})
}

func credentialRoutes() routes {
	const path = " /v3/users/{user}/application_credentials"
	own := func(handle func(*call, *user) *reply) handler {
		return withUser(func(c *call, u *user) *reply {
			if c.token.user != u && !c.isAdmin() {
				return notAuthorized()
			}
			return handle(c, u)
		})
	}
	return routes{
		"POST" + path: own((*call).createCredential),
		"GET" + path: own(func(c *call, u *user) *reply {
			return wrapped(http.StatusOK, "application_credentials", orEmpty(c.credentials.of(u.ID)))
		}),
		"GET" + path + "/{id}": own(func(c *call, u *user) *reply {
			credential, ok := c.credentials.byProject[u.ID][c.id()]
			if !ok {
				return credentialNotFound(c.id())
			}
			return wrapped(http.StatusOK, "application_credential", credential)
		}),
		"DELETE" + path + "/{id}": own(func(c *call, u *user) *reply {
			credential, ok := c.credentials.byProject[u.ID][c.id()]
			if !ok {
				return credentialNotFound(c.id())
			}
			c.credentials.remove(credential)
			c.revokeTokens(func(t *token) bool { return t.credential == credential })
			return done(http.StatusNoContent)
		}),
	}
}

func credentialNotFound(id string) *reply {
	return keystoneError(http.StatusNotFound, "Could not find Application Credential: %s.", id)
}

func (c *call) createCredential(u *user) *reply {
	var asked applicationCredential
	if refusal := decode(c, "application_credential", &asked); refusal != nil {
		return refusal
	}
	if c.token.user != u || c.project == nil {
		return notAuthorized()
	}
	credential := &applicationCredential{
		resource: c.newResource(c.project, asked.Name), ProjectID: c.project.ID, AccessRules: asked.AccessRules,
		secret: cmp.Or(asked.Secret, hexID()+hexID()), user: u,
	}
	credential.ID, credential.projectID = hexID(), u.ID
	if asked.ExpiresAt != "" {
		var err error
		if credential.expires, err = time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(string(asked.ExpiresAt), "Z")); err != nil {
			return c.invalid("Timestamp not in expected format.")
		}
		credential.ExpiresAt = nullable(credential.expires.Format(zonelessLayout))
	}
	shown := *c.credentials.add(credential)
	shown.Secret = credential.secret
	return wrapped(http.StatusCreated, "application_credential", shown)
}

func (c *call) identifyByCredential(auth *authRequest, t *token) *reply {
	asked := auth.Identity.Credential
	credential := c.credentials.byID[asked.ID]
	if asked.ID == "" {
		owner, _ := resolve(&c.users, asked.User)
		for _, candidate := range c.credentials.named(asked.Name) {
			if candidate.user == owner {
				credential = candidate
			}
		}
	}
	switch {
	case credential == nil && asked.ID != "":
		return credentialNotFound(asked.ID)
	case credential == nil || credential.secret != asked.Secret || (!credential.expires.IsZero() && c.now.After(credential.expires)):
		return unauthorized()
	case !credential.owner.enabled:
		return keystoneError(http.StatusNotFound, "Unable to validate token because project %s is disabled", credential.ProjectID)
	}
	t.user, t.project, t.credential = credential.user, credential.owner, credential
	return nil
}
