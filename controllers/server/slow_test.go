package server_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

const serverList = "/servers/detail$"

// cannotAsk holds of a machine whose CloudReachable has the reason and the texts.
func cannotAsk(reason string, texts ...string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool {
		for _, text := range texts {
			if !strings.Contains(conditions.GetMessage(m, api.CloudReachableCondition), text) {
				return false
			}
		}
		return conditions.GetReason(m, api.CloudReachableCondition) == reason
	}
}

func isWell(m *infrav1.OpenStackMachine) bool {
	return world.IsReady(m) && conditions.IsTrue(m, api.CloudReachableCondition)
}

func expectEachCreateOnce(w *world.World) {
	seen := map[string]bool{}
	for _, request := range w.Injector.Requests().Writes().Where("", http.MethodPost, "") {
		what := request.Path + " " + request.Name
		if seen[what] || request.Status == 0 {
			w.Problemf("POST %s was given up or repeated", what)
		}
		seen[what] = true
	}
}

func TestSlowCreatesAreAwaitedAndCalledSlow(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/(ports|trunks|volumes|servers)$", Do: faults.DelayAnswer(70 * time.Second)})
		// More than a lane takes, so that some are parked.
		w.CreateFleet("plain", 14, world.Shape{})
		w.CreateMachine("rich", world.Shape{Rich: true})
		w.Within(29*time.Second, w.Expect("", world.HasReason(api.ProvisioningReason)))
		w.Within(3*time.Second, w.Expect("", world.HasReason(api.CloudSlowReason)))
		w.Within(0, w.Expect("", cannotAsk(api.CloudSlowReason, "Neutron", "30s")))
		w.Converge(15 * time.Minute)
		expectEachCreateOnce(w)
		w.TearDown(time.Minute)
	})
}

func TestEveryAnswerTakesTwoMinutes(t *testing.T) {
	t.Parallel()
	for _, in := range []world.Ingress{world.LoadBalancer, world.FloatingIP} {
		world.MustPlay(t, world.Setup{Ingress: in, Cloud: world.BriskCloud}, func(w *world.World) {
			w.Injector.SetLatency(2 * time.Minute)
			w.CreateFleet("worker", 25, world.Shape{})
			w.CreateMachine("plane", world.Shape{ControlPlane: true, Rich: true})
			w.CreateMachine("pooled", world.Shape{Pooled: true})
			w.Within(32*time.Second, w.Expect("", cannotAsk(api.CloudSlowReason, "Keystone")))
			w.Converge(2 * time.Hour)
			expectEachCreateOnce(w)

			time.Sleep(20 * time.Minute)
			versions := map[string]string{}
			for _, m := range w.LiveMachines() {
				versions[m.Name] = m.Latest.ResourceVersion
			}
			w.Within(time.Hour, w.Expect("worker", func(m *infrav1.OpenStackMachine) bool { return isWell(m) && m.ResourceVersion == versions[m.Name] }))
			w.TearDown(2 * time.Hour)
			// tearDown would excuse a member or an address that a Warning names.
			w.ExpectAtMost("resources left", len(w.Resources()), 0)
		})
	}
}

func TestAHangIsCalledSlowAndThenNamesItsFlag(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateFleet("old", 3, world.Shape{})
		w.Converge(time.Minute)
		time.Sleep(time.Minute)
		hang := w.Injector.Add(faults.Rule{Service: faults.Compute, Do: faults.Hang()})
		w.CreateFleet("new", 3, world.Shape{})
		w.Within(32*time.Second, w.Expect("new", world.HasReason(api.CloudSlowReason)))
		w.Within(30*time.Second, w.Expect("old", cannotAsk(api.CloudSlowReason, "Nova")))
		w.Within(90*time.Second, w.Expect("new", cannotAsk(api.CloudUnreachableReason, "timed out", "--cloud-request-timeout")))
		// A retry that hangs as well is no news.
		for range 30 {
			w.Within(10*time.Second, w.Expect("new", world.HasReason(api.CloudUnreachableReason)))
		}
		w.Within(0, w.Expect("old", cannotAsk(api.CloudUnreachableReason, "--cloud-list-timeout")))
		hang.Remove()
		w.Converge(4 * time.Minute)
		w.TearDown(time.Minute)
	})
}

func TestMachinesComeAndGoWithoutLists(t *testing.T) {
	t.Parallel()
	// The watcher's lists have no name, which sorts last in a query.
	const unnamed = `^((changes-since|limit|marker)=[^&]*&?)*$`
	for name, c := range map[string]struct {
		rule   faults.Rule
		within time.Duration
	}{
		"unfiltered lists take 35 s": {faults.Rule{Query: unnamed, Do: faults.Delay(35 * time.Second)}, 30 * time.Second},
		"unfiltered lists hang":      {faults.Rule{Query: unnamed, Do: faults.Hang()}, 30 * time.Second},
		"unfiltered lists fail":      {faults.Rule{Query: unnamed, Do: faults.GatewayError(http.StatusGatewayTimeout)}, 30 * time.Second},
		"all lists take 35 s":        {faults.Rule{Do: faults.Delay(35 * time.Second)}, 100 * time.Second},
		"all lists take 60 s":        {faults.Rule{Do: faults.Delay(time.Minute)}, 150 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				c.rule.Path = serverList
				w.Injector.Add(c.rule)
				w.CreateFleet("first", 8, world.Shape{})
				w.Await(c.within, w.Expect("", world.IsReady))
				time.Sleep(15 * time.Minute)
				w.CreateFleet("second", 8, world.Shape{})
				w.Await(c.within, w.Expect("", world.IsReady))

				w.CreateFleet("third", 8, world.Shape{})
				time.Sleep(2 * time.Second)
				w.Restart(time.Second)
				w.Await(c.within+30*time.Second, w.Expect("", world.IsReady))

				stopped := w.Machine("first0")
				w.ActOnServer(stopped, *world.VmOf(w.LiveMachines()[0].Latest, w.Knobs.Snapshot()), "stop")
				w.Await(11*time.Minute, func() []string { return expectOf(w, stopped, api.InstanceStoppedReason) })
				w.TearDown(3 * c.within)
			})
		})
	}
}

