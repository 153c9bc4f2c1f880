package diagnosis_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

func TestSummary(t *testing.T) {
	var many []*fixture.Machine
	for i := range 1000 {
		many = append(many, fixture.NotReady(fmt.Sprintf("m%03d", i), api.QuotaExceededReason, "No room."))
	}
	for want, machines := range map[string][]*fixture.Machine{
		"NoMachines: The cluster has no machines.":                                                          nil,
		"MachinesReady: The only machine is ready.":                                                         {fixture.Ready("a")},
		"MachinesReady: All 2 machines are ready.":                                                          {fixture.Ready("a"), fixture.Ready("b")},
		"MachinesPending: 1 of 2 machines is not ready. b: Building.":                                       {fixture.Ready("a"), fixture.NotReady("b", api.InstanceBuildingReason, "Building.")},
		"CloudUnreachable: 1 of 2 machines cannot be observed, and was ready when last seen. b: No answer.": {fixture.Ready("a"), fixture.Unobserved("b", "No answer.")},
		"NoValidHost: 6 of 7 machines are not ready. z: No host. cp: No address. d, e: No room. c: No image. b: Building.": {
			fixture.Ready("a"),
			fixture.NotReady("b", api.InstanceBuildingReason, "Building."),
			fixture.NotReady("c", api.ImageNotFoundReason, "No image."),
			fixture.NotReady("e", api.QuotaExceededReason, "No room."),
			fixture.NotReady("d", api.QuotaExceededReason, "No room."),
			fixture.NotReady("cp", api.FloatingIPErrorReason, "No address.").Labelled(clusterv1.MachineControlPlaneLabel, ""),
			fixture.NotReady("z", api.NoValidHostReason, "No host."),
		},
		"QuotaExceeded: 1000 of 1000 machines are not ready. m000, m001, m002, m003, m004, m005, m006, m007, m008, m009 and 990 more: No room.": many,
	} {
		if got := diagnosis.Summarize(diagnosis.Cluster{}, diagnose(0, machines...), nil).String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestSummaryFitsAndKeepsTheWorstCause(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Repeat("n", rapid.IntRange(1, 249).Draw(t, "name length"))
		padding := strings.Repeat("é", rapid.IntRange(0, 500).Draw(t, "message length"))
		causes := rapid.IntRange(1, 1000).Draw(t, "causes")
		finding := func(level diagnosis.Level, message string) *diagnosis.Finding {
			return &diagnosis.Finding{Level: level, Reason: "Reason", Message: message + padding}
		}
		var machines []diagnosis.Machine
		for i := range rapid.IntRange(0, 999).Draw(t, "machines") {
			machines = append(machines, diagnosis.Machine{Name: fmt.Sprint(name, i), Finding: finding(diagnosis.Blocked, fmt.Sprint(i%causes))})
		}
		machines = append(machines, diagnosis.Machine{Name: name + "z", Finding: finding(diagnosis.Failed, "The worst")})

		text := diagnosis.Summarize(diagnosis.Cluster{}, machines, nil).Message
		if len(text) > api.MaxMessageBytes || !utf8.ValidString(text) || !strings.Contains(text, "not ready. "+name+"z: The worst") {
			t.Fatalf("%d bytes: %s", len(text), text)
		}
	})
}

func TestCauseOutlivesItsMachine(t *testing.T) {
	at := func(seconds int) time.Time { return fixture.Start.Add(time.Duration(seconds) * time.Second) }
	type step struct {
		second     int
		machines   []*fixture.Machine
		remembered bool
	}
	failed := func() *fixture.Machine { return fixture.NotReady("old", api.NoValidHostReason, "No host.") }
	deleting := func() *fixture.Machine {
		return fixture.NotReady("old", api.DeletingReason, "Deleting.").DeletedAt(at(10))
	}
	building := fixture.NotReady("new", api.InstanceBuildingReason, "Building.").CreatedAt(at(20))
	ready := fixture.Ready("new").CreatedAt(at(20))
	booting := fixture.Ready("new").CreatedAt(at(20)).With(clusterv1.MachineReadyCondition, "Unknown", "ReadyUnknown", "Waiting for a Node")
	joined := changed(fixture.Ready("new").CreatedAt(at(20)), func(m *fixture.Machine) { m.Machine.Status.NodeRef.Name = "node" })
	only := func(m *fixture.Machine) []*fixture.Machine { return []*fixture.Machine{m} }

	for name, steps := range map[string][]step{
		"until the replacement is ready": {
			{0, only(failed()), false}, {10, only(failingHealthCheck(deleting())), true}, {11, nil, true}, {300, nil, true},
			{3000, only(building), true}, {3001, only(ready), false},
		},
		"but not until its Node has joined":           {{0, only(failed()), false}, {20, only(building), true}, {30, only(booting), false}},
		"even if its deletion was never seen":         {{0, only(failed()), false}, {20, only(building), true}, {30, only(ready), false}},
		"until a Node joins, if that was what failed": {{10, only(failingHealthCheck(deleting())), true}, {20, only(ready), true}, {30, only(joined), false}},
		"but not long after a scale-down":             {{0, only(failed()), false}, {10, only(deleting()), true}, {11, nil, true}, {16, nil, false}},
		"nor for ever after a health check":           {{10, only(failingHealthCheck(deleting())), true}, {11, nil, true}, {611, nil, false}},
		"nor if it recovered first":                   {{0, only(failed()), false}, {5, only(fixture.Ready("old")), false}, {10, only(deleting()), false}},
		"nor if only its deletion was stuck":          {{10, only(fixture.NotReady("old", api.InstanceLockedReason, "Locked.").DeletedAt(at(10))), false}, {11, nil, false}},
	} {
		t.Run(name, func(t *testing.T) {
			var history diagnosis.History
			for _, s := range steps {
				machines := diagnosis.Diagnose(fixture.Objects(append(s.machines, fixture.Ready("sibling"))...), at(s.second), grace)
				history.Observe(machines, at(s.second))
				summary := diagnosis.Summarize(diagnosis.Cluster{}, machines, history.Casualties)
				if got := summary.Warning && strings.Contains(summary.Message, "Before its removal, old: "); got != s.remembered {
					t.Fatalf("second %d: remembered is %t: %s", s.second, got, summary)
				}
			}
		})
	}
}
