package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"k8s.io/apimachinery/pkg/types"
	capometrics "sigs.k8s.io/cluster-api-provider-openstack/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/test/fixture"
)

const configDir = "../../config/monitoring"

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// samplesOf returns each series of the collectors with its value, as a scrape would.
func samplesOf(t *testing.T, collectors ...prometheus.Collector) map[string]string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	var text strings.Builder
	for _, family := range must(prometheus.Gatherers{registry, metrics.Registry}.Gather())(t) {
		must(expfmt.MetricFamilyToText(&text, family))(t)
	}
	samples := map[string]string{}
	for line := range strings.Lines(text.String()) {
		if strings.HasPrefix(line, "candor_") || strings.HasPrefix(line, "capo_") {
			split := strings.LastIndex(line, " ")
			samples[line[:split]] = strings.TrimSpace(line[split:])
		}
	}
	return samples
}

// promtoolTest runs a promtool test file beside the alert rules.
func promtoolTest(t *testing.T, test []byte) {
	t.Helper()
	promtool, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed; it comes with Prometheus (Debian: apt-get install prometheus)")
	}
	command := exec.Command(must(promtool, err)(t), "test", "rules", "test.yaml")
	command.Dir = t.TempDir()
	for name, content := range map[string][]byte{"rules.yaml": alertRules(t), "test.yaml": test} {
		if err := os.WriteFile(filepath.Join(command.Dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func decode[T any](t *testing.T, file string) (decoded T) {
	t.Helper()
	if err := yaml.Unmarshal(must(os.ReadFile(filepath.Join(configDir, file)))(t), &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func alertRules(t *testing.T) []byte {
	return must(yaml.JSONToYAML(decode[struct{ Spec json.RawMessage }](t, "alerts.yaml").Spec))(t)
}

func TestAlerts(t *testing.T) {
	promtoolTest(t, must(os.ReadFile("testdata/alerts_test.yaml"))(t))
}

// queries returns the dashboard's queries, and the selectors of its variables and of the alerts.
func queries(t *testing.T) []string {
	dashboard := decode[struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct{ List []struct{ Query string } }
	}](t, "dashboard.json")
	var all []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if match := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query); match != nil {
			all = append(all, fmt.Sprintf("count by (%s) (%s)", match[2], match[1]))
		}
	}
	return append(all, regexp.MustCompile(`candor_\w+(\{[^}]*\})?`).FindAllString(string(alertRules(t)), -1)...)
}

func TestEveryQueryFindsRealSeries(t *testing.T) {
	capometrics.RegisterAPIPrometheusMetrics()
	if err := capometrics.NewMetricPrometheusContext("server", "list").ObserveRequest(nil); err != nil {
		t.Fatal(err)
	}
	timer := newReadyTimer("", now)
	timer.seconds.WithLabelValues(workerRole).Observe(40)
	watchers := watcherCollector(func() []fleet.Health {
		return []fleet.Health{{Project: "p", Region: "r", Servers: 1, LastSuccess: fixture.Start}}
	})
	expiries := expiryCollector(func() map[types.NamespacedName]time.Time {
		return map[types.NamespacedName]time.Time{{Namespace: fixture.Namespace, Name: fixture.ClusterName}: fixture.Start}
	})

	var test strings.Builder
	test.WriteString("tests:\n- interval: 1m\n  input_series:\n")
	for series, value := range samplesOf(t, collectorOf("", append(everyState(), controlPlanesOn("a", "a")...)...), clustersInEveryState(""), timer.seconds, watchers, expiries, leftBehindTwice()) {
		fmt.Fprintf(&test, "  - {series: %q, values: '0+%sx10'}\n", series, value)
	}
	test.WriteString("  promql_expr_test:\n")
	variables := strings.NewReplacer("$namespace", fixture.Namespace, "$cluster", fixture.ClusterName, "$__rate_interval", "5m")
	for _, query := range queries(t) {
		query = variables.Replace(query)
		checks := []string{"group(" + query + ")"}
		// Grouping by a label that does not exist is no error in PromQL, so look for each one in the result.
		for _, grouping := range regexp.MustCompile(`by \((?:le, )?([^)]*)\)`).FindAllStringSubmatch(query, -1) {
			for label := range strings.SplitSeq(grouping[1], ", ") {
				checks = append(checks, fmt.Sprintf("group((%s) unless on (%s) vector(1))", query, label))
			}
		}
		for _, check := range checks {
			fmt.Fprintf(&test, "  - {expr: %q, eval_time: 10m, exp_samples: [{labels: '{}', value: 1}]}\n", check)
		}
	}
	promtoolTest(t, []byte(test.String()))
}

func TestKustomizationBuilds(t *testing.T) {
	resources := must(krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), configDir))(t)
	built := string(must(resources.AsYaml())(t))
	for _, want := range []string{"kind: ServiceMonitor", "kind: PrometheusRule", "candor.json: |"} {
		if !strings.Contains(built, want) {
			t.Errorf("the build lacks %q", want)
		}
	}
}
