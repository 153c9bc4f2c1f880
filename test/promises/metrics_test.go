//go:build promises

package promises

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

var metricInManual = regexp.MustCompile("(?m)^\\| `(candor_\\w+)` \\|")

// scrape returns each family that the manager serves with its type and label names, and an error if it lacks a wanted one.
func (r *run) scrape(wanted ...string) (offers, error) {
	response, err := http.Get(r.Env.Bed.Provider.MetricsURL())
	r.Must(err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	r.Must(errors.Join(err, response.Body.Close()))

	served := offers{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			var labels []string
			for _, label := range series.GetLabel() {
				labels = append(labels, label.GetName())
			}
			slices.Sort(labels)
			served[fmt.Sprintf("%s %s %v", name, family.GetType(), labels)] = true
		}
	}
	for _, name := range wanted {
		if families[name] == nil {
			return served, fmt.Errorf("%s is not served", name)
		}
	}
	return served, nil
}

func metricsAreStillServed(r *run) {
	manual, err := os.ReadFile(filepath.Join(r.released.Root, "docs/monitoring.md"))
	r.Must(err)
	wanted := []string{"capo_openstack_api_requests_total", "capo_openstack_api_request_errors_total"}
	rows := metricInManual.FindAllStringSubmatch(string(manual), -1)
	if len(rows) == 0 {
		r.T.Fatalf("found no metric in the release's manual")
	}
	for _, row := range rows {
		wanted = append(wanted, row[1])
	}
	// A family is served only once it has a value, so each manager sees a machine become ready and another refused,
	// and a cluster that waits.
	stalled := r.Env.New(r.t, harness.NoCluster(), harness.ManagedNetwork())
	r.Must(stalled.Project.SetQuota(r.Ctx, tenant.Routers, 0))
	stalled.CreateCluster()
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 1))
	r.Machine("first").Ready()
	second := r.Machine("second").Says(api.QuotaExceededReason)
	var released offers
	r.Eventually("the release serves all that its manual lists", func() (err error) {
		released, err = r.scrape(wanted...)
		return err
	})

	r.upgrade()

	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 2))
	second.Ready()
	third := r.Machine("third").Says(api.QuotaExceededReason)
	r.Eventually("the same metrics are served", func() error {
		current, err := r.scrape()
		return errors.Join(err, released.keptBy(current))
	})
	third.Delete().Gone()
	deleteCluster(stalled)
}
