package cause

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/api"
)

var update = flag.Bool("update", false, "rewrite docs/reasons.md from the catalogue")

func TestCatalogueHasEveryPublishedReason(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "../../api/reasons.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	published := 0
	for node := range ast.Preorder(file) {
		spec, isValue := node.(*ast.ValueSpec)
		if !isValue || !strings.HasSuffix(spec.Names[0].Name, "Reason") {
			continue
		}
		reason, _ := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
		if reason == api.NotPausedReason {
			continue
		}
		published++
		if entry, known := Describe(reason); !known || entry.Meaning == "" || entry.Advice == "" || !validReason.MatchString(reason) {
			t.Errorf("%s has no complete entry, or is not a valid reason", reason)
		} else if entry.Kind != Progress && entry.Next == "" {
			t.Errorf("%s does not say what happens next", reason)
		}
	}
	if published != len(catalogue) {
		t.Errorf("api publishes %d reasons, and the catalogue has %d entries", published, len(catalogue))
	}
}

const manualHead = `# Reasons

The reason of an OpenStackMachine's ` + "`Ready`" + ` condition, which Cluster API copies to the Machine's ` + "`InfrastructureReady`" + `.
[Conditions](conditions.md) explains the rest of the status. A [cluster or pool](clusters.md) has the same reasons in ` + "`ResourcesReady`" + `, and
those from RouterNotFound on. Those from WaitingForNode on belong to [` + "`GuestBootstrapped`" + `](builds-and-boots.md#guests-that-do-not-join),
and those from Restoring on to [a running cluster](drift.md).

- A **step** is an ordinary part of a machine's life, and emits no Warning.
- A **problem** is something wrong with the machine or with what it asks for.
- **Credentials** and **outage** reasons say nothing about the machine. One that is ready stays ready, and shows the reason in ` + "`CloudReachable`" + `.

"On a timer" means a back-off with jitter of at most ` + "`--retry-max-delay`" + ` (30 s), and also at once when a Secret, ORC Image or IP claim that the machine uses changes.

<!-- Written by: go test ./pkg/cause -update -->
`

func manual() string {
	kinds := map[Kind]string{Progress: "step", Problem: "problem", Credentials: "credentials", Outage: "outage"}
	retries := map[Retry]string{Backoff: "yes, on a timer", OnChange: "yes, as soon as the awaited object or server changes", Never: "no"}
	page := manualHead
	for _, entry := range catalogue {
		page += fmt.Sprintf("\n## %s\n\n%s\n\n- Kind: %s\n- Retries: %s\n- What to do: %s\n", entry.Reason, entry.Meaning, kinds[entry.Kind], retries[entry.Retry], entry.Advice)
	}
	return page
}

func TestManualHasASectionForEveryReason(t *testing.T) {
	const path = "../../docs/reasons.md"
	if *update {
		if err := os.WriteFile(path, []byte(manual()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(manual(), string(page)); diff != "" {
		t.Errorf("docs/reasons.md is out of date; run go test ./pkg/cause -update (-catalogue +page):\n%s", diff)
	}
}
