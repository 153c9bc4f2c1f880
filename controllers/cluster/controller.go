// Package cluster reconciles OpenStackClusters. Upstream's reconciler does the work, inside package wrapper.
// The files named after a resource keep upstream from harming that kind, and status.go shows the result.
package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/survey"
)

// controller holds what outlives a reconcile.
type controller struct {
	memories kube.Memories[memory]
}

// memory spares requests and Events. Losing it only makes a wait begin again.
type memory struct {
	wrapper.Memory
	// event is the standing Event, or nil if that has yet to be read.
	event        *corev1.Event
	balancerWait balancerWait
	// nameCollisions are the targets of which upstream last found more than one.
	nameCollisions []string
	// reconciled is nil until upstream has been through the cluster in this process.
	reconciled *reconciled
	// keptSince is when the load balancer took its address back.
	keptSince time.Time
}

// subject is one OpenStackCluster during one reconcile.
type subject struct {
	*wrapper.Wrapper
	memory *memory
	infra  *infrav1.OpenStackCluster
	// cluster is nil if the owner is gone.
	cluster     *clusterv1.Cluster
	clusterName string

	// The rest is noted while upstream works.

	balancer balancerWatch
	// doomedNetwork is the ID of the network that upstream is going to delete.
	doomedNetwork string
	// endpointLost is set once a part of the way to the API is found missing.
	endpointLost bool
	// groups are the cluster's security groups, once they have been looked up.
	groups *[]groups.SecGroup
	// groupsInUse are those that upstream was given or has made, by name.
	groupsInUse map[string]groups.SecGroup
	// batches has, by group, the rules that one request has made. It is nil for a group whose rules go one by one.
	batches map[string][]rules.CreateOpts
	// oldRules are the security group rules that upstream wants gone.
	oldRules []string
	// newRules and removedRules are those that this reconcile has made and deleted.
	newRules     []rules.SecGroupRule
	removedRules []string
	// attached words, by ID, the floating IPs that the cluster has taken back.
	attached map[string]string
	seen     drift.Seen
	// drift is nil unless the cluster is watched.
	drift *survey.Verdict
	// bastionVetted is set once the bastion's new spec has been found sound.
	bastionVetted bool
	// serversCause is shown beside the cluster's own, and is the server controller's to retry.
	serversCause *cause.Cause
}

func (c *controller) gather(ctx context.Context, run *reconcile.Run) (reconcile.Subject, error) {
	infra := run.Object.(*infrav1.OpenStackCluster)
	clusterName := kube.OwnerName(infra, clusterv1.ClusterKind)
	if !kube.Watched(infra, run.WatchFilter) || clusterName == "" || annotations.IsExternallyManaged(infra) {
		return nil, nil
	}
	cluster, err := kube.Find[clusterv1.Cluster](ctx, run.Client, infra.Namespace, clusterName)
	// The cache may lack the owner of a new object for a moment, and its arrival brings another reconcile.
	if err != nil || cluster == nil && !run.Deleting() {
		return nil, err
	}
	run.Pause = report.PauseOf(cluster, infra)
	s := &subject{memory: c.memories.Of(infra), infra: infra, cluster: cluster, clusterName: clusterName}
	s.groupsInUse, s.batches, s.attached = map[string]groups.SecGroup{}, map[string][]rules.CreateOpts{}, map[string]string{}
	s.Wrapper = wrapper.New(run, s, &s.memory.Memory)
	s.prepareDraft()
	return s, nil
}

// Work implements reconcile.Subject.
func (s *subject) Work(ctx context.Context) reconcile.Result {
	if s.Deleting() && kube.Abandoned(s.infra) {
		return s.Abandon(ctx, "all that is named or described after cluster "+s.resourceName())
	}
	if s.cluster == nil {
		return reconcile.Result{Cause: cause.New(api.InfrastructureFailedReason,
			"Cluster %q does not exist, and nothing is made or deleted without it: restore it, or set the abandon annotation", s.clusterName)}
	}
	result := s.WithCloud(ctx, s.infra.Spec.IdentityRef, func(ctx context.Context) *cause.Cause {
		return cause.FirstProblem(s.work(ctx), s.storeEndpoint(ctx))
	})
	if result.Released || s.Interrupted() {
		return result
	}
	s.drift = s.findDrift()
	if s.serves(s.draft()) {
		s.serversCause = s.findServersCause(ctx)
	}
	if !equality.Semantic.DeepEqual(s.draft().Status.Bastion, s.infra.Status.Bastion) {
		// The load balancer's allowed CIDRs include the bastion's addresses.
		s.Recheck(kube.Again.RequeueAfter)
	}
	return result
}

