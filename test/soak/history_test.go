package soak

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	historyCount = flag.Int("histories", 200, "how many random histories to play")
	firstSeed    = flag.Int("seed", 1, "the seed of the first history; the others count up from it")
	restartEvery = flag.Int("restarts", 4, "restart the manager before every reconcile in one of so many histories")
	shrinking    = flag.Bool("shrink", true, "shorten each history that fails")
	maxFailures  = flag.Int("failures", 3, "stop after this many histories have failed")
)

const (
	// historyLimit allows for a write that hangs, the back-off of rejected credentials, the late-create window and a few retries.
	historyLimit = 14 * time.Minute
	// A seed fixes what the test does, but not the controllers' jitter or the order of their goroutines.
	// So a history is played this often before it counts as passing while it is shrunk.
	shrinkTries = 3
)

// step is a deed after a pause.
type step struct {
	pause time.Duration
	deed
}

type history struct {
	setup
	steps []step
	// restarts has the manager restarted before every reconcile.
	restarts bool
}

// historyOf is the history that a seed stands for, given the kinds of deed.
func historyOf(seed int, kinds []func(*rapid.T) deed) history {
	return rapid.Custom(func(t *rapid.T) history { return drawHistory(t, kinds) }).Example(seed)
}

// drawHistory takes its deeds from a third of the kinds, so that a few kinds meet often.
func drawHistory(t *rapid.T, deedKinds []func(*rapid.T) deed) (h history) {
	h.ingress, h.cloud = pick(t, loadBalancer, floatingIP, noIngress), briskCloud
	h.cloud.BuildTime = pick(t, 5*time.Second, 20*time.Second)
	h.cloud.ClockSkew = pick(t, 0, 0, 10*time.Minute, -10*time.Minute)
	h.cloud.PageSize = pick(t, 0, 0, 2)
	kinds := []func(*rapid.T) deed{drawCreation, drawDeletion}
	for _, kind := range deedKinds {
		if below(t, 3) == 0 {
			kinds = append(kinds, kind)
		}
	}
	for range 8 + below(t, 14) {
		kind := pick(t, kinds...)
		h.steps = append(h.steps, step{drawPauseBetween(t), kind(t)})
	}
	for _, name := range machineNames[:2] {
		h.steps = slices.Insert(h.steps, below(t, len(h.steps)/2), step{0, drawMachine(t, name)})
	}
	return h
}

// drawPauseBetween favours the first second or so, in which a machine makes most of its requests.
func drawPauseBetween(t *rapid.T) time.Duration {
	return pick(t, 10*time.Millisecond, 100*time.Millisecond, time.Second, 5*time.Second) * time.Duration(pick(t, 1, 5, 3, 8, 13, 0))
}

func (h history) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "a cluster with %s, builds of %s, clock skew %s, page size %d", h.ingress, h.cloud.BuildTime, h.cloud.ClockSkew, h.cloud.PageSize)
	if h.restarts {
		text.WriteString(", a restart before every reconcile")
	}
	for _, s := range h.steps {
		fmt.Fprintf(&text, "\n  after %s: %s", s.pause, s.what)
	}
	return text.String()
}

func (h history) play(t *testing.T) outcome {
	return play(t, h.setup, func(w *world) {
		if h.restarts {
			w.restartAlways()
		}
		for _, s := range h.steps {
			time.Sleep(s.pause)
			w.notef("%s", s.what)
			s.do(w)
		}
		w.finish()
	})
}

func (w *world) finish() {
	// The last fault gets its chance to strike.
	time.Sleep(10 * time.Second)
	w.mend()
	w.converge(historyLimit)
	w.tearDown(historyLimit)
}

// shrink drops steps for as long as the history still fails. rapid's own shrinking needs runs that repeat exactly.
func (h history) shrink(t *testing.T, failure outcome) (history, outcome) {
	for size := 0; *shrinking && size != len(h.steps); {
		size = len(h.steps)
		for i := len(h.steps) - 1; i >= 0; i-- {
			shorter := history{h.setup, slices.Delete(slices.Clone(h.steps), i, i+1), h.restarts}
			if i < len(shorter.steps) {
				shorter.steps[i].pause += h.steps[i].pause
			}
			for range shrinkTries {
				if result := shorter.play(t); len(result.problems) > 0 {
					h, failure = shorter, result
					break
				}
			}
		}
	}
	return h, failure
}

// TestHistories lifts all faults after each history. Every machine must then be ready or give the true reason why
// not, and must then be deleted without a trace.
func TestHistories(t *testing.T) {
	t.Parallel()
	t.Logf("playing %d histories from seed %d", *historyCount, *firstSeed)
	var taken, played, failed atomic.Int64
	var players sync.WaitGroup
	began, tally := time.Now(), &tally{counts: map[string]int{}}
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := int(taken.Add(1)); n <= *historyCount && int(failed.Load()) < *maxFailures; n = int(taken.Add(1)) {
				seed := *firstSeed + n - 1
				h := historyOf(seed, slices.Concat(faultKinds, handoverKinds, rebuildKinds))
				h.restarts = seed%*restartEvery == 0
				result := h.play(t)
				tally.add(result.reasons)
				if len(result.problems) > 0 {
					failed.Add(1)
					shrunk, failure := h.shrink(t, result)
					t.Errorf("seed %d fails (make soak SEED=%[1]d HISTORIES=1): %s\nShrunk, it is %s\n%s", seed, result.problems[0], shrunk, failure)
				}
				if done := played.Add(1); done%500 == 0 {
					t.Logf("%d of %d played, %d failed, %s", done, *historyCount, failed.Load(), time.Since(began).Round(time.Second))
				}
			}
		})
	}
	players.Wait()
	t.Logf("%d histories from seed %d: %d failed", played.Load(), *firstSeed, failed.Load())
	t.Logf("histories in which a machine gave each reason: %v", tally.counts)
}

func TestHistoriesThatFoundRareFaults(t *testing.T) {
	t.Parallel()
	for seed, what := range map[int]string{
		17255:      "a machine is made again under its name while the cache lags",
		23799:      "the same, in another order",
		1798210223: "the holder of the API address is stopped, and then loses its port",
		26675:      "the holder of the API address loses its port and its server between two polls",
	} {
		replay(t, historyOf(seed, faultKinds), what)
	}
	for seed, what := range map[int]string{
		179827754400167: "stock's unrecorded server takes its port in the middle of a deletion",
		179827754402973: "stock's port is known only by its name when the machine is deleted",
		179827754409647: "the holder of the API address loses its port and its status",
		179827754400248: "stock calls a repeated build failed",
		179854157606501: "stock's build fails, and its record is lost",
	} {
		h := historyOf(seed, slices.Concat(faultKinds, handoverKinds, rebuildKinds))
		h.restarts = seed%4 == 0
		replay(t, h, what)
	}
}

func replay(t *testing.T, h history, what string) {
	t.Helper()
	if result := h.play(t); len(result.problems) > 0 {
		t.Errorf("%s: %s", what, result.problems[0])
	}
}

// tally shows how far the histories reach.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(reasons map[string]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for reason := range reasons {
		t.counts[reason]++
	}
}
