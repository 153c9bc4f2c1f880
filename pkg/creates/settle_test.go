package creates

import (
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/pkg/cause"
)

func TestSettle(t *testing.T) {
	young, old := start.Add(-window+time.Second), start.Add(-window)
	const gone, waits, isFound = "settled", "unconfirmed", "found"
	for name, c := range map[string]struct {
		create  Create
		finding Finding
		want    string
	}{
		"missing, and may still land":        {Create{Attempt: 1, At: young}, Missing, waits},
		"missing, and out of time":           {Create{Attempt: 1, At: old}, Missing, gone},
		"out of time, but nobody has looked": {Create{Attempt: 1, At: old}, NoNews, waits},
		"in use":                             {Create{Attempt: 1, At: young}, Accounted, gone},
		"a duplicate":                        {Create{Attempt: 1, At: young}, Unused, isFound},
		"a duplicate that will not go":       {Create{Attempt: 1, At: old, Found: true}, Unused, isFound},
		"a duplicate that has gone":          {Create{Attempt: 1, At: young, Found: true}, Missing, gone},
		"one of stock's is in use":           {Create{Attempt: UnknownAttempt, At: young}, Accounted, waits},
		"one of stock's is a duplicate":      {Create{Attempt: UnknownAttempt, At: old}, Unused, waits},
		"one of a range is in use":           {Create{First: 1, Attempt: 9, At: young}, Accounted, waits},
		"a range is out of time":             {Create{First: 1, Attempt: 9, At: old}, Accounted, gone},
	} {
		before := Record{Unconfirmed: []Create{c.create}}

		after := before.Settle(start, window, func(Create) Finding { return c.finding })

		got := gone
		for _, left := range after.Unconfirmed {
			got = map[bool]string{false: waits, true: isFound}[left.Found]
		}
		if got != c.want || before.Unconfirmed[0] != c.create {
			t.Errorf("%s: it is %s, not %s; the old record has %+v", name, got, c.want, before.Unconfirmed)
		}
	}
}

func TestOnlyALostAnswerLeavesACreateUnconfirmed(t *testing.T) {
	later := start.Add(time.Minute)
	other := Create{Attempt: 1, Target: "port/0", At: start}
	for status, want := range map[int][]Create{
		http.StatusBadRequest:     {other},
		http.StatusGatewayTimeout: {other, {Attempt: 1, Target: "server", At: later}},
	} {
		got := Record{}.Open(start, "port/0", "server").Answered("server", later, &cause.Failure{Status: status})
		if diff := cmp.Diff(want, got.Unconfirmed); diff != "" {
			t.Errorf("after %d (-want +got):\n%s", status, diff)
		}
	}
}
