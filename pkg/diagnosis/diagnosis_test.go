package diagnosis_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

const grace = diagnosis.DefaultJoinGrace

func diagnose(age time.Duration, machines ...*fixture.Machine) []diagnosis.Machine {
	return diagnosis.Diagnose(fixture.Objects(machines...), fixture.Start.Add(age), grace)
}

func changed(m *fixture.Machine, change func(*fixture.Machine)) *fixture.Machine {
	change(m)
	return m
}

func stock(status corev1.ConditionStatus, reason, message string) *fixture.Machine {
	m := fixture.Ready("m")
	m.Infra.Status.Conditions = nil
	m.Server.Status.Conditions = clusterv1beta1.Conditions{fixture.Condition(api.ReadyCondition, status, reason, message)}
	return m
}

func failingHealthCheck(m *fixture.Machine) *fixture.Machine {
	return m.With(clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse, "NodeStartupTimeout", "Health check failed:\n  * Node failed to report startup in 10m0s")
}

func TestFindings(t *testing.T) {
	const (
		bootstrap = clusterv1.MachineBootstrapConfigReadyCondition
		node      = clusterv1.MachineNodeHealthyCondition
	)
	// The finding just before the end of the grace period, and at its end. Empty means none.
	tests := map[string]struct {
		machine     *fixture.Machine
		early, late string
	}{
		"healthy, with the conditions that are False on a healthy Machine": {machine: fixture.Ready("m").
			With("Deleting", "False", "NotDeleting", "").With("Updating", "False", "NotUpdating", "").With("Paused", "False", "NotPaused", "")},
		"a problem": {fixture.NotReady("m", api.QuotaExceededReason, "No room."), "Blocked QuotaExceeded: No room.", "Blocked QuotaExceeded: No room."},
		"the cloud's cause beats the health check": {failingHealthCheck(fixture.NotReady("m", api.NoValidHostReason, "No host.")),
			"Failed NoValidHost: No host.", "Failed NoValidHost: No host."},
		"an outage": {fixture.Unobserved("m", "No answer."), "Unobserved CloudUnreachable: No answer.", "Unobserved CloudUnreachable: No answer."},
		"bootstrap": {fixture.NotReady("m", api.WaitingForBootstrapDataReason, "Waiting.").With(bootstrap, "False", "NotReady", "* DataSecretAvailable: no CA"),
			"Pending WaitingForBootstrapData: Waiting.", "Unhealthy BootstrapNotReady: The bootstrap data is not ready: DataSecretAvailable: no CA."},
		"a sick Node": {fixture.Ready("m").With(node, "False", "NodeNotHealthy", "* Node.Ready: no CNI\n* Node.DiskPressure: full"),
			"", "Unhealthy NodeNotHealthy: The Node is not healthy: Node.Ready: no CNI; Node.DiskPressure: full."},
		"a Node that never joins": {fixture.Ready("m").With(node, "Unknown", "InspectionFailed", "Waiting for a Node"),
			"", "Unhealthy NodeNotJoined: The server runs, but no Node has joined the cluster."},
		"an unreachable workload cluster": {machine: fixture.Ready("m").With(node, "Unknown", "ConnectionDown", "Last probe")},
		"a health check": {failingHealthCheck(fixture.Ready("m")),
			"Unhealthy HealthCheckFailed: The health check failed: Node failed to report startup in 10m0s.",
			"Unhealthy HealthCheckFailed: The health check failed: Node failed to report startup in 10m0s."},
		"a drain that hangs": {fixture.Ready("m").DeletedAt(fixture.Start).With("Deleting", "True", "DrainingNode", "Drain not completed yet"),
			"Pending Deleting: Being deleted.", "Unhealthy DeletionOverdue: The deletion is not finishing: Drain not completed yet."},
		"a deletion that the cloud holds up": {fixture.NotReady("m", api.InstanceLockedReason, "Locked.").DeletedAt(fixture.Start),
			"Blocked InstanceLocked: Locked.", "Blocked InstanceLocked: Locked."},
		"silence": {changed(fixture.Ready("m"), func(m *fixture.Machine) { m.Infra, m.Server = nil, nil }),
			"Pending NotReported: The OpenStack provider has not reported on this machine.", "Unhealthy NotReported: The OpenStack provider has not reported on this machine."},
		"only the Machine can be read": {changed(fixture.Ready("m").With("InfrastructureReady", "False", api.ImageNotFoundReason, "No image."),
			func(m *fixture.Machine) { m.Infra, m.Server = nil, nil }), "Blocked ImageNotFound: No image.", "Blocked ImageNotFound: No image."},
		"stock echoes user data": {stock("False", api.InstanceCreateFailedReason, "Invalid input for field/attribute user_data. Value: c2VjcmV0"),
			"Blocked InstanceCreateFailed: Invalid input for field/attribute user_data. Value: [redacted]",
			"Blocked InstanceCreateFailed: Invalid input for field/attribute user_data. Value: [redacted]"},
		"the last moment of a deletion": {changed(fixture.Ready("m").DeletedAt(fixture.Start).With("InfrastructureReady", "False", clusterv1.MachineInfrastructureDeletedReason, "OpenStackMachine has been deleted"),
			func(m *fixture.Machine) { m.Infra, m.Server = nil, nil }), "Pending Deleting: Being deleted.", "Pending Deleting: Being deleted."},
		"stock gives no words": {stock("False", api.InstanceStateErrorReason, ""),
			"Failed InstanceStateError: The provider gives no message.", "Failed InstanceStateError: The provider gives no message."},
		"stock is building": {stock("Unknown", api.InstanceNotReadyReason, "Instance is building"),
			"Pending InstanceNotReady: Instance is building", "Pending InstanceNotReady: Instance is building"},
		"stock's machine stays Ready over a failing server": {changed(stock("False", api.InstanceDeleteFailedReason, "locked"), func(m *fixture.Machine) {
			m.Infra.Status.Conditions = clusterv1beta1.Conditions{fixture.Condition(api.ReadyCondition, "True", "", "")}
		}), "Blocked InstanceDeleteFailed: locked", "Blocked InstanceDeleteFailed: locked"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			for age, want := range map[time.Duration]string{grace - time.Second: test.early, grace: test.late} {
				got := ""
				if f := diagnose(age, test.machine)[0].Finding; f != nil {
					got = f.Level.String() + " " + f.Reason + ": " + f.Message
				}
				if got != want {
					t.Errorf("at %s: got %q, want %q", age, got, want)
				}
			}
			if recheck := diagnose(0, test.machine)[0].Recheck; test.early != test.late && !recheck.Equal(fixture.Start.Add(grace)) {
				t.Errorf("the finding changes with time alone, but Recheck is %v", recheck)
			}
		})
	}
}

