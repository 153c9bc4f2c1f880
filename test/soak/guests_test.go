package soak

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
)

const panicked = "[    2.1] Kernel panic - not syncing: VFS: Unable to mount root fs on unknown-block(0,0)\n"

// playGuests begins when the servers of so many machines are ACTIVE.
func playGuests(t *testing.T, machines int, script func(*world)) {
	t.Helper()
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.readsConsoles.Store(true)
		w.restart(0)
		w.createFleet("node", machines, shape{})
		w.converge(time.Minute)
		script(w)
		w.within(0, w.expect("node", isReady))
	})
}

func guestSays(status corev1.ConditionStatus, reason, text string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool {
		c := conditions.Get(m, api.GuestBootstrappedCondition)
		return c != nil && c.Status == status && c.Reason == reason && strings.Contains(c.Message, text)
	}
}

func (w *world) consoleReads() int {
	return len(slices.DeleteFunc(w.injector.Requests(), func(r faults.Request) bool { return !r.Console }))
}

func (w *world) join(name string) {
	owner := &clusterv1.Machine{ObjectMeta: named(name)}
	w.must(w.kube.Edit(owner, func() { owner.Status.NodeRef.Name = name }))
}

func TestFailedBootShowsWithinAMinuteAndEndsWithTheNode(t *testing.T) {
	playGuests(t, 1, func(w *world) {
		w.within(110*time.Second, w.expect("node", func(m *infrav1.OpenStackMachine) bool { return !conditions.Has(m, api.GuestBootstrappedCondition) }))
		w.within(12*time.Second, w.expect("node", guestSays(corev1.ConditionUnknown, api.WaitingForNodeReason, "no cause so far")))
		time.Sleep(7 * time.Minute)

		w.knobs.SetConsole("node0", panicked)

		w.within(time.Minute, w.expect("node", guestSays(corev1.ConditionFalse, api.GuestBootFailedReason, "")))
		outage := w.injector.Add(faults.Rule{Path: "/action$", Do: faults.GatewayError(http.StatusBadGateway)})
		w.within(2*time.Minute, w.expect("node", guestSays(corev1.ConditionFalse, api.GuestBootFailedReason, "")))
		outage.Remove()
		if warnings := len(w.warnings(api.GuestBootFailedReason, "")); warnings != 1 {
			w.problemf("%d Warnings", warnings)
		}
		w.join("node0")
		w.within(time.Second, w.expect("node", guestSays(corev1.ConditionTrue, "", "")))
		reads := w.consoleReads()
		time.Sleep(3 * time.Hour)
		w.expectAtMost("reads of a machine with a Node", w.consoleReads()-reads, 0)
	})
}

func TestConsoleReadsKeepTheirBudget(t *testing.T) {
	for name, restarts := range map[string]bool{"one manager": false, "a restart every 20 s": true} {
		t.Run(name, func(t *testing.T) {
			playGuests(t, 1, func(w *world) {
				for range 177 {
					if time.Sleep(20 * time.Second); restarts {
						w.restart(0)
					}
				}
				firstHour := w.consoleReads()
				time.Sleep(5*time.Hour + time.Minute)
				if later := w.consoleReads() - firstHour; firstHour != 15 || later != 5 {
					w.problemf("%d reads in the first hour, and %d in the next five", firstHour, later)
				}
			})
		})
	}
}

func TestMachineThatJoinsInTimeIsLeftAlone(t *testing.T) {
	playGuests(t, 1, func(w *world) {
		w.join("node0")
		w.within(2*time.Hour, w.expect("node", func(m *infrav1.OpenStackMachine) bool { return !conditions.Has(m, api.GuestBootstrappedCondition) }))
		w.expectAtMost("reads", w.consoleReads(), 0)
	})
}

func TestCloudWithoutConsolesIsNotAskedAgain(t *testing.T) {
	const machines = 20
	for name, c := range map[string]struct {
		answer faults.Action
		reads  int
	}{
		"forbidden":       {faults.Answer(http.StatusForbidden, `{"forbidden": {"message": "Policy doesn't allow os_compute_api:os-console-output to be performed."}}`), 3},
		"not implemented": {faults.Answer(http.StatusNotImplemented, `{"notImplemented": {"message": "Unable to get console log, functionality not implemented"}}`), 3},
		"no console":      {faults.Answer(http.StatusNotFound, `{"itemNotFound": {"message": "Guest does not have a console available."}}`), machines},
	} {
		t.Run(name, func(t *testing.T) {
			playGuests(t, machines, func(w *world) {
				w.injector.Add(faults.Rule{Path: "/action$", Do: c.answer})
				w.within(3*time.Minute, w.expect("node", guestSays(corev1.ConditionUnknown, api.ConsoleUnavailableReason, "no console log")))
				w.restart(downtime)
				time.Sleep(3 * time.Hour)
				w.expectAtMost("reads", w.consoleReads(), c.reads)
			})
		})
	}
}

func TestConsolesThatHangHoldUpNoMachine(t *testing.T) {
	playGuests(t, 10, func(w *world) {
		w.injector.Add(faults.Rule{Path: "/action$", Do: faults.Hang()})
		// Three rounds of reads may time out before the last machine has had its turn.
		w.within(10*time.Minute, w.expect("node", guestSays(corev1.ConditionUnknown, api.WaitingForNodeReason, "cannot be read now")))

		w.createMachine("fresh", shape{})

		w.within(10*time.Second, w.expect("fresh", isReady))
	})
}
