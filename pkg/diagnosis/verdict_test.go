package diagnosis_test

import (
	"cmp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

func TestSummaryOfAClusterThatRuns(t *testing.T) {
	const (
		noPod       = "Cluster API does not count the Machine ready: APIServerPodHealthy: Pod does not exist."
		unavailable = "The cluster is not available. Cluster API does not count the cluster available: "
	)
	withoutPod := func() *fixture.Machine {
		return fixture.Ready("a").With(clusterv1.MachineReadyCondition, "False", "NotReady", "* APIServerPodHealthy: Pod does not exist")
	}
	condition := func(kind string, status metav1.ConditionStatus, message string, age time.Duration) metav1.Condition {
		return metav1.Condition{Type: kind, Status: status, Message: message, LastTransitionTime: metav1.NewTime(fixture.Start.Add(age))}
	}
	initialized := condition(clusterv1.ClusterControlPlaneInitializedCondition, "True", "", 0)
	noQuorum := condition(clusterv1.ClusterAvailableCondition, "False", "* ControlPlaneAvailable: No quorum", 0)
	probeFailed := condition(clusterv1.ClusterRemoteConnectionProbeCondition, "False", "Probe failed", time.Minute)

	for name, test := range map[string]struct {
		machine         *fixture.Machine
		cluster         []metav1.Condition
		noControlPlane  bool
		routerIsDrifted bool
		// The summary within the grace period, and after it, if that differs.
		early, late string
	}{
		"a machine's drift": {machine: fixture.Ready("a").Drifted(api.PortDriftedReason, "Port down."),
			early: "PortDrifted: 1 of 1 machine differs from its spec. a: Port down."},
		"drift is not told of a server that does not serve": {machine: fixture.NotReady("a", api.InstanceStoppedReason, "Stopped.").Drifted(api.PortDriftedReason, "Port down."),
			early: "InstanceStopped: 1 of 1 machine is not ready. a: Stopped."},
		"the cluster's drift": {machine: fixture.Ready("a"), routerIsDrifted: true,
			early: "RouterDrifted: The cluster's infrastructure differs from its spec. No gateway."},
		"drift leads what it may have caused": {machine: withoutPod(), routerIsDrifted: true,
			early: "RouterDrifted: 1 of 1 machine is not ready. No gateway. a: " + noPod},
		"a static pod is missing": {machine: withoutPod(),
			early: "MachinesPending: 1 of 1 machine is not ready. a: " + noPod, late: "MachineNotReady: 1 of 1 machine is not ready. a: " + noPod},
		"etcd has no quorum": {machine: fixture.Ready("a"), cluster: []metav1.Condition{initialized, noQuorum},
			early: "MachinesPending: " + unavailable + "ControlPlaneAvailable: No quorum.", late: "ClusterNotAvailable: " + unavailable + "ControlPlaneAvailable: No quorum."},
		"a machine explains the cluster's verdict": {machine: fixture.NotReady("a", api.InstanceStoppedReason, "Stopped."), cluster: []metav1.Condition{initialized, noQuorum},
			early: "InstanceStopped: 1 of 1 machine is not ready. a: Stopped."},
		"a connection that was lost has no grace": {machine: fixture.Ready("a"), cluster: []metav1.Condition{initialized, probeFailed}, noControlPlane: true,
			early: "ClusterNotAvailable: " + unavailable + "Probe failed."},
		"without a control plane object, only the probe counts": {machine: fixture.Ready("a"), cluster: []metav1.Condition{initialized, noQuorum}, noControlPlane: true,
			early: "MachinesReady: The only machine is ready."},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, infra := fixture.Cluster(), fixture.Infrastructure("", "")
			cluster.Status.Conditions = test.cluster
			if !test.noControlPlane {
				cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{Kind: "KubeadmControlPlane", Name: "prod"}
			}
			if test.routerIsDrifted {
				infra.Status.Conditions = append(infra.Status.Conditions, fixture.Condition(api.InSyncCondition, corev1.ConditionFalse, api.RouterDriftedReason, "No gateway."))
			}
			for age, want := range map[time.Duration]string{grace - time.Second: test.early, grace: cmp.Or(test.late, test.early)} {
				machines := diagnose(age, test.machine)
				above := diagnosis.DiagnoseCluster(cluster, infra, machines, fixture.Start.Add(age), grace)
				if got := diagnosis.Summarize(above, machines, nil).String(); got != want {
					t.Errorf("after %s:\ngot  %s\nwant %s", age, got, want)
				}
			}
		})
	}
}
