// Package summary keeps one Event per Cluster that sums up its infrastructure and its machines by cause.
// Magnum shows that Event as the cluster's status_reason.
package summary

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

const (
	// A reconcile reads all of a cluster's machines, so the larger the cluster, the longer its changes are gathered.
	shortestBatch   = 250 * time.Millisecond
	batchPerMachine = 20 * time.Millisecond
	longestBatch    = newsInterval

	maxRetryDelay  = 30 * time.Second
	requestTimeout = 30 * time.Second
	workers        = 4
)

// Reconciler writes the summary Events. It writes nothing else, so that its failure cannot disturb a machine.
type Reconciler struct {
	Client client.Client
	// WatchFilter, if set, limits it to the Clusters with this watch-filter label.
	WatchFilter string
	// JoinGrace is how long a machine may take to bootstrap and join before that counts as a problem.
	JoinGrace time.Duration

	// events reads past the cache, which would otherwise hold every Event of the management cluster.
	events client.Reader
	clock  clock.PassiveClock

	mu      sync.Mutex
	records map[types.NamespacedName]*record
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(_ context.Context, mgr ctrl.Manager) error {
	r.events, r.clock = mgr.GetAPIReader(), clock.RealClock{}
	return ctrl.NewControllerManagedBy(mgr).
		Named("clustersummary").
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](shortestBatch, maxRetryDelay),
		}).
		Watches(&clusterv1.Cluster{}, r.enqueue(client.Object.GetName)).
		Watches(&infrav1.OpenStackCluster{}, r.enqueue(kube.ClusterName)).
		Watches(&clusterv1.Machine{}, r.enqueue(clusterLabel)).
		Watches(&infrav1.OpenStackMachine{}, r.enqueue(clusterLabel)).
		Watches(&infrav1alpha1.OpenStackServer{}, r.enqueue(clusterLabel)).
		Complete(r)
}

func clusterLabel(object client.Object) string { return object.GetLabels()[clusterv1.ClusterNameLabel] }

func (r *Reconciler) batchDelay(cluster types.NamespacedName) time.Duration {
	rec := r.remembered(cluster)
	if rec == nil {
		return shortestBatch
	}
	return min(max(time.Duration(rec.machines.Load())*batchPerMachine, shortestBatch), longestBatch)
}

// enqueue batches the Cluster's own changes too, because its status follows every machine's.
func (r *Reconciler) enqueue(clusterName func(client.Object) string) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]
	add := func(q queue, object client.Object) {
		if key := (types.NamespacedName{Namespace: object.GetNamespace(), Name: clusterName(object)}); key.Name != "" {
			q.AddAfter(ctrl.Request{NamespacedName: key}, r.batchDelay(key))
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { add(q, e.Object) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { add(q, e.ObjectNew) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object) },
	}
}

// Reconcile brings one Cluster's summary up to date. On any error the last one stays.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	cluster := &clusterv1.Cluster{}
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.retire(ctx, req.NamespacedName)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	// While a Cluster is paused its machines' conditions go stale, and a move drops them.
	if annotations.IsPaused(cluster, cluster) || !kube.Watched(cluster, r.WatchFilter) {
		return ctrl.Result{}, nil
	}

	objects, err := r.list(ctx, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	infra, err := kube.Find[infrav1.OpenStackCluster](ctx, r.Client, cluster.Namespace, cluster.Spec.InfrastructureRef.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	now := r.clock.Now()
	machines := diagnosis.Diagnose(objects, now, r.JoinGrace)
	rec, err := r.recordOf(ctx, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}
	rec.machines.Store(int64(len(machines)))
	wake := rec.history.Observe(machines, now)
	if !cluster.DeletionTimestamp.IsZero() {
		rec.history.Casualties = nil
	}

	above := diagnosis.DiagnoseCluster(cluster, infra, machines, now, r.JoinGrace)
	summary := diagnosis.Summarize(above, machines, rec.history.Casualties)
	if due := rec.due(summary, now); !due.IsZero() && !due.After(now) {
		if err := r.write(ctx, rec, summary, now); err != nil {
			return ctrl.Result{}, err
		}
	}

	wake = diagnosis.Earliest(diagnosis.Earliest(wake, above.Recheck), rec.due(summary, now))
	for _, m := range machines {
		wake = diagnosis.Earliest(wake, m.Recheck)
	}
	if wake.IsZero() {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: max(wake.Sub(now), shortestBatch)}, nil
}

func (r *Reconciler) list(ctx context.Context, cluster *clusterv1.Cluster) (diagnosis.Objects, error) {
	var (
		machines clusterv1.MachineList
		infra    infrav1.OpenStackMachineList
		servers  infrav1alpha1.OpenStackServerList
	)
	options := []client.ListOption{
		client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.UnsafeDisableDeepCopy,
	}
	err := errors.Join(r.Client.List(ctx, &machines, options...), r.Client.List(ctx, &infra, options...), r.Client.List(ctx, &servers, options...))
	if err != nil {
		return diagnosis.Objects{}, fmt.Errorf("listing the cluster's machines: %w", err)
	}
	return diagnosis.Objects{Machines: machines.Items, OpenStackMachines: infra.Items, OpenStackServers: servers.Items}, nil
}
