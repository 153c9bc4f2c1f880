// Package infra wraps upstream's reconcilers of OpenStackClusters and OpenStackFloatingIPPools, which do the work.
//
// Upstream changes a copy of its object (draft.go). Its clients (scopes.go) put all that it would delete, move or
// take over to the ownership rule, and its requests pass through requests.go, where a failure is still typed.
// The wrapper words the cause (explain.go), accounts for creates whose answer was lost (creates.go), and alone
// writes the object (cluster.go, pool.go).
package infra

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// upstreamVerbosity hides the dozen lines that upstream logs at every reconcile.
const upstreamVerbosity = 3

// Options tunes both controllers.
type Options struct {
	WatchFilter string
	// Concurrency is the number of clusters at a time for each project. Pools go one at a time, as in stock.
	Concurrency int
	// RetryMaxDelay is the longest time from a mend to the end of the next try, and PollInterval paces the wait for Octavia.
	RetryMaxDelay, PollInterval time.Duration
	// CleanupGrace is how much longer than stock's a deletion may take.
	CleanupGrace time.Duration
	// LateCreateWindow is how long a create whose answer was lost may still land.
	LateCreateWindow time.Duration
	// BalancerOverdueAfter is how long the load balancer may be pending.
	BalancerOverdueAfter time.Duration
}

// wrapper is what the two controllers have in common.
type wrapper struct {
	*base.Controller
	options  Options
	memories kube.Memories[memory]
}

// memory spares requests and Events. Losing it only makes a wait begin again.
type memory struct {
	backoff pace.Backoff
	events  report.EventState
	// event is a cluster's standing Event, or nil if that has yet to be read.
	event        *corev1.Event
	balancerWait balancerWait
	// crowded are the targets of which upstream last found more than one.
	crowded []string
	// left are the resources that a Warning has named.
	left []string
	// upstreamDone is when stock's deletion would have ended.
	upstreamDone time.Time
	// missingSince is since when an object with no project on record has found none of its resources.
	missingSince time.Time
}

// subject is the part of a pass that differs between a cluster and a pool.
type subject interface {
	// upstream returns upstream's reconciler, working on the draft and through the pass's connection.
	upstream(context.Context) reconcile.Reconciler
	// description is the one that upstream gives the object's floating IPs.
	description() string
	// supplied reports whether the user named an address, and inUse whether the draft accounts for it.
	supplied(address string) bool
	inUse(address string) bool
	// handedOver reports whether an address is on record, and is for others to attach and detach.
	handedOver(address string) bool
	// placeOf tells where the addresses belong that upstream asks to delete.
	placeOf(context.Context) (place, error)
	// findOwn returns one of the object's resources. Without one, expected names those that it is known to have had, or is "".
	findOwn(context.Context) (found *cloud.Resource, expected string, err error)
	// outlivesItsResources reports whether the object is still of use when all that it made has been deleted by hand.
	outlivesItsResources() bool
	// networkID is that of the cluster's network, or "".
	networkID() string
}

// pass is one reconcile.
type pass struct {
	*wrapper
	base.Schedule
	subject
	key    client.ObjectKey
	memory *memory
	// object has what the API server has, and draft what upstream makes of that.
	object    report.Object
	draft     *draft
	finalizer string
	token     string
	home      access.Home
	creates   attempt.Record

	cloud *cloud.Connection
	requests
	balancer balancerWatch
}

func (w *wrapper) newPass(object report.Object, finalizer string) *pass {
	p := &pass{wrapper: w, key: client.ObjectKeyFromObject(object), memory: w.memories.Of(object), object: object, finalizer: finalizer}
	p.draft = newDraft(w.Client, object)
	p.loadRecord()
	return p
}

// get reports false for an object that is gone or needs nothing.
func (w *wrapper) get(ctx context.Context, key client.ObjectKey, object client.Object, finalizer string) (bool, error) {
	err := w.Store.Get(ctx, key, object)
	released := !object.GetDeletionTimestamp().IsZero() && !controllerutil.ContainsFinalizer(object, finalizer)
	if err == nil && !released && !kube.BeingMoved(object) {
		return true, nil
	}
	if err = client.IgnoreNotFound(err); err == nil {
		w.Connector.Dependents.Forget(key)
		w.memories.Forget(key)
	}
	return false, err
}

func (p *pass) deleting() bool { return !p.object.GetDeletionTimestamp().IsZero() }

