package monitoring

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/fixture"
)

func clustersInEveryState(watchFilter string) *clusterCollector {
	objects := fake.NewClientBuilder().WithScheme(bed.NewScheme())
	for name, reason := range map[string]string{
		fixture.ClusterName: api.QuotaExceededReason, "ready": "", "waiting": api.WaitingForLoadBalancerReason, "paused": api.QuotaExceededReason,
	} {
		cluster, infra := fixture.Cluster(), fixture.Infrastructure(reason, "Words.")
		cluster.Name, cluster.Spec.InfrastructureRef.Name, infra.Name, cluster.Spec.Paused = name, name, name, ptr.To(name == "paused")
		if name == fixture.ClusterName || name == "paused" {
			infra.Status.Conditions = append(infra.Status.Conditions, fixture.Condition(api.InSyncCondition, corev1.ConditionFalse, api.RouterDriftedReason, "Down."))
		}
		objects.WithObjects(cluster, infra)
	}
	return &clusterCollector{reader: objects.Build(), watchFilter: watchFilter, clock: now}
}

func TestEachClusterHasOneSeries(t *testing.T) {
	expect(t, clustersInEveryState(""), `
# HELP candor_cluster_infrastructure 1 for the state and reason of each cluster's infrastructure.
# TYPE candor_cluster_infrastructure gauge
candor_cluster_infrastructure{cluster_name="paused",cluster_namespace="team",reason="Paused",state="pending"} 1
candor_cluster_infrastructure{cluster_name="prod",cluster_namespace="team",reason="QuotaExceeded",state="blocked"} 1
candor_cluster_infrastructure{cluster_name="ready",cluster_namespace="team",reason="Ready",state="ready"} 1
candor_cluster_infrastructure{cluster_name="waiting",cluster_namespace="team",reason="WaitingForLoadBalancer",state="pending"} 1
# HELP candor_cluster_drifted 1 while a cluster's infrastructure lacks something of its spec, by reason.
# TYPE candor_cluster_drifted gauge
candor_cluster_drifted{cluster_name="prod",cluster_namespace="team",reason="RouterDrifted"} 1
`, "candor_cluster_infrastructure", "candor_cluster_drifted")
	if got := testutil.CollectAndCount(clustersInEveryState("another manager's")); got != 0 {
		t.Errorf("%d series of clusters that are filtered out", got)
	}
}
