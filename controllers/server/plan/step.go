package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
)

// A step looks at the facts and decides. It is asked again after every round of actions, so it must
// decide the same as long as it learns nothing new. It returns proceed when it has nothing left to do.
type step func(Facts) decision

// decision is what one or more steps have decided. Plan explains the fields of the same name.
type decision struct {
	// record is nil if that stays as it is.
	record *Record

	// Each of these three keeps the later steps from being asked.
	actions  []Action
	cause    *cause.Cause
	released bool

	yieldsTo   Problems
	postponed  *cause.Cause
	recheck    time.Duration
	requeueNow bool
	// left names what a deletion leaves in the cloud.
	left []string
}

var proceed = decision{}

func (d decision) stops() bool { return len(d.actions) > 0 || d.cause != nil || d.released }

// stop holds the object up. For no cause it proceeds.
func stop(why *cause.Cause) decision { return decision{cause: why} }

// update changes the record and proceeds.
func update(record Record) decision { return decision{record: &record} }

// leave notes something that a deletion does not delete, and proceeds.
func leave(format string, args ...any) decision {
	return decision{left: []string{fmt.Sprintf(format, args...)}}
}

// leaveBecause is given a sentence, such as the ownership rule's objection.
func leaveBecause(because, format string, args ...any) decision {
	return leave("%s, since %s", fmt.Sprintf(format, args...), strings.ToLower(because[:1])+because[1:])
}

// and adds a later decision. Of two causes, the first problem counts.
func (d decision) and(later decision) decision {
	if cause.FirstProblem(d.cause, later.cause) != d.cause {
		d.cause, d.yieldsTo = later.cause, later.yieldsTo
	}
	d.record = cmp.Or(later.record, d.record)
	d.actions = slices.Concat(d.actions, later.actions)
	d.released = d.released || later.released
	d.postponed = cmp.Or(d.postponed, later.postponed)
	d.recheck = timers.Sooner(d.recheck, later.recheck)
	d.requeueNow = d.requeueNow || later.requeueNow
	d.left = slices.Concat(d.left, later.left)
	return d
}

// after returns the facts with the decision's record.
func (f Facts) after(d decision) Facts {
	if d.record != nil {
		f.Record = *d.record
	}
	return f
}

// inOrder asks the steps until one stops.
func (f Facts) inOrder(steps ...step) (d decision) {
	for _, next := range steps {
		d = d.and(next(f.after(d)))
		if d.stops() {
			break
		}
	}
	return d
}

// eachOf goes on past a step that has a cause, and stops only to have actions carried out.
func (f Facts) eachOf(steps ...step) (d decision) {
	for _, next := range steps {
		d = d.and(next(f.after(d)))
		if len(d.actions) > 0 {
			break
		}
	}
	return d
}

// Problems picks causes by their reason. The zero value picks none.
type Problems struct {
	All    bool
	Reason string
}

// Include reports whether the cause, which may be nil, is one of them. An ordinary wait never is.
func (p Problems) Include(why *cause.Cause) bool {
	return why != nil && !why.IsWait() && (p.All || why.Reason == p.Reason)
}
