package monitoring

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/fixture"
)

var now = clocktesting.NewFakePassiveClock(fixture.Start.Add(100 * time.Second))

func collectorOf(watchFilter string, machines ...*fixture.Machine) *machineCollector {
	cluster := fixture.Cluster()
	cluster.Labels = map[string]string{clusterv1.WatchLabel: "mine"}
	reader := fake.NewClientBuilder().WithScheme(bed.NewScheme()).WithObjects(cluster).WithLists(fixture.Lists(machines...)...).Build()
	return &machineCollector{reader: reader, watchFilter: watchFilter, clock: now}
}

func everyState() []*fixture.Machine {
	later := fixture.NotReady("quota-2", api.QuotaExceededReason, "No ports.")
	later.Infra.Status.Conditions[0].LastTransitionTime.Time = fixture.Start.Add(time.Minute)
	return []*fixture.Machine{
		fixture.Ready("a"), fixture.Ready("b").Drifted(api.PortDriftedReason, "Down."), fixture.Unobserved("c", "No answer."), later,
		fixture.NotReady("quota-1", api.QuotaExceededReason, "No cores."),
		fixture.NotReady("failed", api.NoValidHostReason, "No host."),
		fixture.Ready("no-node").Guest(corev1.ConditionFalse, api.ImagePullFailedReason, "No registry."),
		fixture.NotReady("building", api.InstanceBuildingReason, "Building."),
	}
}

func controlPlanesOn(hosts ...string) (machines []*fixture.Machine) {
	for i, host := range hosts {
		m := fixture.Ready(fmt.Sprint("control-plane-", i))
		m.Server.Annotations = map[string]string{api.HostAnnotation: host}
		machines = append(machines, m)
	}
	return machines
}

func TestOnlyASharedHostPutsTheQuorumAtRisk(t *testing.T) {
	const name = "candor_control_plane_quorum_at_risk"
	shared, spread := collectorOf("", controlPlanesOn("a", "b", "a")...), collectorOf("", controlPlanesOn("a", "b", "c")...)
	if got := [2]int{testutil.CollectAndCount(shared, name), testutil.CollectAndCount(spread, name)}; got != [2]int{1, 0} {
		t.Errorf("series with and without a shared host: %v", got)
	}
}

func expect(t *testing.T, collector prometheus.Collector, want string, names ...string) {
	t.Helper()
	if err := testutil.CollectAndCompare(collector, strings.NewReader(want), names...); err != nil {
		t.Error(err)
	}
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
}

func TestMachinesAreCountedByReason(t *testing.T) {
	expect(t, collectorOf("", everyState()...), `
# HELP candor_machines Number of machines, by cluster, state and reason.
# TYPE candor_machines gauge
candor_machines{cluster_name="prod",cluster_namespace="team",reason="CloudUnreachable",state="unobserved"} 1
candor_machines{cluster_name="prod",cluster_namespace="team",reason="ImagePullFailed",state="unhealthy"} 1
candor_machines{cluster_name="prod",cluster_namespace="team",reason="InstanceBuilding",state="pending"} 1
candor_machines{cluster_name="prod",cluster_namespace="team",reason="NoValidHost",state="failed"} 1
candor_machines{cluster_name="prod",cluster_namespace="team",reason="QuotaExceeded",state="blocked"} 2
candor_machines{cluster_name="prod",cluster_namespace="team",reason="Ready",state="ready"} 2
# HELP candor_machines_drifted Number of running machines that lack something of their spec, by cluster and reason.
# TYPE candor_machines_drifted gauge
candor_machines_drifted{cluster_name="prod",cluster_namespace="team",reason="PortDrifted"} 1
# HELP candor_machine_reason_age_seconds Longest time that any of these machines has had this reason.
# TYPE candor_machine_reason_age_seconds gauge
candor_machine_reason_age_seconds{cluster_name="prod",cluster_namespace="team",reason="CloudUnreachable",state="unobserved"} 100
candor_machine_reason_age_seconds{cluster_name="prod",cluster_namespace="team",reason="ImagePullFailed",state="unhealthy"} 100
candor_machine_reason_age_seconds{cluster_name="prod",cluster_namespace="team",reason="InstanceBuilding",state="pending"} 100
candor_machine_reason_age_seconds{cluster_name="prod",cluster_namespace="team",reason="NoValidHost",state="failed"} 100
candor_machine_reason_age_seconds{cluster_name="prod",cluster_namespace="team",reason="QuotaExceeded",state="blocked"} 100
`)
}

