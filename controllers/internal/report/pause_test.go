package report

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
)

func TestPause(t *testing.T) {
	type conditions = clusterv1beta1.Conditions
	var (
		ready          = clusterv1beta1.Condition{Type: api.ReadyCondition, Status: corev1.ConditionTrue}
		paused         = clusterv1beta1.Condition{Type: api.PausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason, Message: "The Cluster is paused."}
		running        = conditions{ready, {Type: api.PausedCondition, Status: corev1.ConditionFalse, Reason: api.NotPausedReason}}
		byCluster      = conditions{ready, {Type: api.ClusterPausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason}, paused}
		active, halted = &clusterv1.Cluster{}, &clusterv1.Cluster{Spec: clusterv1.ClusterSpec{Paused: ptr.To(true)}}
		byAnnotation   = conditions{ready, {Type: api.ClusterPausedCondition, Status: corev1.ConditionFalse, Reason: api.NotPausedReason},
			{Type: api.PausedCondition, Status: corev1.ConditionTrue, Reason: api.PausedReason, Message: "The machine has the cluster.x-k8s.io/paused annotation."}}
	)
	for name, c := range map[string]struct {
		cluster          *clusterv1.Cluster
		stored           conditions
		annotated, alone bool
		want             Pause
		conditions       conditions
	}{
		"running":                              {cluster: active, stored: running, want: NotPaused, conditions: running},
		"the Cluster is paused":                {cluster: halted, stored: running, annotated: true, want: PausedByCluster, conditions: byCluster},
		"and resumed":                          {cluster: active, stored: byCluster, want: NotPaused, conditions: running},
		"or removed":                           {stored: byCluster, annotated: true, want: Orphaned, conditions: byCluster},
		"a running Cluster is removed":         {stored: running, want: NotPaused, conditions: running},
		"annotated":                            {cluster: active, stored: running, annotated: true, want: PausedByAnnotation, conditions: byAnnotation},
		"the annotation and the Cluster go":    {stored: byAnnotation, want: NotPaused, conditions: running},
		"format 1, and the Cluster is gone":    {stored: conditions{ready, paused}, want: Orphaned, conditions: byCluster},
		"format 1, and it never had a Cluster": {stored: conditions{ready, paused}, alone: true, want: NotPaused, conditions: running},
		"paused before anything is known": {cluster: halted, want: PausedByCluster, conditions: conditions{{
			Type: api.ReadyCondition, Status: corev1.ConditionFalse, Severity: clusterv1beta1.ConditionSeverityInfo, Reason: api.PausedReason,
			Message: "The machine is paused, and OpenStack has not been asked about it.",
		}, byCluster[1], paused}},
	} {
		machine := &infrav1.OpenStackMachine{Status: infrav1.OpenStackMachineStatus{Conditions: c.stored.DeepCopy()}}
		if !c.alone {
			machine.Labels = map[string]string{clusterv1.ClusterNameLabel: "main"}
		}
		if c.annotated {
			machine.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
		}

		got := PauseOf(c.cluster, machine)
		SetPaused(machine, got)

		if diff := cmp.Diff(c.conditions, machine.Status.Conditions, cmpopts.IgnoreFields(ready, "LastTransitionTime")); got != c.want || diff != "" {
			t.Errorf("%s: got pause %d, want %d; conditions (-want +got):\n%s", name, got, c.want, diff)
		}
	}
}
