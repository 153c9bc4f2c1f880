package machine

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capoerrors "sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/errors"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

type (
	status        = infrav1.OpenStackMachineStatus
	conditionList = clusterv1beta1.Conditions
)

const (
	info    = clusterv1beta1.ConditionSeverityInfo
	warning = clusterv1beta1.ConditionSeverityWarning
	fatal   = clusterv1beta1.ConditionSeverityError
)

var (
	addresses   = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.5"}}
	wholeStatus = cmpopts.IgnoreFields(clusterv1beta1.Condition{}, "LastTransitionTime")
)

func holds(kind clusterv1beta1.ConditionType) clusterv1beta1.Condition {
	return clusterv1beta1.Condition{Type: kind, Status: corev1.ConditionTrue}
}

func fails(kind clusterv1beta1.ConditionType, severity clusterv1beta1.ConditionSeverity, reason, message string) clusterv1beta1.Condition {
	return clusterv1beta1.Condition{Type: kind, Status: corev1.ConditionFalse, Severity: severity, Reason: reason, Message: message}
}

// notReady is Ready and InstanceReady, with one message under a specific and a coarse reason.
func notReady(severity clusterv1beta1.ConditionSeverity, reason, coarse, message string) conditionList {
	return conditionList{fails(api.ReadyCondition, severity, reason, message), fails(api.InstanceReadyCondition, severity, coarse, message)}
}

func serving() status {
	return status{
		Ready: true, InstanceID: ptr.To("s"), InstanceState: ptr.To(infrav1.InstanceStateActive), Addresses: addresses,
		Conditions: conditionList{holds(api.ReadyCondition), holds(api.InstanceReadyCondition)},
	}
}

func with(s status, edit func(*status)) status {
	edit(&s)
	return s
}

// reporting is a server as Candor writes it. It has none in the cloud if state is "".
func reporting(state infrav1.InstanceState, list ...clusterv1beta1.Condition) *infrav1alpha1.OpenStackServer {
	server := &infrav1alpha1.OpenStackServer{}
	if server.Status.Conditions = list; state != "" {
		server.Status.InstanceID, server.Status.InstanceState = ptr.To("s"), &state
	}
	report.SetPaused(server, report.NotPaused)
	return server
}

func edited(server *infrav1alpha1.OpenStackServer, edit func(*infrav1alpha1.OpenStackServer)) *infrav1alpha1.OpenStackServer {
	edit(server)
	return server
}

