package verdict

import (
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
)

func TestActionBehindACause(t *testing.T) {
	for latestFirst, want := range map[string]string{"lock stop create": "stop", "shelveOffload shelve": "shelveOffload", "start stop": "", "create": ""} {
		var actions []api.Action
		for _, name := range strings.Fields(latestFirst) {
			actions = append(actions, api.Action{Action: name})
		}
		if got := ActionBehind(api.InstanceStoppedReason, actions).Action; got != want {
			t.Errorf("%s: got %q, want %q", latestFirst, got, want)
		}
	}
}
