// Package reconcile is the skeleton of the machine, server, cluster and pool controllers.
//
// Every reconcile takes the same steps, which controller.go lists. A controller supplies what differs as a Subject.
package reconcile

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
)

// Subject is one object during one reconcile.
type Subject interface {
	// Work makes the cloud and other objects match the spec. It leaves the status alone.
	Work(context.Context) Result

	// The Show methods change the object's status in memory, which the skeleton then stores. A controller has them in status.go.

	// ShowPause takes the place of the work.
	ShowPause()
	// ShowSlow runs while the work waits for an answer, so it must show nothing that the work has found.
	ShowSlow(why *cause.Cause)
	// ShowResult shows what the work has found.
	ShowResult(why *cause.Cause)
	// ShowRefusal follows a ShowResult that the API server would not take.
	ShowRefusal(why *cause.Cause)

	// Announce logs a status that has been stored, and emits its Events. before has the status that it replaced.
	Announce(ctx context.Context, before report.Object, why *cause.Cause) error
	// EndTurn follows, and tells the objects that wait for the same thing. It reports whether this one will be woken for its next try.
	EndTurn(why *cause.Cause) (queued bool)
}

// Result is what came of the work.
type Result struct {
	// Cause is what holds the object up, or nil.
	Cause *cause.Cause
	// RequeueNow is set if the next step waits only for the status to be stored.
	RequeueNow bool
	// Released ends a deletion.
	Released bool
}

// Controller reconciles the objects of one kind.
type Controller struct {
	*Tools
	Finalizer string
	// MaxBackoff is the longest pause between an object's tries.
	MaxBackoff time.Duration
	// Gather reads the object's owners and its record, and sets the run's Pause. It returns nil for an object that is not ours.
	Gather func(context.Context, *Run) (Subject, error)
	// Forget drops what the controller holds for an object that needs nothing more.
	Forget func(client.ObjectKey)

	memories kube.Memories[memory]
}

// memory spares requests and Events, and decides nothing.
type memory struct {
	backoff pace.Backoff
	events  report.EventState
}

// Reconcile implements controller-runtime's Reconciler.
func (c *Controller) Reconcile(ctx context.Context, request ctrl.Request) (result ctrl.Result, err error) {
	c.onOwnStack(func() { result, _, err = c.ReconcileIn(ctx, c.Store, request.NamespacedName) })
	return result, err
}

// ReconcileIn is Reconcile for an object that is kept in a given place. It also reports whether the object is still ours to care for.
func (c *Controller) ReconcileIn(ctx context.Context, store Store, key client.ObjectKey) (result ctrl.Result, needsMore bool, err error) {
	defer c.Connector.Lanes.Begin(key)()
	run, err := c.begin(ctx, store, key)
	if err != nil {
		return ctrl.Result{}, true, err
	}
	if run == nil {
		c.forget(key)
		return ctrl.Result{}, false, nil
	}
	result, err = c.reconcile(ctx, run)
	return result, !run.released(), err
}

func (c *Controller) reconcile(ctx context.Context, run *Run) (ctrl.Result, error) {
	if run.Paused() || run.Deleting() {
		c.Watchlist.Forget(run.Key)
	}
	if run.Paused() {
		c.Turns.Leave(run.Key)
		c.Lines.Leave(run.Key)
		return kube.Outcome(run.SetStatus(ctx, run.subject.ShowPause))
	}

	result := run.subject.Work(c.Connector.WhenSlow(ctx, run.Key, run.reportSlow))
	if run.Interrupted() || ctx.Err() != nil {
		return ctrl.Result{RequeueAfter: run.recheck}, nil
	}
	if result.Released {
		return kube.Outcome(run.Patch(ctx, func() { controllerutil.RemoveFinalizer(run.Object, c.Finalizer) }))
	}

	result, err := run.reportResult(ctx, result)
	if err != nil {
		return kube.Outcome(err)
	}
	return c.requeue(run, result), nil
}

// begin returns nil for an object that is gone, has been released, is being moved, or is not ours.
func (c *Controller) begin(ctx context.Context, store Store, key client.ObjectKey) (*Run, error) {
	_, prompted := c.prompted.LoadAndDelete(key)
	object := c.kind.DeepCopyObject().(report.Object)
	err := store.Get(ctx, key, object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	run := &Run{Tools: c.Tools, Key: key, Object: object, store: store, Finalizer: c.Finalizer, Prompted: prompted}
	if kube.BeingMoved(object) || run.released() {
		return nil, nil
	}
	run.subject, err = c.Gather(ctx, run)
	if run.subject == nil || err != nil {
		return nil, err
	}
	run.memory = c.memories.Of(object)
	return run, nil
}

func (c *Controller) requeue(run *Run, result Result) ctrl.Result {
	queued := run.subject.EndTurn(result.Cause)
	switch {
	case result.RequeueNow:
		return kube.Again
	case queued:
		return ctrl.Result{RequeueAfter: run.recheck}
	default:
		backoff := run.memory.backoff.Next(result.Cause, c.MaxBackoff)
		return ctrl.Result{RequeueAfter: timers.Sooner(backoff, run.recheck)}
	}
}

func (c *Controller) forget(key client.ObjectKey) {
	c.Connector.Dependents.Forget(key)
	c.Turns.Leave(key)
	c.Lines.Leave(key)
	c.Watchlist.Forget(key)
	c.memories.Forget(key)
	c.Forget(key)
}
