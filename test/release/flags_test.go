package release

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/test/bed"
)

var (
	flagInHelp    = regexp.MustCompile(`(?m)^ {2}(?:-\w, | {4})--([\w-]+)`)
	defaultInHelp = regexp.MustCompile(`\(default "?([^"\n]*?)"?\)\s*$`)
	flagInManual  = regexp.MustCompile("(?m)^\\| `--([\\w-]+)` \\| (?:`([^`]*)` )?\\|")
)

// flagsOf returns a manager's flags, each with the default that --help shows.
func flagsOf(t *testing.T, build func(context.Context) (string, error)) map[string]string {
	t.Helper()
	binary, err := build(t.Context())
	check(t, err)
	// Some versions of pflag exit with 2 after the help.
	output, err := exec.CommandContext(t.Context(), binary, "--help").CombinedOutput()
	help := string(output)
	names, descriptions := flagInHelp.FindAllStringSubmatch(help, -1), flagInHelp.Split(help, -1)
	if len(names) == 0 {
		t.Fatalf("--help lists no flag (%v):\n%s", err, help)
	}
	flags := map[string]string{}
	for i, name := range names {
		flags[name[1]] = ""
		if match := defaultInHelp.FindStringSubmatch(strings.TrimSuffix(descriptions[i+1], "pflag: help requested\n")); match != nil {
			flags[name[1]] = match[1]
		}
	}
	return flags
}

func TestManualListsEveryFlagAndDefault(t *testing.T) {
	builder, err := bed.NewBuilder(nil)
	check(t, err)
	manual, err := os.ReadFile(filepath.Join(builder.Root, "docs/flags.md"))
	check(t, err)
	documented := map[string]string{}
	for _, row := range flagInManual.FindAllStringSubmatch(string(manual), -1) {
		documented[row[1]] = row[2]
	}
	if diff := cmp.Diff(flagsOf(t, builder.Candor), documented); diff != "" {
		t.Errorf("flags and defaults (-manager +docs/flags.md):\n%s", diff)
	}
}

// An operator who swaps the image alone keeps whatever arguments the Deployment had.
func TestEveryFlagOfStockIsAccepted(t *testing.T) {
	builder, err := bed.NewBuilder(nil)
	check(t, err)
	ours := flagsOf(t, builder.Candor)
	for name := range flagsOf(t, builder.Stock) {
		if _, accepted := ours[name]; !accepted {
			t.Errorf("stock has --%s, and Candor does not", name)
		}
	}
}