func TestObjectsAreJoinedIntoMachines(t *testing.T) {
	renamed := changed(fixture.NotReady("infra-name", api.QuotaExceededReason, "No room."), func(m *fixture.Machine) { m.Machine.Name = "a" })
	foreign := changed(fixture.Ready("foreign"), func(m *fixture.Machine) {
		m.Machine.Spec.InfrastructureRef.Kind, m.Infra, m.Server = "DockerMachine", nil, nil
	})
	bastion := changed(stock("True", "", ""), func(m *fixture.Machine) {
		m.Machine, m.Infra, m.Server.Name = nil, nil, "bastion"
		m.Server.OwnerReferences = []metav1.OwnerReference{{Kind: "OpenStackCluster"}}
		delete(m.Server.Labels, clusterv1.MachineDeploymentNameLabel)
	})
	orphan := changed(fixture.Ready("orphan"), func(m *fixture.Machine) { m.Machine = nil })
	spare := changed(fixture.NotReady("spare", api.WaitingForMachineReason, "Waiting."), func(m *fixture.Machine) {
		m.Machine, m.Server, m.Infra.OwnerReferences = nil, nil, []metav1.OwnerReference{{Kind: "MachineSet"}}
	})
	controlPlane := fixture.Ready("cp").Labelled(clusterv1.MachineControlPlaneLabel, "")

	var got []string
	for _, m := range diagnose(0, orphan, spare, controlPlane, bastion, foreign, renamed) {
		got = append(got, m.Kind+"/"+m.Name+" "+m.InfraName+" in "+m.Group+map[bool]string{true: ", ready"}[m.Ready()])
	}
	want := []string{
		"Machine/a infra-name in md", "OpenStackServer/bastion bastion in bastion host, ready",
		"Machine/cp cp in control plane, ready", "OpenStackMachine/orphan orphan in md, ready",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
