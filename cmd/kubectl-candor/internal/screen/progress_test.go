package screen

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressKeepsToOneLineAndErasesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := &Progress{out: &out, width: 12}
		writesWithin := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			if out.String() != want {
				t.Errorf("want %q, got %q", want, out.String())
			}
			out.Reset()
		}

		progress.Show("quick")
		progress.Clear()
		writesWithin(quietStart, "")

		progress.Show("overtaken")
		progress.Show("1 of 2")
		writesWithin(quietStart, eraseLine+"1 of 2")
		progress.Show("abcdefghijklmnopqrstuvwxyz")
		writesWithin(redrawEvery, eraseLine+"abcdefgh…")

		progress.Show("too late")
		progress.Clear()
		writesWithin(quietStart, eraseLine)
	})
}

func TestProgressIsOnlyForATerminal(t *testing.T) {
	if NewProgress(&strings.Builder{}) != nil {
		t.Error("a pipe gets escape sequences")
	}
}
