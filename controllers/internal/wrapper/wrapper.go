// Package wrapper runs upstream's reconciler of an OpenStackCluster or a floating IP pool, which does the work.
//
// Upstream changes a copy of its object (draft.go). Its clients (scopes.go) put all that it would delete, move or take over to the
// ownership rule, and its requests pass through requests.go, where a failure is still typed. The wrapper words the cause
// (explain.go) and accounts for creates whose answer was lost (creates.go). Only the controller writes the object.
package wrapper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// upstreamVerbosity hides the dozen lines that upstream logs at every reconcile.
const upstreamVerbosity = 3

// Kind is what differs between a cluster and a pool.
type Kind interface {
	// Upstream returns upstream's reconciler, working on the draft and through the wrapper's connection.
	Upstream(context.Context) ctrlreconcile.Reconciler
	// Description is the one that upstream gives the object's floating IPs.
	Description() string
	// Supplied reports whether the user named an address.
	Supplied(address string) bool
	// InUse reports whether the draft accounts for an address.
	InUse(address string) bool
	// HandedOver reports whether an address is on record, and is for others to attach and detach.
	HandedOver(address string) bool
	// PlaceOf tells where the addresses belong that upstream asks to delete.
	PlaceOf(context.Context) (Place, error)
	// FindOwn returns one of the object's resources. Without one, expected names those that it is known to have had, or is "".
	FindOwn(context.Context) (found *cloud.Resource, expected string, err error)
	// OutlivesItsResources reports whether the object is still of use when all that it made has been deleted by hand.
	OutlivesItsResources() bool
	// MadeWithoutUpstream does for a resource that a probe has made what upstream does only after a create of its own.
	MadeWithoutUpstream(context.Context, Made)
}

// Memory spares requests and Events. Losing it only makes a wait begin again.
type Memory struct {
	// left are the resources that a Warning has named.
	left []string
	// upstreamDone is when stock's deletion would have ended.
	upstreamDone time.Time
	// missingSince is since when an object with no project on record has found none of its resources.
	missingSince time.Time
	stall        *stall
}

// Wrapper is one run of upstream's reconciler.
type Wrapper struct {
	*reconcile.Run
	Requests
	Draft  *Draft
	Record Record
	// Cloud is set while the work runs.
	Cloud *cloud.Connection
	// Probe may be set by work that ends in a problem. Else upstream's last request serves as one, if it can.
	Probe Probe

	kind   Kind
	memory *Memory
	// wasRefused is set if the last reconcile ended in a refusal, which this one is likely to meet again.
	wasRefused bool
}

// New wraps the run's object.
func New(run *reconcile.Run, kind Kind, memory *Memory) *Wrapper {
	if run.Prompted {
		memory.stall = nil
	}
	shown := report.Shown(run.Object)
	return &Wrapper{
		Run: run, Draft: newDraft(run.Client, run.Object), Record: loadRecord(run.Object), kind: kind, memory: memory,
		wasRefused: shown != nil && shown.Entry().Kind == cause.Problem,
	}
}

// MaxBackoff leaves a third of the longest delay for the try itself.
func MaxBackoff(env reconcile.Environment) time.Duration { return env.Timers.RetryMaxDelay * 2 / 3 }

// WithCloud connects, has work use the connection, and stores the record.
func (w *Wrapper) WithCloud(ctx context.Context, identity infrav1.OpenStackIdentityReference, work func(context.Context) *cause.Cause) reconcile.Result {
	connection, release, why := w.Connect(ctx, reconcile.Request{
		Identities: []infrav1.OpenStackIdentityReference{identity},
		Location:   w.Record.Location,
		Urgent:     w.Deleting() || !report.IsTrue(w.Object, api.ResourcesReadyCondition),
	})
	defer release()
	w.Cloud = connection
	if why == nil {
		why = w.stillStalled(ctx)
	}
	if why == nil {
		if why = w.learnLocation(ctx); why == nil {
			why = work(ctx)
		}
		w.noteStall(why)
	}
	if why == nil && w.UpstreamIsDone() && !w.Interrupted() {
		w.Turns.Succeeded(w.Key, w.Clock.Now())
		return reconcile.Result{Released: true}
	}
	if len(w.Record.Creates.Unconfirmed) > 0 {
		w.Recheck(w.Timers.RetryMaxDelay)
	}
	return reconcile.Result{Cause: cause.FirstProblem(why, w.storeRecord(ctx))}
}

// EnsureFinalizer comes before any request, so that upstream never has to add it.
func (w *Wrapper) EnsureFinalizer(ctx context.Context) *cause.Cause {
	controllerutil.AddFinalizer(w.Draft.Given, w.Finalizer)
	return w.ExplainWrite("add the finalizer", w.Patch(ctx, w.AddFinalizer))
}

// RunUpstream reconciles the draft. It turns a panic into an error, since upstream uses the result of some failed requests.
func (w *Wrapper) RunUpstream(ctx context.Context) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("CAPO's reconciler crashed: %v", r)
		}
	}()
	quiet := ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).V(upstreamVerbosity))
	_, err = w.kind.Upstream(ctx).Reconcile(quiet, ctrl.Request{NamespacedName: w.Key})
	return err
}

// UpstreamIsDone reports whether upstream has deleted all that it knows of, and so has taken its finalizer off the draft.
func (w *Wrapper) UpstreamIsDone() bool {
	return w.Deleting() && !controllerutil.ContainsFinalizer(w.Draft.Working, w.Finalizer)
}

// FinishDeletion removes what upstream does not know of, after the controller's own last steps. It returns nil once nothing more can appear.
func (w *Wrapper) FinishDeletion(ctx context.Context, lastSteps ...func(context.Context) *cause.Cause) (why *cause.Cause) {
	asked := w.Clock.Now()
	w.memory.upstreamDone = cmp.Or(w.memory.upstreamDone, asked)
	for _, step := range append(lastSteps, w.ReleaseOtherAddresses) {
		why = cause.FirstProblem(why, step(ctx))
	}
	if why != nil {
		if grace := w.Timers.CleanupGrace - asked.Sub(w.memory.upstreamDone); grace > 0 {
			w.Recheck(grace)
			return why
		}
		w.Leave(ctx, "any floating IP that is not attached, anything renamed, and any duplicate from a create whose answer was lost", why.Text())
		return nil
	}
	if left := w.Record.Creates.MayLandFor(asked, w.Timers.LateCreateWindow); left > 0 {
		return cause.AwaitingLateCreate(w.Timers.LateCreateWindow).RetryIn(min(left, w.Timers.RetryMaxDelay))
	}
	return nil
}

// Abandon ends a deletion without asking the cloud.
func (w *Wrapper) Abandon(ctx context.Context, left string) reconcile.Result {
	w.Leave(ctx, left, "It was abandoned")
	return reconcile.Result{Released: true}
}

// Leave warns, once, of something that stays in the cloud.
func (w *Wrapper) Leave(ctx context.Context, what, because string) {
	if !slices.Contains(w.memory.left, what) {
		w.memory.left = append(w.memory.left, what)
		w.Events.Warn(ctx, w.Object, api.LeftBehindEvent, "Left in OpenStack: %s. %s.", what, strings.TrimSuffix(because, "."))
	}
}
