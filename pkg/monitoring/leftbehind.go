package monitoring

import (
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leftBehindFor is how long a series outlives its last Warning. Its cluster is usually gone, so nothing else would end it.
const leftBehindFor = 24 * time.Hour

var (
	leftBehindDesc = prometheus.NewDesc("candor_left_behind_total",
		"Number of LeftBehind Warnings, by the kind of object. The log names the resources.", []string{"cluster_namespace", "cluster_name", "kind"}, nil)

	leftBehind = &leftBehindCollector{}
)

// CountLeftBehind counts a LeftBehind Warning. Its Event cannot be stored if the namespace is being deleted.
func CountLeftBehind(on client.Object) { leftBehind.count(on) }

type leftBehindSeries struct{ namespace, cluster, kind string }

type tally struct {
	count int
	last  time.Time
}

// leftBehindCollector's zero value is ready.
type leftBehindCollector struct {
	mu      sync.Mutex
	tallies map[leftBehindSeries]tally
}

func (c *leftBehindCollector) count(on client.Object) {
	series := leftBehindSeries{on.GetNamespace(), on.GetLabels()[clusterv1.ClusterNameLabel], reflect.TypeOf(on).Elem().Name()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expire()
	if c.tallies == nil {
		c.tallies = map[leftBehindSeries]tally{}
	}
	c.tallies[series] = tally{c.tallies[series].count + 1, time.Now()}
}

func (c *leftBehindCollector) expire() {
	maps.DeleteFunc(c.tallies, func(_ leftBehindSeries, t tally) bool { return time.Since(t.last) >= leftBehindFor })
}

func (c *leftBehindCollector) Describe(out chan<- *prometheus.Desc) { out <- leftBehindDesc }

func (c *leftBehindCollector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expire()
	for s, t := range c.tallies {
		out <- prometheus.MustNewConstMetric(leftBehindDesc, prometheus.CounterValue, float64(t.count), s.namespace, s.cluster, s.kind)
	}
}
