//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/scenarios"
)

func TestNewerClusterAPI(t *testing.T) {
	for _, release := range []struct {
		name string
		// subdir holds the core manager's main.go and config in the cluster-api module.
		subdir string
	}{
		{name: "capi-1.13"},
		{name: "capi-1.14", subdir: "core"},
	} {
		t.Run(release.name, func(t *testing.T) {
			builder, err := bed.NewBuilder(os.Stdout)
			if err != nil {
				t.Fatal(err)
			}
			pin := filepath.Join(builder.Root, "hack/compat", release.name)
			source, err := builder.SourceIn(t.Context(), pin, bed.CAPIModule)
			if err != nil {
				t.Fatal(err)
			}
			t.Log("Running against", filepath.Base(source))
			manager, err := builder.Manager(t.Context(), pin, bed.CAPIModule, release.subdir, release.name)
			if err != nil {
				t.Fatal(err)
			}
			env, err := harness.Start(t.Context(), bed.Options{
				CAPILaunch: bed.Launch{Binary: manager}, CAPISource: filepath.Join(source, release.subdir),
			})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if err := env.Bed.Stop(); err != nil {
					t.Error(err)
				}
			})
			scenarios.Core(t, env)
		})
	}
}
