// Package ippool reconciles OpenStackFloatingIPPools. Upstream's reconciler does the work, inside package wrapper.
package ippool

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// A message names so many at most.
const namedClaims, namedAddresses = 4, 10

// controller holds what outlives a reconcile.
type controller struct {
	memories kube.Memories[wrapper.Memory]
}

// subject is one pool during one reconcile.
type subject struct {
	*wrapper.Wrapper
	pool *infrav1alpha1.OpenStackFloatingIPPool
}

func (c *controller) gather(ctx context.Context, run *reconcile.Run) (reconcile.Subject, error) {
	pool := run.Object.(*infrav1alpha1.OpenStackFloatingIPPool)
	cluster, err := kube.Find[clusterv1.Cluster](ctx, run.Client, pool.Namespace, kube.ClusterName(pool))
	if err != nil {
		return nil, err
	}
	run.Pause = report.PauseOf(cluster, pool)
	s := &subject{pool: pool}
	s.Wrapper = wrapper.New(run, s, c.memories.Of(pool))
	return s, nil
}

// Work implements reconcile.Subject.
func (s *subject) Work(ctx context.Context) reconcile.Result {
	if s.Deleting() && kube.Abandoned(s.pool) {
		return s.Abandon(ctx, "the floating IPs of pool "+s.Key.Name)
	}
	return s.WithCloud(ctx, s.pool.Spec.IdentityRef, s.work)
}

func (s *subject) work(ctx context.Context) *cause.Cause {
	if !s.Deleting() {
		if why := s.EnsureFinalizer(ctx); why != nil {
			return why
		}
	}
	s.prepareDraft()
	err := s.RunUpstream(ctx)
	if why := s.Explain(err, s.addressesInUse(ctx, err)); err != nil || why != nil {
		return why
	}
	if s.UpstreamIsDone() {
		return s.FinishDeletion(ctx)
	}
	var full *cause.Cause
	if s.upstreamCallsItFull() {
		full = cause.New(api.WaitingForIPAMProviderReason, "The pool has given out all that its maxIPs of %d allows", ptr.Deref(s.pool.Spec.MaxIPs, 0))
	}
	return cmp.Or(s.RemoveSpareAddresses(ctx), full)
}

// addressesInUse names the claims for which upstream, with an error, refuses to delete the pool.
func (s *subject) addressesInUse(ctx context.Context, err error) *cause.Cause {
	if err == nil || !s.Deleting() {
		return nil
	}
	addresses := &ipamv1.IPAddressList{}
	if s.claims().List(ctx, addresses) != nil || len(addresses.Items) == 0 {
		return nil
	}
	var claims []string
	for _, address := range addresses.Items {
		claims = append(claims, "IPAddressClaim "+address.Spec.ClaimRef.Name)
	}
	return cause.New(api.DeletionBlockedReason, "The pool cannot be deleted: it has given an address to %s", cause.ListNames(claims, namedClaims))
}

// draft is the copy that upstream changes.
func (s *subject) draft() *infrav1alpha1.OpenStackFloatingIPPool {
	return s.Draft.Working.(*infrav1alpha1.OpenStackFloatingIPPool)
}

func (s *subject) claims() claimsClient {
	return claimsClient{Draft: s.Draft, live: s.Live, beforeRelease: s.storeRetained}
}

// The rest implements wrapper.Kind.

func (s *subject) Upstream(ctx context.Context) ctrlreconcile.Reconciler {
	return &capo.OpenStackFloatingIPPoolReconciler{Client: s.claims(), ScopeFactory: wrapper.OnlyScope{Scope: s.Scope(ctx)}}
}

func (s *subject) Description() string { return stock.PoolDescription(s.Key.Name) }

// FindOwn goes by the pool's IPAddresses, which outlive its status.
func (s *subject) FindOwn(ctx context.Context) (found *cloud.Resource, expected string, err error) {
	given := &ipamv1.IPAddressList{}
	if err := s.claims().List(ctx, given); err != nil {
		return nil, "", cause.OfKubernetes("list the pool's IPAddresses", err)
	}
	known := slices.Clone(s.pool.Status.AvailableIPs)
	for _, address := range given.Items {
		known = append(known, address.Spec.Address)
	}
	if len(known) == 0 {
		return nil, "", nil
	}
	addresses, err := s.ProjectAddresses(ctx)
	if i := slices.IndexFunc(addresses, func(ip cloud.FloatingIP) bool { return slices.Contains(known, ip.Address) }); i >= 0 {
		return &addresses[i].Resource, "", nil
	}
	if len(given.Items) == 0 {
		return nil, "", err
	}
	return nil, "floating IPs " + cause.ListNames(known, namedAddresses), err
}

func (s *subject) OutlivesItsResources() bool { return true }

// MadeWithoutUpstream has nothing to do: the address is a spare, which upstream gets when it asks for one.
func (s *subject) MadeWithoutUpstream(context.Context, wrapper.Made) {}

func (s *subject) Supplied(address string) bool {
	return slices.Contains(s.pool.Spec.PreAllocatedFloatingIPs, address)
}

func (s *subject) InUse(address string) bool {
	status := s.draft().Status
	return slices.Contains(status.ClaimedIPs, address) || slices.Contains(status.AvailableIPs, address)
}

// HandedOver is the same as InUse, since an IPAddress is stored as soon as it is given out.
func (s *subject) HandedOver(address string) bool { return s.InUse(address) }

// PlaceOf expects an address to be free by the time that the pool lets go of it.
func (s *subject) PlaceOf(context.Context) (wrapper.Place, error) {
	return wrapper.Place{MayBeDetached: true}, nil
}
