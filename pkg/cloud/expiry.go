package cloud

import (
	"context"
	"net/http"
	"time"

	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Expiry is when the credentials run out, or zero for never. For an application credential it is known only after LearnExpiry.
func (c *Connection) Expiry() (at time.Time, known bool) {
	a := c.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.expiry != nil {
		return *a.expiry, true
	}
	return time.Time{}, a.current != nil && a.current.credentialID == ""
}

// LearnExpiry reads the application credential, since a token does not show its expiry. Keystone lets nobody change that.
func (c *Connection) LearnExpiry(ctx context.Context) error {
	s, err := c.account.session(ctx)
	if err != nil || s.credentialID == "" {
		return err
	}
	credential, err := one[struct {
		ExpiresAt string `json:"expires_at"`
	}](ctx, c, request{
		Call:     cause.Call{Service: cause.Keystone, What: "to show the application credential"},
		resource: "application_credential", verb: "get", method: http.MethodGet,
		path:    pathOf(pathOf("users", s.userID)+"/application_credentials", s.credentialID),
		secrets: []string{s.credentialID},
	}, "application_credential")
	if err != nil {
		return err
	}
	c.account.mu.Lock()
	defer c.account.mu.Unlock()
	c.account.expiry = ptr.To(parseExpiry(credential.ExpiresAt))
	return nil
}

// Expiring is the notice for credentials, by the name of their Secret or identity, that run out soon.
func Expiring(identity string, at time.Time) *cause.Cause {
	return cause.New(api.CredentialsExpiringReason, "The application credential in %q expires at %s", identity, at.UTC().Format(time.RFC3339))
}
