package fleet

import (
	"maps"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

// entry is what is known of one watched server.
type entry struct {
	id, owner string
	// server is nil while known is set if Nova has said that there is none.
	server *cloud.Server
	known  bool
	// stale asks for a GET: a list left the server out, or left out its fault.
	stale bool
	// ticket orders answers by when they were asked for.
	ticket    uint64
	deleting  bool
	twin      bool
	busySince time.Time
}

func (e *entry) live() bool { return e.server != nil && !e.server.Deleted() }

func (e *entry) busy() bool {
	return e.live() && (e.deleting || e.server.Status == cloud.StateBuild || e.server.TaskState != "")
}

func (e *entry) record(server *cloud.Server, ticket uint64) {
	if ticket < e.ticket {
		return
	}
	wasBusy := e.busy()
	e.server, e.known, e.stale, e.ticket = server, true, false, ticket
	if e.busy() && !wasBusy {
		e.busySince = time.Now()
	}
}

// listed takes in a list's view of the server, and reports whether its object must be woken.
func (e *entry) listed(server cloud.Server, ticket uint64) bool {
	if ticket < e.ticket {
		return false
	}
	old := e.server
	// Lists leave out the fault of some servers in ERROR, depending on their cell.
	faultMissing := server.Status == cloud.StateError && server.Fault.Message == ""
	if faultMissing && old != nil && old.Status == cloud.StateError && old.Updated.Equal(server.Updated) && !e.stale {
		server.Fault, faultMissing = old.Fault, false
	}
	e.record(&server, ticket)
	e.stale = faultMissing
	return faultMissing || old == nil || differs(old, &server)
}

// unlisted notes that a list which should have held the server did not. That proves nothing, so a GET follows.
func (e *entry) unlisted(ticket uint64) bool {
	if ticket < e.ticket || e.stale || !e.live() {
		return false
	}
	e.stale = true
	return true
}

func differs(a, b *cloud.Server) bool {
	if a.Status == cloud.StateBuild && b.Status == cloud.StateBuild {
		return false
	}
	return a.Status != b.Status || a.Name != b.Name || a.Fault != b.Fault || !maps.EqualFunc(a.Networks, b.Networks, slices.Equal)
}
