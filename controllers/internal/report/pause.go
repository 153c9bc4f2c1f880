package report

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Pause says whether, and why, an object must be left alone.
type Pause int

// The kinds of pause.
const (
	NotPaused Pause = iota
	PausedByAnnotation
	PausedByCluster
	// Orphaned means that the Cluster was last seen paused and is gone. Its
	// machines were moved or restored elsewhere, and are no longer ours to delete.
	Orphaned
)

// PauseOf judges an object and its owners. cluster is nil if there is none.
func PauseOf(cluster *clusterv1.Cluster, objects ...Object) Pause {
	if cluster != nil && ptr.Deref(cluster.Spec.Paused, false) {
		return PausedByCluster
	}
	pause := NotPaused
	for _, object := range objects {
		// Format 1 has no ClusterPaused condition. In doubt the pause was the Cluster's, which destroys nothing.
		byCluster := IsPaused(object) && !conditions.IsFalse(object, api.ClusterPausedCondition) && object.GetLabels()[clusterv1.ClusterNameLabel] != ""
		if cluster == nil && (byCluster || IsTrue(object, api.ClusterPausedCondition)) {
			return Orphaned
		}
		if annotations.HasPaused(object) {
			pause = PausedByAnnotation
		}
	}
	return pause
}

// SetPaused sets the Paused and ClusterPaused conditions, and gives a paused object a Ready condition if it has none.
func SetPaused(object Object, pause Pause) {
	paused := clusterv1beta1.Condition{Type: api.PausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason}
	switch pause {
	case NotPaused:
		paused.Status, paused.Reason = corev1.ConditionFalse, api.NotPausedReason
		Remove(object, api.ClusterPausedCondition)
	case PausedByAnnotation:
		paused.Message = "The machine has the " + clusterv1.PausedAnnotation + " annotation."
		Put(object, clusterv1beta1.Condition{Type: api.ClusterPausedCondition, Status: corev1.ConditionFalse, Reason: api.NotPausedReason})
	default:
		paused.Message = "The Cluster is paused."
		Put(object, clusterv1beta1.Condition{Type: api.ClusterPausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason})
	}
	Put(object, paused)
	if pause != NotPaused && Get(object, api.ReadyCondition) == nil {
		Set(object, api.ReadyCondition, cause.New(api.PausedReason, "The machine is paused, and OpenStack has not been asked about it"))
	}
}

// IsPaused reports whether the object was paused when it was last reconciled.
func IsPaused(object Object) bool { return IsTrue(object, api.PausedCondition) }
