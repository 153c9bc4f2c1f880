package infra

import (
	"context"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/capo-candor/candor/controllers/internal/report"
)

// draft is upstream's client for one reconcile. It serves the reconciled object from memory and drops the
// writes to it, so that raw messages are never stored. Other objects are read and written as usual.
type draft struct {
	client.Client
	// stored is what upstream is given. working is the copy that it changes in place, or stored until it has asked for one.
	stored, working report.Object
}

func newDraft(cached client.Client, object report.Object) *draft {
	stored := object.DeepCopyObject().(report.Object)
	// Upstream makes owner references of these, which only a cache fills in.
	kind, _ := apiutil.GVKForObject(stored, cached.Scheme()) // The manager watches this kind.
	stored.GetObjectKind().SetGroupVersionKind(kind)
	return &draft{Client: cached, stored: stored, working: stored}
}

func (d *draft) holds(object client.Object) bool {
	return reflect.TypeOf(object) == reflect.TypeOf(d.stored)
}

func (d *draft) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	switch {
	case !d.holds(into):
		return d.Client.Get(ctx, key, into, options...)
	case d.working == d.stored:
		d.working = into.(report.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(d.stored.DeepCopyObject()).Elem())
	return nil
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
