// Package plan decides what to do about an OpenStackServer. It does no I/O, and reads neither a clock nor a condition.
//
// The controller calls Next, carries out the plan's actions, adds what came of them to the facts, and calls Next again.
// A look-up is an action too, so the cloud is asked only for what a decision needs. A plan without actions ends the reconcile.
//
// This file lists the steps of each part of a server's life. Each kind of resource has a file with its own steps and actions.
package plan

import (
	"time"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
)

// Plan is what is to be done next.
type Plan struct {
	// Record replaces that in the facts.
	Record Record
	// Actions are carried out in order, each whatever comes of the others. While there are any, the rest is unset.
	Actions []Action

	// Cause is what holds the server up, or nil.
	Cause *cause.Cause
	// YieldsTo tells which problems explain the wait better than Cause does, if the object shows one of them already.
	YieldsTo Problems
	// Postponed is what keeps duplicates from being removed. It never affects readiness.
	Postponed *cause.Cause
	Status    Status

	// Recheck, if set, is the longest time until the next reconcile.
	Recheck time.Duration
	// RequeueNow is set if the next step waits only for the status to be stored.
	RequeueNow bool
	// Turn is what the reconcile means for the machines that take turns with this one.
	Turn Turn
	// VolumeTurn takes its place for a machine that is among those whose volumes fail.
	VolumeTurn Turn
	// StopWatching is set if the watcher has no server to watch for the object any more.
	StopWatching bool
	// Released ends a deletion.
	Released bool
}

// Next returns the plan for the facts, and leaves them as they are.
func Next(f Facts) Plan {
	d := f.thenLeaveLine(f.inOrder(stopIfRecordIsUnsaved, stepFor(f)))
	f = f.after(d)
	if len(d.actions) > 0 {
		return Plan{Record: f.Record, Actions: d.actions}
	}

	f.Record = f.withdrawUnsent()
	turn, volumeTurn := f.turnAfter(d.cause), f.volumeTurnAfter(d.cause)
	d = f.keepFailedBuildsCause(d)
	if f.surveyed() && len(f.Record.Creates.Unconfirmed) > 0 {
		d.recheck = timers.Sooner(d.recheck, f.Timers.DuplicateCheckInterval)
	}
	return Plan{
		Record:       f.Record,
		Cause:        d.cause,
		YieldsTo:     d.yieldsTo,
		Postponed:    d.postponed,
		Status:       f.nextStatus(),
		Recheck:      d.recheck,
		RequeueNow:   d.requeueNow,
		Turn:         turn,
		VolumeTurn:   volumeTurn,
		StopWatching: f.lostSightOfServer(d.cause),
		Released:     d.released,
	}
}

func stepFor(f Facts) step {
	switch {
	case f.Object.Deleting:
		return remove
	case f.Record.ServerID != "":
		// A known ID forbids creating.
		return observe
	case f.done(BeginBuild{}):
		return build
	default:
		return prepare
	}
}

// prepare is for an object without a server. It finds out what exists, and decides what to ask for.
func prepare(f Facts) decision {
	return f.inOrder(
		checkToken,
		connect,
		awaitTurn,
		checkLocation,
		resolveSpec,
		survey,
		requireWholeSurvey,
		recordLocationOfPorts,
		adoptServer,
		settleCreates,
		deleteDuplicates,
		requireBuildableSpec,
		recordGroup,
		countAttemptsOfPorts,
		recordVolumes,
		releaseReservations,
		requireFreePorts,
		requireFreeVolumes,
		awaitLostServer,
		deleteUnusedPorts,
		deleteFailedVolumes,
		recordPorts,
		awaitAddress,
		awaitPlacement,
		beginBuild,
	)
}

// build makes what is missing, under the attempt that prepare has recorded.
func build(f Facts) decision {
	return f.inOrder(
		recordPorts,
		createPorts,
		createVolumes,
		awaitVolumes,
		inGroup(createServer),
	)
}

// observe is for a server whose ID is known. It needs no image or flavor, and creates nothing.
func observe(f Facts) decision {
	return f.inOrder(
		checkToken,
		connect,
		readServer,
		takeOverServer,
		removeLateDuplicates,
		removeLateGroups,
		replaceFailedBuild,
		judgeServer,
		checkAttachedPorts,
		attachAddress,
	)
}

// remove is for an object that is being deleted. It needs no image or flavor either.
func remove(f Facts) decision {
	return f.thenRelease(f.inOrder(
		skipCleanup,
		checkToken,
		connect,
		findWhatIsLeft,
		settleCreates,
		// Ports and volumes wait for the server: pulling them from one that is locked would defeat the lock.
		deleteServers,
		deleteParts,
		awaitLateCreates,
	))
}

// deleteParts deletes each kind whatever happens to the others.
func deleteParts(f Facts) decision {
	return f.eachOf(deletePorts, deleteSubports, deleteVolumes, deleteGroups, awaitFreedSubports)
}
