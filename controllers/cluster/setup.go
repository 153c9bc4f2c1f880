package cluster

import (
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
)

// Setup adds the controller to a manager. concurrency is the number of reconciles at a time for each project.
func Setup(mgr ctrl.Manager, env reconcile.Environment, concurrency int) error {
	tools, watches := reconcile.NewTools(mgr, env, reconcile.Config{
		For: &infrav1.OpenStackCluster{}, EventSource: eventSource, Changed: wrapper.EditedByOthers, Concurrency: concurrency,
	})
	c := &controller{}
	ofMember := tools.Enqueue(infrastructureOf)
	return watches.
		Watches(&clusterv1.Cluster{}, ofMember, kube.On(kube.PauseChanged)).
		Watches(&infrav1alpha1.OpenStackServer{}, ofMember, serverMatters()).
		Watches(&infrav1.OpenStackMachine{}, ofMember, memberFailed()).
		Complete(&reconcile.Controller{
			Tools: tools, Finalizer: infrav1.ClusterFinalizer, MaxBackoff: wrapper.MaxBackoff(env), Gather: c.gather, Forget: c.memories.Forget,
		})
}

func infrastructureOf(ctx context.Context, cache client.Reader, member client.Object) []ctrl.Request {
	_, infra, err := kube.FindClusters(ctx, cache, member.GetNamespace(), kube.ClusterName(member))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot find the OpenStackCluster of an object", "namespace", member.GetNamespace(), "name", member.GetName())
	}
	if infra == nil {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(infra)}}
}

// serverMatters picks a bastion that becomes ready or goes, and a change of a cause that the cluster shows.
func serverMatters() builder.Predicates {
	shown := func(object client.Object) string {
		if why := clusterWideCause(object.(*infrav1alpha1.OpenStackServer)); why != nil {
			return why.Message
		}
		return ""
	}
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList && isBastion(e.Object) },
		DeleteFunc: func(e event.DeleteEvent) bool { return isBastion(e.Object) || shown(e.Object) != "" },
		UpdateFunc: func(e event.UpdateEvent) bool {
			before, after := e.ObjectOld.(*infrav1alpha1.OpenStackServer), e.ObjectNew.(*infrav1alpha1.OpenStackServer)
			return shown(before) != shown(after) || isBastion(after) && before.Status.Ready != after.Status.Ready
		},
	})
}

// memberFailed picks a control plane that meets a broken load balancer, which is often the first sign of that.
func memberFailed() builder.Predicates {
	failed := func(machine client.Object) bool {
		return conditions.GetReason(machine.(*infrav1.OpenStackMachine), api.APIServerIngressReadyCondition) == api.LoadBalancerMemberErrorReason
	}
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		DeleteFunc: func(event.DeleteEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool { return failed(e.ObjectOld) != failed(e.ObjectNew) },
	})
}
