package plan

import (
	"cmp"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// Record is the state that decides. But for PortIDs it is kept in annotations, which unlike status survive a move.
type Record struct {
	// ServerID is "" if no server is known to have been made.
	ServerID string
	Token    string
	Location cloud.Location
	Creates  creates.Record
	// PortIDs are in the order of the spec, up to the first port that is missing. They are kept in status, where stock reads them.
	PortIDs []string
	// SubportIDs are those of deleted trunks. Nothing else tells that they were the machine's.
	SubportIDs  []string
	FailedBuild FailedBuild
	Deletion    Deletion
}

// FailedBuild is zero unless the server is being built again.
type FailedBuild struct {
	// Server is stored before it is deleted, so that its absence is not taken for a loss. Gone is set once it is absent.
	Server string    `json:"server,omitempty"`
	Gone   bool      `json:"gone,omitempty"`
	Fault  string    `json:"fault,omitempty"`
	Count  int       `json:"count,omitempty"`
	At     time.Time `json:"at,omitzero"`
}

// Deletion holds the times from which a deletion's deadlines count.
type Deletion struct {
	// Launched and Volumes, which go with the server, are stored just before Nova is asked. Afterwards nothing tells.
	Launched bool     `json:"launched,omitempty"`
	Volumes  []string `json:"volumes,omitempty"`
	// ServerAsked is when Nova first accepted the deletion, and ServerAskedLast when it last did.
	ServerAsked     time.Time `json:"serverAsked,omitzero"`
	ServerAskedLast time.Time `json:"serverAskedLast,omitzero"`
	// CleanupBegan is when volumes or sub-ports were first found to have outlived the server.
	CleanupBegan time.Time `json:"cleanupBegan,omitzero"`
	// VolumesAsked is when Cinder last answered each volume's deletion.
	VolumesAsked map[string]time.Time `json:"volumesAsked,omitempty"`
}

// MadeNothing reports whether the object can go without a look at the cloud.
func (r Record) MadeNothing() bool {
	return r.ServerID == "" && r.Creates.Empty() && !r.Location.Known() && len(r.PortIDs) == 0
}

// A saver is an action that stores the record and the finalizer, at the version that was read.
type saver interface {
	Action
	saves()
}

// SaveRecord stores the record.
type SaveRecord struct {
	// Before tells the occasion, since a reconcile may have several.
	Before string
}

func (a SaveRecord) String() string { return "save the record, then " + a.Before }
func (SaveRecord) saves()           {}

// save completes the record with what a later deletion needs, and has it stored.
func (f Facts) save(action saver) decision {
	if !f.Object.HasFinalizer && f.Object.StatusIsPartial {
		// With the finalizer, stock's deletion of this object would panic. The end of the reconcile completes the status.
		return decision{record: &f.Loaded, cause: cause.Provisioning(), requeueNow: true}
	}
	f.Record.Location = f.Location
	f.Record.Token = cmp.Or(f.Record.Token, f.NewToken)
	return decision{record: &f.Record, actions: []Action{action}}
}

func stopIfRecordIsUnsaved(f Facts) decision { return stop(f.saveFailure) }
