package diagnosis_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

func TestSummaryLeadsWithTheInfrastructure(t *testing.T) {
	quota := func() *infrav1.OpenStackCluster {
		return fixture.Infrastructure(api.QuotaExceededReason, "No routers.")
	}
	rolledBack, unobserved := quota(), fixture.Infrastructure("", "")
	rolledBack.Status.Conditions[0] = fixture.Condition(api.ReadyCondition, corev1.ConditionTrue, "", "")
	unobserved.Status.Conditions = append(unobserved.Status.Conditions, fixture.Condition(api.CloudReachableCondition, corev1.ConditionFalse, api.CloudUnreachableReason, "No answer."))
	waiting := fixture.NotReady("a", api.WaitingForClusterInfrastructureReason, "Waiting.")

	for name, c := range map[string]struct {
		infra    *infrav1.OpenStackCluster
		machines []*fixture.Machine
		want     diagnosis.Summary
	}{
		"no machines": {quota(), nil, diagnosis.Summary{Reason: "QuotaExceeded", Message: "The cluster's infrastructure is not ready: No routers.", Warning: true}},
		"a machine that waits for it": {quota(), []*fixture.Machine{waiting}, diagnosis.Summary{
			Reason: "QuotaExceeded", Message: "The cluster's infrastructure is not ready: No routers. 1 of 1 machine is not ready. a: Waiting.", Warning: true}},
		"an ordinary wait": {fixture.Infrastructure(api.WaitingForLoadBalancerReason, "Pending."), nil, diagnosis.Summary{
			Reason: "InfrastructurePending", Message: "The cluster's infrastructure is not ready: Pending."}},
		"an outage": {unobserved, nil, diagnosis.Summary{Reason: "CloudUnreachable", Message: "The cluster's infrastructure cannot be observed: No answer.", Warning: true}},
		"a cause that a machine tells too": {quota(), []*fixture.Machine{fixture.NotReady("a", api.QuotaExceededReason, "No routers.")}, diagnosis.Summary{
			Reason: "QuotaExceeded", Message: "1 of 1 machine is not ready. a: No routers.", Warning: true}},
		"a cause that stock has since overcome": {rolledBack, nil, diagnosis.Summary{Reason: "NoMachines", Message: "The cluster has no machines."}},
	} {
		machines := diagnosis.Diagnose(fixture.Objects(c.machines...), fixture.Start, diagnosis.DefaultJoinGrace)
		if diff := cmp.Diff(c.want, diagnosis.Summarize(diagnosis.Cluster{Infrastructure: diagnosis.Infrastructure(c.infra)}, machines, nil)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
