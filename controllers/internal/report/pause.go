package report

import (
	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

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

// clusterPaused is stored, and read back to recognise an orphan: it must not change.
const clusterPaused = "The Cluster is paused."

// PauseOf judges an object and its owners. cluster is nil if there is none.
func PauseOf(cluster *clusterv1.Cluster, objects ...Object) Pause {
	if cluster != nil && cluster.Spec.Paused != nil && *cluster.Spec.Paused {
		return PausedByCluster
	}
	pause := NotPaused
	for _, object := range objects {
		if stored := Get(object, api.PausedCondition); cluster == nil && stored != nil && stored.Message == clusterPaused {
			return Orphaned
		}
		if annotations.HasPaused(object) {
			pause = PausedByAnnotation
		}
	}
	return pause
}

// SetPaused sets the Paused condition, and gives a paused object a Ready condition if it has none.
func SetPaused(object Object, pause Pause) {
	condition := clusterv1beta1.Condition{Type: api.PausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason, Message: clusterPaused}
	switch pause {
	case NotPaused:
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, api.NotPausedReason, ""
	case PausedByAnnotation:
		condition.Message = "The machine has the " + clusterv1.PausedAnnotation + " annotation."
	}
	Put(object, condition)
	if pause != NotPaused && Get(object, api.ReadyCondition) == nil {
		Set(object, api.ReadyCondition, cause.New(api.PausedReason, "The machine is paused, and OpenStack has not been asked about it"))
	}
}

// IsPaused reports whether the object was paused when it was last reconciled.
func IsPaused(object Object) bool { return IsTrue(object, api.PausedCondition) }
