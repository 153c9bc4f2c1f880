package scenarios

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// withSecret stores a clouds.yaml under a name, and returns the option that makes a machine use it.
func withSecret(s *harness.Scenario, name, cloudsYAML string) harness.MachineOption {
	s.T.Helper()
	s.Create(s.CredentialsSecret(name, []byte(cloudsYAML)))
	return harness.Credentials(fixture.Identity(name))
}

// newApplicationCredential returns its ID, and a clouds.yaml in the form of Horizon's download.
func newApplicationCredential(s *harness.Scenario) (id, cloudsYAML string) {
	s.T.Helper()
	credential, err := s.Project.CreateApplicationCredential(s.Ctx, nil)
	s.Must(err)
	s.Secret(credential.Secret)
	return credential.ID, fmt.Sprintf(`# Save this file as clouds.yaml.

clouds:
  openstack:

    auth:

      auth_url: %s

      application_credential_id: %q
      application_credential_secret: %q

    region_name: %q

    interface: "public"
    identity_api_version: 3
    auth_type: "v3applicationcredential"
`, s.Proxy.AuthURL(), credential.ID, credential.Secret, s.Project.Region)
}

func wrongPassword(s *harness.Scenario) []byte {
	password := "Wrong-" + rand.Text()
	s.Secret(password)
	return s.CloudsYAML(func(entry *clientconfig.Cloud) { entry.AuthInfo.Password = password })
}

func logins(s *harness.Scenario) faults.Requests {
	return s.Proxy.Requests().Where(faults.Identity, http.MethodPost, "/auth/tokens$")
}

func TestCredentialsAsPeopleSaveThem(t *testing.T) {
	s := harness.New(t, harness.TLS())
	_, horizon := newApplicationCredential(s)
	token := s.Project.Compute.Token()
	s.Secret(token)
	edited := func(edit func(*clientconfig.Cloud)) string { return string(s.CloudsYAML(edit)) }
	files := map[string]string{
		"application-credential": horizon,
		"from-windows":           "\ufeff" + strings.ReplaceAll("# Edited in Notepad\n"+string(s.CloudsYAML()), "\n", "\r\n"),
		"token": edited(func(entry *clientconfig.Cloud) {
			entry.AuthType = clientconfig.AuthV3Token
			entry.AuthInfo = &clientconfig.AuthInfo{AuthURL: s.Proxy.AuthURL(), Token: token, ProjectID: s.Project.ID}
		}),
		"without-v3":     edited(func(entry *clientconfig.Cloud) { entry.AuthInfo.AuthURL = strings.TrimSuffix(s.Proxy.AuthURL(), "/v3") }),
		"trailing-slash": edited(func(entry *clientconfig.Cloud) { entry.AuthInfo.AuthURL += "/" }),
		"regions": edited(func(entry *clientconfig.Cloud) {
			entry.RegionName, entry.Regions = "", []clientconfig.Region{{Name: s.Project.Region}}
		}),
	}

	for name, content := range files {
		s.Machine(name, withSecret(s, name, content))
	}
	unverified := s.CredentialsSecret("unverified", s.CloudsYAML(func(entry *clientconfig.Cloud) { entry.Verify = ptr.To(false) }))
	delete(unverified.Data, "cacert")
	s.Create(unverified)

	s.Machine(unverified.Name, harness.Credentials(fixture.Identity(unverified.Name))).Ready()
	for name := range files {
		s.Existing(name).Ready().Has(api.AuthenticatedCondition, corev1.ConditionTrue, "")
	}
}

// The checker makes sure that no message quotes the password beside the mistake.
func TestMistakesInCredentialsAreNamed(t *testing.T) {
	s := harness.New(t)
	good := string(s.CloudsYAML())
	misnamed := fixture.Identity(fixture.CredentialsName)
	misnamed.CloudName = "production"
	noKey := &corev1.Secret{ObjectMeta: s.Meta("no-key"), StringData: map[string]string{"cloud.yml": good}}
	s.Create(noKey)
	cases := []struct {
		option harness.MachineOption
		texts  []string
	}{
		{harness.Credentials(misnamed), []string{`"production"`, `"` + fixture.CloudName + `"`}},
		{harness.Credentials(fixture.Identity(noKey.Name)), []string{`"no-key"`, "clouds.yaml", "cloud.yml"}},
		{withSecret(s, "broken", strings.Replace(good, "password: ", "password: *", 1)), []string{`"broken"`, "cannot be read"}},
		{withSecret(s, "no-password", string(s.CloudsYAML(func(entry *clientconfig.Cloud) { entry.AuthInfo.Password = "" }))), []string{"auth.password"}},
	}

	for i, c := range cases {
		s.Machine(fmt.Sprint("worker", i), c.option)
	}

	for i, c := range cases {
		s.Existing(fmt.Sprint("worker", i)).Says(api.CredentialsInvalidReason, c.texts...).
			Has(api.AuthenticatedCondition, corev1.ConditionFalse, api.CredentialsInvalidReason).NeverFailed()
	}
}

