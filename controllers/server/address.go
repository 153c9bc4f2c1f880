package server

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/base"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// claimAddress holds the server back until its pool has given it a floating IP.
func (p *pass) claimAddress(ctx context.Context) *cause.Cause {
	if p.server.Spec.FloatingIPPoolRef == nil {
		return nil
	}
	if why := p.takeOwnership(ctx); why != nil {
		return why
	}
	_, why := p.poolAddress(ctx)
	report.Set(p.server, api.FloatingAddressFromPoolReadyCondition, cmp.Or(why, cause.New(api.ProvisioningReason, "The floating IP is attached once the server is ACTIVE")))
	return why
}

func (p *pass) poolAddress(ctx context.Context) (string, *cause.Cause) {
	pool := p.server.Spec.FloatingIPPoolRef
	claim, err := kube.Find[ipamv1.IPAddressClaim](ctx, p.Client, p.key.Namespace, names.GetFloatingAddressClaimName(p.key.Name))
	if err == nil && claim == nil {
		if why := p.awaitCluster(); why != nil {
			// The claim may be about to be restored too.
			return "", why
		}
		claim = p.newClaim()
		if err = p.Client.Create(ctx, claim); err == nil {
			p.Events.Note(p.server, "CreatingIPAddressClaim", "Creating IPAddressClaim %s/%s", claim.Namespace, claim.Name)
		}
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return "", cause.OfKubernetes("create the IPAddressClaim", err)
	}
	address, err := kube.Find[ipamv1.IPAddress](ctx, p.Client, p.key.Namespace, claim.Status.AddressRef.Name)
	if err != nil {
		return "", cause.OfKubernetes("read the IPAddress", err)
	}
	if address != nil {
		return address.Spec.Address, nil
	}
	words := "it has given none so far; it may be empty or missing"
	if ready := meta.FindStatusCondition(claim.Status.Conditions, clusterv1.ReadyCondition); ready != nil && ready.Message != "" {
		words = cause.Clean(ready.Message)
	}
	switch trouble := p.poolTrouble(ctx); {
	case trouble == nil:
	case trouble.Entry().Kind == cause.Progress:
		words = trouble.Text()
	default:
		return "", cause.New(api.FloatingIPErrorReason, "%s %q can give no address: %s", pool.Kind, pool.Name, trouble.Text())
	}
	left := p.options.AddressOverdueAfter - p.Clock.Since(cmp.Or(claim.CreationTimestamp.Time, p.Clock.Now()))
	switch {
	case claim.Status.AddressRef.Name != "":
		// The claim has reached the cache ahead of its address.
		left = p.options.Fleet.BusyInterval
	case left <= 0:
		return "", cause.New(api.FloatingIPErrorReason, "The floating IP from %s %q is overdue after %s: %s", pool.Kind, pool.Name, p.options.AddressOverdueAfter, words)
	}
	return "", cause.New(api.WaitingForIPAMProviderReason, "Waiting for a floating IP from %s %q: %s", pool.Kind, pool.Name, words).RetryIn(left)
}

// poolTrouble returns what holds up a pool of CAPO's, or nil.
func (p *pass) poolTrouble(ctx context.Context) *cause.Cause {
	ref := p.server.Spec.FloatingIPPoolRef
	pool, _ := kube.Find[infrav1alpha1.OpenStackFloatingIPPool](ctx, p.Client, p.key.Namespace, ref.Name) // Without it, the wait only has fewer words.
	if pool == nil || ref.Kind != "OpenStackFloatingIPPool" || !pool.DeletionTimestamp.IsZero() {
		return nil
	}
	return report.CauseIn(pool, api.ResourcesReadyCondition)
}

func (p *pass) newClaim() *ipamv1.IPAddressClaim {
	pool := p.server.Spec.FloatingIPPoolRef
	claim := &ipamv1.IPAddressClaim{}
	claim.Namespace, claim.Name = p.key.Namespace, names.GetFloatingAddressClaimName(p.key.Name)
	claim.Finalizers = []string{infrav1.IPClaimMachineFinalizer}
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: infrav1alpha1.SchemeGroupVersion.String(), Kind: "OpenStackServer", Name: p.key.Name, UID: p.server.UID}}
	claim.Spec.PoolRef = ipamv1.IPPoolReference{APIGroup: cmp.Or(ptr.Deref(pool.APIGroup, ""), infrav1alpha1.SchemeGroupVersion.Group), Kind: pool.Kind, Name: pool.Name}
	if cluster := p.clusterName(); cluster != "" {
		claim.Labels = map[string]string{clusterv1.ClusterNameLabel: cluster}
	}
	return claim
}

