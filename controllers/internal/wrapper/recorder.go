package wrapper

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Recorder is for upstream's Events. It drops those about clusters and pools that the wrappers emit in other words.
type Recorder struct{ record.EventRecorder }

// Event implements record.EventRecorder.
func (r Recorder) Event(object runtime.Object, eventType, reason, message string) {
	switch object.(type) {
	case *infrav1.OpenStackCluster, *infrav1alpha1.OpenStackFloatingIPPool:
		failedRequest := strings.HasPrefix(reason, "Failed") && reason != "Failedipaddressvalidation"
		if failedRequest || reason == addressDeletedEvent {
			return
		}
	}
	// Each step of a birth or a deletion is in the log. Only what is done to a cluster that serves is worth a write of its own.
	if cluster, is := object.(*infrav1.OpenStackCluster); is && strings.HasPrefix(reason, "Successful") {
		if !cluster.Status.Ready || !cluster.DeletionTimestamp.IsZero() {
			return
		}
	}
	r.EventRecorder.Event(object, eventType, reason, cause.Truncate(message, api.MaxMessageBytes))
}

// Eventf implements record.EventRecorder.
func (r Recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}