// No retry comes in this manager's lifetime, so only the Secret's change can wake the machines.
func wrongPasswordIsCorrected(s *harness.Scenario) {
	s.SetCredentials(wrongPassword(s))
	machines := workers(s, 3)
	for _, m := range machines {
		m.Says(api.AuthenticationFailedReason, "Keystone", "requires authentication").
			Has(api.AuthenticatedCondition, corev1.ConditionFalse, api.AuthenticationFailedReason)
	}
	// Each wrong try counts towards locking the account.
	rejected := 0
	for _, login := range logins(s) {
		if login.Status == http.StatusUnauthorized {
			rejected++
		}
	}
	harness.Equal(s, "rejected logins", rejected, 1)

	s.SetCredentials(s.CloudsYAML())
	for _, m := range machines {
		m.Ready().NeverFailed()
	}
}

// As above, the deletion finishes only if the Secret's return wakes it.
func secretIsRestoredDuringADeletion(s *harness.Scenario) {
	m := s.Machine("worker").Ready()

	s.Delete(s.CredentialsSecret(fixture.CredentialsName, nil))
	neverLapsed(s, m.Has(api.AuthenticatedCondition, corev1.ConditionFalse, api.CredentialsNotFoundReason))
	m.Delete().Says(api.CredentialsNotFoundReason, `"`+fixture.CredentialsName+`"`)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})

	s.Create(s.CredentialsSecret(fixture.CredentialsName, s.CloudsYAML()))
	m.Gone()
}

func TestApplicationCredentialIsDeleted(t *testing.T) {
	s := harness.New(t)
	id, cloudsYAML := newApplicationCredential(s)
	s.SetCredentials([]byte(cloudsYAML))
	running := s.Machine("running").Ready()

	s.Must(applicationcredentials.Delete(s.Ctx, s.Project.Identity, s.Project.UserID, id).ExtractErr())
	// A real Nova answers so only after five minutes, when its cache of tokens runs out.
	refusal := s.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.Answer(http.StatusUnauthorized,
		`{"error": {"code": 401, "title": "Unauthorized", "message": "The request you have made requires authentication."}}`)})

	const words = "Could not find Application Credential"
	running.Has(api.AuthenticatedCondition, corev1.ConditionFalse, api.AuthenticationFailedReason, words)
	m := s.Machine("new").Says(api.AuthenticationFailedReason, words)

	refusal.Remove()
	s.SetCredentials(s.CloudsYAML())
	m.Ready().NeverFailed()
	neverLapsed(s, running.Has(api.AuthenticatedCondition, corev1.ConditionTrue, ""))
}

func TestTokenExpiresEarly(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real token lasts an hour"))
	m := s.Machine("worker").Ready()
	before := len(logins(s))

	s.Simulated().ExpireTokens()

	s.Eventually("the manager logs in again", func() error { return harness.Differs(len(logins(s)) > before, true) })
	m.StaysReady()
	harness.Equal(s, "Warnings", timesTold(s, m, api.AuthenticationFailedReason), 0)
}

func TestIdentityRefIsRotated(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	_, cloudsYAML := newApplicationCredential(s)
	s.Create(s.CredentialsSecret("rotated", []byte(cloudsYAML)))

	cluster := s.OpenStackCluster()
	s.Patch(cluster, func() { cluster.Spec.IdentityRef = fixture.Identity("rotated") })
	s.Delete(s.CredentialsSecret(fixture.CredentialsName, nil))

	m.StaysReady().Has(api.AuthenticatedCondition, corev1.ConditionTrue, "")
	s.Must(s.Project.StopServer(s.Ctx, m.InstanceID()))
	m.Says(api.InstanceStoppedReason)
	harness.Equal(s, "the OpenStackServer's own identityRef", m.OpenStackServer().Spec.IdentityRef.Name, fixture.CredentialsName)
	m.Delete().Gone()
	projectHolds(s, nil)
}

// anotherProject returns a clouds.yaml that works, but for a project where Nova knows none of the scenario's servers.
func anotherProject(s *harness.Scenario) []byte {
	s.T.Helper()
	other := s.Env.New(s.T, harness.NoCluster())
	cloudsYAML, err := tenant.CloudsYAML(fixture.CloudName, other.Project.Entry(s.Proxy.AuthURL()))
	s.Must(err)
	return cloudsYAML
}

func TestAnotherProjectsCredentials(t *testing.T) {
	s := harness.New(t)
	running, deleted := s.Machine("running"), s.Machine("deleted")
	running.Ready()
	deleted.Ready()
	untouched := noWrites(s)

	s.SetCredentials(anotherProject(s))

	running.Has(api.AuthenticatedCondition, corev1.ConditionFalse, api.WrongProjectReason, s.Project.ID).StaysReady()
	deleted.Delete().Says(api.WrongProjectReason)
	s.Must(untouched())

	s.SetCredentials(s.CloudsYAML())
	deleted.Gone()
	neverLapsed(s, running.Has(api.AuthenticatedCondition, corev1.ConditionTrue, ""))
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
}

// Stock records no project, so Nova's 404 is all that there is to go by.
func TestAnotherProjectsCredentialsForStocksMachine(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	whilePaused(s, m, func() {
		server := m.OpenStackServer()
		s.Patch(server, func() { server.Annotations = nil })
		s.SetCredentials(anotherProject(s))
	})

	m.Has(api.CloudReachableCondition, corev1.ConditionFalse, api.InstanceUnconfirmedReason).StaysReady()

	s.SetCredentials(s.CloudsYAML())
	neverLapsed(s, m.Has(api.CloudReachableCondition, corev1.ConditionTrue, ""))
}
