//go:build promises

package promises

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
)

// operatorFlags stay the same through the upgrade, as a Deployment's do. They are not CandorFlags, which may gain a
// flag that a release lacks. The window for late creates outlasts the test, so that no outcome depends on its speed.
var operatorFlags = append(harness.StockFlags(),
	"--cloud-poll-interval=1s", "--cloud-busy-poll-interval=300ms", "--lookup-cache-ttl=500ms", "--retry-max-delay=1s",
	"--late-create-window=30m")

// story is a scenario that starts under a release's manager, and calls upgrade once.
type story struct {
	name    string
	play    func(*run)
	options []harness.Option
}

// run is a story that is being played.
type run struct {
	*harness.Scenario
	comparison
	t *testing.T
	// upgrade returns once every story has called it, and the working tree's manager has taken over.
	upgrade func()
}

// swap changes the manager once every story is waiting for that, or has failed.
type swap struct {
	arrivals sync.WaitGroup
	done     chan struct{}
	err      error
}

func newSwap(stories int) *swap {
	s := &swap{done: make(chan struct{})}
	s.arrivals.Add(stories)
	return s
}

// join returns how one story waits for the swap, and how it stops holding up the others if it ends before.
func (s *swap) join() (await func() error, leave func()) {
	leave = sync.OnceFunc(s.arrivals.Done)
	return func() error {
		leave()
		<-s.done
		return s.err
	}, leave
}

func (s *swap) to(t *testing.T, provider *bed.Manager, launch bed.Launch) {
	s.arrivals.Wait()
	if s.err = provider.Crashed(); s.err == nil {
		s.err = provider.Start(t.Context(), launch)
	}
	close(s.done)
}

// All stories share one bed, one upgrade and one return to stock. Each has its own namespace and project.
func TestUpgrade(t *testing.T) {
	stories := slices.Concat([]story{
		{"Ready", readyMachinesAreLeftAlone, []harness.Option{harness.Routed(), harness.LoadBalancer()}},
		{"Waiting", waitingMachinesRecover, nil},
		{"WaitingWithoutVolumes", waitingMachineKeepsItsPort, nil},
		{"Locked", lockedServerIsDeleted, nil},
		{"Subport", subportIsDeletedAfterItsTrunk, nil},
		{"DeletedWhileUnconfirmed", deletionAwaitsALateCreate, nil},
		{"Summary", summaryEventIsTakenOver, nil},
		{"Metrics", metricsAreStillServed, nil},
		{"Plugin", pluginPrintsTheSameFields, nil},
	}, unconfirmedCreates(), clusterStories)

	forEachRelease(t, func(t *testing.T, c comparison) {
		current := bed.Launch{Binary: built(t, c.current.Candor), Args: operatorFlags}
		stock := bed.Launch{Binary: built(t, c.current.Stock), Args: harness.StockFlags()}
		env := startRelease(t, c)

		upgrade, rollBack := newSwap(len(stories)), newSwap(len(stories))
		var playing sync.WaitGroup
		for _, story := range stories {
			playing.Go(func() {
				// A story that fails, or that -run leaves out, must not hold up the others.
				awaitUpgrade, leaveUpgrade := upgrade.join()
				awaitStock, leaveRollBack := rollBack.join()
				defer leaveUpgrade()
				defer leaveRollBack()
				t.Run(story.name, func(t *testing.T) {
					s := env.New(t, story.options...)
					story.play(&run{s, c, t, func() { s.Must(awaitUpgrade()) }})
					stockTakesOver(s, awaitStock)
				})
			})
		}
		upgrade.to(t, env.Bed.Provider, current)
		rollBack.to(t, env.Bed.Provider, stock)
		playing.Wait()
	})
}

func startRelease(t *testing.T, c comparison) *harness.Env {
	const moment = 400 * time.Millisecond
	cloud, err := harness.Simulate(t.Context(), simulator.Settings{BuildTime: moment, DeleteTime: moment, VolumeTime: moment})
	must(t, err)
	options := bed.Options{ORC: bed.CRDsOnly, ProviderLaunch: bed.Launch{Binary: built(t, c.released.Candor), Args: operatorFlags}}
	if logs := os.Getenv(harness.LogsVariable); logs != "" {
		options.LogDir = filepath.Join(logs, c.commit[:7])
	}
	started, err := bed.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, started.Stop()) })
	return &harness.Env{Bed: started, Cloud: cloud}
}

// stockTakesOver ends every story. Afterwards the scenario has stock delete all, and checks that nothing is left.
func stockTakesOver(s *harness.Scenario, rollBack func() error) {
	s.CheckInvariants()
	var ready []*harness.Machine
	for _, machine := range s.History().Machines.Live() {
		if machine.DeletionTimestamp == nil && machine.Status.Ready {
			ready = append(ready, s.Existing(machine.Name))
		}
	}
	before := s.Inventory().Leftovers()
	s.Waive(invariants.Explained, invariants.StockCanTakeOver) // Only Candor keeps these.
	// Stock waits ten seconds for whatever is not done at once.
	s.Simulated().Configure(func(c *simulator.Settings) { *c = simulator.Settings{} })

	s.Must(rollBack())

	if len(ready) > 0 {
		s.Consistently("stock keeps what there is", func() error { return harness.Differs(s.Inventory().Leftovers(), before) })
	}
	for _, m := range ready {
		m.NeverLapsed()
	}
}
