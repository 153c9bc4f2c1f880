package server

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

// A wrong yes deletes a server that someone meant to keep.
func TestOnlyADeletionDespiteTheFinalizerIsMadeUpFor(t *testing.T) {
	for name, c := range map[string]struct {
		edit       func(*infrav1alpha1.OpenStackServer)
		gapInWatch bool
		want       bool
	}{
		"removed with the finalizer in place": {want: true},
		"finalizer taken off, then deleted":   {edit: func(s *infrav1alpha1.OpenStackServer) { s.Finalizers = nil }},
		"deleted, then finalizer taken off":   {edit: func(s *infrav1alpha1.OpenStackServer) { s.DeletionTimestamp = ptr.To(metav1.Now()) }},
		"has served":                          {edit: func(s *infrav1alpha1.OpenStackServer) { s.Status.Ready = true }},
		"missing from a new list":             {gapInWatch: true},
	} {
		last := &infrav1alpha1.OpenStackServer{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{infrav1alpha1.OpenStackServerFinalizer}}}
		if c.edit != nil {
			c.edit(last)
		}
		if got := deletedDespiteFinalizer(event.DeleteEvent{Object: last, DeleteStateUnknown: c.gapInWatch}); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
