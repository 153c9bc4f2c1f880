// Package guest tells why a machine whose server runs has no Node. It writes only the
// GuestBootstrapped condition, so that a console that hangs or fails never touches Ready.
package guest

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/budget"
	"github.com/capo-candor/candor/pkg/cause"
)

// readsAtOnce, for each project, is few: each read is a blocking call to a hypervisor.
const readsAtOnce = 3

type reconciler struct {
	*reconcile.Tools
	readConsoles bool
	memories     kube.Memories[memory]
	// refusals holds the cause for each consoleSource that gives no console.
	refusals *cache.Expiring
	// workloads lets one machine at a time talk to its workload cluster, and nodeLists holds the last list of each.
	workloads *pace.Lanes
	nodeLists *cache.Expiring
	budget    *budget.Budget
}

// memory spares requests and Events.
type memory struct {
	// checked is when the last check was due.
	checked time.Time
	// unwritten is its result, until that is stored.
	unwritten *cause.Cause
	events    report.EventState
}

// subject is a machine with its owners.
type subject struct {
	machine *infrav1.OpenStackMachine
	owner   *clusterv1.Machine
	cluster *clusterv1.Cluster
	// infra may be nil.
	infra *infrav1.OpenStackCluster
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, env reconcile.Environment, readConsoles bool) error {
	tools, watches := reconcile.NewTools(mgr, env, reconcile.Config{
		For: &infrav1.OpenStackMachine{}, EventSource: "openstackmachine-controller",
		Changed:     func(before, after client.Object) bool { return !activeSince(before).Equal(activeSince(after)) },
		Concurrency: readsAtOnce,
	})
	r := &reconciler{
		Tools: tools, readConsoles: readConsoles, refusals: cache.NewExpiring(),
		workloads: pace.NewLanes(1, tools.Wake), nodeLists: cache.NewExpiring(), budget: env.Pool.Budget(),
	}
	ofMachine := util.MachineToInfrastructureMapFunc(infrav1.SchemeGroupVersion.WithKind("OpenStackMachine"))
	ofCluster := func(ctx context.Context, cluster client.Object) []ctrl.Request {
		return kube.RequestsInCluster(ctx, r.Client, &infrav1.OpenStackMachineList{}, cluster)
	}
	return watches.Named("guestbootstrap").
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(ofMachine), kube.On(func(before, after *clusterv1.Machine) bool {
			return before.Status.NodeRef != after.Status.NodeRef
		})).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(ofCluster), kube.On(kube.PauseChanged)).
		Complete(r)
}

// activeSince is zero unless the machine's server runs.
func activeSince(machine client.Object) time.Time {
	instance := report.Get(machine.(*infrav1.OpenStackMachine), api.InstanceReadyCondition)
	if instance == nil || instance.Status != corev1.ConditionTrue {
		return time.Time{}
	}
	return instance.LastTransitionTime.Time
}

// Reconcile checks a machine that is late, when that is due.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defer r.Connector.Lanes.Begin(request.NamespacedName)()
	defer r.workloads.Begin(request.NamespacedName)()
	s, err := r.gather(ctx, request.NamespacedName)
	if s == nil || s.owner.Status.NodeRef.IsDefined() {
		if s != nil && report.Get(s.machine, api.GuestBootstrappedCondition) != nil {
			err = r.store(ctx, s.machine, nil)
		}
		if err == nil {
			r.memories.Forget(request.NamespacedName)
			r.Connector.Dependents.Forget(request.NamespacedName)
		}
		return kube.Outcome(err)
	}

	due, next := checks(r.Timers, activeSince(s.machine), r.Clock.Now())
	if due.IsZero() {
		return ctrl.Result{RequeueAfter: next.Sub(r.Clock.Now())}, nil
	}
	m := r.memories.Of(s.machine)
	if m.checked.IsZero() && report.Get(s.machine, api.GuestBootstrappedCondition) != nil {
		// An earlier manager may have made this check, and restarts must not multiply the reads.
		m.checked = due
	}
	if !m.checked.Equal(due) {
		why, parked := r.check(ctx, s)
		if parked {
			return ctrl.Result{RequeueAfter: r.Timers.RetryMaxDelay}, nil
		}
		m.checked, m.unwritten = due, why
	}
	if m.unwritten != nil {
		if err := r.store(ctx, s.machine, m.unwritten); err != nil {
			return kube.Outcome(err)
		}
		m.unwritten = nil
	}
	return ctrl.Result{RequeueAfter: max(next.Sub(r.Clock.Now()), kube.Again.RequeueAfter)}, nil
}

// gather returns nil for a machine that is not to be checked.
func (r *reconciler) gather(ctx context.Context, key client.ObjectKey) (*subject, error) {
	s := &subject{machine: &infrav1.OpenStackMachine{}}
	err := r.Store.Get(ctx, key, s.machine)
	watched := kube.Watched(s.machine, r.WatchFilter)
	if err != nil || !watched || !s.machine.DeletionTimestamp.IsZero() || activeSince(s.machine).IsZero() || s.machine.Status.InstanceID == nil {
		return nil, client.IgnoreNotFound(err)
	}
	if s.owner, err = kube.Find[clusterv1.Machine](ctx, r.Client, key.Namespace, kube.OwnerName(s.machine, "Machine")); s.owner == nil {
		return nil, err
	}
	s.cluster, s.infra, err = kube.FindClusters(ctx, r.Client, key.Namespace, s.owner.Spec.ClusterName)
	if s.cluster == nil || err != nil || annotations.IsPaused(s.cluster, s.machine) || !s.owner.DeletionTimestamp.IsZero() {
		return nil, err
	}
	return s, nil
}

// store sets the condition: True for no cause, Unknown for a wait, and else False.
func (r *reconciler) store(ctx context.Context, machine *infrav1.OpenStackMachine, why *cause.Cause) error {
	before, problem := cmp.Or(report.Get(machine, api.GuestBootstrappedCondition), &clusterv1beta1.Condition{}), failure(machine)
	err := r.Store.UpdateStatus(ctx, machine, func() {
		if why.IsWait() {
			report.Put(machine, clusterv1beta1.Condition{Type: api.GuestBootstrappedCondition, Status: corev1.ConditionUnknown, Reason: why.Reason, Message: why.Message})
		} else {
			report.Set(machine, api.GuestBootstrappedCondition, why)
		}
	})
	after := report.Get(machine, api.GuestBootstrappedCondition)
	if err != nil || before.Status == after.Status && before.Message == after.Message {
		return err
	}
	report.LogHeadline(ctrl.LoggerFrom(ctx).WithValues("condition", after.Type, "serverID", *machine.Status.InstanceID), before.Reason, after.Reason, why)
	r.Events.Change(machine, false, &r.memories.Of(machine).events, problem, why)
	return nil
}

// failure returns the stored cause of a failed boot, or nil.
func failure(machine *infrav1.OpenStackMachine) *cause.Cause {
	if why := report.CauseIn(machine, api.GuestBootstrappedCondition); !why.IsWait() {
		return why
	}
	return nil
}
