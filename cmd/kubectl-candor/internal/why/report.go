// Package why explains the state of clusters and their machines.
package why

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// Verdict is the answer in a word.
type Verdict string

// The verdicts.
const (
	Well    Verdict = "Well"
	NotWell Verdict = "NotWell"
	// Unknown means that nothing readable is wrong, and something could not be read.
	Unknown Verdict = "Unknown"
)

// Report is the whole answer, and the schema of -o json.
type Report struct {
	Verdict    Verdict      `json:"verdict"`
	Clusters   []Cluster    `json:"clusters"`
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// Unreadable is a resource that could not be listed, or something of the cloud's that could not be read.
type Unreadable struct {
	Resource string `json:"resource"`
	Error    string `json:"error"`
}

// Cluster is one cluster. Machines that belong to none are gathered under an empty name.
type Cluster struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Headline  string `json:"headline"`
	// StatusReason is the summary as Magnum shows it.
	StatusReason string `json:"statusReason"`
	// AskedCloud is set if its provider is not Candor, so that the plugin has looked in the cloud itself.
	AskedCloud bool `json:"askedCloud,omitempty"`
	// Causes are those of the cluster itself.
	Causes   []Cause  `json:"causes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Groups   []Group  `json:"nodeGroups"`
}

// Group is a node group.
type Group struct {
	Name string `json:"name"`
	// Desired is the number of replicas asked for, or else the number of machines.
	Desired  int      `json:"desired"`
	Ready    []string `json:"ready"`
	Rollout  *Rollout `json:"rollout,omitempty"`
	Causes   []Cause  `json:"causes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Rollout is how far Cluster API has come in replacing a group's machines.
type Rollout struct {
	UpToDateReady int `json:"upToDateReady"`
	// Outdated counts the machines that are still to be replaced.
	Outdated int `json:"outdated"`
}

// Cause is one thing that is not well.
type Cause struct {
	State   string    `json:"state"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// Retry is Backoff, OnChange or Never. It is empty for what is not in Candor's words.
	Retry string `json:"retry,omitempty"`
	// Stock is set if stock CAPO reported it.
	Stock bool `json:"stock,omitempty"`
	// Asked is set if the plugin has found it in the cloud.
	Asked    bool      `json:"asked,omitempty"`
	Advice   string    `json:"advice,omitempty"`
	Machines []Machine `json:"machines,omitempty"`
	// RequestID is set for a cause of the infrastructure. Machines have one each.
	RequestID string `json:"requestID,omitempty"`
}

// Machine is a machine that has a cause.
type Machine struct {
	Kind       string    `json:"kind,omitempty"`
	Name       string    `json:"name"`
	Since      time.Time `json:"since,omitzero"`
	Deleting   bool      `json:"deleting,omitempty"`
	InstanceID string    `json:"instanceID,omitempty"`
	RequestID  string    `json:"requestID,omitempty"`
	// Action is what somebody did to stop, delete or lock the server.
	Action api.Action `json:"action,omitzero"`
}

// removedState marks the cause of a machine that has been deleted and not yet replaced by a ready one.
const removedState = "Removed"

var retryNames = map[cause.Retry]string{cause.Backoff: "Backoff", cause.OnChange: "OnChange", cause.Never: "Never"}

func causeOf(f diagnosis.Finding) Cause {
	c := Cause{State: f.Level.String(), Reason: f.Reason, Message: f.Message, Since: f.Since.UTC(), Stock: f.Stock, Asked: f.Asked, Advice: f.Advice()}
	if retry, applies := f.Retry(); applies {
		c.Retry = retryNames[retry]
	}
	return c
}

// hasFault passes over a cloud that only the plugin is known not to reach.
func (c Cluster) hasFault() bool {
	isFault := func(c Cause) bool {
		return !c.Asked || c.Reason != api.CloudUnreachableReason || c.State != diagnosis.Unobserved.String()
	}
	return len(c.Causes) > 0 || slices.ContainsFunc(c.Groups, func(g Group) bool { return slices.ContainsFunc(g.Causes, isFault) })
}

func (r Report) judge() Verdict {
	switch {
	case slices.ContainsFunc(r.Clusters, Cluster.hasFault):
		return NotWell
	case slices.ContainsFunc(r.Unreadable, func(u Unreadable) bool { return u.Resource != eventsResource }):
		return Unknown
	default:
		return Well
	}
}
