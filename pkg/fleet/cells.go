package fleet

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Nova's lists silently lack the servers of a cell that is down, and a GET of one fails only after a minute.
// So a GET that is late or fails has the watcher ask which servers are in such a cell, and nobody asks about those.

// cells is what a watcher knows of them.
type cells struct {
	// down has the IDs from the last answer, and sequence is when that was asked for.
	down     sets.Set[string]
	sequence uint64
	// suspectedBy is set from when a GET is late or fails until the question is asked.
	suspectedBy *cloud.Connection
	polls       polls
}

func cellIsDown() *cause.Cause {
	return cause.New(api.CloudUnavailableReason, "The Nova cell that holds the server is down, so the server's state is unknown")
}

func (w *watcher) suspectCells(connection *cloud.Connection) {
	w.cells.suspectedBy = connection
	w.reschedule()
}

// scheduleCells asks once in an interval, while there is a suspicion or a watched server's cell is down.
func (w *watcher) scheduleCells(ctx context.Context) time.Duration {
	interval := w.fleet.options.Interval
	if w.cells.polls.running {
		return interval
	}
	if left := time.Until(w.cells.polls.ended.Add(interval)); left > 0 {
		return left
	}
	connection := cmp.Or(w.cells.suspectedBy, w.connectionOfDownServer())
	if connection == nil {
		w.cells.down = nil
		return interval
	}
	w.cells.suspectedBy = nil
	sequence := w.nextSequence()
	w.start(&w.cells.polls, func() bool {
		// After a failure the last answer stands, until a list shows the server.
		if ids, err := connection.ServersInDownCells(ctx); err == nil {
			w.noteDownServers(sets.New(ids...), sequence)
		}
		return true
	})
	return interval
}

func (w *watcher) connectionOfDownServer() *cloud.Connection {
	if len(w.cells.down) == 0 {
		return nil
	}
	for _, e := range w.entries {
		if w.cells.down.Has(e.id) {
			return e.member.connection
		}
	}
	return nil
}

func (w *watcher) noteDownServers(down sets.Set[string], sequence uint64) {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	for key, e := range w.entries {
		if down.Has(e.id) == w.cells.down.Has(e.id) {
			continue
		}
		// What happened to it meanwhile is in no list of changes.
		e.stale = true
		if e.cancelFetch != nil && down.Has(e.id) {
			e.cancelFetch()
		}
		w.fleet.wake(key)
	}
	w.cells.down, w.cells.sequence = down, sequence
}

// listed takes in that a list has shown a server, and reports whether its cell was thought to be down.
func (c *cells) listed(id string, sequence uint64) bool {
	if !c.down.Has(id) || sequence < c.sequence {
		return false
	}
	c.down.Delete(id)
	return true
}
