package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

func TestClaimsToAServer(t *testing.T) {
	const formerToken = "0b0e4a3c-6f0e-4d0a-9c53-3f1d2f6a7b11"
	bound, anothers := creates.NewToken("vm"), creates.NewToken("original")
	holds := func(token string, age int, served bool) edit {
		return func(f *Facts) {
			f.Record.Token = token
			f.Object.Claimant = Claimant{f.Object.NamespacedName, Record{Token: token}, ago(age), served}
		}
	}
	rival := func(name, token string, age int, served bool) edit {
		return func(f *Facts) {
			f.Claimants = []Claimant{{types.NamespacedName{Namespace: "elsewhere", Name: name}, Record{Token: token}, ago(age), served}}
		}
	}
	server := func(name, stamp string) edit {
		return knows(cloud.Server{ID: "s", Name: name, Status: "SHUTOFF", Stamp: cloud.Stamp{Owner: stamp}})
	}
	inStatus := func(f *Facts) { f.Status.InstanceID = "s" }
	withOurPort := func(f *Facts) { f.AttachedPorts = []cloud.Port{port("p", unstamped)} }

	for name, c := range map[string]struct {
		given given
		ours  bool
	}{
		"our stamp, on a renamed server":      {given{holds(bound, 10, false), server("renamed", bound)}, true},
		"our stamp, and the token was lost":   {given{holds("", 10, false), server("vm", bound)}, true},
		"stock's, by its name":                {given{holds("", 10, false), server("vm", "")}, true},
		"stock's, renamed, by status":         {given{holds("", 10, true), inStatus, server("renamed", "")}, true},
		"stock's, renamed, by its port":       {given{holds("", 10, false), server("renamed", ""), withOurPort}, true},
		"a copy of stock's, alone":            {given{holds("", 10, false), server("original", "")}, false},
		"a copy with a bound token, alone":    {given{holds("", 10, false), server("vm", anothers)}, false},
		"a copy with a token of format 1":     {given{holds(formerToken, 10, false), server("original", formerToken)}, false},
		"an earlier machine's of this name":   {given{holds(bound, 10, false), server("vm", creates.NewToken("vm"))}, false},
		"a copy that format 1 had accepted":   {given{holds("", 10, true), inStatus, server("original", ""), rival("original", "", 5, true)}, false},
		"a younger namesake":                  {given{holds(bound, 10, false), server("vm", bound), rival("vm", bound, 20, false)}, false},
		"the older namesake":                  {given{holds(bound, 20, false), server("vm", bound), rival("vm", bound, 10, false)}, true},
		"the namesake that has served":        {given{holds(bound, 10, true), server("vm", bound), rival("vm", bound, 20, false)}, true},
		"the namesake with the stamp's token": {given{holds(bound, 10, false), server("vm", bound), rival("vm", "", 20, true)}, true},
		"seen by an administrator":            {given{holds("", 10, true), inStatus, knows(cloud.Server{ID: "s", Name: "vm", ProjectID: "other"})}, false},
		"a copy in another namespace, without a server": {given{holds(bound, 10, false), rival("vm", bound, 20, false), func(f *Facts) {
			f.Namesakes = f.Claimants
		}}, false},
	} {
		got, _ := follow(t, newFacts(c.given...), nil)
		if isNotOwned(got.Cause) == c.ours || got.StopWatching == c.ours {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
