// Package invariants checks what must hold for every machine, whatever a test did to it. The checks are pure
// functions of Evidence, so they serve a test with real processes as well as one with a fake client.
package invariants

import (
	"fmt"
	"slices"
	"time"

	"github.com/capo-candor/candor/test/tenant"
)

// Invariant names one promise.
type Invariant string

// The promises.
const (
	// Explained: a machine that is not ready has a reason and a message fit to show.
	Explained Invariant = "explained"
	// NoDuplicates: a machine has one server at most, and one of each port, trunk and volume.
	NoDuplicates Invariant = "no duplicates"
	// NeverRecreated: no server is requested for a machine that has had one.
	NeverRecreated Invariant = "never recreated"
	// StableProviderID: providerID is written once.
	StableProviderID Invariant = "stable providerID"
	// NothingLeft: deletion leaves only what a Warning names.
	NothingLeft Invariant = "nothing left"
	// NoSecrets: no credential or user data is in an object, an Event or a log.
	NoSecrets Invariant = "no secrets"
	// StockCanTakeOver: stock CAPO could go on from every state that was written.
	StockCanTakeOver Invariant = "stock can take over"
	// NoPanics: no reconcile panicked. controller-runtime recovers, so only the log tells.
	NoPanics Invariant = "no panics"
)

// Violation is one broken promise.
type Violation struct {
	Invariant Invariant
	Detail    string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Invariant, v.Detail) }

// Create is a request for a server, whatever came of it.
type Create struct {
	Name string
	Sent time.Time
}

// Evidence is what a test saw of one namespace.
type Evidence struct {
	History
	Creates []Create
	// Resources is what the cloud holds now, less what the test made itself.
	Resources []tenant.Resource
	// Log is the manager's.
	Log string
	// Secrets are the passwords, tokens and user data in use.
	Secrets []string
}

// CheckRunning judges a namespace whose machines have settled.
func CheckRunning(e Evidence) []Violation {
	return unique(slices.Concat(checkHistory(e), silentMachines(e.History), duplicates(e), misalignedPorts(e)))
}

// CheckDeleted judges a namespace whose machines have all been deleted.
func CheckDeleted(e Evidence) []Violation {
	return unique(slices.Concat(checkHistory(e), leftovers(e)))
}

// Without returns the violations of other invariants than the waived ones.
func Without(violations []Violation, waived ...Invariant) []Violation {
	return slices.DeleteFunc(slices.Clone(violations), func(v Violation) bool { return slices.Contains(waived, v.Invariant) })
}

func checkHistory(e Evidence) []Violation {
	return slices.Concat(badExplanations(e.History), recreations(e), changedProviderIDs(e.History),
		leakedSecrets(e), panics(e.Log), serversUnfitForStock(e.History), machinesUnfitForStock(e.History))
}

// findings collects the violations of one invariant.
type findings struct {
	invariant Invariant
	list      []Violation
}

func (f *findings) addf(format string, args ...any) {
	f.list = append(f.list, Violation{f.invariant, fmt.Sprintf(format, args...)})
}

// unique drops repeats, since many versions of an object share a flaw.
func unique(violations []Violation) []Violation {
	seen := map[Violation]bool{}
	return slices.DeleteFunc(violations, func(v Violation) bool {
		repeat := seen[v]
		seen[v] = true
		return repeat
	})
}
