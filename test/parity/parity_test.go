package parity

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/capo-candor/candor/test/harness"
)

const (
	defaultCases, defaultSeed = 40, 749
	// batchSize keeps a bed under 2 GB, and splits 500 cases evenly between two.
	batchSize = 84
)

var (
	caseCount = flag.Int("cases", defaultCases, "how many cases to run")
	firstSeed = flag.Int("seed", defaultSeed, "the seed of the first case; the others count up from it")
)

func generateAll(first, count int) (cases []*testCase) {
	for i := range count {
		cases = append(cases, generate(first+i))
	}
	return cases
}

func TestParity(t *testing.T) {
	patience, err := time.ParseDuration(cmp.Or(os.Getenv(harness.PatienceVariable), "2m"))
	if err != nil {
		t.Fatalf("%s: %v", harness.PatienceVariable, err)
	}
	if *caseCount < 1 || *firstSeed < 0 {
		t.Fatal("-cases must be at least 1, and -seed at least 0")
	}
	// kube-apiserver and etcd inherit it. They take most of the processor time.
	t.Setenv("GOGC", lazyGC)
	var seen sync.Map
	var beds errgroup.Group
	beds.SetLimit(2)
	for cases := range slices.Chunk(generateAll(*firstSeed, *caseCount), batchSize) {
		beds.Go(func() error {
			start := time.Now()
			failures, err := (&batch{patience: patience, seen: &seen}).play(t.Context(), cases)
			for _, c := range cases {
				if failure := failures[c]; failure != nil {
					t.Errorf("seed %d fails; repeat it with: make test-parity-machines SEED=%[1]d CASES=1\n%v\n--- the case:\n%s", c.Seed, failure, c)
				}
			}
			t.Logf("seeds %d to %d: %d failed, in %s", cases[0].Seed, cases[len(cases)-1].Seed, len(failures), time.Since(start).Round(time.Second))
			return err
		})
	}
	if err := beds.Wait(); err != nil {
		t.Fatal(err)
	}

	// An excuse that nothing needs would hide the next fault of its kind.
	if *firstSeed == defaultSeed && *caseCount >= defaultCases {
		for _, d := range differences {
			if _, shown := seen.Load(d.subject); !shown && (d.excuses != nil || d.stockFails != nil) {
				t.Errorf("no case showed the difference %q", d.subject)
			}
		}
	}
}
