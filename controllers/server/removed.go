package server

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
)

// The API server looks for finalizers when a deletion begins, and not again before it removes the object. So an
// object that was created without one, such as a bastion's, can be deleted despite a finalizer that was stored
// meanwhile. Its resources are then deleted from its last version, in memory.

// deletedDespiteFinalizer tells such a removal from a forced one and from a move, both of which take the finalizer off first.
// After a gap in the watch the last version is unknown, and proves nothing.
func deletedDespiteFinalizer(e event.DeleteEvent) bool {
	last := e.Object.(*infrav1alpha1.OpenStackServer)
	return !e.DeleteStateUnknown && last.DeletionTimestamp.IsZero() && !last.Status.Ready &&
		hasFinalizer(last)
}

func (r *reconciler) noteRemoval(_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	if !deletedDespiteFinalizer(e) {
		return
	}
	last, key := e.Object.DeepCopyObject().(*infrav1alpha1.OpenStackServer), client.ObjectKeyFromObject(e.Object)
	last.DeletionTimestamp = ptr.To(metav1.Now())
	r.removed.Store(key, last)
	queue.Add(ctrl.Request{NamespacedName: key})
}

// reconcileRemoved goes ahead of a new object of the same name, which would find its port's name taken.
func (r *reconciler) reconcileRemoved(ctx context.Context, last *infrav1alpha1.OpenStackServer) (ctrl.Result, error) {
	p, err := r.begin(ctx, last, unstored{})
	if err != nil {
		return ctrl.Result{}, err
	}
	if p == nil {
		r.removed.CompareAndDelete(client.ObjectKeyFromObject(last), last)
		return kube.Again, nil
	}
	result, err := p.run(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	if !hasFinalizer(last) {
		return kube.Again, nil
	}
	// No watch of a Cluster finds an object that is gone.
	return ctrl.Result{RequeueAfter: pace.Sooner(result.RequeueAfter, r.options.RetryMaxDelay)}, nil
}

// unstored leaves all changes in memory.
type unstored struct{}

func (unstored) Patch(_ context.Context, _ client.Object, change func()) error {
	change()
	return nil
}

func (unstored) PatchWithRetry(_ context.Context, object client.Object, annotations map[string]string) error {
	kube.Annotate(object, annotations)
	return nil
}

func (unstored) UpdateStatus(context.Context, client.Object) error { return nil }
