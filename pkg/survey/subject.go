package survey

import (
	"maps"
	"math/bits"
	"reflect"
	"slices"
	"time"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/drift"
)

// Verdict is what is known of an object.
type Verdict struct {
	Findings []drift.Finding
	// Partial is set while the object may show a finding from before this watch, whose list has yet to be read.
	Partial bool
	// Expires is zero unless its credentials run out soon, as far as ExpiryKnown says.
	Expires     time.Time
	ExpiryKnown bool
}

// subject is a watched object.
type subject struct {
	Target
	wake func(Key)
	// results has an entry for each list that the object needs.
	results map[drift.List]*result
	// since outdates the lists that were asked for before it.
	since time.Time
	// inherited is set if the object showed trouble when the watch began.
	inherited bool
	// told is the verdict that the object has had, or has been woken for.
	told Verdict
}

// result is what a list last showed.
type result struct {
	known    bool
	findings []drift.Finding
	// listed is findings as it was before a reconcile, and streak counts the lists in a row that have shown just that.
	listed []drift.Finding
	streak uint
}

// expect keeps what is known until the next list, or the object's condition would flap.
func (s *subject) expect(wants drift.Wants) {
	before := s.results
	s.results, s.since = map[drift.List]*result{}, time.Now()
	for list := range wants.Checks() {
		if s.results[list] = before[list]; before[list] == nil {
			s.results[list] = &result{}
		}
	}
}

func (s *subject) verdict() Verdict {
	var v Verdict
	for _, list := range slices.Sorted(maps.Keys(s.results)) {
		v.Findings = append(v.Findings, s.results[list].findings...)
		v.Partial = v.Partial || s.inherited && !s.results[list].known
	}
	if v.Expires, v.ExpiryKnown = s.Connection.Expiry(); time.Until(v.Expires) > timers.ExpiryNotice {
		v.Expires = time.Time{}
	}
	return v
}

// take judges a list that was asked for at a given time. The inventory is nil if the cloud refuses that list.
func (s *subject) take(list drift.List, inventory *drift.Inventory, asked time.Time) {
	r := s.results[list]
	if r == nil || asked.Before(s.since) {
		return
	}
	var found []drift.Finding
	if inventory != nil {
		found = s.Wants.Checks()[list](inventory)
	}
	if !slices.Equal(found, r.listed) {
		r.listed, r.streak = found, 0
	}
	r.known, r.streak = true, r.streak+1
	// A finding that no reconcile can confirm comes up again after twice as long each time.
	if bits.OnesCount(r.streak) == 1 {
		r.findings = found
	}
	s.tell()
}

// tell wakes the object if its verdict has changed in a way that it would show.
func (s *subject) tell() {
	now := s.verdict()
	sameTrouble := slices.Equal(now.Findings, s.told.Findings) && now.Expires.Equal(s.told.Expires)
	if !sameTrouble || s.ShowsTrouble && !reflect.DeepEqual(now, s.told) {
		s.wake(s.Key)
	}
	s.told = now
}

func (s *subject) dropRestored(changedCloud bool) {
	for _, r := range s.results {
		r.findings = slices.DeleteFunc(slices.Clone(r.findings), func(f drift.Finding) bool { return !f.Lasts() })
		if changedCloud {
			r.listed = nil
		}
	}
	if changedCloud {
		s.since = time.Now()
	}
}
