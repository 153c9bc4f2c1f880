package soak

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/world"
)

func TestRestartsChangeNoWrite(t *testing.T) {
	t.Parallel()
	writesOf := func(requests faults.Requests) (writes []string) {
		for _, r := range requests.Writes() {
			writes = append(writes, fmt.Sprint(r.Method, " ", world.UuidPattern.ReplaceAllString(r.Path, "ID"), " ", r.Name, " ", r.Status))
		}
		// Ports of one second come in the order of their IDs.
		return slices.Sorted(slices.Values(writes))
	}
	for _, l := range lives {
		t.Run(l.Name, func(t *testing.T) {
			steady, _ := l.Record(t)
			restarted, _ := world.Life{Name: l.Name, Ingress: l.Ingress, Subject: l.Subject, Restarts: true}.Record(t)

			if diff := cmp.Diff(writesOf(steady), writesOf(restarted)); diff != "" {
				t.Errorf("cloud writes (-one manager +restarted before every reconcile):\n%s", diff)
			}
			isLogin := func(r faults.Request) bool { return r.Service == faults.Identity }
			if logins := len(world.Where(restarted, isLogin)); logins < 4 || len(world.Where(steady, isLogin)) != 1 {
				t.Errorf("only %d managers logged in", logins)
			}
		})
	}
}
