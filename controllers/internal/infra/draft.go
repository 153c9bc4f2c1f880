package infra

import (
	"context"
	"reflect"
	"slices"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/capo-candor/candor/controllers/internal/report"
)

// draft is upstream's client for one reconcile. It serves the reconciled object from memory and drops the
// writes to it, so that raw messages are never stored. Other objects are read and written as usual.
type draft struct {
	client.Client
	live client.Reader
	// stored is what upstream is given. working is the copy that it changes in place, or stored until it has asked for one.
	stored, working report.Object
}

func newDraft(cached client.Client, live client.Reader, object report.Object) *draft {
	stored := object.DeepCopyObject().(report.Object)
	// Upstream makes owner references of these, which only a cache fills in.
	kind, _ := apiutil.GVKForObject(stored, cached.Scheme()) // The manager watches this kind.
	stored.GetObjectKind().SetGroupVersionKind(kind)
	return &draft{Client: cached, live: live, stored: stored, working: stored}
}

func (d *draft) holds(object client.Object) bool {
	return reflect.TypeOf(object) == reflect.TypeOf(d.stored)
}

func (d *draft) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	_, isAddress := into.(*ipamv1.IPAddress)
	switch {
	case isAddress:
		return d.live.Get(ctx, key, into, options...)
	case !d.holds(into):
		return d.Client.Get(ctx, key, into, options...)
	case d.working == d.stored:
		d.working = into.(report.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(d.stored.DeepCopyObject()).Elem())
	return nil
}

// List reads a pool's IPAddresses past the cache. Missing one, upstream would give its address out again.
func (d *draft) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	addresses, isAddresses := into.(*ipamv1.IPAddressList)
	if !isAddresses {
		return d.Client.List(ctx, into, options...)
	}
	err := d.live.List(ctx, addresses, client.InNamespace(d.stored.GetNamespace()))
	addresses.Items = slices.DeleteFunc(addresses.Items, func(address ipamv1.IPAddress) bool { return poolName(address.Spec.PoolRef) != d.stored.GetName() })
	return err
}

// poolName is "" for a pool that is not CAPO's.
func poolName(ref ipamv1.IPPoolReference) string {
	if ref.Kind != reflect.TypeFor[infrav1alpha1.OpenStackFloatingIPPool]().Name() {
		return ""
	}
	return ref.Name
}

func (d *draft) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if d.holds(object) {
		return nil
	}
	return d.Client.Update(ctx, object, options...)
}

func (d *draft) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if d.holds(object) {
		return nil
	}
	return d.Client.Patch(ctx, object, patch, options...)
}

func (d *draft) Status() client.SubResourceWriter { return draftStatus{d.Client.Status(), d} }

type draftStatus struct {
	client.SubResourceWriter
	draft *draft
}

func (s draftStatus) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	if s.draft.holds(object) {
		return nil
	}
	return s.SubResourceWriter.Update(ctx, object, options...)
}

func (s draftStatus) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	if s.draft.holds(object) {
		return nil
	}
	return s.SubResourceWriter.Patch(ctx, object, patch, options...)
}
