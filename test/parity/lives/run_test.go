package lives

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// A provider has beforeResync to act on a step, and afterResync to act on what it then finds.
const beforeResync, afterResync = 150 * time.Second, 150 * time.Second

// casting says who plays a story.
type casting bool

const onlyStock, asDrawn casting = true, false

// run is one play of a story, in a cloud of its own.
type run struct {
	t   *testing.T
	ctx context.Context

	project *tenant.Project
	knobs   *simulator.Project
	// stranger is another project.
	stranger      simulator.Account
	strangerKnobs *simulator.Project
	// injector carries the providers' requests, and no others.
	injector *faults.Injector

	// home is the management cluster that has the story's cluster, and source the one that it was moved from.
	home, source *plane
	planes       []*plane
	managers     sync.WaitGroup
	underStock   bool

	witness *witness
	// own has the label of what people made, by its ID.
	own map[string]string
	// kept has the IDs of what a provider made, and someone else has changed or counts on.
	kept sets.Set[string]
	// deletions are those of the step in hand.
	deletions map[string]deletion
	views     []*view
}

// play returns what there was before the first step, and after each.
func play(t *testing.T, s *story, cast casting) (views []*view) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		r := &run{t: t, ctx: ctx, witness: newWitness(), own: map[string]string{}, kept: sets.New[string](), underStock: cast == onlyStock || s.steps[0].underStock}
		defer func() {
			end()
			r.managers.Wait()
			// The goroutine for a queue's metrics ends at its next tick.
			time.Sleep(time.Second)
		}()
		r.openProject(s.cloud)
		r.home = r.newPlane()
		r.look(false)
		for i, step := range s.steps {
			// Stock is restarted where the other play has a swap.
			if i > 0 && step.underStock != s.steps[i-1].underStock {
				r.swap(cast == onlyStock || step.underStock)
			}
			r.take(step)
		}
		views = r.views
	})
	if t.Failed() {
		t.Fatalf("the story could not be played (only by stock: %t):\n%s", cast, s)
	}
	return views
}

func (r *run) swap(toStock bool) {
	r.underStock = toStock
	for _, p := range r.planes {
		p.restartProvider()
	}
	time.Sleep(time.Minute)
}

func (r *run) take(s step) {
	r.deletions = map[string]deletion{}
	s.do(r)
	time.Sleep(s.pause)
	if !s.hurried {
		time.Sleep(beforeResync)
		for _, p := range r.planes {
			memkube.Resync(p.mgr)
		}
		time.Sleep(afterResync)
	}
	synctest.Wait()
	r.look(s.hurried)
}

func (r *run) must(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Fatalf("at step %d: %v", len(r.views)-1, err)
	}
}
