package server

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/internal/timers"
)

// The API server looks for finalizers when a deletion begins, and not again before it removes the object. The server of a machine
// or a bastion is born with its finalizer. One that a user creates is not, so it can be removed despite a finalizer that was
// stored meanwhile. Its resources are then deleted from its last version, in memory.

// removals is the reconciler that the manager calls.
type removals struct {
	*reconcile.Controller
	// lastVersions holds a lastVersion for each key.
	lastVersions sync.Map
}

// deletedDespiteFinalizer tells such a removal from a forced one and from a move, both of which take the finalizer off first.
// After a gap in the watch the last version is unknown, and proves nothing.
func deletedDespiteFinalizer(e event.DeleteEvent) bool {
	last := e.Object.(*infrav1alpha1.OpenStackServer)
	return !e.DeleteStateUnknown && last.DeletionTimestamp.IsZero() && !last.Status.Ready && hasFinalizer(last)
}

func (r *removals) note(_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	if !deletedDespiteFinalizer(e) {
		return
	}
	last := e.Object.(*infrav1alpha1.OpenStackServer).DeepCopy()
	last.DeletionTimestamp = ptr.To(metav1.Now())
	key := client.ObjectKeyFromObject(last)
	r.lastVersions.Store(key, lastVersion{last})
	queue.Add(ctrl.Request{NamespacedName: key})
}

// Reconcile puts a removed object ahead of a new one of the same name, which would find its port's name taken.
func (r *removals) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	last, removed := r.lastVersions.Load(request.NamespacedName)
	if !removed {
		return r.Controller.Reconcile(ctx, request)
	}
	result, needsMore, err := r.ReconcileIn(ctx, last.(lastVersion), request.NamespacedName)
	if err != nil {
		return ctrl.Result{}, err
	}
	if !needsMore {
		r.lastVersions.CompareAndDelete(request.NamespacedName, last)
		return kube.Again, nil
	}
	// No watch finds an object that is gone.
	return ctrl.Result{RequeueAfter: timers.Sooner(result.RequeueAfter, r.Timers.RetryMaxDelay)}, nil
}

// lastVersion is a reconcile.Store in memory.
type lastVersion struct {
	server *infrav1alpha1.OpenStackServer
}

func (v lastVersion) Get(_ context.Context, _ client.ObjectKey, into client.Object) error {
	v.server.DeepCopyInto(into.(*infrav1alpha1.OpenStackServer))
	return nil
}

func (v lastVersion) Patch(_ context.Context, object client.Object, change func()) error {
	change()
	object.(*infrav1alpha1.OpenStackServer).DeepCopyInto(v.server)
	return nil
}

func (v lastVersion) PatchWithRetry(ctx context.Context, object client.Object, annotations map[string]string) error {
	return v.Patch(ctx, object, func() { kube.Annotate(object, annotations) })
}

func (v lastVersion) UpdateStatus(ctx context.Context, object client.Object, change func()) error {
	return v.Patch(ctx, object, change)
}
