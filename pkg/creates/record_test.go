package creates

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
)

const (
	tries  = 6000
	window = 2 * time.Minute
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func timeOf(try int) time.Time { return start.Add(time.Duration(try) * 30 * time.Second) }

// expectSmallAndWhole is given the record of tries that alternated between two targets, all of them lost.
func expectSmallAndWhole(t *testing.T, r Record, targets []string) {
	t.Helper()
	if size := len(r.String()); size > 1536 {
		t.Errorf("the record has %d bytes", size)
	}
	for try := 1; try <= tries; try++ {
		if !slices.ContainsFunc(r.Unconfirmed, func(c Create) bool { return c.Target == targets[try%2] && c.Covers(try) }) {
			t.Fatalf("the result of attempt %d would not be recognised", try)
		}
	}
	if left := r.MayLandFor(timeOf(tries), window); left != window {
		t.Errorf("the last create may land for %s", left)
	}
}

func TestRecordStaysSmallAndForgetsNoCreate(t *testing.T) {
	targets, r := []string{"member/6443", "floatingips/"}, Record{}
	for try := 1; try <= tries; try++ {
		r = r.Open(timeOf(try), targets[try%2])
		r = r.Answered(targets[try%2], timeOf(try), &cause.Failure{Status: http.StatusBadGateway})
	}
	expectSmallAndWhole(t, r, targets)

	r = r.Open(timeOf(tries), targets[0])
	r = r.Answered(targets[0], timeOf(tries), nil)

	expectSmallAndWhole(t, r, targets)
	if slices.ContainsFunc(r.Unconfirmed, func(c Create) bool { return c.Covers(r.Latest) }) {
		t.Error("a create that was answered counts as unconfirmed")
	}
}

func TestLargeRecordShrinksWhenLoaded(t *testing.T) {
	targets, large := []string{"member/6443", "floatingips/"}, Record{Latest: tries}
	for try := 1; try <= tries; try++ {
		large.Unconfirmed = append(large.Unconfirmed, Create{Attempt: try, Target: targets[try%2], At: timeOf(try)})
	}
	large.Unconfirmed[2].Found = true
	large.Unconfirmed = append(large.Unconfirmed, Create{Attempt: UnknownAttempt, Target: targets[0], At: start})

	loaded, _ := Parse(large.String())

	expectSmallAndWhole(t, loaded, targets)
	for _, special := range []Create{large.Unconfirmed[2], large.Unconfirmed[tries]} {
		if !slices.Contains(loaded.Unconfirmed, special) {
			t.Errorf("%+v is lost", special)
		}
	}
}
