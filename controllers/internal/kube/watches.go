package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
)

// On passes the updates that changed picks, every deletion, and every creation
// but those of the first list, when all objects are reconciled anyway.
func On[T client.Object](changed func(before, after T) bool) builder.Predicates {
	return builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
		UpdateFunc: func(e event.UpdateEvent) bool { return changed(e.ObjectOld.(T), e.ObjectNew.(T)) },
	})
}

// NewVersion picks every update but a resync.
func NewVersion(before, after client.Object) bool {
	return before.GetResourceVersion() != after.GetResourceVersion()
}

// PauseChanged picks a Cluster that is paused or resumed.
func PauseChanged(before, after *clusterv1.Cluster) bool {
	return ptr.Deref(before.Spec.Paused, false) != ptr.Deref(after.Spec.Paused, false)
}

// NotOwnWrites passes the updates of a controller's own kind that somebody else made, or that changed picks. The echoes
// of its writes would repeat a failing call ahead of its back-off.
// A write that was given up for lost does pass: what it stored may be out of date by now.
func (s *Store) NotOwnWrites(changed func(before, after client.Object) bool) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld, e.ObjectNew
		_, late := s.unanswered.LoadAndDelete(client.ObjectKeyFromObject(after))
		// If another's edit took that version first, our patch has failed, and its reconcile is repeated.
		ownEdit := s.patched.CompareAndDelete(client.ObjectKeyFromObject(after), before.GetResourceVersion()) && after.GetGeneration() == before.GetGeneration()+1
		return late || !NewVersion(before, after) || changed(before, after) || before.GetUID() != after.GetUID() ||
			before.GetGeneration() != after.GetGeneration() && !ownEdit || len(before.GetFinalizers()) > len(after.GetFinalizers()) ||
			!equality.Semantic.DeepEqual(before.GetOwnerReferences(), after.GetOwnerReferences()) || InstructionsChanged(before, after)
	}}
}

// StatusLost picks an OpenStackMachine or OpenStackServer that has lost its status.
func StatusLost(before, after client.Object) bool {
	return len(before.(report.Object).GetConditions()) > 0 && report.Get(after.(report.Object), api.PausedCondition) == nil
}

// settings are the annotations that a machine inherits from its template and its Cluster.
var settings = []string{api.RetryFailedBuildsAnnotation, api.AntiAffinityAnnotation}

// SettingsChanged picks a change of one of them.
func SettingsChanged(before, after client.Object) bool {
	return AnnotationsChanged(before, after, settings...)
}

// AnnotationsChanged reports whether any of the annotations has come, gone or got another value.
func AnnotationsChanged(before, after client.Object, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool {
		was, had := before.GetAnnotations()[key]
		is, has := after.GetAnnotations()[key]
		return was != is || had != has
	})
}

// InstructionsChanged picks a change of what people and tools tell a controller through metadata.
func InstructionsChanged(before, after client.Object) bool {
	return before.GetDeletionTimestamp().IsZero() != after.GetDeletionTimestamp().IsZero() ||
		!maps.Equal(before.GetLabels(), after.GetLabels()) ||
		AnnotationsChanged(before, after, clusterv1.PausedAnnotation, clusterctlv1.DeleteForMoveAnnotation, api.AbandonAnnotation) ||
		SettingsChanged(before, after)
}

// Watched reports whether --watch-filter, which may be empty, lets the object through.
func Watched(object client.Object, filter string) bool {
	return filter == "" || object.GetLabels()[clusterv1.WatchLabel] == filter
}

// BeingMoved reports whether clusterctl is deleting the object because it lives on in another cluster.
func BeingMoved(object client.Object) bool {
	_, moved := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return moved
}

// Abandoned reports whether an operator has given up on what is left of the object in the cloud.
func Abandoned(object client.Object) bool {
	return object.GetAnnotations()[api.AbandonAnnotation] == "true"
}

// ClusterName returns the name of the Cluster that an object is, is owned by or is labelled with, or "".
func ClusterName(object client.Object) string {
	if _, isCluster := object.(*clusterv1.Cluster); isCluster {
		return object.GetName()
	}
	return cmp.Or(object.GetLabels()[clusterv1.ClusterNameLabel], OwnerName(object, clusterv1.ClusterKind))
}

// ListInCluster fills the list with the cache's own objects of member's cluster, which must not be changed.
// It only logs a failure, since a watch has no one to return it to.
func ListInCluster(ctx context.Context, cache client.Reader, list client.ObjectList, member client.Object) {
	namespace, cluster := member.GetNamespace(), ClusterName(member)
	err := cache.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster}, client.UnsafeDisableDeepCopy)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the objects of a cluster", "namespace", namespace, "cluster", cluster)
	}
}

// RequestsInCluster returns a request for each object of the list's kind in member's cluster.
func RequestsInCluster(ctx context.Context, cache client.Reader, list client.ObjectList, member client.Object) (requests []reconcile.Request) {
	ListInCluster(ctx, cache, list, member)
	// It fails only for a list without items.
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
		return nil
	})
	return requests
}
