package fleet

import "time"

// Health is the state of one watcher.
type Health struct {
	Project, Region string
	// Servers is the number of servers that it watches.
	Servers int
	// LastSuccess is when Nova last answered it, or zero if never.
	LastSuccess time.Time
	// Failing is set while it cannot list the project's servers with one of their credentials.
	Failing bool
}
