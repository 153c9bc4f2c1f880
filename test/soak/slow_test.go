package soak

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
	return isReady(m) && conditions.IsTrue(m, api.CloudReachableCondition)
}

func (w *world) expectAtMost(what string, got, limit int) {
	if got > limit {
		w.problemf("%d %s, want at most %d", got, what, limit)
	}
}

func (w *world) expectEachCreateOnce() {
	seen := map[string]bool{}
	for _, request := range w.injector.Requests().Writes().Where("", http.MethodPost, "") {
		what := request.Path + " " + request.Name
		if seen[what] || request.Status == 0 {
			w.problemf("POST %s was given up or repeated", what)
		}
		seen[what] = true
	}
}

func TestSlowCreatesAreAwaitedAndCalledSlow(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/(ports|trunks|volumes|servers)$", Do: faults.DelayAnswer(70 * time.Second)})
		// More than a lane takes, so that some are parked.
		w.createFleet("plain", 14, shape{})
		w.createMachine("rich", shape{rich: true})
		w.within(29*time.Second, w.expect("", hasReason(api.ProvisioningReason)))
		w.within(3*time.Second, w.expect("", hasReason(api.CloudSlowReason)))
		w.within(0, w.expect("", cannotAsk(api.CloudSlowReason, "Neutron", "30s")))
		w.converge(15 * time.Minute)
		w.expectEachCreateOnce()
		w.tearDown(time.Minute)
	})
}

func TestEveryAnswerTakesTwoMinutes(t *testing.T) {
	t.Parallel()
	for _, in := range []ingress{loadBalancer, floatingIP} {
		mustPlay(t, setup{in, briskCloud}, func(w *world) {
			w.injector.SetLatency(2 * time.Minute)
			w.createFleet("worker", 25, shape{})
			w.createMachine("plane", shape{controlPlane: true, rich: true})
			w.createMachine("pooled", shape{pooled: true})
			w.within(32*time.Second, w.expect("", cannotAsk(api.CloudSlowReason, "Keystone")))
			w.converge(2 * time.Hour)
			w.expectEachCreateOnce()

			time.Sleep(20 * time.Minute)
			versions := map[string]string{}
			for _, m := range w.liveMachines() {
				versions[m.name] = m.latest.ResourceVersion
			}
			w.within(time.Hour, w.expect("worker", func(m *infrav1.OpenStackMachine) bool { return isWell(m) && m.ResourceVersion == versions[m.Name] }))
			w.tearDown(2 * time.Hour)
			// tearDown would excuse a member or an address that a Warning names.
			w.expectAtMost("resources left", len(w.resources()), 0)
		})
	}
}

func TestAHangIsCalledSlowAndThenNamesItsFlag(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createFleet("old", 3, shape{})
		w.converge(time.Minute)
		time.Sleep(time.Minute)
		hang := w.injector.Add(faults.Rule{Service: faults.Compute, Do: faults.Hang()})
		w.createFleet("new", 3, shape{})
		w.within(32*time.Second, w.expect("new", hasReason(api.CloudSlowReason)))
		w.within(30*time.Second, w.expect("old", cannotAsk(api.CloudSlowReason, "Nova")))
		w.within(90*time.Second, w.expect("new", cannotAsk(api.CloudUnreachableReason, "timed out", "--cloud-request-timeout")))
		// A retry that hangs as well is no news.
		for range 30 {
			w.within(10*time.Second, w.expect("new", hasReason(api.CloudUnreachableReason)))
		}
		w.within(0, w.expect("old", cannotAsk(api.CloudUnreachableReason, "--cloud-list-timeout")))
		hang.Remove()
		w.converge(4 * time.Minute)
		w.tearDown(time.Minute)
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
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				c.rule.Path = serverList
				w.injector.Add(c.rule)
				w.createFleet("first", 8, shape{})
				w.await(c.within, w.expect("", isReady))
				time.Sleep(15 * time.Minute)
				w.createFleet("second", 8, shape{})
				w.await(c.within, w.expect("", isReady))

				w.createFleet("third", 8, shape{})
				time.Sleep(2 * time.Second)
				w.restart(time.Second)
				w.await(c.within+30*time.Second, w.expect("", isReady))

				stopped := w.machine("first0")
				w.actOnServer(stopped, *vmOf(w.liveMachines()[0].latest, w.knobs.Snapshot()), "stop")
				w.await(11*time.Minute, func() []string { return w.expectOf(stopped, api.InstanceStoppedReason) })
				w.tearDown(3 * c.within)
			})
		})
	}
}

