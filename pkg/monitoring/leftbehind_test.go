package monitoring

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/fixture"
)

func leftBehindTwice() *leftBehindCollector {
	collector := &leftBehindCollector{}
	for _, name := range []string{"a", "b"} {
		labels := map[string]string{clusterv1.ClusterNameLabel: fixture.ClusterName}
		collector.count(&infrav1.OpenStackMachine{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: name, Labels: labels}})
	}
	return collector
}

func TestLeftBehindIsCountedForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		collector := leftBehindTwice()
		series := `candor_left_behind_total{cluster_name="` + fixture.ClusterName + `",cluster_namespace="` + fixture.Namespace + `",kind="OpenStackMachine"}`
		for _, want := range []string{"2", ""} {
			time.Sleep(23 * time.Hour)
			if got := samplesOf(t, collector)[series]; got != want {
				t.Errorf("the count is %q, not %q", got, want)
			}
		}
	})
}
