package infra

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/stock"
)

// clusters reconciles OpenStackClusters.
type clusters struct{ wrapper }

type clusterPass struct {
	*pass
	infra *infrav1.OpenStackCluster
	// cluster is nil if the owner is gone.
	cluster     *clusterv1.Cluster
	clusterName string
	// doomedNetwork is the ID of the network that this pass is going to delete.
	doomedNetwork string
	// endpointLost is set once this pass finds that a part of the way to the API is missing.
	endpointLost bool
	// oldRules are the security group rules that upstream wants gone.
	oldRules []string
	// bastionVetted is set once the bastion's new spec has been found sound.
	bastionVetted bool
}

// Reconcile has upstream work on a draft, and stores that with a cause fit to show.
func (r *clusters) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defer r.Begin(request.NamespacedName)()
	c, err := r.gather(ctx, request.NamespacedName)
	if c == nil {
		return ctrl.Result{}, err
	}
	var why *cause.Cause
	switch {
	case c.deleting() && kube.Abandoned(c.infra):
		c.leave(ctx, "all that is named or described after cluster "+stock.ResourceName(c.key.Namespace, c.clusterName), "It was abandoned")
		return c.release(ctx)
	case c.cluster == nil:
		why = cause.New(api.InfrastructureFailedReason, "Cluster %q does not exist, and nothing is made or deleted without it: restore it, or set the abandon annotation", c.clusterName)
	default:
		why = c.withCloud(ctx, c.infra.Spec.IdentityRef, c.reportSlow, c.work)
	}
	if why == nil && c.upstreamIsDone() && !c.Interrupted() {
		return c.release(ctx)
	}
	return c.conclude(ctx, why)
}

// gather returns nil for an object that is to be left alone.
func (r *clusters) gather(ctx context.Context, key client.ObjectKey) (*clusterPass, error) {
	c := &clusterPass{infra: &infrav1.OpenStackCluster{}}
	found, err := r.get(ctx, key, c.infra, infrav1.ClusterFinalizer)
	c.clusterName = kube.OwnerName(c.infra, clusterv1.ClusterKind)
	if !found || !kube.Watched(c.infra, r.options.WatchFilter) || c.clusterName == "" || annotations.IsExternallyManaged(c.infra) || annotations.HasPaused(c.infra) {
		return nil, err
	}
	if c.cluster, err = kube.Find[clusterv1.Cluster](ctx, r.Client, key.Namespace, c.clusterName); err != nil {
		return nil, err
	}
	// The cache may lack the owner of a new object for a moment, and its arrival brings another reconcile.
	if c.cluster == nil && c.infra.DeletionTimestamp.IsZero() || c.cluster != nil && ptr.Deref(c.cluster.Spec.Paused, false) {
		return nil, nil
	}
	c.pass = r.newPass(c.infra, infrav1.ClusterFinalizer)
	c.subject = c
	// What Ready says in the draft is then upstream's verdict in this very reconcile.
	report.Remove(c.draft.stored, api.ReadyCondition)
	if draft := c.working(); c.deleting() && draft.Status.Network == nil {
		// Without one, upstream waits for the bastion to go and never deletes it.
		draft.Status.Network = &infrav1.NetworkStatusWithSubnets{}
	}
	return c, nil
}

func (c *clusterPass) work(ctx context.Context) *cause.Cause {
	if why := c.begin(ctx); why != nil {
		return why
	}
	if why := cmp.Or(c.awaitBalancer(ctx), c.removeDuplicates(ctx, true)); why != nil {
		return why
	}
	err := c.runUpstream(ctx)
	switch why := cause.FirstProblem(c.deleteOldRules(ctx), c.explain(ctx, err, missingEndpoint(c.working()))); {
	case c.deleting() && why != nil && why.Reason == api.DeletionBlockedReason:
		// The machines, the bastion and the load balancer are gone, and with them stock would have released the addresses.
		return cause.FirstProblem(why, c.releaseOtherAddresses(ctx))
	case err != nil || why != nil || c.Interrupted():
		return why
	case !c.deleting():
		return c.removeSpareAddresses(ctx)
	case c.upstreamIsDone():
		return c.finishDeletion(ctx, c.leaveRenamed(ctx))
	case c.balancer.state.ID != "":
		// Upstream has just asked for its deletion, or found that under way.
		c.beginWait()
		c.Recheck(c.options.PollInterval)
		return cmp.Or(c.judgeBalancer(c.balancer.state), deletingCluster())
	default:
		return cmp.Or(c.serversCause(ctx), deletingCluster())
	}
}

// begin gives a new object something to say during the first reconcile, which can take minutes, and its finalizer.
func (c *clusterPass) begin(ctx context.Context) *cause.Cause {
	if c.deleting() {
		return nil
	}
	if len(c.infra.Status.Conditions) == 0 {
		first := cause.New(api.ProvisioningReason, "Asking OpenStack for the cluster's network, security groups and API endpoint")
		if err := c.report(ctx, verdict{why: first, serves: c.serves(c.infra)}, c.infra); err != nil {
			return c.ExplainWrite("update the OpenStackCluster's status", err)
		}
	}
	if why := c.checkNewName(ctx); why != nil {
		return why
	}
	return c.addFinalizer(ctx)
}

