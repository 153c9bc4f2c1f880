// Package server reconciles OpenStackServers: it makes, watches and deletes a
// server with its ports and volumes, and says in status why it is not ready.
//
// A reconcile gathers facts (facts.go), decides in pure functions (plan*.go, ownership.go,
// claim.go), carries the plan out (provision.go, delete.go) and writes status (status.go).
package server

import (
	"context"
	"sync"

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

// reconciler reconciles OpenStackServers.
type reconciler struct {
	*base.Controller
	options  Options
	fleet    *fleet.Fleet
	retries  *pace.SharedRetries
	probes   *pace.Probes
	images   *orcImages
	memories kube.Memories[memory]
	// removed holds, by key, the last version of each object that was deleted despite its finalizer.
	removed sync.Map
}

// memory spares requests and Events, and decides nothing.
type memory struct {
	backoff pace.Backoff
	events  report.EventState
	// seen is false in this process's first reconcile of the object.
	seen bool
}

// pass is one reconcile.
type pass struct {
	*reconciler
	base.Schedule
	record
	key    client.ObjectKey
	memory *memory
	server *infrav1alpha1.OpenStackServer
	// stored is the object as it was read, with the status that the API server has.
	stored *infrav1alpha1.OpenStackServer
	writer writer

	// Each of these may be nil.
	cluster          *clusterv1.Cluster
	openStackCluster *infrav1.OpenStackCluster
	machine          *infrav1.OpenStackMachine
	cloud            *cloud.Connection

	// instanceReady is set once the server itself is in order, whatever else holds the object up.
	instanceReady bool
	// goOn is set if the next step waits only for this pass's writes to Kubernetes.
	goOn bool
	// tried is set if this pass had its turn at repeating a failed build.
	tried bool
}

// Reconcile gathers the facts, takes the steps that apply, and writes status once.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	key := request.NamespacedName
	defer r.Begin(key)()
	if last, found := r.removed.Load(key); found {
		return r.reconcileRemoved(ctx, last.(*infrav1alpha1.OpenStackServer))
	}
	server := &infrav1alpha1.OpenStackServer{}
	if err := r.Store.Get(ctx, key, server); apierrors.IsNotFound(err) {
		r.forget(key)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	p, err := r.begin(ctx, server, r.Store)
	if p == nil {
		return ctrl.Result{}, err
	}
	return p.run(ctx)
}

// begin returns nil for an object that is not ours, or needs nothing.
func (r *reconciler) begin(ctx context.Context, server *infrav1alpha1.OpenStackServer, writes writer) (*pass, error) {
	key := client.ObjectKeyFromObject(server)
	p := &pass{reconciler: r, key: key, server: server, stored: server.DeepCopy(), writer: writes}
	if kube.BeingMoved(server) || p.deleting() && !hasFinalizer(server) {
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
	p.memory, p.record = r.memories.Of(server), loadRecord(server, p.machine, r.Clock.Now(), r.options.LateCreateWindow)
	if keepStockSafe(p.server); p.id == "" {
		server.Status.InstanceID = nil
	}
	return p, nil
}

func (p *pass) run(ctx context.Context) (ctrl.Result, error) {
	switch pause := p.pause(); {
	case p.deleting() && pause == report.Orphaned:
		return kube.Outcome(p.releaseWithoutCleanup(ctx, "The Cluster was paused when it disappeared, so its machines may live on in another management cluster", true))
	case pause != report.NotPaused:
		p.stopWatching(p.key)
		report.SetPaused(p.server, pause)
		return kube.Outcome(p.writeStatus(ctx))
	case p.deleting() && p.madeNothing(p.server):
		return kube.Outcome(p.release(ctx, false))
	case p.deleting() && p.abandoned():
		return kube.Outcome(p.releaseWithoutCleanup(ctx, "The machine was abandoned", false))
	}

	ctx = p.Connector.WhenSlow(ctx, p.key, p.reportSlow)
	grant := p.connect(ctx)
	defer grant.Release()
	if grant.Parked {
		p.reportSlow(ctx, grant.Cause)
		return ctrl.Result{RequeueAfter: p.options.RetryMaxDelay}, nil
	}
	p.cloud = grant.Connection
	why := cause.FirstProblem(p.checkToken(ctx), grant.Cause)
	switch {
	case why != nil:
	case p.deleting():
		why = p.remove(ctx)
	case p.waitsItsTurn():
		return ctrl.Result{}, nil
	default:
		why = p.pacedAsRebuild(p.ensure(ctx))
	}
	why = p.attribute(ctx, why)

	foreign := why != nil && why.Reason == api.InstanceNotOwnedReason
	switch {
	case p.deleting() && why == nil:
		return kube.Outcome(p.release(ctx, false))
	case p.deleting() && foreign:
		return kube.Outcome(p.releaseWithoutCleanup(ctx, "The machine named a server that is not its own", false))
	case foreign, grant.Cause != nil && grant.Cause.Entry().Kind == cause.Credentials:
		p.fleet.Forget(p.key)
	}
	return p.conclude(ctx, why)
}

// ensure is the life of a server that is not being deleted. A known ID forbids creating.
func (p *pass) ensure(ctx context.Context) *cause.Cause {
	if p.id == "" {
		if why := p.awaitRebuild(); why != nil {
			return why
		}
		if why := p.provision(ctx); why != nil {
			return why
		}
	}
	return p.observe(ctx)
}

func (p *pass) deleting() bool { return !p.server.DeletionTimestamp.IsZero() }

// eventTarget is the object that people describe when they ask about this server.
func (p *pass) eventTarget() client.Object {
	if p.machine != nil {
		return p.machine
	}
	return p.server
}

func (r *reconciler) stopWatching(key client.ObjectKey) {
	r.fleet.Forget(key)
	r.retries.Leave(key)
	r.probes.Leave(key)
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.stopWatching(key)
	r.Connector.Dependents.Forget(key)
	r.memories.Forget(key)
}
