package verdict

import (
	"slices"

	"github.com/capo-candor/candor/api"
)

// explaining has, for a reason, Nova's actions that bring it about and those that end it.
var explaining = map[string]struct{ causes, ends []string }{
	api.InstanceStoppedReason: {
		causes: []string{"stop", "pause", "suspend", "shelve", "shelveOffload", "rescue"},
		ends:   []string{"start", "unpause", "resume", "unshelve", "unrescue", "reboot"},
	},
	api.InstanceDeletedReason: {causes: []string{"delete", "forceDelete"}, ends: []string{"restore"}},
	api.InstanceLockedReason:  {causes: []string{"lock"}, ends: []string{"unlock"}},
}

// ComesFromAction reports whether a server's history may tell who brought a reason about.
func ComesFromAction(reason string) bool { return explaining[reason].causes != nil }

// ActionBehind is given the latest action first. It returns zero if none explains the reason.
func ActionBehind(reason string, history []api.Action) api.Action {
	for _, action := range history {
		if slices.Contains(explaining[reason].ends, action.Action) {
			break
		}
		if slices.Contains(explaining[reason].causes, action.Action) {
			return action
		}
	}
	return api.Action{}
}
