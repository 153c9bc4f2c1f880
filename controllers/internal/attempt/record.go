// Package attempt keeps an object's record of its creates. OpenStack has no idempotency key, so a create
// is recorded before it is sent, and is unconfirmed until its answer or its result has been seen.
package attempt

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
)

// Unknown stands for the attempts of a manager that kept no record. It may have made any number of resources.
const Unknown = 0

// perTarget is how many entries a target has for creates that were never found. The oldest stands for all before it.
const perTarget = 8

// Create is an unconfirmed create.
type Create struct {
	Attempt int `json:"attempt"`
	// First is set if the entry stands for all the target's creates from that attempt up to Attempt.
	First  int    `json:"first,omitempty"`
	Target string `json:"target"`
	// At is when it was sent, or when its answer was lost.
	At time.Time `json:"at"`
	// Found is set once its result has turned up as a duplicate, which has yet to go.
	Found bool `json:"found,omitempty"`
}

// Covers reports whether the result of this create may bear an attempt's number.
func (c Create) Covers(attempt int) bool {
	return attempt == c.Attempt || c.First != 0 && c.First <= attempt && attempt < c.Attempt
}

// Several reports whether the entry may have more than one result, so that finding one does not settle it.
func (c Create) Several() bool { return c.Attempt == Unknown || c.First != 0 }

// Record is the value of api.CreatesAnnotation. Its zero value says that nothing has been asked for.
type Record struct {
	Latest int `json:"latest"`
	// The attempts below Floor are abandoned: their servers are never adopted, and their ports are replaced.
	Floor       int      `json:"floor,omitempty"`
	Unconfirmed []Create `json:"unconfirmed,omitempty"`
	// Volumes holds the ID of each device's volume. Status has no field for them.
	Volumes map[string]string `json:"volumes,omitempty"`
}

// Load reports false if the object has no record of its own.
func Load(object client.Object) (Record, bool) {
	var record Record
	if owner.Copied(object) || json.Unmarshal([]byte(object.GetAnnotations()[api.CreatesAnnotation]), &record) != nil {
		return Record{}, false
	}
	return record, true
}

// UnmarshalJSON implements json.Unmarshaler. It shrinks the record of a release that had no bound.
func (r *Record) UnmarshalJSON(data []byte) error {
	type plain Record
	if err := json.Unmarshal(data, (*plain)(r)); err != nil {
		return err
	}
	r.fold()
	return nil
}

func (r Record) String() string {
	encoded, _ := json.Marshal(r) // Numbers, strings and times always encode.
	return string(encoded)
}

// Empty reports whether nothing has been asked for.
func (r Record) Empty() bool { return r.Latest == 0 && len(r.Unconfirmed) == 0 }

// Open begins the next attempt.
func (r *Record) Open(now time.Time, targets ...string) {
	r.Latest++
	r.Add(r.Latest, now, targets...)
}

// Add notes unconfirmed creates, or a later time for them.
func (r *Record) Add(attempt int, at time.Time, targets ...string) {
	r.Settle(attempt, targets...)
	for _, target := range targets {
		r.Unconfirmed = append(r.Unconfirmed, Create{Attempt: attempt, Target: target, At: at.UTC().Truncate(time.Millisecond)})
	}
	r.fold()
}

// fold merges each target's oldest entries. Dropping them would leak a result that no look-up has had the chance to find.
func (r *Record) fold() {
	foldable := func(c Create) bool { return c.Attempt != Unknown && (!c.Found || c.Several()) }
	remaining, oldest := map[string]int{}, map[string]int{}
	for _, c := range r.Unconfirmed {
		if foldable(c) {
			remaining[c.Target]++
		}
	}
	var folded []Create
	for _, c := range r.Unconfirmed {
		switch i, seen := oldest[c.Target]; {
		case foldable(c) && seen && remaining[c.Target] > perTarget:
			folded[i] = folded[i].merge(c)
			remaining[c.Target]--
		case foldable(c) && !seen:
			oldest[c.Target] = len(folded)
			fallthrough
		default:
			folded = append(folded, c)
		}
	}
	r.Unconfirmed = folded
}

func (c Create) merge(other Create) Create {
	c.First = min(cmp.Or(c.First, c.Attempt), cmp.Or(other.First, other.Attempt))
	c.Attempt = max(c.Attempt, other.Attempt)
	if other.At.After(c.At) {
		c.At = other.At
	}
	return c
}

// Settle drops creates that are accounted for.
func (r *Record) Settle(attempt int, targets ...string) {
	r.Drop(func(c Create) bool { return c.Attempt == attempt && slices.Contains(targets, c.Target) })
}

// Drop removes the creates that match. It leaves copies of the record as they are.
func (r *Record) Drop(matches func(Create) bool) {
	r.Unconfirmed = slices.DeleteFunc(slices.Clone(r.Unconfirmed), matches)
}

// Answered takes in the outcome of one of the latest attempt's creates.
func (r *Record) Answered(target string, now time.Time, err error) {
	if r.Settle(r.Latest, target); cause.MayStillLand(err) {
		r.Add(r.Latest, now, target)
	}
}

// MayLandFor is how much longer a create may land. It is not positive if none may.
func (r Record) MayLandFor(now time.Time, window time.Duration) (left time.Duration) {
	for _, c := range r.Unconfirmed {
		if !c.Found || c.Several() {
			left = max(left, c.At.Add(window).Sub(now))
		}
	}
	return left
}