func TestSlowListsLeavePausesAndVolumePolls(t *testing.T) {
	t.Parallel()
	cloud := briskCloud
	cloud.BuildTime, cloud.VolumeTime = 2*time.Minute, 20*time.Second
	mustPlay(t, setup{noIngress, cloud}, func(w *world) {
		w.injector.Add(faults.Rule{Path: serverList, Do: faults.Delay(3 * time.Second)})
		w.createFleet("building", 5, shape{})
		time.Sleep(10 * time.Second)
		w.createFleet("rich", 5, shape{rich: true})
		w.within(cloud.VolumeTime+5*time.Second, w.expect("rich", hasReason(api.InstanceBuildingReason)))
		w.converge(3 * time.Minute)

		lists := w.injector.Requests().Where(faults.Compute, http.MethodGet, serverList)
		for i := 1; i < len(lists); i++ {
			if pause := lists[i].Time.Sub(lists[i-1].Done); pause < 2*time.Second {
				w.problemf("a list came %s after the end of the one before", pause)
			}
		}
		w.tearDown(time.Minute)
	})
}

func TestANovaThatIsSlowThroughoutGetsNoGETs(t *testing.T) {
	t.Parallel()
	cloud := briskCloud
	cloud.BuildTime = 90 * time.Second
	mustPlay(t, setup{noIngress, cloud}, func(w *world) {
		w.injector.Add(faults.Rule{Service: faults.Compute, Do: faults.Delay(15 * time.Second)})
		w.createFleet("node", 10, shape{})
		w.converge(5 * time.Minute)
		w.expectAtMost("GETs by ID", len(w.injector.Requests().Where(faults.Compute, http.MethodGet, "/servers/[0-9a-f-]{36}$")), 0)
	})
}

func TestServersThatQueueOnTheirHostGetNoGETs(t *testing.T) {
	t.Parallel()
	cloud := briskCloud
	cloud.QueueTime, cloud.BuildTime = 80*time.Second, 90*time.Second
	mustPlay(t, setup{noIngress, cloud}, func(w *world) {
		w.createFleet("node", 20, shape{})
		w.within(cloud.BuildTime+5*time.Second, w.expect("", isReady))
		w.expectAtMost("GETs by ID", len(w.injector.Requests().Where(faults.Compute, http.MethodGet, "/servers/[0-9a-f-]{36}$")), 0)
	})
}

func TestCrowdedProjectWithCostlyLists(t *testing.T) {
	t.Parallel()
	cloud := briskCloud
	cloud.BuildTime = 45 * time.Second
	for _, othersAreNewer := range []bool{false, true} {
		mustPlay(t, setup{noIngress, cloud}, func(w *world) {
			w.injector.Add(faults.Rule{Path: serverList, Do: faults.DelayPerServer(20 * time.Millisecond)})
			if othersAreNewer {
				// No prefix is common to the machines then, so no list can be narrowed.
				w.createMachine("early", shape{})
				time.Sleep(time.Second)
			}
			w.knobs.SeedServers(5000, "other")
			w.createFleet("node", 50, shape{})
			w.within(cloud.BuildTime+15*time.Second, w.expect("", isReady))
			w.expectAtMost("requests", len(w.injector.Requests()), 50*6)

			w.restart(time.Second)
			w.createFleet("late", 5, shape{})
			w.within(cloud.BuildTime+40*time.Second, w.expect("", isWell))
		})
	}
}

func TestWaitingForQuotaSurvivesARestartAndASlowCloud(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.must(w.project.SetQuota(w.ctx, tenant.Instances, 0))
		w.createFleet("node", 500, shape{})
		w.within(2*time.Minute, w.expect("", hasReason(api.QuotaExceededReason)))

		w.restart(time.Second)
		start := time.Now()
		time.Sleep(time.Minute + time.Second)
		requests := w.injector.Requests().Since(start)
		w.expectAtMost("requests", len(requests), 100)
		w.expectAtMost("ports written", len(requests.Writes().Where(faults.Network, "", "")), 0)

		w.injector.SetLatency(45 * time.Second)
		w.within(10*time.Minute, w.expect("", func(m *infrav1.OpenStackMachine) bool {
			return hasReason(api.QuotaExceededReason)(m) && conditions.IsTrue(m, api.CloudReachableCondition)
		}))
	})
}
