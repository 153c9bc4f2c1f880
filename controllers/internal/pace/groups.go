package pace

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// This file has the two kinds of group that several controllers use.

// Digest stands for what a group waits for.
func Digest(circumstances ...any) [sha256.Size]byte {
	encoded, _ := json.Marshal(circumstances) // Strings, numbers and API types always encode.
	return sha256.Sum256(encoded)
}

// RetryGroup is for tries that cost a request or two. Its members are of one project, and were told the same.
func RetryGroup(project cloud.Route, why *cause.Cause, every time.Duration) Group {
	return Group{Project: project, Digest: Digest(why.Reason, why.Message), AllUpTo: 3, Every: every, Followers: 2}
}

// Retry ends a try that has failed. It reports whether the key now waits to be woken for its next.
func (t *Turns) Retry(key Key, group Group, now time.Time) (queued bool) {
	if former, _ := t.GroupOf(key); former != group && former.AllUpTo > 0 {
		// It has got past what its former group waits for.
		t.Succeeded(key, now)
	}
	t.Join(key, group)
	t.Failed(key)
	_, queued = t.GroupOf(key)
	return queued
}

// ReplacementGroup is for tries that delete a resource in error and make another. kind tells which resources fare alike.
func ReplacementGroup(project cloud.Route, every time.Duration, kind ...any) Group {
	return Group{Project: project, Digest: Digest(kind...), Every: every, Slowest: 8 * every, Followers: 3}
}

// MayReplace reports whether it is the key's turn to replace its failed resources. The turn is over if a replacement fails too.
func (t *Turns) MayReplace(key Key, group Group, failedIDs ...string) bool {
	t.Join(key, group)
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.of[key]
	if !slices.Contains(m.trying, key) {
		return false
	}
	if m.replacing[key] == nil {
		m.replacing[key] = failedIDs
	}
	if sets.New(m.replacing[key]...).HasAll(failedIDs...) {
		return true
	}
	delete(m.replacing, key)
	m.spare = 0
	t.requeue(m, key)
	return false
}

// Replaces reports whether the key is in a ReplacementGroup.
func (t *Turns) Replaces(key Key) bool {
	group, _ := t.GroupOf(key)
	return group.Slowest > 0
}
