package cloud

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"golang.org/x/sync/singleflight"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// account keeps one set of credentials logged in.
type account struct {
	creds    *Credentials
	options  *Options
	keystone *gate
	network  http.RoundTripper
	logins   singleflight.Group

	mu      sync.Mutex
	current *session
	// projectID is that of the last login that worked.
	projectID   string
	connections map[place]*Connection
	lastUsed    time.Time
	// failure is the last login's. It answers in Keystone's place until retryAt.
	failure        *cause.Cause
	retryAt        time.Time
	rejectionDelay time.Duration
	// keepTokenUntil stops a service that refuses every token from causing a login per request.
	keepTokenUntil time.Time
	// expiry is nil until Keystone has told it.
	expiry *time.Time
}

type session struct {
	token, projectID   string
	catalog            []tokens.CatalogEntry
	renewAt, expiresAt time.Time
	hasAccessRules     bool
	// credentialID is empty unless the login was with an application credential of the user's.
	userID, credentialID string
}

func (a *account) touch() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastUsed = time.Now()
}

func (a *account) project() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.projectID
}

// gates returns those that the account's requests pass.
func (a *account) gates() []*gate {
	a.mu.Lock()
	defer a.mu.Unlock()
	gates := []*gate{a.keystone}
	for _, connection := range a.connections {
		gates = append(gates, connection.gate)
	}
	return gates
}

func (a *account) idleFor() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.lastUsed)
}

// session returns a token that should work. Its error is a Cause and never a
// Failure, so that Keystone's 404 cannot pass for that of the caller's resource.
func (a *account) session(ctx context.Context) (*session, error) {
	s, due, err := a.remembered()
	if !due {
		return s, err
	}
	if s != nil {
		// The token still works, so nobody waits for a Keystone that may be slow.
		a.logins.DoChan("", func() (any, error) { return a.renew(detached(ctx)) })
		return s, nil
	}
	defer awaiting(ctx, cause.Keystone, a.options.SlowAfter)()
	return shared(ctx, &a.logins, "", a.renew)
}

func (a *account) renew(ctx context.Context) (*session, error) {
	if s, due, err := a.remembered(); !due {
		return s, err
	}
	s, failure := a.login(ctx)
	a.record(s, failure)
	if failure != nil {
		return nil, failure
	}
	return s, nil
}

// remembered returns the session unless it has expired, and whether it is time to log in.
func (a *account) remembered() (s *session, due bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	a.lastUsed = now
	pausing := now.Before(a.retryAt)
	switch {
	case a.current != nil && now.Before(a.current.expiresAt):
		return a.current, !pausing && !now.Before(a.current.renewAt), nil
	case pausing:
		return nil, false, a.failure
	default:
		return nil, true, nil
	}
}

func (a *account) record(s *session, failure *cause.Cause) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failure = failure
	switch {
	case failure == nil:
		a.current, a.projectID, a.retryAt, a.rejectionDelay = s, s.projectID, time.Time{}, 0
	case failure.Entry().Kind == cause.Credentials:
		a.rejectionDelay = min(max(2*a.rejectionDelay, a.options.RejectionMaxDelay/10), a.options.RejectionMaxDelay)
		a.current, a.retryAt = nil, time.Now().Add(a.rejectionDelay)
	default:
		a.retryAt = time.Now().Add(max(failure.After, a.options.LoginRetryDelay))
	}
}

// discard forgets a token that a service refused, and reports whether a new one is worth trying.
func (a *account) discard(refused *session) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.current != refused {
		return true
	}
	if time.Now().Before(a.keepTokenUntil) {
		return false
	}
	a.current = nil
	return true
}

func (a *account) keepToken() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keepTokenUntil = time.Now().Add(a.options.ReloginDelay)
}

// issuedToken is what both creating and validating a token return.
type issuedToken interface {
	ExtractInto(any) error
	ExtractProject() (*tokens.Project, error)
	ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
}

func (a *account) login(ctx context.Context) (*session, *cause.Cause) {
	call := cause.Call{Service: cause.Keystone, What: "the login"}
	auth := a.creds.auth
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err == nil {
		provider.UserAgent.Prepend(userAgent)
		provider.HTTPClient.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			return a.keystone.send(a.network, cause.Keystone, classLogin, req)
		})
		err = openstack.AuthenticateV3(ctx, provider, &auth, gophercloud.EndpointOpts{})
	}
	if err != nil {
		why := cause.Of(translate(call, err, auth.Password, auth.ApplicationCredentialSecret, auth.TokenID))
		if why.Reason == api.AuthenticationFailedReason && a.creds.unsupported != "" {
			why = cause.New(why.Reason, "The login failed, and %s. %s", a.creds.unsupported, why.Text())
		}
		return nil, why
	}

	issued, _ := provider.GetAuthResult().(issuedToken)
	if issued == nil || provider.Token() == "" {
		return nil, cause.Of(malformed(call))
	}
	project, projectErr := issued.ExtractProject()
	catalog, catalogErr := issued.ExtractServiceCatalog()
	var token struct {
		ExpiresAt  string `json:"expires_at"`
		User       struct{ ID string }
		Credential struct {
			ID          string
			AccessRules []struct{} `json:"access_rules"`
		} `json:"application_credential"`
	}
	if errors.Join(projectErr, catalogErr, issued.ExtractInto(&token)) != nil {
		return nil, cause.Of(malformed(call))
	}
	if project == nil || project.ID == "" {
		return nil, cause.New(api.CredentialsInvalidReason, "The credentials are valid but name no project: add auth.project_id or auth.trust_id to clouds.yaml")
	}
	used := slices.DeleteFunc(catalog.Entries, isUnused)
	if err := checkKept(call, []any{project.ID, token.User.ID, token.Credential.ID, used}); err != nil {
		return nil, cause.Of(err)
	}
	life := max(parseExpiry(token.ExpiresAt).Sub(a.keystone.now(cause.Keystone)), time.Minute)
	return &session{
		token: provider.Token(), projectID: project.ID, catalog: slices.Clone(used), hasAccessRules: len(token.Credential.AccessRules) > 0,
		renewAt: time.Now().Add(life * 3 / 4), expiresAt: time.Now().Add(life), userID: token.User.ID, credentialID: token.Credential.ID,
	}, nil
}

// parseExpiry also reads a time without a zone, which Keystone writes in an application credential's last hour.
func parseExpiry(text string) time.Time {
	if expiry, err := time.Parse(time.RFC3339, text); err == nil {
		return expiry
	}
	return ParseTime(text)
}
