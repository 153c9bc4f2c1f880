package server_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

var (
	softWorker = world.Shape{AntiAffinity: api.SoftAntiAffinity}
	hardWorker = world.Shape{AntiAffinity: api.HardAntiAffinity}
)

func playWithGroups(t *testing.T, script func(*world.World)) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		script(w)
		w.TearDown(world.SweepLimit)
	})
}

func askForAntiAffinity(w *world.World, value string) {
	cluster := &clusterv1.Cluster{ObjectMeta: world.Named(world.ClusterName)}
	w.Must(w.Kube.Edit(cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, api.AntiAffinityAnnotation, value) }))
}

func groupRequests(w *world.World, method string) int {
	return len(w.Injector.Requests().Where(faults.Compute, method, "/os-server-groups"))
}

func TestMachinesThatComeAtOnceSpread(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.HostsPerZone = 4 })
		w.CreateFleet("node", 8, softWorker)
		time.Sleep(2 * time.Second)
		if waiting := count(w, world.HasReason(api.WaitingForPlacementReason)); waiting != 7 {
			w.Problemf("%d say that they wait", waiting)
		}
		w.Within(90*time.Second, w.Expect("node", world.IsReady))
		hosts := map[string]bool{}
		for _, server := range w.Knobs.Snapshot().Servers {
			hosts[server.HostID] = true
		}
		if len(hosts) != 8 {
			w.Problemf("they have %d of the 8 hosts", len(hosts))
		}
		w.ExpectAtMost("creates of a group", groupRequests(w, http.MethodPost), 1)
		w.ExpectAtMost("lists of groups", groupRequests(w, http.MethodGet), 8)
		w.Converge(time.Minute)
	})
}

func TestBuildsThatHangHoldUpAGroupForFiveMinutes(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.StuckBuilds = true })
		w.CreateFleet("node", 30, softWorker)
		w.Within(5*time.Minute+30*time.Second, w.Expect("node", world.HasReason(api.InstanceBuildingReason)))
		w.Knobs.Configure(func(s *simulator.Settings) { s.StuckBuilds = false })
		w.Converge(time.Minute)
	})
}

func TestAGroupGoesWithAMemberThatNeverReachedTheScheduler(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.BuildTime, s.ScheduleTime = time.Minute, 30*time.Second })
		w.CreateMachine("node", hardWorker)
		w.Within(5*time.Second, w.Expect("node", world.HasReason(api.InstanceBuildingReason)))
		w.DeleteMachine("node")
		w.Within(time.Minute, w.Expect("node", world.Never))
		w.ExpectAtMost("server groups", len(w.OwnGroups()), 0)
	})
}

func TestAFullGroupHoldsUpOnlyHardMachines(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.ServerGroupMembers, 1))
		w.CreateFleet("soft", 12, world.Shape{AntiAffinity: api.SoftAntiAffinity, Rich: true})
		w.Within(30*time.Second, w.Expect("soft", world.IsReady))
		w.ExpectAtMost("Warnings about the quota", len(w.Warnings(api.QuotaExceededReason, "")), 0)

		w.CreateMachine("hard0", hardWorker)
		time.Sleep(time.Second)
		w.CreateMachine("hard1", hardWorker)
		w.Within(time.Minute, w.Expect("hard1", world.SaysThat(api.QuotaExceededReason, "server_group_members")))
		w.Must(w.Project.SetQuota(w.Ctx, tenant.ServerGroupMembers, 2))
		w.Converge(time.Minute)
	})
}

func TestAnInvalidValueHoldsUpOnlyNewMachines(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.CreateMachine("old", world.Shape{})
		w.Converge(time.Minute)
		askForAntiAffinity(w, "true")
		w.CreateMachine("new", world.Shape{})
		w.Within(time.Second, w.Expect("new", world.SaysThat(api.InvalidAnnotationReason, `neither \"soft\" nor \"hard\"`)))

		askForAntiAffinity(w, api.HardAntiAffinity)
		w.Within(10*time.Second, w.Expect("", world.IsReady))
		for _, server := range w.Knobs.Snapshot().ServerHistory {
			if inGroup := server.GroupID != ""; inGroup != (server.Name == "new") {
				w.Problemf("%s is in the group %q", server.Name, server.GroupID)
			}
		}
	})
}

func TestAGroupInTheSpecWins(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		id, err := w.Project.CreateServerGroup(w.Ctx, "mine", "soft-affinity")
		w.Must(err)
		askForAntiAffinity(w, api.HardAntiAffinity)
		w.CreateMachineWith("named", world.Shape{}, func(spec *infrav1.OpenStackMachineSpec) { spec.ServerGroup = &infrav1.ServerGroupParam{ID: &id} })
		w.CreateMachineWith("hinted", world.Shape{}, func(spec *infrav1.OpenStackMachineSpec) {
			spec.SchedulerHintAdditionalProperties = []infrav1.SchedulerHintAdditionalProperty{{Name: "group", Value: infrav1.SchedulerHintAdditionalValue{String: &id}}}
		})
		w.Converge(time.Minute)
		if groups := w.Knobs.Snapshot().ServerGroups; len(groups) != 1 || len(groups[0].Members) != 2 {
			w.Problemf("the groups are %+v", groups)
		}
	})
}

func TestAHardMachineComesUpOnceAHostIsFree(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.RepeatBuilds()
		w.CreateFleet("node", 2, hardWorker)
		w.Converge(time.Minute)
		w.CreateMachine("third", hardWorker)
		time.Sleep(10 * time.Second)
		for range 200 {
			w.Within(time.Second, w.Expect("third", world.SaysThat(api.NoValidHostReason, "that has none of node0, node1,")))
		}
		w.ExpectAtMost("lists of groups", groupRequests(w, http.MethodGet), 2*len(serverCreates(w)))

		w.DeleteMachine("node0")
		w.Converge(10 * time.Minute)
	})
}

func TestAMigrationChangesAControlPlanesHost(t *testing.T) {
	playWithGroups(t, func(w *world.World) {
		w.CreateMachine("plane", world.Shape{ControlPlane: true})
		w.Converge(time.Minute)
		before := w.Knobs.Snapshot().Servers[0]
		w.Must(w.Knobs.MoveToAnotherHost(before.ID))
		time.Sleep(time.Minute)

		var recorded []string
		for _, version := range w.Recorder.History().Servers {
			recorded = append(recorded, version.Object.Annotations[api.HostAnnotation])
		}
		recorded = slices.Compact(recorded)
		if want := []string{"", before.HostID, w.Knobs.Snapshot().Servers[0].HostID}; !slices.Equal(recorded, want) {
			w.Problemf("the hosts on record were %q, want %q", recorded, want)
		}
	})
}
