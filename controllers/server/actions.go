package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// actionsTimeout keeps a slow Nova from delaying the cause itself.
const actionsTimeout = 5 * time.Second

// explaining has, for a reason, Nova's actions that bring it about and those that end it.
var explaining = map[string]struct{ causes, ends []string }{
	api.InstanceStoppedReason: {
		[]string{"stop", "pause", "suspend", "shelve", "shelveOffload", "rescue"},
		[]string{"start", "unpause", "resume", "unshelve", "unrescue", "reboot"},
	},
	api.InstanceDeletedReason: {[]string{"delete", "forceDelete"}, []string{"restore"}},
	api.InstanceLockedReason:  {[]string{"lock"}, []string{"unlock"}},
}

// attribute adds to a new cause who brought it about. Nova is asked once, and its silence changes nothing.
func (p *pass) attribute(ctx context.Context, why *cause.Cause) *cause.Cause {
	stored := report.CauseIn(p.stored, api.ReadyCondition)
	if why.Inconclusive() || why != nil && stored != nil && why.Message == stored.Message {
		return why
	}
	if p.action = (api.Action{}); why == nil || explaining[why.Reason].causes == nil || p.id == "" {
		return why
	}
	ctx, cancel := context.WithTimeout(ctx, actionsTimeout)
	defer cancel()
	actions, _ := p.cloud.ServerActions(ctx, p.id)
	if p.action = actionBehind(why.Reason, actions); p.action.Action == "" {
		return why
	}
	// The action's request ID takes the place of any other, which would only be that of a refusal.
	attributed := *why
	attributed.Detail = fmt.Sprintf("server %s, %s, request ID %s", p.id, p.action, p.action.RequestID)
	return &attributed
}

// actionBehind is given the latest action first. It returns zero if none explains the reason.
func actionBehind(reason string, actions []api.Action) api.Action {
	for _, action := range actions {
		if slices.Contains(explaining[reason].ends, action.Action) {
			break
		}
		if slices.Contains(explaining[reason].causes, action.Action) {
			return action
		}
	}
	return api.Action{}
}
