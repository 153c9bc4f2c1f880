package server

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file tells who stopped, deleted or locked a server. That only informs, so it is no part of the plan.

// detailTimeout keeps a slow Nova from delaying the cause itself.
const detailTimeout = 5 * time.Second

// attribute adds to a new cause who brought it about, and returns that action. Nova is asked once, and its silence changes nothing.
func (s *subject) attribute(ctx context.Context, why *cause.Cause) (*cause.Cause, api.Action) {
	previous, id := s.previousCause, s.facts.Record.ServerID
	if why.Inconclusive() || s.Interrupted() || why != nil && previous != nil && why.Message == previous.Message {
		return why, s.storedAction()
	}
	if why == nil || !verdict.ComesFromAction(why.Reason) || id == "" {
		return why, api.Action{}
	}

	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	history, _ := s.held.cloud.ServerActions(ctx, id)
	action := verdict.ActionBehind(why.Reason, history)
	if action.Action == "" {
		return why, action
	}
	// The action's request ID takes the place of any other, which would only be that of a refusal.
	attributed := *why
	attributed.Detail = fmt.Sprintf("server %s, %s, request ID %s", id, action, action.RequestID)
	return &attributed, action
}

func (s *subject) storedAction() (action api.Action) {
	if !creates.IsCopy(s.server) {
		_ = json.Unmarshal([]byte(s.server.Annotations[api.LastActionAnnotation]), &action) // Most objects have none.
	}
	return action
}