func TestReconcileMachineState(t *testing.T) {
	running := func() *infrav1alpha1.OpenStackServer {
		return edited(reporting("ACTIVE", serving().Conditions...), func(s *infrav1alpha1.OpenStackServer) { s.Status.Ready, s.Status.Addresses = true, addresses })
	}
	stocks := &infrav1alpha1.OpenStackServer{Status: infrav1alpha1.OpenStackServerStatus{
		InstanceState: ptr.To(infrav1.InstanceStateError), Conditions: notReady(fatal, "InstanceCreateFailed", "InstanceCreateFailed", "user data"),
	}}
	var (
		provisioning = notReady(info, api.ProvisioningReason, "InstanceNotReady", "Asking OpenStack for the machine's ports, volumes and server.")
		quota        = notReady(warning, api.QuotaExceededReason, "InstanceCreateFailed", "Full.")
		inBuild      = notReady(info, api.InstanceBuildingReason, "InstanceNotReady", "Building.")
		inError      = notReady(fatal, api.InstanceStateErrorReason, "InstanceStateError", "In ERROR.")
		stopped      = notReady(warning, api.InstanceStoppedReason, "InstanceNotReady", "Stopped.")
		deleting     = notReady(info, api.DeletingReason, "Deleting", "Deleting.")
		unreachable  = fails(api.CloudReachableCondition, warning, api.CloudUnreachableReason, "No answer.")
	)
	lowered := func(state infrav1.InstanceState, list conditionList) status {
		return with(serving(), func(s *status) { s.Ready, s.InstanceState, s.Conditions = false, &state, list })
	}
	failed := func(s status) status {
		s.FailureReason, s.FailureMessage = ptr.To(capoerrors.DeprecatedCAPIUpdateMachineError), &s.Conditions[0].Message
		return s
	}
	deadBuild := failed(status{InstanceID: ptr.To("s"), InstanceState: ptr.To(infrav1.InstanceStateError), Conditions: inError})

	for name, c := range map[string]struct {
		providerID   string
		before, want status
		server       *infrav1alpha1.OpenStackServer
		// fresh is whether the server must be read past the cache first.
		ready, fresh bool
	}{
		"a new server":                  {server: &infrav1alpha1.OpenStackServer{}, want: status{Conditions: provisioning}},
		"stock's words are not copied":  {server: stocks, want: status{Conditions: provisioning}},
		"and take no verdict away":      {providerID: "s", before: serving(), server: stocks, want: serving()},
		"a refusal":                     {server: reporting("", quota...), want: status{Conditions: quota}},
		"a build that ended in ERROR":   {server: reporting("ERROR", inError...), want: deadBuild},
		"a running server in ERROR":     {providerID: "s", before: serving(), server: reporting("ERROR", inError...), want: lowered("ERROR", inError), fresh: true},
		"a stopped server":              {providerID: "s", before: serving(), server: reporting("SHUTOFF", stopped...), want: lowered("SHUTOFF", stopped), fresh: true},
		"one that stays so":             {providerID: "s", before: lowered("SHUTOFF", stopped), server: reporting("SHUTOFF", stopped...), want: lowered("SHUTOFF", stopped)},
		"a cache from during the build": {providerID: "s", before: serving(), server: reporting("BUILD", inBuild...), want: lowered("BUILD", inBuild), fresh: true},
		"at rest":                       {providerID: "s", before: serving(), server: running(), want: serving(), ready: true},
		"Ready waits for the ingress": {server: running(), before: status{Conditions: inBuild}, ready: true,
			want: lowered("ACTIVE", conditionList{inBuild[0], holds(api.InstanceReadyCondition)})},
		"a failed server returns": {before: deadBuild, server: running(), ready: true,
			want: lowered("ACTIVE", conditionList{inError[0], holds(api.InstanceReadyCondition)})},
		"a vanished server": {providerID: "s", before: serving(), fresh: true,
			server: reporting("DELETED", notReady(fatal, api.InstanceDeletedReason, "InstanceNotFound", "Gone.")...),
			want:   failed(lowered("DELETED", notReady(fatal, api.InstanceDeletedReason, "InstanceDeleted", "Gone.")))},
		"an outage, after status was lost": {providerID: "s", before: serving(),
			server: reporting("", append(notReady(warning, api.CloudUnreachableReason, "OpenStackError", "No answer."), unreachable)...),
			want:   with(serving(), func(s *status) { s.Conditions = conditionList{s.Conditions[0], unreachable, s.Conditions[1]} })},
		"an outage at the upgrade, when stock's server has no addresses": {providerID: "s", before: serving(),
			server: reporting("ACTIVE", append(serving().Conditions, unreachable)...),
			want:   with(serving(), func(s *status) { s.Conditions = conditionList{s.Conditions[0], unreachable, s.Conditions[1]} })},
		"stock has built another": {providerID: "first", before: serving(), server: running(), fresh: true,
			want: lowered("ACTIVE", notReady(fatal, api.InstanceDeletedReason, "InstanceNotFound",
				"The server in the machine's providerID was deleted, and stock CAPO built another in its place. It is not rebuilt: replace this Machine."))},
		"an earlier machine's server is on its way out": {want: status{Conditions: deleting},
			server: edited(reporting("ACTIVE", deleting...), func(s *infrav1alpha1.OpenStackServer) { s.DeletionTimestamp = ptr.To(metav1.Now()) })},
		"the server alone is paused": {
			server: &infrav1alpha1.OpenStackServer{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{clusterv1.PausedAnnotation: ""}}},
			want:   status{Conditions: notReady(info, api.PausedReason, "InstanceNotReady", "The machine's OpenStackServer has the cluster.x-k8s.io/paused annotation.")}},
	} {
		machine := &infrav1.OpenStackMachine{Status: *c.before.DeepCopy()}
		if c.providerID != "" {
			machine.Spec.ProviderID = ptr.To("openstack:///" + c.providerID)
		}

		fresh := needsFreshServer(machine, c.server)
		ready := reconcileMachineState(machine, c.server)

		if diff := cmp.Diff(c.want, machine.Status, wholeStatus); diff != "" || ready != c.ready || fresh != c.fresh {
			t.Errorf("%s: ready %t, read afresh %t; status (-want +got):\n%s", name, ready, fresh, diff)
		}
	}
}

func TestAWaitForOwnersLowersNoVerdict(t *testing.T) {
	wait := cause.New(api.WaitingForMachineReason, "Waiting")
	waiting := status{Conditions: notReady(info, api.WaitingForMachineReason, "InstanceNotReady", "Waiting.")}
	stopped := with(serving(), func(s *status) {
		s.Ready, s.Conditions = false, notReady(warning, api.InstanceStoppedReason, "InstanceNotReady", "Stopped.")
	})
	for name, c := range map[string][2]status{"ready": {serving(), serving()}, "stopped": {stopped, stopped}, "without status": {{}, waiting}} {
		machine := &infrav1.OpenStackMachine{Spec: infrav1.OpenStackMachineSpec{ProviderID: ptr.To("openstack:///s")}, Status: *c[0].DeepCopy()}

		hold(machine, report.Creating, wait)

		if diff := cmp.Diff(c[1], machine.Status, wholeStatus); diff != "" || !needsFreshServer(machine, nil) {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
