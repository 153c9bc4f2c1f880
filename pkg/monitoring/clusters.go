package monitoring

import (
	"cmp"
	"context"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

var (
	clusterDesc = prometheus.NewDesc("candor_cluster_infrastructure",
		"1 for the state and reason of each cluster's infrastructure.", machineLabels, nil)
	clusterAgeDesc = prometheus.NewDesc("candor_cluster_infrastructure_reason_age_seconds",
		"Time that the cluster's infrastructure has had this reason.", machineLabels, nil)
)

// clusterCollector reads the same cache as the machines' collector.
type clusterCollector machineCollector

func (c *clusterCollector) Describe(out chan<- *prometheus.Desc) {
	out <- clusterDesc
	out <- clusterAgeDesc
	out <- clusterDriftedDesc
}

func (c *clusterCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var clusters clusterv1.ClusterList
	if err := c.reader.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		c.log.Error(err, "Leaving the clusters out of this scrape")
	}
	for i := range clusters.Items {
		cluster, infra := &clusters.Items[i], &infrav1.OpenStackCluster{}
		ref := cluster.Spec.InfrastructureRef
		if ref.Kind != "OpenStackCluster" || c.watchFilter != "" && !labels.HasWatchLabel(cluster, c.watchFilter) ||
			c.reader.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: ref.Name}, infra, client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		if reason := driftReason(diagnosis.Notices(infra)); reason != "" && !annotations.IsPaused(cluster, infra) {
			out <- prometheus.MustNewConstMetric(clusterDriftedDesc, prometheus.GaugeValue, 1, cluster.Namespace, cluster.Name, reason)
		}
		f := diagnosis.Infrastructure(infra)
		if f == nil && infra.Status.Ready {
			out <- prometheus.MustNewConstMetric(clusterDesc, prometheus.GaugeValue, 1, cluster.Namespace, cluster.Name, "ready", "Ready")
			continue
		}
		f = cmp.Or(f, &diagnosis.Finding{Level: diagnosis.Pending, Reason: diagnosis.NotReportedReason, Since: infra.CreationTimestamp.Time})
		if annotations.IsPaused(cluster, infra) {
			// Nothing is retried, so the cause may be long gone.
			f.Level, f.Reason = diagnosis.Pending, api.PausedReason
		}
		values := []string{cluster.Namespace, cluster.Name, strings.ToLower(f.Level.String()), f.Reason}
		out <- prometheus.MustNewConstMetric(clusterDesc, prometheus.GaugeValue, 1, values...)
		out <- prometheus.MustNewConstMetric(clusterAgeDesc, prometheus.GaugeValue, max(c.clock.Since(f.Since), 0).Seconds(), values...)
	}
}
