package wrapper

import (
	"context"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/capo-candor/candor/controllers/internal/report"
)

// Draft is upstream's client for one reconcile. It serves the reconciled object from memory and drops the
// writes to it, so that raw messages are never stored. Other objects are read and written as usual.
type Draft struct {
	client.Client
	// Given is what upstream gets a copy of. Working is that copy, which it changes in place, or Given until it has asked for one.
	Given, Working report.Object
}

func newDraft(cached client.Client, object report.Object) *Draft {
	given := object.DeepCopyObject().(report.Object)
	// Upstream makes owner references of these, which only a cache fills in.
	kind, _ := apiutil.GVKForObject(given, cached.Scheme()) // The manager watches this kind.
	given.GetObjectKind().SetGroupVersionKind(kind)
	return &Draft{Client: cached, Given: given, Working: given}
}

func (d *Draft) holds(object client.Object) bool {
	return reflect.TypeOf(object) == reflect.TypeOf(d.Given)
}

// Get implements client.Client.
func (d *Draft) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	switch {
	case !d.holds(into):
		return d.Client.Get(ctx, key, into, options...)
	case d.Working == d.Given:
		d.Working = into.(report.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(d.Given.DeepCopyObject()).Elem())
	return nil
}

// Update implements client.Client.
func (d *Draft) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	if d.holds(object) {
		return nil
	}
	return d.Client.Update(ctx, object, options...)
}

// Patch implements client.Client.
func (d *Draft) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	if d.holds(object) {
		return nil
	}
	return d.Client.Patch(ctx, object, patch, options...)
}

// Status implements client.Client.
func (d *Draft) Status() client.SubResourceWriter { return draftStatus{d.Client.Status(), d} }

type draftStatus struct {
	client.SubResourceWriter
	draft *Draft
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