func deletingCluster() *cause.Cause {
	return cause.New(api.DeletingReason, "Deleting the cluster's bastion, load balancer, network and security groups, once its machines are gone")
}

// missingEndpoint explains, from the spec, the two ways in which upstream finds no endpoint without asking the cloud.
func missingEndpoint(draft *infrav1.OpenStackCluster) *cause.Cause {
	spec := draft.Spec
	if condition := report.Get(draft, infrav1.APIEndpointReadyCondition); condition == nil || report.IsTrue(draft, condition.Type) {
		return nil
	}
	switch {
	case stock.FloatingAPI(&spec) && draft.Status.ExternalNetwork == nil:
		return cause.New(api.NetworkNotFoundReason, "The API floating IP needs an external network, and the cluster has none")
	case !spec.APIServerLoadBalancer.IsEnabled() && spec.APIServerFixedIP == nil:
		return cause.New(api.ControlPlaneEndpointMissingReason, "The cluster has no API endpoint: it has neither a load balancer nor a floating IP, and controlPlaneEndpoint is not set")
	}
	return nil
}

// serversCause returns what holds up the bastion, or the machines that wait for a pool.
func (c *clusterPass) serversCause(ctx context.Context) *cause.Cause {
	servers := &infrav1alpha1.OpenStackServerList{}
	kube.ListInCluster(ctx, c.Client, servers, c.infra)
	slices.SortFunc(servers.Items, func(a, b infrav1alpha1.OpenStackServer) int { return cmp.Compare(a.Name, b.Name) })
	for i := range servers.Items {
		if why := clusterWideCause(&servers.Items[i]); why != nil {
			return why
		}
	}
	return nil
}

// clusterWideCause returns a server's problem if that is one of the cluster's infrastructure.
func clusterWideCause(server *infrav1alpha1.OpenStackServer) *cause.Cause {
	why := report.CauseIn(server, api.ReadyCondition)
	switch {
	case why == nil || why.Entry().Kind == cause.Progress:
		return nil
	case isBastion(server):
		why.Message = cause.Truncate("The bastion is not ready. "+why.Message, api.MaxMessageBytes)
		return why
	case why.Reason == api.FloatingIPErrorReason && server.Spec.FloatingIPPoolRef != nil && server.Status.InstanceID == nil:
		return why
	}
	return nil
}

// conclude stores the draft, announces what has changed, and schedules the next pass.
func (c *clusterPass) conclude(ctx context.Context, why *cause.Cause) (ctrl.Result, error) {
	failed := c.storeRecord(ctx)
	if failed == nil && !c.Interrupted() {
		failed = c.storeEndpoint(ctx)
	}
	if c.Interrupted() {
		return c.Result(0), nil
	}
	draft := c.working()
	if failed != nil {
		// Cluster API must not see the infrastructure ready before its endpoint.
		draft.Status.Ready, draft.Status.Initialization = c.infra.Status.Ready, c.infra.Status.Initialization
	}
	v := verdict{why: cause.FirstProblem(why, failed), serves: c.serves(draft)}
	if v.serves {
		v.why = cause.FirstProblem(v.why, c.serversCause(ctx))
	}
	if !equality.Semantic.DeepEqual(draft.Status.Bastion, c.infra.Status.Bastion) {
		// The load balancer's allowed CIDRs include the bastion's addresses.
		c.Recheck(kube.Again.RequeueAfter)
	}
	if err := c.report(ctx, v, draft); err != nil {
		return kube.Outcome(err)
	}
	if why == nil && failed == nil {
		// A server's cause is the server controller's to retry.
		return c.next(nil), nil
	}
	return c.next(v.why), nil
}

// storeEndpoint writes it once. Upstream would replace a DNS name with the load balancer's address, which the webhook refuses.
func (c *clusterPass) storeEndpoint(ctx context.Context) *cause.Cause {
	if c.endpoint() != "" {
		return nil
	}
	found := c.working().Spec.ControlPlaneEndpoint
	return c.ExplainWrite("set the OpenStackCluster's endpoint", c.Store.Patch(ctx, c.infra, func() { c.infra.Spec.ControlPlaneEndpoint = found }))
}

func (c *clusterPass) working() *infrav1.OpenStackCluster {
	return c.draft.working.(*infrav1.OpenStackCluster)
}

func (c *clusterPass) upstream(ctx context.Context) reconcile.Reconciler {
	return &capo.OpenStackClusterReconciler{Client: bastionClient{c.draft, c}, ScopeFactory: onlyScope{clusterScope{c.watchedScope(ctx), c}}}
}
