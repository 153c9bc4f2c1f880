package api

import (
	"fmt"
	"time"
)

// Action is an entry of Nova's list of what was done to a server.
type Action struct {
	Action string    `json:"action"`
	Time   time.Time `json:"time"`
	// UserID is empty for what Nova did itself, as when a guest powers off.
	UserID    string `json:"userID,omitempty"`
	RequestID string `json:"requestID,omitempty"`
}

// String leaves out the request ID.
func (a Action) String() string {
	who := "Nova itself"
	if a.UserID != "" {
		who = "user " + a.UserID
	}
	return fmt.Sprintf("%s at %s by %s", a.Action, a.Time.UTC().Format(time.RFC3339), who)
}
