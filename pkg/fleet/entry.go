package fleet

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

// entry is what is known of one watched server.
type entry struct {
	id, owner string
	// member holds the machine's own credentials. The entry has nothing that they did not read.
	member *member
	// server is nil while known is set if Nova has said that there is none.
	server *cloud.Server
	known  bool
	// seenAt is when an answer last showed it.
	seenAt time.Time
	// stale asks for a GET: a list left out the server or its fault, is late, or was made with other credentials.
	stale bool
	// cancelFetch is set during a GET, and askedAt is when the last request about this server alone ended.
	cancelFetch context.CancelFunc
	askedAt     time.Time
	// sequence orders answers by when they were asked for.
	sequence  uint64
	deleting  bool
	duplicate bool
	busySince time.Time
}

func (e *entry) live() bool { return e.server != nil && !e.server.Deleted() }

func (e *entry) busy() bool {
	return e.live() && (e.deleting || e.server.Status == cloud.StateBuild || e.server.TaskState != "")
}

func (e *entry) record(server *cloud.Server, sequence uint64) {
	if sequence < e.sequence {
		return
	}
	wasBusy := e.busy()
	e.server, e.known, e.sequence, e.seenAt = server, true, sequence, time.Now()
	if e.busy() && !wasBusy {
		e.busySince = time.Now()
	}
}

// listed takes in a list's view of the server, and reports whether its object must be woken.
func (e *entry) listed(server cloud.Server, sequence uint64) bool {
	if sequence < e.sequence {
		return false
	}
	old := e.server
	// Lists leave out the fault of some servers in ERROR, depending on their cell.
	faultMissing := server.Status == cloud.StateError && server.Fault.Message == ""
	if faultMissing && old != nil && old.Status == cloud.StateError && old.Updated.Equal(server.Updated) && !e.stale {
		server.Fault, faultMissing = old.Fault, false
	}
	e.record(&server, sequence)
	e.stale = e.stale || faultMissing
	return faultMissing || old == nil || differs(old, &server)
}

// hinted takes in the view of a list that other credentials made. If it shows a change, the machine asks for itself.
func (e *entry) hinted(server cloud.Server, sequence uint64) bool {
	if sequence < e.sequence || !e.known || e.stale {
		return false
	}
	if e.server == nil {
		e.stale = !server.Deleted()
		return e.stale
	}
	// How much of a fault is shown depends on the role.
	server.Fault = e.server.Fault
	building := server.Status == cloud.StateBuild && e.server.Status == cloud.StateBuild
	e.stale = !building && !reflect.DeepEqual(&server, e.server)
	return e.stale
}

// unlisted notes that a list which should have held the server did not. That proves nothing, so a GET follows.
func (e *entry) unlisted(sequence uint64) bool {
	if sequence < e.sequence || e.stale || !e.live() {
		return false
	}
	e.stale = true
	return true
}

func differs(a, b *cloud.Server) bool {
	if a.Status == cloud.StateBuild && b.Status == cloud.StateBuild {
		return false
	}
	return a.Status != b.Status || a.Power != b.Power || a.Name != b.Name || a.Fault != b.Fault || a.LaunchedAt != b.LaunchedAt ||
		a.HostID != b.HostID || !maps.EqualFunc(a.Networks, b.Networks, slices.Equal) || !reflect.DeepEqual(a.Makeup, b.Makeup)
}
