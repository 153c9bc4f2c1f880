package reconcile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Store is where a reconcile reads and writes its own object. kube.Store explains the methods.
type Store interface {
	Get(ctx context.Context, key client.ObjectKey, object client.Object) error
	Patch(ctx context.Context, object client.Object, change func()) error
	PatchWithRetry(ctx context.Context, object client.Object, annotations map[string]string) error
	UpdateStatus(ctx context.Context, object client.Object, change func()) error
}

// Run is the skeleton's side of one reconcile.
type Run struct {
	*Tools
	Key client.ObjectKey
	// Object is always as the API server has it: it changes only through Patch, StoreRecord and SetStatus.
	Object    report.Object
	Pause     report.Pause
	Finalizer string
	// Prompted is set if a watch has seen a change. Else a timer, a turn, the watcher or a resync has brought the reconcile on.
	Prompted bool

	store       Store
	subject     Subject
	memory      *memory
	recheck     time.Duration
	interrupted bool
}

// Deleting reports whether the object's deletion has begun.
func (r *Run) Deleting() bool { return !r.Object.GetDeletionTimestamp().IsZero() }

// Paused reports whether there is to be no work. An orphan's deletion goes on, without the cloud.
func (r *Run) Paused() bool {
	orphanIsDeleted := r.Pause == report.Orphaned && r.Deleting()
	return r.Pause != report.NotPaused && !orphanIsDeleted
}

// HasFinalizer reports whether the object has the controller's.
func (r *Run) HasFinalizer() bool { return controllerutil.ContainsFinalizer(r.Object, r.Finalizer) }

func (r *Run) released() bool { return r.Deleting() && !r.HasFinalizer() }

// AddFinalizer changes the object in memory, so it belongs in a Patch.
func (r *Run) AddFinalizer() { controllerutil.AddFinalizer(r.Object, r.Finalizer) }

// Patch applies a change to the object's metadata or spec, and stores it.
func (r *Run) Patch(ctx context.Context, change func()) error {
	return r.store.Patch(ctx, r.Object, change)
}

// StoreRecord stores annotations that hold the cloud's answers, even if the reconcile loses to another writer.
func (r *Run) StoreRecord(ctx context.Context, annotations map[string]string) error {
	return r.store.PatchWithRetry(ctx, r.Object, annotations)
}

// SetStatus applies a change to the object's status, and stores it.
func (r *Run) SetStatus(ctx context.Context, change func()) error {
	before := r.Object.GetConditions().DeepCopy()
	return r.store.UpdateStatus(ctx, r.Object, func() {
		change()
		report.KeepTimes(r.Object.GetConditions(), before)
	})
}

// ExplainWrite explains a failed write to Kubernetes. One that only lost to another writer interrupts the reconcile.
func (r *Run) ExplainWrite(what string, err error) *cause.Cause {
	if apierrors.IsConflict(err) {
		r.Interrupt(kube.Again.RequeueAfter)
	}
	return cause.OfKubernetes(what, err)
}

// Recheck asks for another reconcile within d, even without a cause. 0 asks for none.
func (r *Run) Recheck(d time.Duration) { r.recheck = timers.Sooner(r.recheck, max(d, 0)) }

// Interrupt has the reconcile end without a report, and asks for another within d.
func (r *Run) Interrupt(d time.Duration) {
	r.interrupted = true
	r.Recheck(d)
}

// Interrupted reports whether the reconcile will end without a report.
func (r *Run) Interrupted() bool { return r.interrupted }

// Connect returns a connection, and the function that gives its place in the project's lane back.
// If the lane is full, the reconcile is interrupted, and the object is woken when there is room.
func (r *Run) Connect(ctx context.Context, request Request) (connection *cloud.Connection, release func(), why *cause.Cause) {
	request.Urgent = request.Urgent && !r.isRetry()
	admission := r.Connector.Connect(ctx, r.Key, request)
	if why := admission.Cause; why != nil && why.Entry().Kind == cause.Credentials {
		// The survey must not go on with credentials that the object has lost.
		r.Watchlist.Forget(r.Key)
	}
	if !admission.Parked {
		return admission.Connection, admission.Release, admission.Cause
	}
	if admission.Cause != nil {
		r.reportSlow(ctx, admission.Cause)
	}
	r.Interrupt(r.Timers.RetryMaxDelay)
	return nil, admission.Release, cause.Provisioning()
}

// isRetry reports whether the object only tries again what has failed. Work that is new goes ahead of that.
func (r *Run) isRetry() bool {
	return !r.Prompted && report.HasFailed(r.Object)
}

// EmitChange emits the Event for a change from one cause to another, on the object that people look at.
func (r *Run) EmitChange(on client.Object, before, now *cause.Cause) {
	r.Events.Change(on, r.Deleting(), &r.memory.events, before, now)
}

// Report stores a change of the status, and announces it. The work may call it for what must not wait until its end.
func (r *Run) Report(ctx context.Context, why *cause.Cause, show func()) error {
	before := r.Object.DeepCopyObject().(report.Object)
	if err := r.SetStatus(ctx, show); err != nil {
		return err
	}
	return r.subject.Announce(ctx, before, why)
}

// reportResult returns the result that the object shows in the end.
func (r *Run) reportResult(ctx context.Context, result Result) (Result, error) {
	before := r.Object.DeepCopyObject().(report.Object)
	err := r.SetStatus(ctx, func() { r.subject.ShowResult(result.Cause) })
	if kube.Refused(err) {
		ctrl.LoggerFrom(ctx).Error(err, "The API server refuses the status")
		why := cause.OfKubernetes("update the "+r.kindName()+"'s status", err)
		return Result{Cause: why}, r.Report(ctx, why, func() { r.subject.ShowRefusal(why) })
	}
	if err != nil {
		return result, err
	}
	return result, r.subject.Announce(ctx, before, result.Cause)
}

// reportSlow drops its errors: the write at the end of the reconcile meets them again, and handles them.
func (r *Run) reportSlow(ctx context.Context, why *cause.Cause) {
	before := r.Object.DeepCopyObject().(report.Object)
	err := r.SetStatus(ctx, func() { r.subject.ShowSlow(why) })
	if err == nil && r.Object.GetResourceVersion() != before.GetResourceVersion() {
		_ = r.subject.Announce(ctx, before, why)
	}
}
