package ippool

import (
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
)

// Setup adds the controller to a manager. A project's pools go one at a time, as in stock.
func Setup(ctx context.Context, mgr ctrl.Manager, env reconcile.Environment) error {
	// Upstream lists a pool's claims by this index.
	byPool := func(claim client.Object) []string {
		return []string{poolName(claim.(*ipamv1.IPAddressClaim).Spec.PoolRef)}
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &ipamv1.IPAddressClaim{}, infrav1alpha1.OpenStackFloatingIPPoolNameIndex, byPool); err != nil {
		return err
	}
	tools, watches := reconcile.NewTools(mgr, env, reconcile.Config{
		For: &infrav1alpha1.OpenStackFloatingIPPool{}, EventSource: "floatingippool-controller", Changed: wrapper.EditedByOthers, Concurrency: 1,
	})
	c := &controller{}
	return watches.
		Watches(&clusterv1.Cluster{}, tools.Enqueue(poolsBeside), kube.On(kube.PauseChanged)).
		Watches(&ipamv1.IPAddressClaim{}, tools.Enqueue(poolOf), kube.On(kube.NewVersion)).
		Watches(&ipamv1.IPAddress{}, tools.Enqueue(poolOf), kube.On(kube.NewVersion)).
		Complete(&reconcile.Controller{
			Tools: tools, Finalizer: infrav1alpha1.OpenStackFloatingIPPoolFinalizer, MaxBackoff: wrapper.MaxBackoff(env),
			Gather: c.gather, Forget: c.memories.Forget,
		})
}

// poolsBeside returns all pools of a Cluster's namespace, since any may serve it.
func poolsBeside(ctx context.Context, cache client.Reader, cluster client.Object) (requests []ctrl.Request) {
	pools := &infrav1alpha1.OpenStackFloatingIPPoolList{}
	if err := cache.List(ctx, pools, client.InNamespace(cluster.GetNamespace())); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the pools of a namespace", "namespace", cluster.GetNamespace())
	}
	for i := range pools.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&pools.Items[i])})
	}
	return requests
}

func poolOf(_ context.Context, _ client.Reader, object client.Object) []ctrl.Request {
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
	return []ctrl.Request{{NamespacedName: key}}
}
