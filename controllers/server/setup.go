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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Options tunes the controller.
type Options struct {
	// Concurrency is the number of reconciles at a time for each project.
	Concurrency int
	// RetryFailedBuilds applies where no annotation says.
	RetryFailedBuilds bool
}

// Setup adds the controller to a manager, and returns its watchers, which end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, env reconcile.Environment, options Options) (*fleet.Fleet, error) {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &infrav1alpha1.OpenStackServer{}, claimIndex, claimKeys); err != nil {
		return nil, err
	}
	tools, watches := reconcile.NewTools(mgr, env, reconcile.Config{
		For: &infrav1alpha1.OpenStackServer{}, EventSource: "openstackserver-controller", Changed: kube.StatusLost, Concurrency: options.Concurrency,
	})
	c := &controller{
		fleet:             fleet.New(ctx, fleet.Options{Interval: env.Timers.PollInterval, BusyInterval: env.Timers.BusyPollInterval}, tools.Wake),
		retryFailedBuilds: options.RetryFailedBuilds,
	}
	reconciler := &removals{Controller: &reconcile.Controller{
		Tools: tools, Finalizer: infrav1alpha1.OpenStackServerFinalizer, MaxBackoff: env.Timers.RetryMaxDelay, Gather: c.gather, Forget: c.forget,
	}}

	ofCluster, unready := tools.Enqueue(serversOfCluster), tools.Enqueue(unreadyServers)
	ofClaim := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &infrav1alpha1.OpenStackServer{})
	built, err := watches.
		Watches(&infrav1alpha1.OpenStackServer{}, handler.Funcs{DeleteFunc: reconciler.note}).
		Watches(&infrav1.OpenStackMachine{}, &handler.EnqueueRequestForObject{}, kube.On(machineChanged)).
		Watches(&clusterv1.Cluster{}, ofCluster, kube.On(clusterChanged)).
		Watches(&infrav1.OpenStackCluster{}, ofCluster, kube.On(identityChanged)).
		Watches(&infrav1.OpenStackMachineTemplate{}, unready, kube.On(kube.SettingsChanged)).
		Watches(&infrav1alpha1.OpenStackFloatingIPPool{}, unready, kube.On(poolCauseChanged)).
		Watches(&ipamv1.IPAddressClaim{}, ofClaim, kube.On(kube.NewVersion)).
		Build(reconciler)
	c.images = kube.NewORCImages(mgr, built, &tools.Connector.Dependents)
	return c.fleet, err
}

// machineChanged passes over the machine's deletion, which reaches the server as its own.
func machineChanged(before, after *infrav1.OpenStackMachine) bool {
	deletionBegan := before.DeletionTimestamp.IsZero() != after.DeletionTimestamp.IsZero()
	return kube.InstructionsChanged(before, after) && !deletionBegan ||
		!ptr.Equal(before.Spec.IdentityRef, after.Spec.IdentityRef) ||
		report.IsPaused(before) != report.IsPaused(after)
}

func identityChanged(before, after *infrav1.OpenStackCluster) bool {
	return before.Spec.IdentityRef != after.Spec.IdentityRef
}

func poolCauseChanged(before, after *infrav1alpha1.OpenStackFloatingIPPool) bool {
	return conditions.GetMessage(before, api.ResourcesReadyCondition) != conditions.GetMessage(after, api.ResourcesReadyCondition)
}

func clusterChanged(before, after *clusterv1.Cluster) bool {
	return kube.PauseChanged(before, after) || kube.SettingsChanged(before, after)
}

func serversOfCluster(ctx context.Context, cache client.Reader, changed client.Object) []ctrl.Request {
	return kube.RequestsInCluster(ctx, cache, &infrav1alpha1.OpenStackServerList{}, changed)
}

// unreadyServers returns those in the object's namespace that have never been ready.
func unreadyServers(ctx context.Context, cache client.Reader, changed client.Object) (requests []ctrl.Request) {
	namespace := changed.GetNamespace()
	servers := &infrav1alpha1.OpenStackServerList{}
	if err := cache.List(ctx, servers, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the OpenStackServers", "namespace", namespace)
	}
	for i := range servers.Items {
		if server := &servers.Items[i]; !server.Status.Ready {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(server)})
		}
	}
	return requests
}
