// Package creates keeps track of what an object has asked the cloud to create.
//
// OpenStack has no idempotency key. A create whose answer is lost may have worked, may have failed, or may still land later.
// So each create is recorded before it is sent, and what it makes is stamped with the object's token and the attempt's number.
// The create stays unconfirmed until Settle accounts for it.
package creates

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// UnknownAttempt stands for the attempts of a manager that kept no record. It may have made any number of resources.
const UnknownAttempt = 0

// entriesPerTarget bounds the record while the answers to one target keep getting lost.
const entriesPerTarget = 8

// Create is an unconfirmed create.
type Create struct {
	Attempt int `json:"attempt"`
	// First is set if the entry stands for all the target's creates from that attempt up to Attempt.
	First int `json:"first,omitempty"`
	// Target is what was asked for, such as "server" or "port/0".
	Target string `json:"target"`
	// At is when it was sent, or when its answer was lost.
	At time.Time `json:"at"`
	// Found is set once its result has turned up, and has yet to be put to use or deleted.
	Found bool `json:"found,omitempty"`
}

// Covers reports whether the result of this create may bear an attempt's number.
func (c Create) Covers(attempt int) bool {
	inRange := c.First != 0 && c.First <= attempt && attempt < c.Attempt
	return attempt == c.Attempt || inRange
}

// standsForSeveral reports whether the entry may have more than one result.
func (c Create) standsForSeveral() bool { return c.Attempt == UnknownAttempt || c.First != 0 }

// Record is the value of api.CreatesAnnotation. Its zero value says that nothing has been asked for.
// No method changes a Record: each returns a new one.
type Record struct {
	// Latest is the number of the last attempt.
	Latest int `json:"latest"`
	// The attempts below AbandonedBelow are given up: their servers are never adopted, and their ports are replaced.
	AbandonedBelow int      `json:"floor,omitempty"`
	Unconfirmed    []Create `json:"unconfirmed,omitempty"`
	// Volumes holds the ID of each device's volume. Status has no field for them.
	Volumes map[string]string `json:"volumes,omitempty"`
	Group   Group             `json:"group,omitzero"`
}

// Group is what a machine knows of the server group that it shares with others.
type Group struct {
	// Token is in the group's stamp.
	Token string `json:"token"`
	// Outside is set once Nova has had no room for the machine in a soft group.
	Outside bool `json:"outside,omitempty"`
}

// Parse reads an annotation. It reports false if that is missing or garbled.
func Parse(annotation string) (Record, bool) {
	var record Record
	if json.Unmarshal([]byte(annotation), &record) != nil {
		return Record{}, false
	}
	// Format 2 had no bound on the entries.
	return record.folded(), true
}

// String is the annotation's value.
func (r Record) String() string {
	encoded, _ := json.Marshal(r) // Numbers, strings and times always encode.
	return string(encoded)
}

// Empty reports whether nothing has been asked for.
func (r Record) Empty() bool { return r.Latest == 0 && len(r.Unconfirmed) == 0 }

// For leaves out the unconfirmed creates of other targets.
func (r Record) For(target string) Record {
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), func(c Create) bool { return c.Target != target })
	return r
}

// Open begins the next attempt, with one unconfirmed create for each target.
func (r Record) Open(now time.Time, targets ...string) Record {
	r.Latest++
	return r.With(r.Latest, now, targets...)
}

// With notes an attempt's creates as unconfirmed, or gives them a later time.
func (r Record) With(attempt int, at time.Time, targets ...string) Record {
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), func(c Create) bool {
		return c.Attempt == attempt && slices.Contains(targets, c.Target)
	})
	for _, target := range targets {
		r.Unconfirmed = append(r.Unconfirmed, Create{Attempt: attempt, Target: target, At: at.UTC().Truncate(time.Millisecond)})
	}
	return r.folded()
}

// folded merges each target's oldest entries into one. Dropping them would leak a result that no look-up has had the chance to find.
func (r Record) folded() Record {
	foldable := func(c Create) bool { return c.Attempt != UnknownAttempt && (!c.Found || c.standsForSeveral()) }
	remaining := map[string]int{}
	for _, c := range r.Unconfirmed {
		if foldable(c) {
			remaining[c.Target]++
		}
	}
	var kept []Create
	indexOfOldest := map[string]int{}
	for _, c := range r.Unconfirmed {
		oldest, hasOldest := indexOfOldest[c.Target]
		if foldable(c) && hasOldest && remaining[c.Target] > entriesPerTarget {
			kept[oldest] = kept[oldest].merge(c)
			remaining[c.Target]--
			continue
		}
		if foldable(c) && !hasOldest {
			indexOfOldest[c.Target] = len(kept)
		}
		kept = append(kept, c)
	}
	r.Unconfirmed = kept
	return r
}

func (c Create) merge(other Create) Create {
	c.First = min(cmp.Or(c.First, c.Attempt), cmp.Or(other.First, other.Attempt))
	c.Attempt = max(c.Attempt, other.Attempt)
	if other.At.After(c.At) {
		c.At = other.At
	}
	return c
}
