package creates

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
)

// Finding is what an answer or a look-up shows of one create.
type Finding int

// The findings.
const (
	// NoNews means that nobody looked, or that nothing tells which create made what was found.
	NoNews Finding = iota
	// Missing means that a look-up found no result.
	Missing
	// Accounted means that the result is in use, or that there is none because the create was refused or never sent.
	Accounted
	// Unused means that the result exists, and has yet to be put to use or deleted.
	Unused
)

// Settle is the one rule for when a create stops being unconfirmed. asked is when the look-up behind the findings began,
// and window is how long a create whose answer was lost may take to land.
func (r Record) Settle(asked time.Time, window time.Duration, findingOf func(Create) Finding) Record {
	var unconfirmed []Create
	for _, c := range r.Unconfirmed {
		switch finding := findingOf(c); finding {
		case NoNews:
			unconfirmed = append(unconfirmed, c)
		case Unused:
			c.Found = c.Attempt != UnknownAttempt
			unconfirmed = append(unconfirmed, c)
		case Missing, Accounted:
			// A result that was found before and is missing now has been deleted.
			c.Found = c.Found || finding == Accounted
			if c.mayLandFor(asked, window) > 0 {
				c.Found = false
				unconfirmed = append(unconfirmed, c)
			}
		}
	}
	r.Unconfirmed = unconfirmed
	return r
}

// mayLandFor is not positive once the create has landed, or its time is up.
func (c Create) mayLandFor(now time.Time, window time.Duration) time.Duration {
	if c.Found && !c.standsForSeveral() {
		return 0
	}
	return c.At.Add(window).Sub(now)
}

// MayLandFor is how much longer any create may land. It is 0 if none may.
func (r Record) MayLandFor(now time.Time, window time.Duration) time.Duration {
	var left time.Duration
	for _, c := range r.Unconfirmed {
		left = max(left, c.mayLandFor(now, window))
	}
	return left
}

// Answered takes in the outcome of one of the latest attempt's creates. If the answer was lost, the window counts from now.
func (r Record) Answered(target string, now time.Time, err error) Record {
	if cause.MayStillLand(err) {
		return r.With(r.Latest, now, target)
	}
	return r.Tell(Accounted, r.Latest, target)
}

// Tell settles some creates of one attempt by what is known without a look-up.
func (r Record) Tell(finding Finding, attempt int, targets ...string) Record {
	// No time is up at the zero time.
	return r.Settle(time.Time{}, 0, func(c Create) Finding {
		if c.Attempt == attempt && slices.Contains(targets, c.Target) {
			return finding
		}
		return NoNews
	})
}
