package cloud

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// horizon is laid out as the dashboard's download is, with the password added.
const horizon = `# Put your password in the "auth" section.
clouds:
  openstack:
    auth:
      auth_url: https://keystone.test:5000/v3
      username: "ops"
      password: hunter2-secret
      project_id: 4f1c
      project_name: "prod"
      user_domain_name: "Default"
    region_name: "RegionOne"
    interface: "public"
    identity_api_version: 3
`

func parse(content, region string) (*Credentials, *cause.Cause) {
	secret := &corev1.Secret{Data: map[string][]byte{"clouds.yaml": []byte(content)}}
	secret.Name = "creds"
	return ParseCredentials(secret, infrav1.OpenStackIdentityReference{CloudName: "openstack", Region: region}, nil)
}

func edited(from, to string) string { return strings.Replace(horizon, from, to, 1) }

func asUTF16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func TestOneLoginHoweverTheFileIsSaved(t *testing.T) {
	want, why := parse(horizon, "")
	if why != nil {
		t.Fatal(why)
	}
	for name, content := range map[string]string{
		"CRLF and BOM":           "\ufeff" + strings.ReplaceAll(horizon, "\n", "\r\n"),
		"PowerShell's UTF-16":    asUTF16(horizon),
		"document marker":        "---\n" + horizon + "...\n",
		"duplicate key":          horizon + "    interface: public\n",
		"cacert path":            horizon + "    cacert: /etc/ssl/cloud.pem\n    verify: true\n",
		"unknown keys":           "cache: {expiration_time: 60}\n" + horizon + "    floating_ip_source: None\n",
		"another, broken, cloud": horizon + "  old:\n    auth: nothing\n",
		"JSON": `{"clouds": {"openstack": {"region_name": "RegionOne", "auth": {"auth_url": "https://keystone.test:5000/v3", "username": "ops",
			"password": "hunter2-secret", "project_id": "4f1c", "project_name": "prod", "user_domain_name": "Default"}}}}`,
	} {
		if got, why := parse(content, ""); why != nil || got.fingerprint != want.fingerprint || got.region != "RegionOne" {
			t.Errorf("%s: not the same credentials: %v", name, why)
		}
	}
}

func TestPasswordsStayAsWritten(t *testing.T) {
	for _, password := range []string{"0123", "1e3", "yes", "1.10", "0x1F", "2026-12-25"} {
		if got, why := parse(edited("hunter2-secret", password), ""); why != nil || got.auth.Password != password {
			t.Errorf("the password %s was changed or refused: %v", password, why)
		}
	}
}

// What stock ignores must not lead Candor elsewhere after a swap.
func TestOnlyWhatStockReadsChoosesTheEndpoints(t *testing.T) {
	want, _ := parse(horizon, "south")
	content := edited(`    interface: "public"`, `    interface: internal
    regions:
    - north
    - name: south
      values:
        endpoint_type: admin
        auth: {auth_url: "https://south.test"}`)
	if got, why := parse(content, "south"); !reflect.DeepEqual(got, want) {
		t.Errorf("interface or regions changed the credentials: %v", why)
	}
	if got, _ := parse(content+"    endpoint_type: internalURL\n", ""); got.availability != "internal" {
		t.Errorf("endpoint_type gave the interface %s", got.availability)
	}
}

func TestEnvironmentLendsNothing(t *testing.T) {
	t.Setenv("OS_PASSWORD", "the-manager's-own")
	if _, why := parse(edited("      password: hunter2-secret\n", ""), ""); why == nil {
		t.Error("a file without a password was accepted")
	}
}

func TestBrokenCredentialsAreNamedWithoutTheSecret(t *testing.T) {
	for content, want := range map[string]string{
		edited("openstack:", "prod:"): `has no cloud "openstack" in its clouds.yaml; its clouds are "prod"`,
		"":                            "its clouds are none",
		edited("      password: hunter2-secret\n", ""):          "auth.password",
		edited(`user_domain_name: "Default"`, ""):               "auth.user_domain_name is missing",
		edited("auth_url", "url"):                               "auth.auth_url is missing",
		edited("https://", "hunter2-secret@"):                   "not an http or https URL",
		edited("/v3", "/v2.0"):                                  "only version 3",
		edited("password:", "application_credential_secret:"):   "auth.application_credential_id is missing",
		edited("hunter2-secret", "*hunter2-secret"):             "needs quotes",
		edited("hunter2-secret", "hunter2-secret: x"):           "line 7",
		edited("hunter2-secret", "[hunter2-secret]"):            "line 7",
		edited("      password", "\tpassword"):                  "line ",
		edited(`interface: "public"`, "verify: hunter2-secret"): "line 12",
		"hunter2-secret":                                        "line 1",
	} {
		_, why := parse(content, "")
		if why == nil || why.Reason != api.CredentialsInvalidReason || !strings.Contains(why.Message, want) || strings.Contains(why.EventText(), "hunter") {
			t.Errorf("got %+v, want %q and no secret, for:\n%s", why, want, content)
		}
	}
	_, why := ParseCredentials(&corev1.Secret{Data: map[string][]byte{"clouds.yml": nil}}, infrav1.OpenStackIdentityReference{}, nil)
	if want := `has no key "clouds.yaml"; its keys are "clouds.yml"`; why == nil || !strings.Contains(why.Message, want) {
		t.Errorf("got %v, want %s", why, want)
	}
}
