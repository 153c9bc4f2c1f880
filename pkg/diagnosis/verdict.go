package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// This file passes on what Cluster API says of a Machine or a Cluster, where nothing else explains that.

// verdict is an ordinary wait until the grace period is over.
func (j *judge) verdict(serverReady time.Time) *Finding {
	ready := j.machineCondition(clusterv1.MachineReadyCondition)
	if ready == nil || ready.Status == metav1.ConditionTrue {
		return nil
	}
	// Without the providerID, machines share their words.
	words := strings.ReplaceAll(cmp.Or(ready.Message, ready.Reason), "spec.providerID "+j.machine.Spec.ProviderID, "the server's providerID")
	f := unhealthy(MachineNotReadyReason, "Cluster API does not count the Machine ready", words, ready.LastTransitionTime.Time)
	if !j.overdue(serverReady) {
		f.Level = Pending
	}
	return f
}

// clusterVerdict also returns when time alone changes the finding, or zero.
func clusterVerdict(cluster *clusterv1.Cluster, machines []Machine, now time.Time, grace time.Duration) (*Finding, time.Time) {
	explains := func(m Machine) bool { return !m.Ready() && m.Finding.Reason != MachineNotReadyReason }
	if cluster == nil || !cluster.DeletionTimestamp.IsZero() || slices.ContainsFunc(machines, explains) {
		return nil, time.Time{}
	}
	all := cluster.Status.Conditions
	available := apimeta.FindStatusCondition(all, clusterv1.ClusterAvailableCondition)
	probe := apimeta.FindStatusCondition(all, clusterv1.ClusterRemoteConnectionProbeCondition)
	var initialized time.Time
	if c := apimeta.FindStatusCondition(all, clusterv1.ClusterControlPlaneInitializedCondition); c != nil && c.Status == metav1.ConditionTrue {
		initialized = c.LastTransitionTime.Time
	}
	if !cluster.Spec.ControlPlaneRef.IsDefined() {
		// Cluster API never counts such a Cluster available, however well it is.
		if available = probe; initialized.IsZero() {
			return nil, time.Time{}
		}
	}
	if available == nil || available.Status == metav1.ConditionTrue {
		return nil, time.Time{}
	}

	f := unhealthy(ClusterNotAvailableReason, "Cluster API does not count the cluster available", cmp.Or(available.Message, available.Reason), available.LastTransitionTime.Time)
	connectionLost := probe != nil && probe.Status == metav1.ConditionFalse && probe.LastTransitionTime.After(initialized)
	switch graceEnds := initialized.Add(grace); {
	case initialized.IsZero():
		f.Level = Pending
	case !connectionLost && now.Before(graceEnds):
		f.Level = Pending
		return f, graceEnds
	}
	return f, time.Time{}
}
