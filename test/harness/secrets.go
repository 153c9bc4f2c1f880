package harness

import (
	"net/http"
	"slices"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// CloudsYAML returns a clouds.yaml that reaches the project through the proxy, after some edits to its entry.
func (s *Scenario) CloudsYAML(edits ...func(*clientconfig.Cloud)) []byte {
	s.T.Helper()
	entry := s.Project.Entry(s.Proxy.AuthURL())
	for _, edit := range edits {
		edit(&entry)
	}
	content, err := tenant.CloudsYAML(fixture.CloudName, entry)
	s.Must(err)
	return content
}

// CredentialsSecret returns a Secret to create.
func (s *Scenario) CredentialsSecret(name string, cloudsYAML []byte) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: s.Meta(name), Data: map[string][]byte{"clouds.yaml": cloudsYAML}}
	if s.setup.tls {
		secret.Data["cacert"] = s.Proxy.CACert()
	}
	return secret
}

// SetCredentials replaces the clouds.yaml that the cluster uses.
func (s *Scenario) SetCredentials(cloudsYAML []byte) {
	s.T.Helper()
	secret := &corev1.Secret{ObjectMeta: s.Meta(fixture.CredentialsName)}
	s.Patch(secret, func() { secret.Data["clouds.yaml"] = cloudsYAML })
}

// BootstrapSecret returns a Secret to create, and has the checker look for its data in the wrong places.
func (s *Scenario) BootstrapSecret(name, data string) *corev1.Secret {
	s.Secret(data)
	return &corev1.Secret{ObjectMeta: s.Meta(name), Data: map[string][]byte{"value": []byte(data)}}
}

// Secret adds to the values that must reach no object, Event or log.
func (s *Scenario) Secret(value string) {
	s.secretsMu.Lock()
	defer s.secretsMu.Unlock()
	if !slices.Contains(s.secrets, value) {
		s.secrets = append(s.secrets, value)
	}
}

// tokenSpy adds the tokens that Keystone issues to a scenario's secrets.
type tokenSpy struct {
	next     http.RoundTripper
	scenario *Scenario
}

func (spy tokenSpy) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := spy.next.RoundTrip(request)
	if err == nil {
		if token := response.Header.Get("X-Subject-Token"); token != "" {
			spy.scenario.Secret(token)
		}
	}
	return response, err
}
