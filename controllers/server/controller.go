// Package server reconciles OpenStackServers: it makes, watches and deletes a
// server with its ports and volumes, and says in status why it is not ready.
package server

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Options tunes the controller.
type Options struct {
	WatchFilter string
	// Concurrency is the number of reconciles at a time for each cloud.
	Concurrency int
	Fleet       fleet.Options
	// RetryMaxDelay caps the back-off.
	RetryMaxDelay time.Duration
	// After these, a build or volume is called overdue.
	BuildOverdueAfter, VolumeOverdueAfter time.Duration
	// LateCreateWindow is how long a create whose answer was lost may still land.
	LateCreateWindow time.Duration
}

// reconciler reconciles OpenStackServers.
type reconciler struct {
	*base.Controller
	options  Options
	fleet    *fleet.Fleet
	rooms    *pace.Rooms
	images   *orcImages
	memories kube.Memories[memory]
	// overtaken holds, by key, the last version of each object that was removed past its finalizer.
	overtaken sync.Map
}

// memory spares requests and Events. Losing it costs only those.
type memory struct {
	backoff pace.Backoff
	told    report.Told
	// instanceID covers the moment between Nova's answer and its record.
	instanceID string
	// noServer is set while this process knows that no server has been made for the object.
	noServer bool
	// sweepUntil is the annotation's value, before it is stored.
	sweepUntil time.Time
	// portsOffered is set while a create that names the present ports may be on its way,
	// and createsDoomed while every create that may have landed names a port that is gone.
	portsOffered, createsDoomed bool
	// lostCreate stays the cause until createAfter. Meanwhile the server is only looked for.
	lostCreate  *cause.Cause
	createAfter time.Time
	// deleteAsked holds since when each resource has been on its way out, and deleteRepeated when Nova was last asked.
	deleteRepeated time.Time
	deleteAsked    map[string]time.Time
	// volumeFailure stays the cause while the failed volume is replaced, which it is from volumeRetryAt.
	volumeFailure *cause.Cause
	volumeRetryAt time.Time
	seen          bool
}

// pass is one reconcile.
type pass struct {
	*reconciler
	base.Schedule
	key    client.ObjectKey
	memory *memory
	server *infrav1alpha1.OpenStackServer
	// stored is the status that the API server has.
	stored infrav1alpha1.OpenStackServerStatus
	writer writer

	// Each of these may be nil.
	cluster          *clusterv1.Cluster
	openStackCluster *infrav1.OpenStackCluster
	machine          *infrav1.OpenStackMachine
	cloud            *cloud.Connection

	// instanceReady is set once the server itself is in order, whatever else holds the object up.
	instanceReady bool
	// renewing is set once the ports are being replaced, which in an outage happens at every try and is no news.
	renewing bool
	rivals   func() ([]infrav1alpha1.OpenStackServer, error)
}

// Reconcile gathers the facts, takes the steps that apply, and writes status once.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	key := request.NamespacedName
	defer r.Begin(key)()
	if last, found := r.overtaken.Load(key); found {
		return r.reconcileOvertaken(ctx, last.(*infrav1alpha1.OpenStackServer))
	}
	server := &infrav1alpha1.OpenStackServer{}
	if err := r.Store.Get(ctx, key, server); apierrors.IsNotFound(err) {
		r.forget(key)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	p, err := r.gather(ctx, server, r.Store)
	if p == nil {
		return ctrl.Result{}, err
	}
	return p.run(ctx)
}

func (p *pass) run(ctx context.Context) (ctrl.Result, error) {
	deleting := !p.server.DeletionTimestamp.IsZero()
	pause := p.pause()
	switch {
	case deleting && (pause == report.Orphaned || pause == report.NotPaused && p.abandoned()):
		return kube.Outcome(p.letGo(ctx, pause))
	case pause != report.NotPaused:
		p.stopWatching(p.key)
		// Another management cluster may build the server meanwhile.
		p.memory.noServer, p.memory.createsDoomed = false, false
		report.SetPaused(p.server, pause)
		return kube.Outcome(p.writeStatus(ctx))
	}

	before := report.Problem(p.server)
	grant := p.connect(ctx)
	defer grant.Release()
	if grant.Parked {
		return ctrl.Result{RequeueAfter: p.options.RetryMaxDelay}, nil
	}
	p.cloud = grant.Connection
	why := grant.Cause
	switch {
	case why != nil && why.Entry().Kind == cause.Credentials:
		p.fleet.Forget(p.key)
	case why != nil:
	case deleting:
		if why = p.remove(ctx); why == nil || why.Reason == api.InstanceNotOwnedReason {
			return kube.Outcome(p.release(ctx, false))
		}
	case p.rooms.MustWait(p.key, p.cloud) && report.Problem(p.server) != nil:
		return ctrl.Result{}, nil
	default:
		why = p.ensure(ctx)
	}
	return p.conclude(ctx, before, why)
}

// gather returns nil for an object that is not ours, or needs nothing.
func (r *reconciler) gather(ctx context.Context, server *infrav1alpha1.OpenStackServer, writes writer) (*pass, error) {
	key := client.ObjectKeyFromObject(server)
	p := &pass{reconciler: r, key: key, server: server, writer: writes}
	if kube.BeingMoved(server) || !server.DeletionTimestamp.IsZero() && !p.hasFinalizer() {
		r.forget(key)
		return nil, nil
	}
	if err := p.gatherOwners(ctx); err != nil {
		return nil, err
	}
	if !p.watched() || p.machine != nil && kube.BeingMoved(p.machine) {
		r.forget(key)
		return nil, nil
	}
	p.stored, p.memory = *p.server.Status.DeepCopy(), r.memories.Of(p.server)
	p.rivals = sync.OnceValues(func() ([]infrav1alpha1.OpenStackServer, error) { return p.findRivals(ctx) })
	p.inheritDoubt()
	return p, nil
}

// ensure is the life of a server that is not being deleted. A known ID forbids creating.
func (p *pass) ensure(ctx context.Context) *cause.Cause {
	if p.instanceID() == "" {
		if why := p.provision(ctx); why != nil {
			return why
		}
	}
	return p.observe(ctx)
}

// eventTarget is the object that people describe when they ask about this server.
func (p *pass) eventTarget() client.Object {
	if p.machine != nil {
		return p.machine
	}
	return p.server
}

func (r *reconciler) stopWatching(key client.ObjectKey) {
	r.fleet.Forget(key)
	r.rooms.Leave(key)
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.stopWatching(key)
	r.Connector.Dependents.Forget(key)
	r.memories.Forget(key)
}
