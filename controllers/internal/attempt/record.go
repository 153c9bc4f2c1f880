// Package attempt keeps an object's record of its creates. OpenStack has no idempotency key, so a create
// is recorded before it is sent, and is unconfirmed until its answer or its result has been seen.
package attempt

import (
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

// Create is an unconfirmed create.
type Create struct {
	Attempt int    `json:"attempt"`
	Target  string `json:"target"`
	// At is when it was sent, or when its answer was lost.
	At time.Time `json:"at"`
	// Found is set once its result has turned up as a duplicate, which has yet to go.
	Found bool `json:"found,omitempty"`
}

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
		if !c.Found {
			left = max(left, c.At.Add(window).Sub(now))
		}
	}
	return left
}
