package understock

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/capo-candor/candor/test/harness"
)

var scenarios = flag.String("scenarios", "", "A pattern for the scenarios to run; . runs all")

const (
	leastShare = 0.9
	// leastStaged fails a run in which the scenarios end before they stage anything.
	leastStaged = 80
	// patience outlasts a few of stock's polls. Most scenarios wait it out once, for something that only Candor does.
	patience = "45s"
	// stocksOwn is written for stock, so the reasons that it waits for are not Candor's.
	stocksOwn = "^TestWhyUnderStock$"
)

func TestWhyGivesCandorsReason(t *testing.T) {
	if *scenarios == "" {
		t.Skip("it takes minutes: make test-why-under-stock")
	}
	verdicts := filepath.Join(t.TempDir(), "verdicts")
	run := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=1h", "-parallel=24", "-run", *scenarios, "-skip", stocksOwn, "../scenarios")
	run.Env = append(os.Environ(), harness.ProviderVariable+"="+harness.Stock, harness.VerdictsVariable+"="+verdicts, harness.PatienceVariable+"="+patience)
	// A scenario that fails for want of Candor has given its verdicts by then.
	output, _ := run.CombinedOutput()
	lines, err := os.ReadFile(verdicts)
	if err != nil || bytes.Contains(output, []byte("\npanic: ")) {
		t.Fatalf("the scenarios have not run to their end: %v\n%s", err, output)
	}

	staging, missing, causes := map[string]bool{}, map[string]bool{}, 0
	for line := range strings.Lines(string(lines)) {
		var staged harness.StagedCause
		if err := json.Unmarshal([]byte(line), &staged); err != nil {
			t.Fatal(err)
		}
		causes++
		if staging[staged.Scenario] = true; staged.Miss != "" {
			missing[staged.Scenario] = true
			t.Logf("%s: %s lacks %s, and has %s", staged.Scenario, staged.Object, staged.Reason, staged.Miss)
		}
	}
	right := len(staging) - len(missing)
	t.Logf("%d scenarios staged %d causes. In %d of them, the plugin gave the reason of each.", len(staging), causes, right)
	if float64(right) < leastShare*float64(len(staging)) || *scenarios == "." && len(staging) < leastStaged {
		t.Errorf("want %.0f%% of at least %d", 100*leastShare, leastStaged)
	}
}
