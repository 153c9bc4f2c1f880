package memkube

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objects holds objects by kind and key. They are shared, and must not be changed.
type objects map[string]map[client.ObjectKey]client.Object

// change is one write. before is nil for a creation.
type change struct {
	before, after client.Object
	gone          bool
	// due is when caches hear of it.
	due time.Time
}

func (o objects) apply(c change) {
	kind, key := kindOf(c.after), client.ObjectKeyFromObject(c.after)
	if o[kind] == nil {
		o[kind] = map[client.ObjectKey]client.Object{}
	}
	if o[kind][key] = c.after; c.gone {
		delete(o[kind], key)
	}
}

func (o objects) find(like client.Object) client.Object {
	return o[kindOf(like)][client.ObjectKeyFromObject(like)]
}

func (o objects) hasOwner(object client.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		owner := o[ref.Kind][client.ObjectKey{Namespace: object.GetNamespace(), Name: ref.Name}]
		return owner != nil && owner.GetUID() == ref.UID
	})
}

func (o objects) get(key client.ObjectKey, into client.Object) error {
	stored := o[kindOf(into)][key]
	if stored == nil {
		return apierrors.NewNotFound(resourceOf(into), key.Name)
	}
	assign(into, inFormOf(into, stored))
	return nil
}

func (o objects) list(into client.ObjectList, wanted func(client.Object) bool) {
	items := reflect.ValueOf(into).Elem().FieldByName("Items")
	items.SetZero()
	for _, object := range o.sortedIf(items.Type().Elem().Name(), wanted) {
		items.Set(reflect.Append(items, reflect.ValueOf(clone(object)).Elem()))
	}
}

func (o objects) sorted(kind string) []client.Object {
	return o.sortedIf(kind, func(client.Object) bool { return true })
}

func (o objects) sortedIf(kind string, wanted func(client.Object) bool) []client.Object {
	var all []client.Object
	for _, object := range o[kind] {
		if wanted(object) {
			all = append(all, object)
		}
	}
	slices.SortFunc(all, func(a, b client.Object) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all
}

func kindOf(object client.Object) string {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		return partial.Kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

// inFormOf strips the object to its metadata if form is a PartialObjectMetadata.
func inFormOf(form, object client.Object) client.Object {
	asked, partial := form.(*metav1.PartialObjectMetadata)
	if !partial {
		return object
	}
	stripped := meta.AsPartialObjectMetadata(object)
	stripped.TypeMeta = asked.TypeMeta
	return stripped
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

func assign(to, from client.Object) {
	reflect.ValueOf(to).Elem().Set(reflect.ValueOf(clone(from)).Elem())
}

// part returns the object's Spec or Status, which is not valid for a kind without one.
func part(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}
