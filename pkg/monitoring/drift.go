package monitoring

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/diagnosis"
)

var (
	driftLabels = []string{"cluster_namespace", "cluster_name", "reason"}

	machinesDriftedDesc = prometheus.NewDesc("candor_machines_drifted",
		"Number of running machines that lack something of their spec, by cluster and reason.", driftLabels, nil)
	clusterDriftedDesc = prometheus.NewDesc("candor_cluster_drifted",
		"1 while a cluster's infrastructure lacks something of its spec, by reason.", driftLabels, nil)
	expiryDesc = prometheus.NewDesc("candor_credentials_expiry_timestamp_seconds",
		"When the first of a cluster's application credentials expires. Absent if none does.", []string{"cluster_namespace", "cluster_name"}, nil)
)

// driftReason is "" if none of the notices is about drift.
func driftReason(notices []*diagnosis.Finding) string {
	for _, notice := range notices {
		if notice.Level == diagnosis.Drifted {
			return notice.Reason
		}
	}
	return ""
}

type expiryCollector func() map[types.NamespacedName]time.Time

func (expiryCollector) Describe(out chan<- *prometheus.Desc) { out <- expiryDesc }

func (expiries expiryCollector) Collect(out chan<- prometheus.Metric) {
	for cluster, at := range expiries() {
		out <- prometheus.MustNewConstMetric(expiryDesc, prometheus.GaugeValue, float64(at.Unix()), cluster.Namespace, cluster.Name)
	}
}
