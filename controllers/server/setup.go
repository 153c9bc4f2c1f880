package server

import (
	"context"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Setup adds the controller to a manager, and returns its watchers, which end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, identities *cloud.Identities, pool *cloud.Pool, options Options) (*fleet.Fleet, error) {
	options = options.withDefaults()
	common, watches := base.New(mgr, base.Config{
		For: &infrav1alpha1.OpenStackServer{}, EventSource: "openstackserver-controller",
		Identities: identities, Pool: pool, Concurrency: options.Concurrency, RetryMaxDelay: options.RetryMaxDelay,
	})
	r := &reconciler{
		Controller: common, options: options,
		fleet:   fleet.New(ctx, options.Fleet, common.Wake),
		retries: pace.NewSharedRetries(options.SharedRetryInterval, common.Wake),
		probes:  pace.NewProbes(common.Wake),
	}
	r.Connector.Dependents.Woken = r.retries.GiveTurn
	err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1alpha1.OpenStackServer{}, claimIndex, claimKeys)
	if err != nil {
		return nil, err
	}

	built, err := watches.
		Watches(&infrav1alpha1.OpenStackServer{}, handler.Funcs{DeleteFunc: r.noteRemoval}).
		Watches(&infrav1.OpenStackMachine{}, &handler.EnqueueRequestForObject{}, kube.On(machineChanged)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.serversOfCluster), kube.On(clusterChanged)).
		Watches(&infrav1.OpenStackMachineTemplate{}, handler.EnqueueRequestsFromMapFunc(r.unreadyServers), kube.On(optInChanged)).
		Watches(&infrav1.OpenStackCluster{}, handler.EnqueueRequestsFromMapFunc(r.serversOfCluster), kube.On(identityChanged)).
		Watches(&ipamv1.IPAddressClaim{}, handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &infrav1alpha1.OpenStackServer{}), kube.On(kube.NewVersion)).
		Watches(&infrav1alpha1.OpenStackFloatingIPPool{}, handler.EnqueueRequestsFromMapFunc(r.unreadyServers), kube.On(poolCauseChanged)).
		Build(r)
	r.images = &orcImages{manager: mgr, controller: built, dependents: &r.Connector.Dependents}
	return r.fleet, err
}

func machineChanged(before, after *infrav1.OpenStackMachine) bool {
	return kube.InstructionsChanged(before, after) && after.DeletionTimestamp.IsZero() == before.DeletionTimestamp.IsZero() ||
		!ptr.Equal(before.Spec.IdentityRef, after.Spec.IdentityRef) || report.IsPaused(before) != report.IsPaused(after)
}

func identityChanged(before, after *infrav1.OpenStackCluster) bool {
	return before.Spec.IdentityRef != after.Spec.IdentityRef
}

func (r *reconciler) serversOfCluster(ctx context.Context, changed client.Object) []reconcile.Request {
	return kube.RequestsInCluster(ctx, r.Client, &infrav1alpha1.OpenStackServerList{}, changed)
}

func poolCauseChanged(before, after *infrav1alpha1.OpenStackFloatingIPPool) bool {
	return conditions.GetMessage(before, api.ResourcesReadyCondition) != conditions.GetMessage(after, api.ResourcesReadyCondition)
}

func clusterChanged(before, after *clusterv1.Cluster) bool {
	return kube.PauseChanged(before, after) || optInChanged(before, after)
}

func optInChanged(before, after client.Object) bool {
	return before.GetAnnotations()[api.RetryFailedBuildsAnnotation] != after.GetAnnotations()[api.RetryFailedBuildsAnnotation]
}

// unreadyServers returns those in a namespace that have never been ready.
func (r *reconciler) unreadyServers(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
	servers := &infrav1alpha1.OpenStackServerList{}
	if err := r.Client.List(ctx, servers, client.InNamespace(changed.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the OpenStackServers", "namespace", changed.GetNamespace())
	}
	for i := range servers.Items {
		if server := &servers.Items[i]; !server.Status.Ready {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(server)})
		}
	}
	return requests
}