func TestSlowListsLeavePausesAndVolumePolls(t *testing.T) {
	t.Parallel()
	cloud := world.BriskCloud
	cloud.BuildTime, cloud.VolumeTime = 2*time.Minute, 20*time.Second
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: cloud}, func(w *world.World) {
		w.Injector.Add(faults.Rule{Path: serverList, Do: faults.Delay(3 * time.Second)})
		w.CreateFleet("building", 5, world.Shape{})
		time.Sleep(10 * time.Second)
		w.CreateFleet("rich", 5, world.Shape{Rich: true})
		w.Within(cloud.VolumeTime+5*time.Second, w.Expect("rich", world.HasReason(api.InstanceBuildingReason)))
		w.Converge(3 * time.Minute)

		lists := w.Injector.Requests().Where(faults.Compute, http.MethodGet, serverList)
		for i := 1; i < len(lists); i++ {
			if pause := lists[i].Time.Sub(lists[i-1].Done); pause < 2*time.Second {
				w.Problemf("a list came %s after the end of the one before", pause)
			}
		}
		w.TearDown(time.Minute)
	})
}

func TestANovaThatIsSlowThroughoutGetsNoGETs(t *testing.T) {
	t.Parallel()
	cloud := world.BriskCloud
	cloud.BuildTime = 90 * time.Second
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: cloud}, func(w *world.World) {
		w.Injector.Add(faults.Rule{Service: faults.Compute, Do: faults.Delay(15 * time.Second)})
		w.CreateFleet("node", 10, world.Shape{})
		w.Converge(5 * time.Minute)
		w.ExpectAtMost("GETs by ID", len(w.Injector.Requests().Where(faults.Compute, http.MethodGet, "/servers/[0-9a-f-]{36}$")), 0)
	})
}

func TestServersThatQueueOnTheirHostGetNoGETs(t *testing.T) {
	t.Parallel()
	cloud := world.BriskCloud
	cloud.QueueTime, cloud.BuildTime = 80*time.Second, 90*time.Second
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: cloud}, func(w *world.World) {
		w.CreateFleet("node", 20, world.Shape{})
		w.Within(cloud.BuildTime+5*time.Second, w.Expect("", world.IsReady))
		w.ExpectAtMost("GETs by ID", len(w.Injector.Requests().Where(faults.Compute, http.MethodGet, "/servers/[0-9a-f-]{36}$")), 0)
	})
}

func TestCrowdedProjectWithCostlyLists(t *testing.T) {
	t.Parallel()
	cloud := world.BriskCloud
	cloud.BuildTime = 45 * time.Second
	for _, othersAreNewer := range []bool{false, true} {
		world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: cloud}, func(w *world.World) {
			w.Injector.Add(faults.Rule{Path: serverList, Do: faults.DelayPerServer(20 * time.Millisecond)})
			if othersAreNewer {
				// No prefix is common to the machines then, so no list can be narrowed.
				w.CreateMachine("early", world.Shape{})
				time.Sleep(time.Second)
			}
			w.Knobs.SeedServers(5000, "other")
			w.CreateFleet("node", 50, world.Shape{})
			w.Within(cloud.BuildTime+15*time.Second, w.Expect("", world.IsReady))
			w.ExpectAtMost("requests", len(w.Injector.Requests()), 50*6)

			w.Restart(time.Second)
			w.CreateFleet("late", 5, world.Shape{})
			w.Within(cloud.BuildTime+40*time.Second, w.Expect("", isWell))
		})
	}
}

func TestWaitingForQuotaSurvivesARestartAndASlowCloud(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 0))
		w.CreateFleet("node", 500, world.Shape{})
		w.Within(2*time.Minute, w.Expect("", world.HasReason(api.QuotaExceededReason)))

		w.Restart(time.Second)
		start := time.Now()
		time.Sleep(time.Minute + time.Second)
		requests := w.Injector.Requests().Since(start)
		w.ExpectAtMost("requests", len(requests), 100)
		w.ExpectAtMost("ports written", len(requests.Writes().Where(faults.Network, "", "")), 0)

		w.Injector.SetLatency(45 * time.Second)
		w.Within(10*time.Minute, w.Expect("", func(m *infrav1.OpenStackMachine) bool {
			return world.HasReason(api.QuotaExceededReason)(m) && conditions.IsTrue(m, api.CloudReachableCondition)
		}))
	})
}
