package monitoring

import (
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

const scrapeTimeout = 5 * time.Second

var (
	// Prometheus sets "namespace" to the manager's, and many set-ups use "cluster" for the management cluster.
	machineLabels = []string{"cluster_namespace", "cluster_name", "state", "reason"}

	machinesDesc = prometheus.NewDesc("candor_machines",
		"Number of machines, by cluster, state and reason.", machineLabels, nil)
	reasonAgeDesc = prometheus.NewDesc("candor_machine_reason_age_seconds",
		"Longest time that any of these machines has had this reason.", machineLabels, nil)
)

// machineCollector counts at each scrape, so that a series ends with its last machine.
type machineCollector struct {
	reader      client.Reader
	watchFilter string
	clock       clock.PassiveClock
	log         logr.Logger
}

func (c *machineCollector) Describe(out chan<- *prometheus.Desc) {
	out <- machinesDesc
	out <- reasonAgeDesc
	out <- machinesDriftedDesc
	out <- quorumDesc
}

func (c *machineCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	machines, err := c.machines(ctx)
	if err != nil {
		// An invalid metric would fail the whole scrape, the manager's other metrics included.
		c.log.Error(err, "Leaving the machines out of this scrape")
		return
	}

	collectQuorumRisks(machines, out)

	type series struct{ namespace, cluster, state, reason string }
	counts, drifted, ages := map[series]int{}, map[series]int{}, map[series]time.Duration{}
	for _, m := range machines {
		s := series{m.Namespace, m.Cluster, "ready", "Ready"}
		if f := m.Finding; f != nil {
			s.state, s.reason = strings.ToLower(f.Level.String()), f.Reason
			ages[s] = max(ages[s], c.clock.Since(f.Since))
		}
		counts[s]++
		if reason := driftReason(m.Notices); reason != "" {
			drifted[series{namespace: m.Namespace, cluster: m.Cluster, reason: reason}]++
		}
	}
	for s, count := range drifted {
		out <- prometheus.MustNewConstMetric(machinesDriftedDesc, prometheus.GaugeValue, float64(count), s.namespace, s.cluster, s.reason)
	}
	for s, count := range counts {
		out <- prometheus.MustNewConstMetric(machinesDesc, prometheus.GaugeValue, float64(count), s.namespace, s.cluster, s.state, s.reason)
	}
	for s, age := range ages {
		out <- prometheus.MustNewConstMetric(reasonAgeDesc, prometheus.GaugeValue, age.Seconds(), s.namespace, s.cluster, s.state, s.reason)
	}
}

// machines leaves out Cluster API's Machines: the metrics tell what the provider knows.
func (c *machineCollector) machines(ctx context.Context) ([]diagnosis.Machine, error) {
	var (
		infra    infrav1.OpenStackMachineList
		servers  infrav1alpha1.OpenStackServerList
		clusters clusterv1.ClusterList
	)
	for _, list := range []client.ObjectList{&infra, &servers, &clusters} {
		if err := c.reader.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	machines := diagnosis.Diagnose(diagnosis.Objects{OpenStackMachines: infra.Items, OpenStackServers: servers.Items}, c.clock.Now(), diagnosis.DefaultJoinGrace)
	watched, paused := map[types.NamespacedName]bool{}, map[types.NamespacedName]bool{}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		key := client.ObjectKeyFromObject(cluster)
		watched[key], paused[key] = labels.HasWatchLabel(cluster, c.watchFilter), annotations.IsPaused(cluster, cluster)
	}
	counted := machines[:0]
	for _, m := range machines {
		key := types.NamespacedName{Namespace: m.Namespace, Name: m.Cluster}
		if f := m.Finding; f != nil && f.Level != diagnosis.Failed && paused[key] {
			// Nothing is retried, so the cause may be long gone.
			f.Level, f.Reason = diagnosis.Pending, api.PausedReason
		}
		if paused[key] {
			m.Notices = nil
		}
		if c.watchFilter == "" || watched[key] {
			counted = append(counted, m)
		}
	}
	return counted, nil
}
