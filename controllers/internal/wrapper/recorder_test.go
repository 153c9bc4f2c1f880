package wrapper

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

func TestOnlyAServingClusterGetsAnEventForEachStep(t *testing.T) {
	serving := infrav1.OpenStackClusterStatus{Ready: true}
	deleting := metav1.ObjectMeta{DeletionTimestamp: ptr.To(metav1.Now())}
	for name, c := range map[string]struct {
		cluster infrav1.OpenStackCluster
		reason  string
		events  int
	}{
		"birth":             {infrav1.OpenStackCluster{}, "Successfulcreaterouter", 0},
		"a dropped setting": {infrav1.OpenStackCluster{}, "Octaviaprovidernotfound", 1},
		"a repair":          {infrav1.OpenStackCluster{Status: serving}, "Successfulcreaterouter", 1},
		"deletion":          {infrav1.OpenStackCluster{ObjectMeta: deleting, Status: serving}, "Successfuldeleterouter", 0},
	} {
		sink := record.NewFakeRecorder(1)
		Recorder{sink}.Event(&c.cluster, corev1.EventTypeNormal, c.reason, "Done.")
		if len(sink.Events) != c.events {
			t.Errorf("%s: %d Events, want %d", name, len(sink.Events), c.events)
		}
	}
}
