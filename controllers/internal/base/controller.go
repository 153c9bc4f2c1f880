// Package base is what the controllers that talk to the cloud have in common.
package base

import (
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Config describes a controller.
type Config struct {
	// For is an object of the controller's kind, and EventSource the component that its Events name.
	For         client.Object
	EventSource string
	// Changed picks the updates of that kind that are worth a reconcile. By default it suits machines and servers.
	Changed func(before, after client.Object) bool

	Identities *cloud.Identities
	Pool       *cloud.Pool
	// Concurrency is the number of reconciles at a time for each project.
	Concurrency   int
	RetryMaxDelay time.Duration
}

// Controller holds a controller's ways to Kubernetes and the cloud.
type Controller struct {
	Client    client.Client
	Store     *kube.Store
	Connector *access.Connector
	Events    *report.EventRecorder
	// Wake queues an object, from any goroutine.
	Wake  func(client.ObjectKey)
	Clock clock.PassiveClock
}

// New also returns a builder that watches the controller's own kind and the credentials.
func New(mgr ctrl.Manager, config Config) (*Controller, *builder.Builder) {
	waker := &pace.Waker{}
	if config.Changed == nil {
		config.Changed = kube.StatusLost
	}
	c := &Controller{
		Client:    mgr.GetClient(),
		Store:     &kube.Store{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
		Connector: &access.Connector{Identities: config.Identities, Pool: config.Pool, Lanes: pace.NewLanes(config.Concurrency, waker.Wake)},
		Events:    report.NewEventRecorder(mgr.GetEventRecorderFor(config.EventSource)),
		Wake:      waker.Wake,
		Clock:     clock.RealClock{},
	}
	return c, c.Connector.Watch(ctrl.NewControllerManagedBy(mgr)).
		For(config.For, c.Store.NotOwnWrites(config.Changed)).
		WatchesRawSource(waker).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: config.Concurrency * pace.WorkersPerLane,
			UsePriorityQueue:        ptr.To(true),
			RateLimiter:             pace.ErrorLimiter(config.RetryMaxDelay),
		})
}

// Begin starts a reconcile, and returns the function that ends it.
func (c *Controller) Begin(key client.ObjectKey) (end func()) {
	return c.Connector.Lanes.Begin(key)
}
