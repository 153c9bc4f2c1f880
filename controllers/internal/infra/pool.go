package infra

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/stock"
)

const poolReady = infrav1alpha1.OpenstackFloatingIPPoolReadyCondition

// addressPools reconciles OpenStackFloatingIPPools.
type addressPools struct{ wrapper }

type poolPass struct {
	*pass
	pool *infrav1alpha1.OpenStackFloatingIPPool
}

// Reconcile has upstream work on a draft, and stores that with a cause fit to show.
func (r *addressPools) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defer r.Begin(request.NamespacedName)()
	c := &poolPass{pool: &infrav1alpha1.OpenStackFloatingIPPool{}}
	if found, err := r.get(ctx, request.NamespacedName, c.pool, infrav1alpha1.OpenStackFloatingIPPoolFinalizer); !found {
		return ctrl.Result{}, err
	}
	if held, err := isHeld(ctx, r.Client, c.pool, kube.ClusterName(c.pool)); held || err != nil {
		return ctrl.Result{}, err
	}
	c.pass = r.newPass(c.pool, infrav1alpha1.OpenStackFloatingIPPoolFinalizer)
	c.subject = c
	if c.deleting() && kube.Abandoned(c.pool) {
		c.leave(ctx, "the floating IPs of pool "+c.key.Name, "It was abandoned")
		return c.release(ctx)
	}
	report.Remove(c.draft.stored, poolReady)
	why := c.withCloud(ctx, c.pool.Spec.IdentityRef, c.reportSlow, c.work)
	if why == nil && c.upstreamIsDone() && !c.Interrupted() {
		return c.release(ctx)
	}
	why = cause.FirstProblem(why, c.storeRecord(ctx))
	if c.Interrupted() {
		return c.Result(0), nil
	}
	if err := c.report(ctx, why, c.working()); err != nil {
		return kube.Outcome(err)
	}
	return c.next(why), nil
}

func (c *poolPass) work(ctx context.Context) *cause.Cause {
	if !c.deleting() {
		if why := c.addFinalizer(ctx); why != nil {
			return why
		}
	}
	err := c.runUpstream(ctx)
	switch why := c.explain(ctx, err, c.addressesInUse(ctx, err)); {
	case err != nil || why != nil || c.Interrupted():
		return why
	case c.upstreamIsDone():
		return c.finishDeletion(ctx, nil)
	}
	var full *cause.Cause
	if conditions.GetReason(c.working(), poolReady) == infrav1alpha1.MaxIPsReachedReason {
		full = cause.New(api.WaitingForIPAMProviderReason, "The pool has given out all that its maxIPs of %d allows", ptr.Deref(c.pool.Spec.MaxIPs, 0))
	}
	return cmp.Or(c.removeSpareAddresses(ctx), full)
}

// addressesInUse names the claims for which upstream, with an error, refuses to delete the pool.
func (c *poolPass) addressesInUse(ctx context.Context, err error) *cause.Cause {
	addresses := &ipamv1.IPAddressList{}
	if err == nil || !c.deleting() || c.claims().List(ctx, addresses) != nil || len(addresses.Items) == 0 {
		return nil
	}
	var claims []string
	for _, address := range addresses.Items {
		claims = append(claims, "IPAddressClaim "+address.Spec.ClaimRef.Name)
	}
	return cause.New(api.DeletionBlockedReason, "The pool cannot be deleted: it has given an address to %s", diagnosis.ListNames(claims, namedHolders))
}

