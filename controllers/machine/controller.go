// Package machine reconciles OpenStackMachines: it gives each an OpenStackServer,
// mirrors what that says, and puts control planes behind the API endpoint.
package machine

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Options tunes the controller.
type Options struct {
	WatchFilter string
	// Concurrency is the number of reconciles at a time for each project.
	Concurrency int
	// RetryMaxDelay caps the back-off, and PollInterval paces the wait for Octavia.
	RetryMaxDelay, PollInterval time.Duration
	// MemberOverdueAfter is how long a load balancer member may be pending.
	MemberOverdueAfter time.Duration
	// CleanupGrace is how long a member that will not go may delay a deletion.
	CleanupGrace time.Duration
	// LateCreateWindow is how long a create whose answer was lost may still land.
	LateCreateWindow time.Duration
	Timers
}

// Timers follow RetryMaxDelay while they are 0, but for IngressCheckInterval, which is then off. Each has a flag, where it is explained.
type Timers struct {
	MemberReplaceAfter, IngressCheckInterval, FloatingIPCheckInterval time.Duration
}

func (o Options) withDefaults() Options {
	o.MemberReplaceAfter = cmp.Or(o.MemberReplaceAfter, o.RetryMaxDelay)
	o.FloatingIPCheckInterval = cmp.Or(o.FloatingIPCheckInterval, o.RetryMaxDelay)
	return o
}

// reconciler reconciles OpenStackMachines.
type reconciler struct {
	*base.Controller
	options  Options
	fleet    *fleet.Fleet
	memories kube.Memories[memory]
}

// memory spares requests and Events, and decides nothing.
type memory struct {
	backoff pace.Backoff
	events  report.EventState
	// warnedOf holds the members in ERROR that a Warning has named.
	warnedOf []string
	// problem is the last of the machine's own. The server controller announces the server's.
	problem *cause.Cause
}

// pass is one reconcile.
type pass struct {
	*reconciler
	base.Schedule
	key     client.ObjectKey
	memory  *memory
	machine *infrav1.OpenStackMachine
	// stored is the machine as it was read.
	stored *infrav1.OpenStackMachine
	// creates records the attempts to add load balancer members.
	creates attempt.Record

	// Each of these may be nil.
	owner            *clusterv1.Machine
	cluster          *clusterv1.Cluster
	openStackCluster *infrav1.OpenStackCluster
	server           *infrav1alpha1.OpenStackServer
}

// Reconcile gathers the facts, takes the steps that apply, and writes status once.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defer r.Begin(request.NamespacedName)()
	p, err := r.gather(ctx, request.NamespacedName)
	if p == nil {
		return ctrl.Result{}, err
	}
	deleting := !p.machine.DeletionTimestamp.IsZero()
	pause := report.PauseOf(p.cluster, p.machine)
	report.SetPaused(p.machine, pause)

	ctx = r.Connector.WhenSlow(ctx, p.key, p.reportSlow)
	var own *cause.Cause
	switch {
	case deleting && (pause == report.NotPaused || pause == report.Orphaned):
		var gone bool
		if gone, own = p.remove(ctx, pause == report.Orphaned); gone {
			return kube.Outcome(r.Store.Patch(ctx, p.machine, func() { controllerutil.RemoveFinalizer(p.machine, infrav1.MachineFinalizer) }))
		}
	case pause != report.NotPaused:
		return kube.Outcome(p.writeStatus(ctx))
	default:
		own = p.ensure(ctx)
	}

	return p.conclude(ctx, own)
}

// conclude writes status, announces what has changed, and schedules the next pass.
func (p *pass) conclude(ctx context.Context, own *cause.Cause) (ctrl.Result, error) {
	if p.Interrupted() {
		return p.Result(0), nil
	}
	err := p.writeStatus(ctx)
	if kube.Refused(err) {
		own, p.machine.Status = cause.OfKubernetes("update the OpenStackMachine's status", err), *p.stored.Status.DeepCopy()
		hold(p.machine, report.Existing, own)
		err = p.writeStatus(ctx)
	}
	if err != nil {
		return kube.Outcome(err)
	}
	p.announce(ctx, own)
	return p.Result(p.memory.backoff.Next(own, p.options.RetryMaxDelay)), nil
}

