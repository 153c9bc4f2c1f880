package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/diagnosis"
)

var quorumDesc = prometheus.NewDesc("candor_control_plane_quorum_at_risk",
	"1 while so many control planes share a host that its loss would cost the quorum.", []string{"cluster_namespace", "cluster_name"}, nil)

func collectQuorumRisks(machines []diagnosis.Machine, out chan<- prometheus.Metric) {
	controlPlanes := map[types.NamespacedName][]diagnosis.Machine{}
	for _, m := range machines {
		if m.Host != "" || m.Group == diagnosis.ControlPlaneGroup {
			cluster := types.NamespacedName{Namespace: m.Namespace, Name: m.Cluster}
			controlPlanes[cluster] = append(controlPlanes[cluster], m)
		}
	}
	for cluster, members := range controlPlanes {
		if diagnosis.QuorumRiskOf(members) != nil {
			out <- prometheus.MustNewConstMetric(quorumDesc, prometheus.GaugeValue, 1, cluster.Namespace, cluster.Name)
		}
	}
}
