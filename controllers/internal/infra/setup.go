package infra

import (
	"context"
	"errors"
	"maps"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Setup adds both controllers to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, connections cloud.ScopeFactory, options Options) error {
	config := base.Config{
		Changed: editedByOthers, Identities: connections.Identities, Pool: connections.Pool, Concurrency: options.Concurrency, RetryMaxDelay: options.RetryMaxDelay,
	}
	return errors.Join(setupClusters(mgr, config, options), setupPools(ctx, mgr, config, options))
}

func setupClusters(mgr ctrl.Manager, config base.Config, options Options) error {
	config.For, config.EventSource = &infrav1.OpenStackCluster{}, clusterEventSource
	common, watches := base.New(mgr, config)
	r := &clusters{wrapper{Controller: common, options: options}}
	ofMember := handler.EnqueueRequestsFromMapFunc(r.infrastructureOf)
	return watches.
		Watches(&clusterv1.Cluster{}, ofMember, kube.On(kube.PauseChanged)).
		Watches(&infrav1alpha1.OpenStackServer{}, ofMember, serverMatters()).
		Watches(&infrav1.OpenStackMachine{}, ofMember, memberFailed()).
		Complete(r)
}

func setupPools(ctx context.Context, mgr ctrl.Manager, config base.Config, options Options) error {
	// Upstream lists a pool's claims by this index.
	err := mgr.GetFieldIndexer().IndexField(ctx, &ipamv1.IPAddressClaim{}, infrav1alpha1.OpenStackFloatingIPPoolNameIndex, func(claim client.Object) []string {
		return []string{poolName(claim.(*ipamv1.IPAddressClaim).Spec.PoolRef)}
	})
	if err != nil {
		return err
	}
	config.For, config.EventSource, config.Concurrency = &infrav1alpha1.OpenStackFloatingIPPool{}, "floatingippool-controller", 1
	common, watches := base.New(mgr, config)
	r := &addressPools{wrapper{Controller: common, options: options}}
	return watches.
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.poolsBeside), kube.On(kube.PauseChanged)).
		Watches(&ipamv1.IPAddressClaim{}, handler.EnqueueRequestsFromMapFunc(poolOf), kube.On(kube.NewVersion)).
		Watches(&ipamv1.IPAddress{}, handler.EnqueueRequestsFromMapFunc(poolOf), kube.On(kube.NewVersion)).
		Complete(r)
}

// editedByOthers picks a lost status, and any annotation but the record: with stock, people add one to bring on a reconcile.
func editedByOthers(before, after client.Object) bool {
	statusLost := len(before.(report.Object).GetConditions()) > 0 && len(after.(report.Object).GetConditions()) == 0
	return statusLost || !maps.Equal(othersAnnotations(before), othersAnnotations(after))
}

func othersAnnotations(object client.Object) map[string]string {
	annotations := maps.Clone(object.GetAnnotations())
	for _, key := range recordKeys {
		delete(annotations, key)
	}
	return annotations
}

func (r *clusters) infrastructureOf(ctx context.Context, member client.Object) []reconcile.Request {
	_, infra, err := kube.FindClusters(ctx, r.Client, member.GetNamespace(), kube.ClusterName(member))
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot find the OpenStackCluster of an object", "namespace", member.GetNamespace(), "name", member.GetName())
	}
	if infra == nil {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(infra)}}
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

// poolsBeside returns all pools of a Cluster's namespace, since any may serve it.
func (r *addressPools) poolsBeside(ctx context.Context, cluster client.Object) (requests []reconcile.Request) {
	pools := &infrav1alpha1.OpenStackFloatingIPPoolList{}
	if err := r.Client.List(ctx, pools, client.InNamespace(cluster.GetNamespace())); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the pools of a namespace", "namespace", cluster.GetNamespace())
	}
	for i := range pools.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&pools.Items[i])})
	}
	return requests
}

func poolOf(_ context.Context, object client.Object) []reconcile.Request {
	key := client.ObjectKey{Namespace: object.GetNamespace()}
	switch object := object.(type) {
	case *ipamv1.IPAddressClaim:
		key.Name = poolName(object.Spec.PoolRef)
	case *ipamv1.IPAddress:
		key.Name = poolName(object.Spec.PoolRef)
	}
	if key.Name == "" {
		return nil
	}
	return []reconcile.Request{{NamespacedName: key}}
}
