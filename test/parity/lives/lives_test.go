package lives

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
)

// fixedLives has each theme once under Candor alone, and once with swaps.
var fixedLives = 2 * len(themes)

var (
	lifeCount = flag.Int("cases", fixedLives, "how many lives to play")
	firstSeed = flag.Int("seed", 0, "the seed of the first life; the others count up from it")
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	// Little lives long here, so the default would collect all the time.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestLives(t *testing.T) {
	if *lifeCount < 1 || *firstSeed < 0 {
		t.Fatal("-cases must be at least 1, and -seed at least 0")
	}
	var shown sync.Map
	var played atomic.Int64
	t.Cleanup(func() {
		// An excuse that nothing needs would hide the next fault of its kind.
		if *firstSeed != 0 || int(played.Load()) < fixedLives || t.Failed() {
			return
		}
		for _, d := range differences {
			if _, ok := shown.Load(d.subject); !ok {
				t.Errorf("no life showed the difference %q", d.subject)
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*lifeCount; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			played.Add(1)
			s := draw(seed)
			stock, candor := play(t, s, onlyStock), play(t, s, asDrawn)
			for i := range s.steps {
				var unexcused []string
				for _, found := range compare(s.steps[i], stock[i], stock[i+1], candor[i], candor[i+1]) {
					if d := excuseFor(s.steps[i], found); d != nil {
						shown.Store(d.subject, true)
					} else {
						unexcused = append(unexcused, found.String())
					}
				}
				if len(unexcused) > 0 {
					t.Fatalf("at step %d, %q:\n%s\nrepeat it with: make test-parity-lives SEED=%d CASES=1\n--- stock:\n%s--- Candor:\n%s--- the story:\n%s",
						i, s.steps[i].name, strings.Join(unexcused, "\n"), seed, stock[i+1].trace, candor[i+1].trace, s)
				}
			}
		})
	}
}