func TestMachinesOfAPausedClusterAreNotBlocked(t *testing.T) {
	cluster := fixture.Cluster()
	cluster.Spec.Paused = ptr.To(true)
	reader := fake.NewClientBuilder().WithScheme(bed.NewScheme()).WithObjects(cluster).WithLists(fixture.Lists(everyState()...)...).Build()
	expect(t, &machineCollector{reader: reader, clock: now}, `
# HELP candor_machines Number of machines, by cluster, state and reason.
# TYPE candor_machines gauge
candor_machines{cluster_name="prod",cluster_namespace="team",reason="NoValidHost",state="failed"} 1
candor_machines{cluster_name="prod",cluster_namespace="team",reason="Paused",state="pending"} 5
candor_machines{cluster_name="prod",cluster_namespace="team",reason="Ready",state="ready"} 2
`, "candor_machines")
}

func TestWatchFilterLeavesOutOtherManagersClusters(t *testing.T) {
	for filter, want := range map[string]int{"mine": 1, "theirs": 0} {
		if got := testutil.CollectAndCount(collectorOf(filter, fixture.Ready("a"))); got != want {
			t.Errorf("filter %q: %d series, want %d", filter, got, want)
		}
	}
}

func TestWatchersOfOneProjectAreMerged(t *testing.T) {
	expect(t, watcherCollector(func() []fleet.Health {
		return []fleet.Health{
			{Project: "p", Region: "r", Servers: 2, LastSuccess: time.Unix(50, 0), Failing: true},
			{Project: "p", Region: "r", Servers: 3, LastSuccess: time.Unix(90, 0)},
			{Project: "new", Region: "r", Servers: 1},
		}
	}), `
# HELP candor_watcher_failing 1 while a watcher of the project cannot list its servers, otherwise 0.
# TYPE candor_watcher_failing gauge
candor_watcher_failing{project="new",region="r"} 0
candor_watcher_failing{project="p",region="r"} 1
# HELP candor_watcher_last_success_timestamp_seconds When Nova last answered the project's stalest watcher. Absent until the first answer.
# TYPE candor_watcher_last_success_timestamp_seconds gauge
candor_watcher_last_success_timestamp_seconds{project="p",region="r"} 50
# HELP candor_watcher_servers Number of servers watched in a project and region.
# TYPE candor_watcher_servers gauge
candor_watcher_servers{project="new",region="r"} 1
candor_watcher_servers{project="p",region="r"} 5
`)
}

func TestOnlyTheFirstReadyOfANewMachineIsTimed(t *testing.T) {
	timer := newReadyTimer("", now)
	turnReady := func(machine *infrav1.OpenStackMachine) {
		for _, ready := range []bool{false, true, false, true} {
			machine.Status.Ready = ready
			timer.OnUpdate(nil, machine)
		}
	}
	born, moved, lost := fixture.Ready("born").Infra, fixture.Ready("moved").Infra, fixture.Ready("lost").Infra
	moved.Spec.ProviderID = ptr.To("openstack:///id")
	for _, machine := range []*infrav1.OpenStackMachine{born, moved, lost} {
		timer.OnAdd(machine, false)
	}
	turnReady(born)
	turnReady(moved)
	timer.OnDelete(toolscache.DeletedFinalStateUnknown{Obj: lost})

	samples := samplesOf(t, timer.seconds)
	for series, want := range map[string]string{
		`candor_machine_ready_duration_seconds_count{role="worker"}`:        "1",
		`candor_machine_ready_duration_seconds_sum{role="worker"}`:          "100",
		`candor_machine_ready_duration_seconds_count{role="control-plane"}`: "0",
	} {
		if samples[series] != want {
			t.Errorf("%s = %q, want %s", series, samples[series], want)
		}
	}
	if len(timer.unborn) > 0 {
		t.Errorf("still tracking %v", timer.unborn)
	}
}
