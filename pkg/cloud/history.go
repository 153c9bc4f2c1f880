package cloud

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// ServerActions lists what was done to a server, which may be deleted, the latest first.
func (c *Connection) ServerActions(ctx context.Context, id string) ([]api.Action, error) {
	type entry struct {
		Action    string
		Started   gophercloud.JSONRFC3339MilliNoZ `json:"start_time"`
		UserID    string                          `json:"user_id"`
		RequestID string                          `json:"request_id"`
	}
	entries, err := all[entry](ctx, c, nova("to show the server's history", "", "instance_action", pathOf("servers", id)+"/os-instance-actions"), "instanceActions")
	if cause.IsNotFound(err) {
		return nil, nil
	}
	actions := make([]api.Action, len(entries))
	for i, e := range entries {
		actions[i] = api.Action{Action: identifier(e.Action), Time: time.Time(e.Started), UserID: identifier(e.UserID), RequestID: identifier(e.RequestID)}
	}
	slices.SortStableFunc(actions, func(a, b api.Action) int { return b.Time.Compare(a.Time) })
	return actions, err
}

var notInIdentifier = regexp.MustCompile(`[^\w.@-]`)

func identifier(text string) string {
	return cause.Truncate(notInIdentifier.ReplaceAllString(text, "?"), 64)
}

// ServerHasHistory reports whether Nova has a record, in this project, of a server that may be deleted.
func (c *Connection) ServerHasHistory(ctx context.Context, id string) (bool, error) {
	actions, err := c.ServerActions(ctx, id)
	return len(actions) > 0, err
}
