package plan

import (
	"slices"

	"github.com/capo-candor/candor/pkg/cause"
)

// Action is a request to the cloud or to Kubernetes. Its description identifies it: a reconcile carries it out once at most.
type Action interface {
	String() string
}

// Question is an action whose answer has the type T. It embeds answeredWith, and answerTo gives the answer.
type Question[T any] interface {
	Action
	answerType(T)
}

type answeredWith[T any] struct{}

func (answeredWith[T]) answerType(T) {}

// A recorder is an action whose outcome goes into the record.
type recorder interface {
	record(f Facts, err error) Record
}

// An explainer is an action that words its own failure.
type explainer interface {
	explain(err error) *cause.Cause
}

type outcome struct {
	action Action
	answer any
	err    error
}

// Note adds to the facts that an action has been carried out. answer is nil unless it is a Question.
func (f *Facts) Note(action Action, answer any, err error) {
	if f.outcomes == nil {
		f.outcomes = map[string]outcome{}
	}
	f.outcomes[action.String()] = outcome{action, answer, err}
	if _, saves := action.(saver); saves && err != nil {
		f.saveFailure = cause.Of(err)
	}
	if r, records := action.(recorder); records {
		f.Record = r.record(*f, err)
	}
}

// answerTo returns zero for a question that has not been asked.
func answerTo[T any](f Facts, question Question[T]) T {
	answer, _ := f.outcomes[question.String()].answer.(T)
	return answer
}

func (f Facts) done(action Action) bool {
	_, done := f.outcomes[action.String()]
	return done
}

func (f Facts) succeeded(action Action) bool { return f.done(action) && f.errorOf(action) == nil }

func (f Facts) errorOf(action Action) error { return f.outcomes[action.String()].err }

// failure is nil for an action that has worked, or has not been carried out.
func (f Facts) failure(action Action) *cause.Cause {
	o := f.outcomes[action.String()]
	if e, explains := o.action.(explainer); explains && o.err != nil {
		return e.explain(o.err)
	}
	return cause.Of(o.err)
}

// run asks for the actions that have yet to be carried out. After that it stops if one has failed, and else proceeds.
func (f Facts) run(actions ...Action) decision {
	if pending := slices.DeleteFunc(slices.Clone(actions), f.done); len(pending) > 0 {
		return decision{actions: pending}
	}
	var why *cause.Cause
	for _, action := range actions {
		why = cause.FirstProblem(why, f.failure(action))
	}
	return stop(why)
}

// try is run for actions whose failure stops nothing.
func (f Facts) try(actions ...Action) decision {
	return decision{actions: f.run(actions...).actions}
}

// write is run for actions that change the cloud. It has the record stored first.
func (f Facts) write(actions ...Action) decision {
	d := f.run(actions...)
	if len(d.actions) == 0 {
		return d
	}
	if save := (SaveRecord{Before: d.actions[0].String()}); !f.done(save) {
		return f.save(save)
	}
	return d
}

// writing is write as a step.
func writing(actions ...Action) step {
	return func(f Facts) decision { return f.write(actions...) }
}
