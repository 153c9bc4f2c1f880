package machine

import (
	"context"
	"maps"
	"path"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Setup adds the controller to a manager. concurrency is the number of reconciles at a time for each project.
func Setup(mgr ctrl.Manager, env reconcile.Environment, watchers *fleet.Fleet, concurrency int) error {
	tools, watches := reconcile.NewTools(mgr, env, reconcile.Config{
		For: &infrav1.OpenStackMachine{}, EventSource: "openstackmachine-controller", Changed: machineChanged, Concurrency: concurrency,
	})
	c := &controller{fleet: watchers}
	ofMachine := util.MachineToInfrastructureMapFunc(infrav1.SchemeGroupVersion.WithKind("OpenStackMachine"))
	return watches.
		// A server has its machine's name. Stock's have no controller reference for Owns to follow.
		Watches(&infrav1alpha1.OpenStackServer{}, &handler.EnqueueRequestForObject{}, kube.On(serverChanged)).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(ofMachine), kube.On(ownerChanged)).
		Watches(&clusterv1.Cluster{}, tools.Enqueue(machinesOfCluster), kube.On(clusterChanged)).
		Watches(&infrav1.OpenStackCluster{}, tools.Enqueue(machinesOfCluster), kube.On(infrastructureChanged)).
		Watches(&infrav1.OpenStackMachine{}, tools.Enqueue(controlPlanesBeside), controlPlaneLost()).
		Complete(&reconcile.Controller{
			Tools: tools, Finalizer: infrav1.MachineFinalizer, MaxBackoff: env.Timers.RetryMaxDelay, Gather: c.gather, Forget: c.memories.Forget,
		})
}

func machineChanged(before, after client.Object) bool {
	return kube.StatusLost(before, after) || nudged(before, after)
}

// nudged picks a control plane that somebody has annotated, which is how people ask for a reconcile.
func nudged(before, after client.Object) bool {
	foreign := func(object client.Object) map[string]string {
		annotations := maps.Clone(object.GetAnnotations())
		maps.DeleteFunc(annotations, func(key, _ string) bool { return path.Dir(key) == path.Dir(api.CreatesAnnotation) })
		return annotations
	}
	return isControlPlane(after) && !maps.Equal(foreign(before), foreign(after))
}

func serverChanged(before, after *infrav1alpha1.OpenStackServer) bool {
	return before.UID != after.UID || before.DeletionTimestamp.IsZero() != after.DeletionTimestamp.IsZero() || creates.TokenOf(before) != creates.TokenOf(after) ||
		!equality.Semantic.DeepEqual(before.Status, after.Status)
}

func ownerChanged(before, after *clusterv1.Machine) bool {
	return !ptr.Equal(before.Spec.Bootstrap.DataSecretName, after.Spec.Bootstrap.DataSecretName) || isControlPlane(before) != isControlPlane(after) ||
		nudged(before, after)
}

func clusterChanged(before, after *clusterv1.Cluster) bool {
	return kube.PauseChanged(before, after) || before.Spec.InfrastructureRef != after.Spec.InfrastructureRef
}

func infrastructureChanged(before, after *infrav1.OpenStackCluster) bool {
	return before.Generation != after.Generation || before.Status.Ready != after.Status.Ready || balancerID(before) != balancerID(after) ||
		!equality.Semantic.DeepEqual(before.Status.Network, after.Status.Network)
}

// controlPlaneLost, for good or for now, matters to the others, of which one must take over the API floating IP.
func controlPlaneLost() builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*infrav1.OpenStackMachine), e.ObjectNew.(*infrav1.OpenStackMachine)
			return troubled(before) != troubled(after)
		},
		DeleteFunc: func(e event.DeleteEvent) bool { return hasIngress(e.Object.(*infrav1.OpenStackMachine)) },
	})
}

// machinesOfCluster also goes through the Machines: an OpenStackMachine gets its cluster label only later.
func machinesOfCluster(ctx context.Context, cache client.Reader, changed client.Object) []ctrl.Request {
	owners := &clusterv1.MachineList{}
	kube.ListInCluster(ctx, cache, owners, changed)
	requests := kube.RequestsInCluster(ctx, cache, &infrav1.OpenStackMachineList{}, changed)
	for _, machine := range owners.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.InfrastructureRef.Name}})
	}
	return requests
}

func controlPlanesBeside(ctx context.Context, cache client.Reader, member client.Object) []ctrl.Request {
	var requests []ctrl.Request
	for name := range peers(ctx, cache, member) {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: member.GetNamespace(), Name: name}})
	}
	return requests
}
