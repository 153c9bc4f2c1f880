package workload

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
)

const asKubeadmWritesIt = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: Y2E=
    server: https://127.0.0.1:6443
  name: prod
contexts:
- context:
    cluster: prod
    user: prod-admin
  name: prod-admin@prod
current-context: prod-admin@prod
kind: Config
preferences: {}
users:
- name: prod-admin
  user:
    client-certificate-data: Y2VydA==
    client-key-data: a2V5
`

func editedKubeconfig(from, to string) string { return strings.Replace(asKubeadmWritesIt, from, to, 1) }

func TestAKubeconfigGivesOnlyWhatItHoldsItself(t *testing.T) {
	want := &rest.Config{
		Host:            "https://127.0.0.1:6443",
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte("ca"), CertData: []byte("cert"), KeyData: []byte("key")},
	}
	for name, content := range map[string]string{
		"plain":        asKubeadmWritesIt,
		"CRLF and BOM": "\ufeff" + strings.ReplaceAll(asKubeadmWritesIt, "\n", "\r\n"),
		"wrapped data": editedKubeconfig("Y2VydA==", "|\n      Y2Vy\n      dA=="),
		"programs":     asKubeadmWritesIt + "    exec: {command: helper}\n    auth-provider: {name: oidc, config: {cmd-path: helper}}\n",
		"user's files": asKubeadmWritesIt + "    tokenFile: token\n    client-key: key\n    client-certificate: cert\n",
		"other ways":   editedKubeconfig("    server:", "    certificate-authority: ca.crt\n    insecure-skip-tls-verify: true\n    proxy-url: http://127.0.0.1:1\n    server:"),
	} {
		config, err := inlineConfig([]byte(content))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(want, config); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestFaultsInAKubeconfigAreNamedWithoutItsSecrets(t *testing.T) {
	for content, want := range map[string]string{
		"": "none of its contexts",
		editedKubeconfig("cluster: prod", "cluster: test"):                 "none of its clusters",
		editedKubeconfig("user: prod-admin", "user: root"):                 "none of its users",
		editedKubeconfig("    server", "\tserver"):                         "a tab",
		editedKubeconfig("server:", "host:"):                               "names no server",
		editedKubeconfig("a2V5", "hunter2!"):                               "line 19",
		editedKubeconfig("a2V5", strings.Repeat("a2V5", 3000)):             "the limit is 8 KiB",
		editedKubeconfig("client-key-data: a2V5", "exec: {command: help}"): "no file or program",
	} {
		if _, err := inlineConfig([]byte(content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
