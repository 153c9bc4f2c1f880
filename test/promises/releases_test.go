//go:build promises

package promises

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
)

// releases has one line for each commit that was released.
var releases = []release{
	{commit: "f90c86b07b4b4ad57c6b6fad0acf0ddc1b26a89f", unconfirmedAnnotation: api.SweepUntilAnnotation},
	{commit: "9569b080702e8eed1a15f44684167bd0d0b6ee18", unconfirmedAnnotation: api.CreatesAnnotation, wrapsClusters: true},
}

type release struct {
	commit string
	// unconfirmedAnnotation is where its manager records a create whose answer was lost.
	unconfirmedAnnotation string
	// wrapsClusters is set if it stamps and records what clusters and pools make. Before that, upstream's reconcilers ran bare.
	wrapsClusters bool
}

// comparison is a release, with a Builder for it and one for the working tree.
type comparison struct {
	release
	released, current *bed.Builder
}

func forEachRelease(t *testing.T, test func(*testing.T, comparison)) {
	t.Helper()
	current, err := bed.NewBuilder(nil)
	must(t, err)
	for _, r := range releases {
		t.Run(r.commit[:7], func(t *testing.T) {
			t.Parallel()
			released, err := current.At(t.Context(), r.commit)
			must(t, err)
			test(t, comparison{r, released, current})
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func built(t *testing.T, build func(context.Context) (string, error)) string {
	t.Helper()
	path, err := build(t.Context())
	must(t, err)
	return path
}

// output returns what a command that has to succeed prints, on both streams.
func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return string(printed)
}

// offers is a set of things that users may rely on, each described so that a change of its type changes the text.
type offers map[string]bool

// keptBy returns an error that lists the offers of a release that the working tree lacks.
func (released offers) keptBy(current offers) error {
	if len(released) == 0 {
		return errors.New("nothing was found in the release, so nothing was compared")
	}
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(released)), func(offer string) bool { return current[offer] })
	if len(lost) > 0 {
		return errors.New("the release has these, and the working tree does not:\n" + strings.Join(lost, "\n"))
	}
	return nil
}
