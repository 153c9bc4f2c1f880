package memkube

import (
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// admit refuses the updates that the API server or CAPO's webhooks would.
func admit(stored, changed client.Object) error {
	forbidden := func(path, why string) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: kindOf(stored)}, stored.GetName(), field.ErrorList{field.Forbidden(field.NewPath(path), why)})
	}
	isNew := func(finalizer string) bool { return !slices.Contains(stored.GetFinalizers(), finalizer) }
	if stored.GetDeletionTimestamp() != nil && slices.ContainsFunc(changed.GetFinalizers(), isNew) {
		return forbidden("metadata.finalizers", "no new finalizers can be added if the object is being deleted")
	}
	if !specKept(stored, changed) {
		return forbidden("spec", "cannot be modified")
	}
	return nil
}

func specKept(stored, changed client.Object) bool {
	switch stored := stored.(type) {
	case *infrav1alpha1.OpenStackServer:
		return reflect.DeepEqual(stored.Spec, changed.(*infrav1alpha1.OpenStackServer).Spec)
	case *infrav1.OpenStackMachine:
		spec := changed.(*infrav1.OpenStackMachine).Spec
		spec.IdentityRef = stored.Spec.IdentityRef
		if stored.Spec.ProviderID == nil {
			spec.ProviderID = nil
		}
		return reflect.DeepEqual(stored.Spec, spec)
	default:
		return true
	}
}