// report stores the status, and then logs and announces it.
func (c *poolPass) report(ctx context.Context, why *cause.Cause, draft *infrav1alpha1.OpenStackFloatingIPPool) error {
	before, next := c.pool.DeepCopy(), draft.DeepCopy()
	if why == nil {
		report.Set(next, api.ResourcesReadyCondition, nil)
		report.Set(next, poolReady, nil)
	} else {
		setNotReady(next, poolReady, why)
	}
	report.SetAccess(next, why)
	report.KeepTimes(next.Status.Conditions, before.Status.Conditions)
	// Upstream has these in a new order every time, and repeats an address after a failed write.
	next.Status.AvailableIPs = sortedSet(next.Status.AvailableIPs)
	next.Status.ClaimedIPs = sortedSet(next.Status.ClaimedIPs)
	if err := storeStatus(ctx, c.pass, &c.pool.Status, next.Status); err != nil {
		return err
	}
	logChange(ctx, before, c.pool, why)
	problem := storedCause(before)
	if problem != nil && problem.Entry().Kind == cause.Progress {
		problem = nil
	}
	c.Events.Change(c.pool, c.deleting(), &c.memory.events, problem, why)
	return nil
}

// reportSlow runs in the middle of upstream's reconcile, so it stores nothing of the draft.
func (c *poolPass) reportSlow(ctx context.Context, why *cause.Cause) {
	if storedCause(c.pool) == nil {
		_ = c.report(ctx, why, c.pool) // If this write fails, so does the pass's own.
	}
}

func (c *poolPass) working() *infrav1alpha1.OpenStackFloatingIPPool {
	return c.draft.working.(*infrav1alpha1.OpenStackFloatingIPPool)
}

func (c *poolPass) claims() claimsClient {
	return claimsClient{draft: c.draft, live: c.Store.Live, beforeRelease: c.storeRetained}
}

// storeRetained puts an address that the pool keeps into the status, which is its only record once its IPAddress is gone.
func (c *poolPass) storeRetained(ctx context.Context, address string) error {
	if !slices.Contains(c.working().Status.AvailableIPs, address) || slices.Contains(c.pool.Status.AvailableIPs, address) {
		return nil
	}
	status := c.pool.Status.DeepCopy()
	status.AvailableIPs = sortedSet(append(status.AvailableIPs, address))
	status.ClaimedIPs = sortedSet(slices.DeleteFunc(status.ClaimedIPs, func(claimed string) bool { return claimed == address }))
	return storeStatus(ctx, c.pass, &c.pool.Status, *status)
}

func (c *poolPass) upstream(ctx context.Context) reconcile.Reconciler {
	return &capo.OpenStackFloatingIPPoolReconciler{Client: c.claims(), ScopeFactory: onlyScope{c.watchedScope(ctx)}}
}

func (c *poolPass) description() string { return stock.PoolDescription(c.key.Name) }

// findOwn goes by the pool's IPAddresses, which outlive its status.
func (c *poolPass) findOwn(ctx context.Context) (found *cloud.Resource, expected string, err error) {
	given := &ipamv1.IPAddressList{}
	if err := c.claims().List(ctx, given); err != nil {
		return nil, "", cause.OfKubernetes("list the pool's IPAddresses", err)
	}
	known := slices.Clone(c.pool.Status.AvailableIPs)
	for _, address := range given.Items {
		known = append(known, address.Spec.Address)
	}
	if len(known) == 0 {
		return nil, "", nil
	}
	addresses, err := c.projectAddresses(ctx)
	if i := slices.IndexFunc(addresses, func(ip cloud.Resource) bool { return slices.Contains(known, ip.Address) }); i >= 0 {
		return &addresses[i], "", nil
	}
	if len(given.Items) == 0 {
		return nil, "", err
	}
	return nil, "floating IPs " + diagnosis.ListNames(known, mostHolders), err
}

func (c *poolPass) outlivesItsResources() bool { return true }

func (c *poolPass) networkID() string { return "" }

func (c *poolPass) supplied(address string) bool {
	return slices.Contains(c.pool.Spec.PreAllocatedFloatingIPs, address)
}

func (c *poolPass) inUse(address string) bool {
	status := c.working().Status
	return slices.Contains(status.ClaimedIPs, address) || slices.Contains(status.AvailableIPs, address)
}

// handedOver is the same as inUse, since an IPAddress is stored as soon as it is given out.
func (c *poolPass) handedOver(address string) bool { return c.inUse(address) }

// placeOf expects an address to be free by the time that the pool lets go of it.
func (c *poolPass) placeOf(context.Context) (place, error) { return place{mayBeDetached: true}, nil }
