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

	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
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
	world.Setup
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
	h.Ingress, h.Cloud = pick(t, world.LoadBalancer, world.FloatingIP, world.NoIngress), world.BriskCloud
	// Hard groups have room for duplicates, and for what abandoned machines leave.
	h.Cloud.HostsPerZone = 10
	h.Cloud.BuildTime = pick(t, 5*time.Second, 20*time.Second)
	h.Cloud.ClockSkew = pick(t, 0, 0, 10*time.Minute, -10*time.Minute)
	h.Cloud.PageSize = pick(t, 0, 0, 2)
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
	fmt.Fprintf(&text, "a cluster with %s, builds of %s, clock skew %s, page size %d", h.Ingress, h.Cloud.BuildTime, h.Cloud.ClockSkew, h.Cloud.PageSize)
	if h.restarts {
		text.WriteString(", a restart before every reconcile")
	}
	for _, s := range h.steps {
		fmt.Fprintf(&text, "\n  after %s: %s", s.pause, s.what)
	}
	return text.String()
}

func (h history) play(t *testing.T) world.Outcome {
	return world.Play(t, h.Setup, func(w *world.World) {
		if h.restarts {
			w.RestartAlways()
		}
		for _, s := range h.steps {
			time.Sleep(s.pause)
			w.Notef("%s", s.what)
			s.do(w)
		}
		finish(w)
	})
}

func finish(w *world.World) {
	// The last fault gets its chance to strike.
	time.Sleep(10 * time.Second)
	mend(w)
	w.Converge(historyLimit)
	w.TearDown(historyLimit)
}

// shrink drops steps for as long as the history still fails. rapid's own shrinking needs runs that repeat exactly.
func (h history) shrink(t *testing.T, failure world.Outcome) (history, world.Outcome) {
	for size := 0; *shrinking && size != len(h.steps); {
		size = len(h.steps)
		for i := len(h.steps) - 1; i >= 0; i-- {
			shorter := history{h.Setup, slices.Delete(slices.Clone(h.steps), i, i+1), h.restarts}
			if i < len(shorter.steps) {
				shorter.steps[i].pause += h.steps[i].pause
			}
			for range shrinkTries {
				if result := shorter.play(t); len(result.Problems) > 0 {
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
				h := historyOf(seed, slices.Concat(faultKinds, handoverKinds, rebuildKinds, driftKinds, groupKinds))
				h.restarts = seed%*restartEvery == 0
				result := h.play(t)
				tally.add(result.Reasons)
				if len(result.Problems) > 0 {
					failed.Add(1)
					shrunk, failure := h.shrink(t, result)
					t.Errorf("seed %d fails (make soak SEED=%[1]d HISTORIES=1): %s\nShrunk, it is %s\n%s", seed, result.Problems[0], shrunk, failure)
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
		179871877307971: "stock builds a server for a machine that is abandoned before Candor sees it",
	} {
		h := historyOf(seed, slices.Concat(faultKinds, handoverKinds, rebuildKinds))
		h.restarts = seed%4 == 0
		replay(t, h, what)
	}
	for seed, what := range map[int]string{
		20899: "a group's deletion lands after a server has joined it",
		22546: "the cache has a control plane's Machine for a worker of the same name",
		23241: "the deletion of a late group hangs",
	} {
		replay(t, historyOf(seed, slices.Concat(faultKinds, handoverKinds, rebuildKinds, driftKinds, groupKinds)), what)
	}
}

func replay(t *testing.T, h history, what string) {
	t.Helper()
	if result := h.play(t); len(result.Problems) > 0 {
		t.Errorf("%s: %s", what, result.Problems[0])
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

// rebuildKinds are the deeds that have a build repeated, or hand it to stock meanwhile.
var rebuildKinds = []func(*rapid.T) deed{drawQuotaRace, drawRepeatedFailure, drawRollback}

func drawQuotaRace(t *rapid.T) deed {
	s, rollback := world.Shape{Rich: pick(t, false, false, true)}, drawRollbackDelay(t)
	return deedf(func(w *world.World) {
		_ = w.Project.SetQuota(w.Ctx, tenant.Instances, len(w.Knobs.Snapshot().Servers)+1) // Nova refuses a limit below what is in use.
		for _, name := range machineNames {
			w.CreateMachine(name, s)
		}
		w.RollBackAfter(rollback)
	}, "all machines, each a %s, race for one instance; rollback after %s", s, rollback)
}

func drawRepeatedFailure(t *rapid.T) deed { return drawRepeatedFailureOf(t, world.Shape{}) }

func drawRepeatedFailureOf(t *rapid.T, s world.Shape) deed {
	name, spell, rollback := pick(t, machineNames...), drawSpell(t), drawRollbackDelay(t)
	return deedf(func(w *world.World) {
		w.RepeatBuilds()
		w.FailBuilds(world.BuildFault)
		w.After(spell, func() { w.FailBuilds("") })
		w.CreateMachine(name, s)
		w.RollBackAfter(rollback)
	}, "builds are repeated, and fail for %s while %s, a %s, is made; rollback after %s", spell, name, s, rollback)
}

// drawRollbackDelay aims at the failure, the deletion and the pause that follows. 0 means never.
func drawRollbackDelay(t *rapid.T) time.Duration {
	return pick[time.Duration](t, 0, 0, 2500, 4500, 6500, 8500, 12000, 25000) * time.Millisecond
}

func drawRollback(*rapid.T) deed {
	return deed{"stock takes over for one reconcile of each machine that is being built again", (*world.World).RollBack}
}
