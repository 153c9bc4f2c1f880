package reconcile

import (
	"context"
	"reflect"
	"sync"

	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/survey"
)

// Environment is what a manager's controllers share.
type Environment struct {
	Identities  *cloud.Identities
	Pool        *cloud.Pool
	Survey      *survey.Survey
	Timers      timers.Timers
	WatchFilter string
}

// Config describes a controller.
type Config struct {
	// For is an empty object of the controller's kind.
	For report.Object
	// EventSource is the component that its Events name.
	EventSource string
	// Changed picks further updates of that kind that are worth a reconcile. See kube.Store.NotOwnWrites.
	Changed func(before, after client.Object) bool
	// Concurrency is the number of reconciles at a time for each project.
	Concurrency int
}

// Tools are one controller's ways to Kubernetes and the cloud.
type Tools struct {
	Environment
	// Client reads from the cache, and Live from the API server.
	Client    client.Client
	Live      client.Reader
	Store     *kube.Store
	Connector *Connector
	Turns     *pace.Turns
	Lines     *pace.Lines
	Events    *report.EventRecorder
	Watchlist *survey.Watchlist
	// Wake queues an object, from any goroutine.
	Wake  func(client.ObjectKey)
	Clock clock.PassiveClock

	kind report.Object
	// prompted has the keys for which a watch has seen a change since their last reconcile began.
	prompted sync.Map
	starting chan struct{}
}

// NewTools also returns a builder that watches the controller's own kind and the credentials.
func NewTools(mgr ctrl.Manager, env Environment, config Config) (*Tools, *builder.Builder) {
	waker := &pace.Waker{}
	tools := &Tools{
		Environment: env,
		Client:      mgr.GetClient(),
		Live:        mgr.GetAPIReader(),
		Store:       &kube.Store{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
		Connector:   &Connector{identities: env.Identities, pool: env.Pool, Lanes: pace.NewLanes(config.Concurrency, waker.Wake)},
		Turns:       pace.NewTurns(waker.Wake),
		Lines:       pace.NewLines(waker.Wake),
		Events:      report.NewEventRecorder(mgr.GetEventRecorderFor(config.EventSource)),
		Wake:        waker.Wake,
		Clock:       clock.RealClock{},
		kind:        config.For,
		starting:    make(chan struct{}, startsAtOnce),
	}
	tools.Watchlist = env.Survey.NewWatchlist(func(key client.ObjectKey) {
		tools.prompted.Store(key, true)
		waker.Wake(key)
	})
	tools.Connector.Dependents.Woken = func(key client.ObjectKey) {
		// A changed Secret or image deserves a try at once.
		tools.Turns.Grant(key)
		tools.prompted.Store(key, true)
	}
	watches := tools.Connector.watch(ctrl.NewControllerManagedBy(mgr)).
		For(config.For, builder.WithPredicates(tools.Store.NotOwnWrites(config.Changed), predicate.Funcs{UpdateFunc: tools.notePrompt})).
		WatchesRawSource(waker).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: config.Concurrency * pace.WorkersPerLane,
			UsePriorityQueue:        ptr.To(true),
			RateLimiter:             pace.ErrorLimiter(env.Timers.RetryMaxDelay),
		})
	return tools, watches
}

// Enqueue returns a handler for a function that finds, in the cache, the objects that a change concerns.
func (t *Tools) Enqueue(find func(ctx context.Context, cache client.Reader, changed client.Object) []ctrl.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		requests := find(ctx, t.Client, changed)
		for _, request := range requests {
			t.prompted.Store(request.NamespacedName, true)
		}
		return requests
	})
}

// notePrompt passes every update, and notes those that are no resync.
func (t *Tools) notePrompt(e event.UpdateEvent) bool {
	if kube.NewVersion(e.ObjectOld, e.ObjectNew) {
		t.prompted.Store(client.ObjectKeyFromObject(e.ObjectNew), true)
	}
	return true
}

func (t *Tools) kindName() string { return reflect.TypeOf(t.kind).Elem().Name() }