// attachAddress gives a running server the floating IP from its pool. It adds the address
// to those given, since Nova takes a while to show it.
func (p *pass) attachAddress(ctx context.Context, addresses *[]corev1.NodeAddress) (why *cause.Cause) {
	if p.server.Spec.FloatingIPPoolRef == nil {
		return nil
	}
	defer func() {
		if !why.Inconclusive() {
			report.Set(p.server, api.FloatingAddressFromPoolReadyCondition, why)
		}
	}()
	address, why := p.poolAddress(ctx)
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: address}
	if why != nil || slices.Contains(*addresses, external) {
		return why
	}
	ip, err := p.cloud.FloatingIP(ctx, address)
	switch {
	case err != nil:
		return cause.Of(err)
	case ip == nil:
		return cause.New(api.FloatingIPErrorReason, "The floating IP from pool %q does not exist in Neutron", p.server.Spec.FloatingIPPoolRef.Name).WithDetail("address %s", address)
	}
	if !slices.Contains(recordedPorts(p.server), ip.PortID) {
		if why := p.checkAddress(ctx, ip); why != nil {
			return why
		}
		if _, err := base.AttachToFirst(ctx, p.cloud, ip, recordedPorts(p.server)); err != nil {
			return cause.Of(err)
		}
		stockevents.Eventf(p.server, "SuccessfulAssociateFloatingIP", "Associated floating IP %s", address)
	}
	*addresses = slices.Insert(*addresses, len(*addresses)-1, external)
	return nil
}

// checkAddress keeps a new machine from taking another's floating IP, as when two pools list one.
// A machine that has served takes its own back, as in stock.
func (p *pass) checkAddress(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	evidence := owner.Evidence{Supplied: true}
	if ip.PortID != "" && !p.served() {
		holder, err := p.cloud.Port(ctx, ip.PortID)
		if err != nil {
			return cause.Of(err)
		}
		if holder != nil && owner.MakerOf(holder.Stamp(), p.token, false) == owner.Another {
			evidence = owner.Evidence{UsedBy: "another machine"}
		}
	}
	if objection := evidence.Objection(owner.Move); objection != "" {
		return cause.New(api.FloatingIPErrorReason, "The floating IP from pool %q is left where it is. %s: detach it, or take it out of the pool",
			p.server.Spec.FloatingIPPoolRef.Name, objection).WithDetail("address %s, port %s", ip.Address, ip.PortID)
	}
	return nil
}

// releaseClaim takes the finalizer off the claim, and deletes it if the ownership rule allows. One whose address
// still serves elsewhere loses its owner instead, so that it is not collected.
func (p *pass) releaseClaim(ctx context.Context, livesOn bool) error {
	if p.server.Spec.FloatingIPPoolRef == nil {
		return nil
	}
	claim, err := kube.Find[ipamv1.IPAddressClaim](ctx, p.Store.Live, p.key.Namespace, names.GetFloatingAddressClaimName(p.key.Name))
	if claim == nil {
		return err
	}
	address, err := kube.Find[ipamv1.IPAddress](ctx, p.Store.Live, p.key.Namespace, claim.Status.AddressRef.Name)
	if err != nil {
		return err
	}
	var evidence owner.Evidence
	if kube.OwnerName(claim, "OpenStackServer") == p.key.Name {
		evidence.Maker = owner.Ours
	}
	if livesOn || kube.BeingMoved(claim) || address != nil && kube.BeingMoved(address) {
		evidence.UsedBy = "another management cluster"
	}
	before, disown := claim.DeepCopy(), evidence.Maker == owner.Ours && !evidence.Allows(owner.Delete)
	if disown {
		claim.OwnerReferences = nil
	}
	if controllerutil.RemoveFinalizer(claim, infrav1.IPClaimMachineFinalizer) || disown {
		err = p.Client.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil && evidence.Allows(owner.Delete) {
		err = p.Client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})
	}
	return client.IgnoreNotFound(err)
}
