package manager

import "github.com/go-logr/logr"

// quietEvents moves controller-runtime's copy of each Event past the Deployment's verbosity, since the controllers log the same things once.
type quietEvents struct{ logr.LogSink }

func (q quietEvents) WithName(name string) logr.LogSink {
	if name == "events" {
		return quieter{q.LogSink.WithName(name)}
	}
	return q.LogSink.WithName(name)
}

type quieter struct{ logr.LogSink }

func (q quieter) Enabled(level int) bool { return q.LogSink.Enabled(level + 3) }