func (s *subject) work(ctx context.Context) *cause.Cause {
	if why := s.begin(ctx); why != nil {
		return why
	}
	if why := cmp.Or(s.awaitBalancer(ctx), s.removeDuplicates(ctx)); why != nil {
		return why
	}
	err := s.RunUpstream(ctx)
	s.memory.nameCollisions = s.NameCollisions
	why := cause.FirstProblem(s.deleteOldRules(ctx), s.explain(ctx, err))
	s.announceChanges()
	if s.atBastion() && !s.Deleting() {
		s.noteReconciled(ctx)
		why = cause.FirstProblem(why, s.stopKeepingAddress(ctx))
	}
	switch {
	case s.Deleting() && why != nil && why.Reason == api.DeletionBlockedReason:
		// The machines, the bastion and the load balancer are gone, and with them stock would have released the addresses.
		return cause.FirstProblem(why, s.ReleaseOtherAddresses(ctx))
	case err != nil || why != nil || s.Interrupted():
		return why
	case !s.Deleting():
		return s.RemoveSpareAddresses(ctx)
	case s.UpstreamIsDone():
		return s.FinishDeletion(ctx, s.leaveRenamed, s.removeDuplicates)
	case s.balancer.state.ID != "":
		// Upstream has just asked for its deletion, or found that under way.
		s.beginWait()
		s.Recheck(s.Timers.BusyPollInterval)
		return cmp.Or(s.judgeBalancer(s.balancer.state), deletingCluster())
	default:
		return cmp.Or(s.findServersCause(ctx), deletingCluster())
	}
}

// begin gives a new object its finalizer, and something to say during its first reconcile, which can take minutes.
func (s *subject) begin(ctx context.Context) *cause.Cause {
	if s.Deleting() {
		return nil
	}
	if why := s.showFirstStatus(ctx); why != nil {
		return why
	}
	if why := s.checkNewName(ctx); why != nil {
		return why
	}
	return s.EnsureFinalizer(ctx)
}

func deletingCluster() *cause.Cause {
	return cause.New(api.DeletingReason, "Deleting the cluster's bastion, load balancer, network and security groups, once its machines are gone")
}

// storeEndpoint writes it once. Upstream would replace a DNS name with the load balancer's address, which the webhook refuses.
func (s *subject) storeEndpoint(ctx context.Context) *cause.Cause {
	found := s.draft().Spec.ControlPlaneEndpoint
	if s.endpoint() != "" || found == nil || s.Interrupted() {
		return nil
	}
	if len(s.Record.Creates.Unconfirmed) > 0 {
		// An endpoint hands its address over, which settles that create.
		s.Recheck(kube.Again.RequeueAfter)
	}
	return s.ExplainWrite("set the OpenStackCluster's endpoint", s.PatchWithRecord(ctx, func() { s.infra.Spec.ControlPlaneEndpoint = found }))
}

// draft is the copy that upstream changes.
func (s *subject) draft() *infrav1.OpenStackCluster {
	return s.Draft.Working.(*infrav1.OpenStackCluster)
}

func (s *subject) resourceName() string { return stock.ResourceName(s.Key.Namespace, s.clusterName) }

// Upstream implements wrapper.Kind.
func (s *subject) Upstream(ctx context.Context) ctrlreconcile.Reconciler {
	return &capo.OpenStackClusterReconciler{
		Client:       bastionClient{s.Draft, s},
		ScopeFactory: wrapper.OnlyScope{Scope: clusterScope{s.Scope(ctx), s, ctx}},
	}
}

// MadeWithoutUpstream implements wrapper.Kind. As in stock, tags that cannot be set now are never set.
func (s *subject) MadeWithoutUpstream(ctx context.Context, made wrapper.Made) {
	if made.Kind == cloud.RouterKind {
		s.forgetRouter()
	}
	taggedOnce := slices.Contains([]cloud.Kind{cloud.NetworkKind, cloud.SubnetKind, cloud.RouterKind}, made.Kind)
	if tags := s.infra.Spec.Tags; taggedOnce && len(tags) > 0 {
		_ = s.Cloud.SetTags(ctx, string(made.Kind), made.ID, tags) // The log has the failure.
	}
}
