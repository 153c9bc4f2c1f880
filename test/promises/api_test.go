//go:build promises

package promises

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// apidiff also reports a constant whose value has changed, which covers condition types, reasons and annotations.
func TestExportedAPI(t *testing.T) {
	forEachRelease(t, func(t *testing.T, c comparison) {
		apidiff := built(t, c.current.APIDiff)
		for _, tree := range []string{"api", "pkg", "controllers"} {
			// With -m it takes every package below a path, less the internal ones.
			path, export := "github.com/capo-candor/candor/"+tree, filepath.Join(t.TempDir(), tree)
			output(t, c.released.Root, apidiff, "-m", "-w", export, path)

			compare := exec.CommandContext(t.Context(), apidiff, "-m", "-incompatible", export, path)
			var complaints strings.Builder
			compare.Dir, compare.Stderr = c.current.Root, &complaints
			changes, err := compare.Output()
			if err != nil {
				t.Errorf("%s: %v\n%s", compare, err, &complaints)
			} else if len(changes) > 0 {
				t.Errorf("incompatible changes in %s:\n%s", tree, changes)
			}
		}
	})
}
