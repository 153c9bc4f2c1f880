package diagnosis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

func TestQuorumRisk(t *testing.T) {
	// Each word is a control plane's host. A question mark is an unknown one, and a suffix marks a machine that is deleted or has failed.
	for hosts, atRisk := range map[string]bool{
		"a": false, "a b": false, "a a": true,
		"a b c": false, "a a b": true, "a a a": true,
		"a a b c": true, "a a b b c": false, "a a a b c": true,
		"a a ? ? ?": false, "? ? ?": false,
		"a b c a-deleted": false, "a b c a-failed": false,
	} {
		machines := []diagnosis.Machine{{Name: "worker", Group: "md"}}
		for i, word := range strings.Fields(hosts) {
			host, fate, _ := strings.Cut(word, "-")
			m := diagnosis.Machine{Name: fmt.Sprint(i), Group: diagnosis.ControlPlaneGroup, Host: strings.Trim(host, "?")}
			switch fate {
			case "deleted":
				m.Deleted = fixture.Start
			case "failed":
				m.Finding = &diagnosis.Finding{Level: diagnosis.Failed}
			}
			machines = append(machines, m)
		}
		if risk := diagnosis.QuorumRiskOf(machines); (risk != nil) != atRisk {
			t.Errorf("hosts %q: %v", hosts, risk)
		}
	}
}
