package ippool

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
)

// claimsClient is upstream's client for a pool. It keeps from upstream, which knows neither, what is paused or being moved.
// It reads IPAddresses past the cache: missing one, upstream would give its address out again.
type claimsClient struct {
	*wrapper.Draft
	live client.Reader
	// beforeRelease must succeed before an IPAddress loses its finalizer.
	beforeRelease func(ctx context.Context, address string) error
}

// Update is given an IPAddress only to remove its finalizer.
func (c claimsClient) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if address, isAddress := object.(*ipamv1.IPAddress); isAddress {
		if err := c.beforeRelease(ctx, address.Spec.Address); err != nil {
			return err
		}
	}
	return c.Draft.Update(ctx, object, options...)
}

func (c claimsClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if _, isAddress := into.(*ipamv1.IPAddress); isAddress {
		return c.live.Get(ctx, key, into, options...)
	}
	return c.Draft.Get(ctx, key, into, options...)
}

func (c claimsClient) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	switch list := into.(type) {
	case *ipamv1.IPAddressList:
		return c.listAddresses(ctx, list)
	case *ipamv1.IPAddressClaimList:
		return c.listClaims(ctx, list, options...)
	default:
		return c.Draft.List(ctx, into, options...)
	}
}

// listAddresses shows an IPAddress as not yet deleted for as long as it is held.
func (c claimsClient) listAddresses(ctx context.Context, list *ipamv1.IPAddressList) error {
	if err := c.live.List(ctx, list, client.InNamespace(c.Given.GetNamespace())); err != nil {
		return err
	}
	list.Items = slices.DeleteFunc(list.Items, func(address ipamv1.IPAddress) bool { return poolName(address.Spec.PoolRef) != c.Given.GetName() })
	for i := range list.Items {
		address := &list.Items[i]
		if address.DeletionTimestamp.IsZero() {
			continue
		}
		held, err := c.addressIsHeld(ctx, address)
		if err != nil {
			return err
		}
		if held {
			address.DeletionTimestamp = nil
		}
	}
	return nil
}

func (c claimsClient) addressIsHeld(ctx context.Context, address *ipamv1.IPAddress) (bool, error) {
	if kube.BeingMoved(address) || annotations.HasPaused(address) {
		return true, nil
	}
	claim, err := kube.Find[ipamv1.IPAddressClaim](ctx, c.Draft, address.Namespace, address.Spec.ClaimRef.Name)
	if claim == nil {
		return false, err
	}
	return c.claimIsHeld(ctx, claim)
}

// listClaims leaves out those that wait for an address and are held. A move brings a claim ahead of its IPAddress.
func (c claimsClient) listClaims(ctx context.Context, list *ipamv1.IPAddressClaimList, options ...client.ListOption) error {
	err := c.Draft.List(ctx, list, options...)
	list.Items = slices.DeleteFunc(list.Items, func(claim ipamv1.IPAddressClaim) bool {
		if claim.Status.AddressRef.Name != "" || err != nil {
			return false
		}
		var held bool
		held, err = c.claimIsHeld(ctx, &claim)
		return held
	})
	return err
}

// claimIsHeld reports whether a claim is being moved, or it or its Cluster is paused.
func (c claimsClient) claimIsHeld(ctx context.Context, claim *ipamv1.IPAddressClaim) (bool, error) {
	if kube.BeingMoved(claim) || annotations.HasPaused(claim) {
		return true, nil
	}
	// The cache may show a claim before it shows the Cluster, or that Cluster's pause.
	cluster, err := kube.Find[clusterv1.Cluster](ctx, c.live, claim.Namespace, cmp.Or(claim.Spec.ClusterName, kube.ClusterName(claim)))
	return cluster != nil && ptr.Deref(cluster.Spec.Paused, false), err
}

// poolName is "" for a pool that is not CAPO's.
func poolName(ref ipamv1.IPPoolReference) string {
	if ref.Kind != reflect.TypeFor[infrav1alpha1.OpenStackFloatingIPPool]().Name() {
		return ""
	}
	return ref.Name
}