// withCloud connects, and has work use the connection. slow is told when the cloud takes long.
func (p *pass) withCloud(ctx context.Context, identity infrav1.OpenStackIdentityReference, slow func(context.Context, *cause.Cause), work func(context.Context) *cause.Cause) *cause.Cause {
	ctx = p.Connector.WhenSlow(ctx, p.key, slow)
	grant := p.Connector.Connect(ctx, access.Request{
		Key: p.key, Identities: []infrav1.OpenStackIdentityReference{identity}, Home: p.home,
		Urgent: p.deleting() || !report.IsTrue(p.object, api.ResourcesReadyCondition),
	})
	defer grant.Release()
	if grant.Parked {
		if grant.Cause != nil {
			slow(ctx, grant.Cause)
		}
		p.Interrupt(p.options.RetryMaxDelay)
	}
	if p.cloud = grant.Connection; p.cloud == nil {
		return grant.Cause
	}
	if why := p.learnHome(ctx); why != nil {
		return why
	}
	return work(ctx)
}

// runUpstream reconciles the draft. It turns a panic into an error, since upstream uses the result of some failed requests.
func (p *pass) runUpstream(ctx context.Context) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("CAPO's reconciler crashed: %v", r)
		}
	}()
	quiet := ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).V(upstreamVerbosity))
	_, err = p.upstream(ctx).Reconcile(quiet, ctrl.Request{NamespacedName: p.key})
	return err
}

// upstreamIsDone reports whether upstream has deleted all that it knows of.
func (p *pass) upstreamIsDone() bool {
	return p.deleting() && !controllerutil.ContainsFinalizer(p.draft.working, p.finalizer)
}

// finishDeletion removes what upstream does not know of. It returns nil once nothing more can appear.
// unfinished is what holds up the subject's own last steps, or nil.
func (p *pass) finishDeletion(ctx context.Context, unfinished *cause.Cause) *cause.Cause {
	asked := p.Clock.Now()
	p.memory.upstreamDone = cmp.Or(p.memory.upstreamDone, asked)
	if why := cause.FirstProblem(p.removeDuplicates(ctx, false), p.releaseOtherAddresses(ctx), unfinished); why != nil {
		if grace := p.options.CleanupGrace - asked.Sub(p.memory.upstreamDone); grace > 0 {
			p.Recheck(grace)
			return why
		}
		p.leave(ctx, "any floating IP that is not attached, anything renamed, and any duplicate from a create whose answer was lost", why.Text())
		return nil
	}
	if left := p.creates.MayLandFor(asked, p.options.LateCreateWindow); left > 0 {
		return report.AwaitingLateCreate(p.options.LateCreateWindow).RetryIn(min(left, p.options.RetryMaxDelay))
	}
	return nil
}

// leave warns, once, of something that stays in the cloud.
func (p *pass) leave(ctx context.Context, what, because string) {
	if !slices.Contains(p.memory.left, what) {
		p.memory.left = append(p.memory.left, what)
		p.Events.Warn(ctx, p.object, api.LeftBehindEvent, "Left in OpenStack: %s. %s.", what, strings.TrimSuffix(because, "."))
	}
}

// release ends a deletion.
func (p *pass) release(ctx context.Context) (ctrl.Result, error) {
	return kube.Outcome(p.Store.Patch(ctx, p.object, func() { controllerutil.RemoveFinalizer(p.object, p.finalizer) }))
}

// addFinalizer comes before any request, so that upstream never has to.
func (p *pass) addFinalizer(ctx context.Context) *cause.Cause {
	controllerutil.AddFinalizer(p.draft.stored, p.finalizer)
	return p.ExplainWrite("add the finalizer", p.Store.Patch(ctx, p.object, func() { controllerutil.AddFinalizer(p.object, p.finalizer) }))
}

// storeStatus sets status, which is that of the pass's object, and stores any change. A failed write leaves it as it was.
func storeStatus[Status any](ctx context.Context, p *pass, status *Status, next Status) error {
	before := *status
	*status = next
	if equality.Semantic.DeepEqual(before, next) {
		return nil
	}
	err := p.Store.UpdateStatus(ctx, p.object)
	if err != nil {
		*status = before
	}
	return err
}

// next schedules the next pass. A third of the delay is left for the try itself.
func (p *pass) next(why *cause.Cause) ctrl.Result {
	if len(p.creates.Unconfirmed) > 0 {
		p.Recheck(p.options.RetryMaxDelay)
	}
	return p.Result(p.memory.backoff.Next(why, p.options.RetryMaxDelay*2/3))
}

// storedCause returns what the object says holds it up, or nil.
func storedCause(object report.Object) *cause.Cause {
	if outage := report.CauseIn(object, api.CloudReachableCondition); outage != nil {
		return outage
	}
	return report.CauseIn(object, api.ResourcesReadyCondition)
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// logChange writes the one line about a new cause, or about readiness.
func logChange(ctx context.Context, before, after report.Object, why *cause.Cause) {
	headline := func(object report.Object) string {
		switch stored := storedCause(object); {
		case stored != nil:
			return stored.Reason
		case report.IsTrue(object, api.ResourcesReadyCondition):
			return string(api.ReadyCondition)
		}
		return ""
	}
	report.LogHeadline(ctrl.LoggerFrom(ctx), headline(before), headline(after), why)
}
