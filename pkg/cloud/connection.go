package cloud

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/version"
	"github.com/capo-candor/candor/pkg/cause"
)

var userAgent = "cluster-api-provider-openstack/" + version.Upstream() + " candor/" + version.Candor

// Connection reaches one project in one region. It is safe for concurrent use.
type Connection struct {
	ProjectID string
	Region    string

	account *account
	place   place
	gate    *gate

	lookups    memo[any]
	images     memo[*Image]
	extraSpecs memo[map[string]string]
	extensions sync.Map
	accepted   atomic.Pointer[time.Time]
}

func (a *account) connect(ctx context.Context, creds *Credentials, gateOf func(tenancy) *gate) (*Connection, error) {
	s, err := a.session(ctx)
	if err != nil {
		return nil, err
	}
	at, err := s.place(creds)
	if err != nil {
		a.refreshCatalog(s)
		return nil, err
	}
	regional := gateOf(tenancy{site{creds.cloud(), at.region}, s.projectID})
	a.mu.Lock()
	defer a.mu.Unlock()
	// A project that is deleted and made again under its name has a new ID.
	if known := a.connections[at]; known == nil || known.ProjectID != s.projectID {
		maps.DeleteFunc(a.connections, func(old place, _ *Connection) bool { return !s.offers(old) })
		a.connections[at] = &Connection{ProjectID: s.projectID, Region: at.region, account: a, place: at, gate: regional}
	}
	return a.connections[at], nil
}

// refreshCatalog brings the next login forward, since only a login shows a new endpoint.
func (a *account) refreshCatalog(s *session) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if soon := time.Now().Add(a.options.ReloginDelay); a.current == s && soon.Before(s.renewAt) {
		hastened := *s
		hastened.renewAt = soon
		a.current = &hastened
	}
}

// Route is equal for connections that reach one project through the same endpoints.
type Route struct {
	origin  origin
	place   place
	project string
}

// Route tells which connections see the same servers and fail together, their credentials aside.
func (c *Connection) Route() Route { return Route{c.account.creds.origin(), c.place, c.ProjectID} }

// SlowAfter is how long an answer may take before it is called slow.
func (c *Connection) SlowAfter() time.Duration { return c.account.options.SlowAfter }

// Concurrency is how many of the project's requests may be in flight.
func (c *Connection) Concurrency() int { return c.account.options.Concurrency }

// Now is the time on a service's clock.
func (c *Connection) Now(service cause.Service) time.Time { return c.gate.now(service) }

// LastAccepted is when a service last did as these credentials asked. It is zero if none has.
func (c *Connection) LastAccepted() time.Time { return ptr.Deref(c.accepted.Load(), time.Time{}) }

// Client returns a gophercloud client whose requests carry the token and obey the cloud's limits.
func (c *Connection) Client(ctx context.Context, service cause.Service) (*gophercloud.ServiceClient, error) {
	return c.client(ctx, service, classRead)
}

func (c *Connection) client(ctx context.Context, service cause.Service, reads class) (*gophercloud.ServiceClient, error) {
	provider, err := c.provider(ctx, service, reads)
	if err != nil {
		return nil, err
	}
	return services[service].client(provider, gophercloud.EndpointOpts{})
}

func (c *Connection) provider(ctx context.Context, service cause.Service, reads class) (*gophercloud.ProviderClient, error) {
	s, err := c.account.session(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, err := s.endpoint(service, c.place)
	if err != nil {
		c.account.refreshCatalog(s)
		return nil, err
	}
	provider := &gophercloud.ProviderClient{EndpointLocator: func(gophercloud.EndpointOpts) (string, error) { return endpoint, nil }}
	provider.UserAgent.Prepend(userAgent)
	provider.HTTPClient.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		return c.send(service, classOf(req, reads), req)
	})
	return provider, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func classOf(req *http.Request, reads class) class {
	if req.Method == http.MethodGet || reads == classConsole {
		return reads
	}
	return classWrite
}

// send repeats a request once if its token is refused, which is safe: a 401 means that nothing was done.
func (c *Connection) send(service cause.Service, kind class, req *http.Request) (*http.Response, error) {
	for first := true; ; first = false {
		s, err := c.account.session(req.Context())
		if err != nil {
			return nil, err
		}
		if s.projectID != c.ProjectID {
			return nil, WrongLocation(Location{Project: s.projectID, Region: c.Region}, c.Location())
		}
		attempt := req.Clone(req.Context())
		attempt.Header.Set("X-Auth-Token", s.token)
		if !first && req.GetBody != nil {
			if attempt.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		resp, err := c.gate.send(c.account.network, service, kind, attempt)
		if err == nil && resp.StatusCode < http.StatusMultipleChoices {
			c.accepted.Store(ptr.To(time.Now()))
		}
		if err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
		if !first {
			c.account.keepToken()
		}
		switch {
		case first && c.account.discard(s):
		case s.hasAccessRules:
			return nil, outsideAccessRules(service, req)
		default:
			return resp, nil
		}
	}
}

var idInPath = regexp.MustCompile(`[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}`)

// outsideAccessRules words the call as an access rule would. The service answers it just as it does an expired token.
func outsideAccessRules(service cause.Service, req *http.Request) *cause.Cause {
	return cause.New(api.AccessRuleMissingReason, "%s refuses a call that the application credential's access rules must allow: service %s, method %s, path %s",
		service, services[service].types[0], req.Method, idInPath.ReplaceAllString(req.URL.Path, "*"))
}
