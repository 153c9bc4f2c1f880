package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/fleet"
)

var (
	watcherLabels = []string{"project", "region"}

	watchedServersDesc = prometheus.NewDesc("candor_watcher_servers",
		"Number of servers watched in a project and region.", watcherLabels, nil)
	watcherFailingDesc = prometheus.NewDesc("candor_watcher_failing",
		"1 while a watcher of the project cannot list its servers, otherwise 0.", watcherLabels, nil)
	watcherSuccessDesc = prometheus.NewDesc("candor_watcher_last_success_timestamp_seconds",
		"When Nova last answered the project's stalest watcher. Absent until the first answer.", watcherLabels, nil)
)

type watcherCollector func() []fleet.Health

func (watcherCollector) Describe(out chan<- *prometheus.Desc) {
	out <- watchedServersDesc
	out <- watcherFailingDesc
	out <- watcherSuccessDesc
}

// Collect merges the watchers of one project, which has one for each cloud, interface and CA that its credentials name.
func (health watcherCollector) Collect(out chan<- prometheus.Metric) {
	type place struct{ project, region string }
	merged := map[place]fleet.Health{}
	for _, h := range health() {
		at := place{h.Project, h.Region}
		other := merged[at]
		merged[at] = fleet.Health{
			Servers: h.Servers + other.Servers, Failing: h.Failing || other.Failing, LastSuccess: diagnosis.Earliest(h.LastSuccess, other.LastSuccess),
		}
	}
	for at, h := range merged {
		gauge := func(desc *prometheus.Desc, value float64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, at.project, at.region)
		}
		failing := 0.0
		if h.Failing {
			failing = 1
		}
		gauge(watchedServersDesc, float64(h.Servers))
		gauge(watcherFailingDesc, failing)
		if !h.LastSuccess.IsZero() {
			gauge(watcherSuccessDesc, float64(h.LastSuccess.Unix()))
		}
	}
}