// reportSlow runs in the middle of a pass, so it stores conditions and nothing that the pass has half done. why may be nil.
func (p *pass) reportSlow(ctx context.Context, why *cause.Cause) {
	slow, phase := p.machine.DeepCopy(), phaseOf(p.machine)
	slow.Status = *p.stored.Status.DeepCopy()
	if why == nil || !report.SetSlow(slow, phase, why) {
		return
	}
	slow.Status.Ready = slow.Status.Ready && report.IsTrue(slow, api.ReadyCondition)
	// If this write fails, so does the pass's own, which handles that.
	if p.Store.UpdateStatus(ctx, slow) == nil {
		report.LogChange(ctx, p.stored, slow, why, knownServerID(slow))
		p.Events.Change(slow, phase == report.Removing, &p.memory.events, p.memory.problem, why)
		p.machine.ResourceVersion, p.stored.Status, p.memory.problem = slow.ResourceVersion, slow.Status, why
	}
}

// gather returns nil for an object that is gone, not ours, or needs nothing.
func (r *reconciler) gather(ctx context.Context, key client.ObjectKey) (*pass, error) {
	p := &pass{reconciler: r, key: key, machine: &infrav1.OpenStackMachine{}}
	err := r.Store.Get(ctx, key, p.machine)
	if apierrors.IsNotFound(err) || err == nil && !p.needsCare() {
		r.Connector.Dependents.Forget(key)
		r.memories.Forget(key)
		return nil, nil
	}
	if err == nil {
		p.owner, err = kube.Find[clusterv1.Machine](ctx, r.Client, key.Namespace, kube.OwnerName(p.machine, "Machine"))
	}
	if err == nil {
		p.cluster, p.openStackCluster, err = kube.FindClusters(ctx, r.Client, key.Namespace, p.clusterName())
	}
	if err == nil {
		p.server, err = kube.Find[infrav1alpha1.OpenStackServer](ctx, r.Client, key.Namespace, key.Name)
	}
	if err == nil && needsFreshServer(p.machine, p.server) {
		p.server, err = kube.Find[infrav1alpha1.OpenStackServer](ctx, r.Store.Live, key.Namespace, key.Name)
	}
	if err != nil {
		return nil, err
	}
	p.stored, p.memory = p.machine.DeepCopy(), r.memories.Of(p.machine)
	p.creates, _ = attempt.Load(p.machine)
	return p, nil
}

func (p *pass) needsCare() bool {
	watched := kube.Watched(p.machine, p.options.WatchFilter)
	released := !p.machine.DeletionTimestamp.IsZero() && !controllerutil.ContainsFinalizer(p.machine, infrav1.MachineFinalizer)
	return watched && !released && !kube.BeingMoved(p.machine)
}

func (p *pass) clusterName() string {
	if p.owner != nil {
		return cmp.Or(p.owner.Spec.ClusterName, kube.ClusterName(p.machine))
	}
	return kube.ClusterName(p.machine)
}

func (p *pass) controlPlane() bool {
	return isControlPlane(p.machine) || p.owner != nil && isControlPlane(p.owner)
}

func isControlPlane(object client.Object) bool {
	_, labelled := object.GetLabels()[clusterv1.MachineControlPlaneLabel]
	return labelled
}

// ensure returns what holds the machine up on this controller's side. A wait for the server is not that.
func (p *pass) ensure(ctx context.Context) *cause.Cause {
	if why := p.ensureServer(ctx); why != nil {
		hold(p.machine, report.Creating, why)
		return why
	}
	if left := p.firstReportDueIn(); left > 0 {
		p.Interrupt(left)
		return nil
	}
	if !reconcileMachineState(p.machine, p.server) {
		return p.storeOwnership(ctx, false)
	}
	why := p.ensureIngress(ctx)
	if why = cmp.Or(why, p.storeOwnership(ctx, why == nil)); why != nil {
		holdReady(p.machine, why)
		return why
	}
	report.Set(p.machine, api.ReadyCondition, nil)
	p.machine.Status.Ready, p.machine.Status.Initialization = true, &infrav1.MachineInitialization{Provisioned: true}
	return nil
}

func (p *pass) writeStatus(ctx context.Context) error {
	report.KeepTimes(p.machine.Status.Conditions, p.stored.Status.Conditions)
	if equality.Semantic.DeepEqual(p.stored.Status, p.machine.Status) {
		return nil
	}
	return p.Store.UpdateStatus(ctx, p.machine)
}
