package lives

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// trouble is a situation in which Candor may depart from stock.
type trouble string

const (
	mistyped     trouble = "the spec has a mistake"
	buildFailed  trouble = "a build has failed for a quota"
	ownAddress   trouble = "a person has attached an address of their own"
	addressLost  trouble = "a claim's address was released by hand"
	endpointLost trouble = "the API endpoint is lost"
	addressMoved trouble = "a person has moved the API's address"
	namesake     trouble = "another management cluster has a namesake"
	spread       trouble = "machines have the anti-affinity annotation"
	rolledBack   trouble = "stock has taken over again"
)

// difference is one way in which Candor departs from stock on purpose.
type difference struct {
	// subject is the first cell of a row of docs/differences.md.
	subject string
	trouble trouble
	// excuses reports whether a deviation during that trouble is this difference.
	excuses func(deviation) bool
}

var differences = []difference{
	{"An edit that the cloud would refuse", mistyped, func(d deviation) bool { return d.kind == surplus || d.kind == builtOtherwise }},
	{"A server that Nova accepts and then fails for a quota", buildFailed, func(d deviation) bool {
		return d.kind == builtOtherwise && strings.Contains(d.label, " restored-")
	}},
	// After a return to stock, no Warning names it.
	{"A volume that a person made under the machine's name", buildFailed, func(d deviation) bool {
		return d.kind == surplus && strings.HasPrefix(d.label, "{volume of restored-")
	}},
	{"The annotation `anti-affinity`", spread, func(d deviation) bool { return d == deviation{surplus, wholeGroup, "1 more"} }},
	{"A server group that Candor made", rolledBack, func(d deviation) bool { return d == deviation{surplus, emptyGroup, "1 more"} }},
	{"A load balancer that is gone", endpointLost, func(d deviation) bool {
		return d.kind == notReady && strings.HasPrefix(d.label, "{OpenStackCluster ")
	}},
	{"What is lost on the way to the API", addressMoved, func(d deviation) bool { return d.kind == displaced && d.label == apiAddress }},
	{"A floating IP that CAPO did not make, on a load balancer or bastion or in a pool", ownAddress, func(d deviation) bool {
		return d.kind == surplus && strings.HasPrefix(d.label, "{floating IP own-")
	}},
	{"A pool with no project on record, none of whose addresses is found", addressLost, func(d deviation) bool { return d.kind == falseWarning }},
	{"A cluster of the same namespace and name in another management cluster", namesake, func(d deviation) bool {
		return d.kind == notBuilt || d.kind == builtOtherwise || d.kind == surplus
	}},
}

func excuseFor(s step, found deviation) *difference {
	for i, d := range differences {
		if slices.Contains(s.troubles, d.trouble) && d.excuses(found) {
			return &differences[i]
		}
	}
	return nil
}

func TestDocsListTheDifferences(t *testing.T) {
	page, err := os.ReadFile("../../../docs/differences.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range differences {
		if !strings.Contains(string(page), "\n| "+d.subject+" |") {
			t.Errorf("docs/differences.md has no row %q", d.subject)
		}
	}
}
