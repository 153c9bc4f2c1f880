package plan

import (
	"cmp"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file reads the server that the record names, and says what its state means.

// ReadServer takes the watcher's copy, mostly without a request. It fills in Server, NovaNow, SawDuplicate and Claimants.
type ReadServer struct{ ID string }

func (a ReadServer) String() string { return "read server " + a.ID }

// ReadServerAfresh asks Nova itself, and fills in Server and NovaNow.
type ReadServerAfresh struct{ ID string }

func (a ReadServerAfresh) String() string { return "read server " + a.ID + " afresh" }

// ProveLocation looks for a sign that a server of stock's lived where the credentials lead, and tells whether there is one.
type ProveLocation struct{ answeredWith[bool] }

func (ProveLocation) String() string { return "prove the location" }

// readServer proceeds once the server is known to be ours, or is provably gone.
func readServer(f Facts) decision {
	if d := f.run(ReadServer{ID: f.Record.ServerID}); d.stops() {
		return d
	}
	return f.inOrder(confirmServer, rereadServer)
}

func (f Facts) serverIsConfirmed() bool { return f.Record.ServerID != "" && !readServer(f).stops() }

func confirmServer(f Facts) decision {
	switch {
	case f.Server != nil && f.Server.Status != cloud.StateDeleted:
		return checkClaim(f)
	case f.Server != nil, f.Record.Location.Known():
		return proceed
	}
	if d := f.run(ProveLocation{}); d.stops() || answerTo(f, ProveLocation{}) {
		return d
	}
	return stop(verdict.Unconfirmed(f.Location).WithDetail("server %s", f.Record.ServerID))
}

// rereadServer asks Nova itself before the watcher's copy, which may be old, could do harm.
func rereadServer(f Facts) decision {
	var needed bool
	switch {
	case f.Server == nil:
	case f.Object.Deleting:
		// A list does not show that a volume has been detached.
		needed = len(f.Object.volumes()) > 0 && f.serverDeleteIsDue()
	case f.Object.Served:
		wasServing := f.Status.InstanceState == cloud.StateActive || verdict.IsInTransit(f.Status.InstanceState)
		why := f.verdictOnServer()
		needed = wasServing && why != nil && !why.Inconclusive()
	case neverRan(f.Server):
		if d := f.run(ReadOptIn{}); d.stops() {
			return d
		}
		needed = f.buildIsToBeRepeated() || f.awaitsFault()
	}
	if !needed {
		return proceed
	}
	return f.run(ReadServerAfresh{ID: f.Record.ServerID})
}

// takeOverServer completes the record of a server that stock made, or whose object was made again.
// The latter takes the server's token, which its ports and volumes bear too.
func takeOverServer(f Facts) decision {
	if f.Server != nil {
		f.Record.Token = cmp.Or(f.Record.Token, f.Server.Stamp.Owner)
	}
	f.Record.Token = cmp.Or(f.Record.Token, f.NewToken)
	f.Record.Location = f.Location
	if save := (SaveRecord{Before: "observe the server"}); !f.Object.HasFinalizer && !f.done(save) {
		return f.save(save)
	}
	return update(f.Record)
}

// lostSightOfServer reports whether the watcher should stop asking about the object's server.
func (f Facts) lostSightOfServer(why *cause.Cause) bool {
	noLogin := cmp.Or(f.failure(Connect{}), f.failure(Connect{Anywhere: true}))
	gaveUpID := f.Record.ServerID == "" && f.Loaded.ServerID != ""
	return gaveUpID || isNotOwned(why) || noLogin != nil && noLogin.Entry().Kind == cause.Credentials
}

// judgeServer proceeds for a server that runs, which also ends the repetition of its build.
func judgeServer(f Facts) decision {
	if why := f.verdictOnServer(); why != nil {
		return stop(why.WithDetail("server %s", f.Record.ServerID))
	}
	f.Record.FailedBuild = FailedBuild{}
	return update(f.Record)
}

func (f Facts) serverState() string {
	if f.Server == nil {
		return cloud.StateDeleted
	}
	return f.Server.Status
}

// verdictOnServer says why the server does not serve, or is nil if it does.
func (f Facts) verdictOnServer() *cause.Cause {
	if f.serverState() == cloud.StateError && f.awaitsFault() {
		return cause.New(api.InstanceBuildingReason, "Nova has ended the server's build, and has yet to say why").RetryIn(time.Second)
	}
	return verdict.Server{
		Actual: f.Server, Ports: f.Object.Spec.Ports, Served: f.Object.Served, Now: f.NovaNow, BuildOverdueAfter: f.Timers.BuildOverdueAfter,
	}.Cause()
}
