//go:build promises

package promises

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// promisedPackage is the only one that users may import.
const promisedPackage = "github.com/capo-candor/candor/api"

// apidiff also reports a constant whose value has changed, which covers condition types, reasons and annotations.
func TestExportedAPI(t *testing.T) {
	forEachRelease(t, func(t *testing.T, c comparison) {
		apidiff := built(t, c.current.APIDiff)
		export := filepath.Join(t.TempDir(), "api")
		output(t, c.released.Root, apidiff, "-w", export, promisedPackage)

		compare := exec.CommandContext(t.Context(), apidiff, "-incompatible", export, promisedPackage)
		var complaints strings.Builder
		compare.Dir, compare.Stderr = c.current.Root, &complaints
		changes, err := compare.Output()
		if err != nil {
			t.Errorf("%s: %v\n%s", compare, err, &complaints)
		} else if len(changes) > 0 {
			t.Errorf("incompatible changes in package api:\n%s", changes)
		}
	})
}
