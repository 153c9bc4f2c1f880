package world

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
)

// The times in this file are virtual, so they do not depend on the machine that runs the test.

// Expect names a machine with a prefix of which something does not hold.
func (w *World) Expect(prefix string, holds func(*infrav1.OpenStackMachine) bool) func() []string {
	return func() []string {
		live := Where(w.LiveMachines(), func(m Machine) bool { return strings.HasPrefix(m.Name, prefix) })
		if i := slices.IndexFunc(live, func(m Machine) bool { return !holds(m.Latest) }); i >= 0 {
			return []string{live[i].Name + " says " + Says(live[i].Latest)}
		}
		return nil
	}
}

// Within is Await without any slack.
func (w *World) Within(limit time.Duration, complaints func() []string) {
	time.Sleep(limit)
	for _, complaint := range complaints() {
		w.Problemf("after %s: %s", limit, complaint)
	}
}

// HasReason is for Expect.
func HasReason(reason string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool { return conditions.GetReason(m, api.ReadyCondition) == reason }
}

// SaysThat is for Expect: Ready has the reason, and a message with the text.
func SaysThat(reason, text string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool { return HasReason(reason)(m) && strings.Contains(Says(m), text) }
}

// Warnings returns the Warnings of a reason that hold a text.
func (w *World) Warnings(reason, text string) (messages []string) {
	for _, v := range w.Recorder.History().Events {
		if event := v.Object; event.Type == corev1.EventTypeWarning && event.Reason == reason && strings.Contains(event.Message, text) {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

// Never makes Expect complain of any machine that is left.
func Never(*infrav1.OpenStackMachine) bool { return false }

// ExpectAtMost notes a problem if a count is over its limit.
func (w *World) ExpectAtMost(what string, got, limit int) {
	if got > limit {
		w.Problemf("%d %s, want at most %d", got, what, limit)
	}
}

// RequestsDuring lets time pass, with a resync every ten minutes, and returns the manager's requests of that time.
func (w *World) RequestsDuring(period time.Duration) faults.Requests {
	const syncPeriod = 10 * time.Minute
	start := time.Now()
	for range period / syncPeriod {
		w.Resync()
		time.Sleep(syncPeriod)
	}
	time.Sleep(period % syncPeriod)
	return w.Injector.Requests().Since(start)
}
