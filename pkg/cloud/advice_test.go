package cloud

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

func wantCause(t *testing.T, why *cause.Cause, reason, words string) {
	t.Helper()
	if why == nil || why.Reason != reason || !strings.Contains(why.Message, words) || strings.Contains(why.Message, "hunter") {
		t.Errorf("got %v, want %s with %q", why, reason, words)
	}
}

func TestWhatTheManagerCannotUseIsNamed(t *testing.T) {
	withoutPassword := edited("password: hunter2-secret", "access_token: hunter2-secret")
	withoutURL := edited("      auth_url: https://keystone.test:5000/v3\n", "")
	for content, want := range map[string]string{
		withoutPassword + "    auth_type: v3oidcaccesstoken\n":                      `auth_type "v3oidcaccesstoken" is not supported`,
		edited(`user_domain_name: "Default"`, "") + "    auth_type: v3oidcpassword": `auth_type "v3oidcpassword" is not supported`,
		withoutPassword + "    auth_type: hunter2-secret\n":                         "its auth_type is not supported",
		withoutURL + "    profile: vexxhost\n":                                      "auth.auth_url is missing, and its profile is not read",
		withoutURL + "    cloud: vexxhost\n":                                        "its profile is not read",
	} {
		_, why := parse(content, "")
		wantCause(t, why, api.CredentialsInvalidReason, want)
	}
}

// Stock sends such an entry's password to Keystone, which may know it.
func TestAnUnsupportedAuthTypeIsNamedWhenItsPasswordIsRejected(t *testing.T) {
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer keystone.Close()
	creds, why := parse(edited("https://keystone.test:5000", keystone.URL)+"    auth_type: v3oidcpassword\n    profile: vexxhost\n", "")
	if why != nil {
		t.Fatal(why)
	}
	_, err := NewPool(DefaultOptions()).Connect(t.Context(), creds)
	wantCause(t, cause.Of(err), api.AuthenticationFailedReason, `auth_type "v3oidcpassword" is not supported`)
}

func TestAProxyThatRefusesIsNamed(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer proxy.Close()
	creds, _ := parse(edited("keystone.test:5000", "127.0.0.1:1"), "")
	pool := NewPool(DefaultOptions())
	// The environment's proxy is never used for loopback.
	pool.account(creds).network.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()})

	_, err := pool.Connect(t.Context(), creds)

	wantCause(t, cause.Of(err), api.CloudUnreachableReason, "Keystone cannot be reached: the manager's proxy refuses the connection with HTTP 403 (Forbidden)")
}

func TestHugeHeadersAreRefused(t *testing.T) {
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Padding", strings.Repeat("x", 1<<20)) }))
	defer keystone.Close()
	creds, _ := parse(edited("https://keystone.test:5000", keystone.URL), "")
	_, err := NewPool(DefaultOptions()).Connect(t.Context(), creds)
	wantCause(t, cause.Of(err), api.CloudUnreachableReason, "headers exceeded 131072 bytes")
}

func TestCircuitsDoNotGrowWithTheHostsThatACloudNames(t *testing.T) {
	g := NewPool(DefaultOptions()).gate(tenancy{})
	for i := range 4 * maxCircuits {
		if _, _, err := g.admit(circuitKey{host: strconv.Itoa(i)}); err != nil || len(g.circuits) > maxCircuits {
			t.Fatalf("%d circuits: %v", len(g.circuits), err)
		}
	}
}

func TestAHugeCAIsRefused(t *testing.T) {
	secret := &corev1.Secret{Data: map[string][]byte{"clouds.yaml": []byte(horizon), "cacert": make([]byte, 600<<10)}}
	_, why := ParseCredentials(secret, infrav1.OpenStackIdentityReference{CloudName: "openstack"}, nil)
	wantCause(t, why, api.CredentialsInvalidReason, "the limit is 512 KiB")
}
