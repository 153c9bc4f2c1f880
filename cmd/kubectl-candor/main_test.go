package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/test/simulator"
)

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// invoke runs a command line with an empty kubeconfig, and wants an exit code and a text on either stream.
func invoke(t testing.TB, line, stdin string, code int, text string) string {
	t.Helper()
	t.Setenv("KUBECONFIG", write(t, t.TempDir(), "kubeconfig", ""))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("COLUMNS", "")
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	got := run(t.Context(), strings.Fields(line), streams)
	if all := out.String() + errOut.String(); got != code || !strings.Contains(all, text) || strings.Contains(all, "\x1b") {
		t.Errorf("%s: want exit code %d and %q, got %d:\n%s", line, code, text, got, all)
	}
	return out.String()
}

func serve(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestUsage(t *testing.T) {
	invoke(t, "kubectl-candor why --help", "", 0, "kubectl candor why [CLUSTER | KIND/NAME]")
	invoke(t, "/bin/clusterctl-candor check --help", "", 0, "clusterctl candor check -f FILE")
	invoke(t, "kubectl_complete-candor why -o st", "", 0, "status-reason\n")
	invoke(t, "kubectl_complete-candor why machined", "", 0, "machinedeployment/\n")
	invoke(t, "kubectl-candor wyh", "", 2, "Did you mean this?")
	invoke(t, "kubectl-candor why -o wide", "", 2, "the formats are text, json, yaml, status-reason")
	invoke(t, "kubectl-candor check cluster.yaml", "", 2, "a file is named with -f FILE")
	invoke(t, "kubectl-candor check -f no-such-file", "", 2, "no-such-file")
	invoke(t, "kubectl-candor check -f -", "", 2, "no OpenStackCluster")
	invoke(t, "kubectl-candor check -f -", "kind: A\n b: c\n", 2, "stdin:2: invalid YAML")
}

func TestWhyNamesAnAPIServerThatIsNoUse(t *testing.T) {
	invoke(t, "kubectl-candor why", "", 2, "no kubeconfig")

	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	invoke(t, "kubectl-candor why --request-timeout 100ms -s "+silent.URL, "", 2, silent.URL+" did not answer within 100ms")
	silent.Close()
	invoke(t, "kubectl-candor why -s "+silent.URL, "", 2, silent.URL+" cannot be reached")

	for status, want := range map[int]string{401: "rejects the kubeconfig's credentials", 403: "cannot tell: could not read clusters, machinedeployments"} {
		refusing := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		invoke(t, "kubectl-candor why -s "+refusing.URL, "", 2, want)
	}
	plain := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" {
			http.NotFound(w, r)
		}
	})
	invoke(t, "kubectl-candor why -s "+plain.URL, "", 2, "is this a management cluster")
}

func TestCheckWithTheUsersOwnCredentials(t *testing.T) {
	cloud := simulator.New(simulator.Settings{})
	dir := t.TempDir()
	clouds := cloud.NewAccount("user").CloudsYAML("mine", simulator.AuthURL(serve(t, cloud.ServeHTTP).URL))
	t.Setenv("OS_CLIENT_CONFIG_FILE", write(t, t.TempDir(), "clouds.yaml", string(clouds)))
	cluster, err := os.ReadFile("../../pkg/preflight/testdata/cluster.yaml")
	if err != nil {
		t.Fatal(err)
	}
	write(t, dir, "README.md", "not: [YAML")
	write(t, dir, "cluster.yml", strings.Replace(string(cluster), "node-key", simulator.Keypair, 1))

	invoke(t, "kubectl-candor check --os-cloud mine -f "+dir, "", 0, "No problems in manifests for 5 machines.")
	invoke(t, "kubectl-candor check --os-cloud mine -f "+dir, "", 0, "Not checked\n     - Whether a host has room")
	invoke(t, "kubectl-candor check -f "+dir, "", 2, "credentials is not in the manifests, and no kubeconfig")
	invoke(t, "kubectl-candor check --os-cloud other -f "+dir, "", 2, `clouds.yaml" has no cloud "other"; its clouds are "mine"`)
	invoke(t, "kubectl-candor check --os-cloud mine -f -", strings.ReplaceAll(string(cluster), "\n", "\r"), 2, "stdin:1: lines end in a lone CR")
	invoke(t, "kubectl-candor check --os-cloud mine -f -", "a: [\n---\nb: {\n", 2, "stdin:1: invalid YAML: did not find expected node content\nstdin:3: invalid YAML")
	invoke(t, "kubectl-candor check --os-cloud mine -f -", string(cluster), 1, "OpenStackMachineTemplate/prod-md at stdin:73")

	var report preflight.Report
	if err := json.Unmarshal([]byte(invoke(t, "kubectl-candor check --os-cloud mine -f - -o json", string(cluster), 1, "")), &report); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(len(report.Findings), report.Count(preflight.Problem), report.Machines); got != "1 1 5" {
		t.Errorf("findings, problems and machines: %s", got)
	}

	broken := write(t, t.TempDir(), "clouds.yaml", "clouds: [")
	t.Setenv("OS_CLIENT_CONFIG_FILE", broken)
	invoke(t, "kubectl-candor check --os-cloud mine -f "+dir, "", 2, fmt.Sprintf("error: File %q cannot be read: ", broken))
}
