package plan

import (
	"cmp"
	"slices"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/verdict"
)

const (
	serverTarget = "server"
	taskDeleting = "deleting"
)

// Finding servers.

// FindServers fills in Servers: the live ones that have the object's name, or one of the IDs.
type FindServers struct {
	ByName bool
	IDs    []string
}

func (FindServers) String() string { return "find servers" }

// findServers also finds one that was renamed, through its port.
func findServers(f Facts) decision {
	find := FindServers{ByName: f.suspectsDuplicateServer() || f.mayHaveUnrecordedServer()}
	for _, port := range f.Ports {
		if port.DeviceID != "" && port.DeviceID != f.Record.ServerID && f.ownsPort(port) {
			find.IDs = append(find.IDs, port.DeviceID)
		}
	}
	return f.run(find)
}

// suspectsDuplicateServer reports whether the server of an abandoned attempt may have landed after its window.
func (f Facts) suspectsDuplicateServer() bool {
	abandonedAny := f.Record.Creates.AbandonedBelow > 0
	if f.Object.Deleting {
		// This is the last chance to find it.
		return f.SawDuplicate || abandonedAny
	}
	return f.SawDuplicate && abandonedAny
}

// mayHaveUnrecordedServer spares most machines a list of servers, which is Nova's slowest call.
func (f Facts) mayHaveUnrecordedServer() bool {
	if len(f.Record.Creates.For(serverTarget).Unconfirmed) > 0 {
		return true
	}
	// After a rollback, stock may have asked for a failed build's successor, or for a server that only a lost status recorded.
	doubtfulPort := slices.ContainsFunc(f.Ports, func(port cloud.Port) bool {
		return f.ownsPort(port) && (port.Stamp().Owner == "" || !f.recordsPort(port))
	})
	return f.Record.ServerID == "" && (f.Record.FailedBuild.Gone || doubtfulPort || slices.ContainsFunc(f.Volumes, volumeTaken))
}

func alive(server *cloud.Server) bool { return server != nil && !server.Deleted() }

// Owning servers. claim.go judges the one that the record names.

// serverEvidence judges a server that the survey has found. One of stock's has the name and one of the ports.
func (f Facts) serverEvidence(server cloud.Server) ownership.Evidence {
	named := server.Name == f.Object.Name
	holdsPort := slices.ContainsFunc(f.Ports, func(port cloud.Port) bool { return port.DeviceID == server.ID && f.ownsPort(port) })
	evidence := ownership.Evidence{Maker: ownership.MakerOf(server.Stamp, f.Record.Token, named && holdsPort)}
	if evidence.Maker != ownership.Ours && f.neighbourRecords(server.ID) {
		evidence.Maker = ownership.Another
	}
	if !named {
		evidence.Changed = "renamed"
	}
	return evidence
}

// adoptableServer returns the oldest that is not in ERROR, else the oldest, else nil.
// A name is not enough: the server will be deleted with the object, so it needs a known maker.
func (f Facts) adoptableServer() (chosen *cloud.Server) {
	for i, server := range f.Servers {
		if !f.serverEvidence(server).Allows(ownership.Move) || f.isAbandoned(server.Stamp) {
			continue
		}
		if chosen == nil || chosen.Status == cloud.StateError && server.Status != cloud.StateError {
			chosen = &f.Servers[i]
		}
	}
	return chosen
}

// unprovenServer returns one that stock may have made for this object, and that never got as far as its ports. It may be nil.
func (f Facts) unprovenServer() *cloud.Server {
	for i, server := range slices.Backward(f.Servers) {
		if server.Name != f.Object.Name || f.serverEvidence(server).Maker != ownership.Unknown {
			continue
		}
		building, mayNamePort := server.Status == cloud.StateBuild, f.mayNameFreePort(server)
		if len(server.Networks) == 0 && (mayNamePort || building || f.Object.Deleting) {
			return &f.Servers[i]
		}
		// The ports were listed first, and it may have taken one since.
		if f.Object.Deleting && mayNamePort && building {
			return &f.Servers[i]
		}
	}
	return nil
}

// mayNameFreePort reports whether stock could have asked for a server with one of our unused ports. After a rollback it uses Candor's.
func (f Facts) mayNameFreePort(server cloud.Server) bool {
	return slices.ContainsFunc(f.Ports, func(port cloud.Port) bool {
		existedInTime := port.Stamp().Owner == "" || !server.Created.Before(cloud.ParseTime(port.Created))
		return port.DeviceID == "" && f.ownsPort(port) && existedInTime
	})
}

func adoptServer(f Facts) decision {
	if server := f.adoptableServer(); server != nil {
		return f.adopt(*server)
	}
	return proceed
}

// adopt has the next round go on with this server as the known one.
func (f Facts) adopt(server cloud.Server) decision {
	f.Record.ServerID = server.ID
	f.Record.Creates.Latest = max(f.Record.Creates.Latest, server.Stamp.AttemptNumber())
	return decision{record: &f.Record, actions: []Action{ReadServer{ID: server.ID}}}
}

// adoptSoundDuplicate is for the creates of a manager that kept no record. Say that stock asked for server A, lost the answer,
// and asked for B with the same port. Only one of them can get the port, and nothing but the outcome tells which.
// So if the recorded one fails before it has run, the other takes its place.
func adoptSoundDuplicate(f Facts) decision {
	if alive(f.Server) && f.Server.Status != cloud.StateError {
		return proceed
	}
	for _, server := range f.Servers {
		if !f.done(ReadServer{ID: server.ID}) && f.stampedOurs(server.Stamp) && f.mayReplaceOurs(server) {
			return f.adopt(server)
		}
	}
	return proceed
}

// mayReplaceOurs reports whether adoptSoundDuplicate may yet want a duplicate.
func (f Facts) mayReplaceOurs(duplicate cloud.Server) bool {
	unrecorded := slices.ContainsFunc(f.Loaded.Creates.Unconfirmed, func(c creates.Create) bool { return c.Attempt == creates.UnknownAttempt })
	sound := duplicate.Status != cloud.StateError && duplicate.TaskState != taskDeleting && !f.isAbandoned(duplicate.Stamp)
	oursHasRun := f.Object.Served || f.Server != nil && f.Server.LaunchedAt != ""
	return unrecorded && sound && !oursHasRun && !f.Object.Deleting
}

// Creating the server.

// CreateServer fills in NewServerID.
type CreateServer struct {
	Parts resolve.Parts
	// KeptVolumes are the IDs of those that Nova must not delete, which it does even with a build that fails.
	KeptVolumes []string
	Stamp       cloud.Stamp
	inputs      cause.Inputs
}

func (CreateServer) String() string { return "create the server" }
func (CreateServer) target() string { return serverTarget }

func (a CreateServer) explain(err error) *cause.Cause { return cause.Explain(err, a.inputs) }

func (a CreateServer) record(f Facts, err error) Record {
	f.Record.ServerID = f.NewServerID
	return f.answered(a, err)
}

func (f Facts) missingServer() []string {
	if !f.volumesAreAvailable() {
		return nil
	}
	return []string{serverTarget}
}

func createServer(f Facts) decision {
	parts := resolve.Parts{Resolved: f.Resolved, PortIDs: f.Record.PortIDs, Volumes: f.volumesInUse()}
	return f.send(CreateServer{Parts: parts, KeptVolumes: f.volumesToKeep(), Stamp: f.stamp(), inputs: resolve.Inputs(f.Object.Spec)})
}

func (f Facts) serversMadeBy(c creates.Create) (results []result) {
	for _, server := range f.Servers {
		if c.Target == serverTarget && f.madeBy(c, server.Stamp) {
			spare := server.ID != f.Record.ServerID && f.serverEvidence(server).Allows(ownership.Delete)
			results = append(results, result{server.ID, spare})
		}
	}
	return results
}

// Deleting servers.

// DeleteServer asks Nova to delete a server.
type DeleteServer struct {
	Server    cloud.Server
	Duplicate bool
}

func (a DeleteServer) String() string { return "delete server " + a.Server.ID }

func (a DeleteServer) explain(err error) *cause.Cause {
	return cause.Of(err).WithDetail("server %s", a.Server.ID)
}

func (a DeleteServer) record(f Facts, err error) Record {
	if err == nil && f.Object.Deleting && !a.Duplicate {
		f.Record.Deletion.ServerAsked = cmp.Or(f.Record.Deletion.ServerAsked, f.Now)
		f.Record.Deletion.ServerAskedLast = f.Now
	}
	return f.Record
}

// WatchServerGo has the watcher look often, and wake the object when its server is gone.
type WatchServerGo struct{}

func (WatchServerGo) String() string { return "watch the server go" }

func (f Facts) duplicateServers() (deletions []Action) {
	if !f.surveyed() {
		return nil
	}
	for _, server := range f.Servers {
		if server.ID == f.Record.ServerID || server.TaskState == taskDeleting {
			continue
		}
		if f.isDuplicate(server.ID) && !f.mayReplaceOurs(server) || f.goesWithItsAttempt(server) {
			deletions = append(deletions, DeleteServer{Server: server, Duplicate: true})
		}
	}
	return deletions
}

func (f Facts) goesWithItsAttempt(server cloud.Server) bool {
	return f.isAbandoned(server.Stamp) && f.serverEvidence(server).Allows(ownership.Delete)
}

func deleteDuplicateServers(f Facts) decision { return f.write(f.duplicateServers()...) }

// deleteServers proceeds once the server and its duplicates are gone.
func deleteServers(f Facts) decision {
	if alive(f.Server) {
		return f.eachOf(deleteDuplicateServers, deleteOwnServer, awaitOwnServer)
	}
	return f.inOrder(deleteDuplicateServers, awaitDuplicateServers, leaveOtherServers)
}

// serverDeleteIsDue is also true some time after a deletion that came to nothing: a host that is down drops the request.
func (f Facts) serverDeleteIsDue() bool {
	return f.Began.Sub(f.Loaded.Deletion.ServerAskedLast) >= f.Timers.DeleteRepeatAfter
}

func deleteOwnServer(f Facts) decision {
	if !f.serverDeleteIsDue() {
		return proceed
	}
	// Once Nova is deleting the server, it shows fewer and fewer of its volumes.
	showsAllVolumes := f.Loaded.Deletion.ServerAsked.IsZero() || f.Server.TaskState != taskDeleting
	if len(f.Object.volumes()) > 0 && showsAllVolumes {
		f.Record.Deletion.Launched = f.Server.LaunchedAt != ""
		f.Record.Deletion.Volumes = volumesGoingWith(f.Server)
	}
	return update(f.Record).and(f.write(DeleteServer{Server: *f.Server}))
}

func awaitOwnServer(f Facts) decision {
	asked := f.Record.Deletion.ServerAsked
	if f.Now.Sub(asked) < f.Timers.DeleteRepeatAfter && !f.done(WatchServerGo{}) {
		return f.run(WatchServerGo{})
	}
	if asked.IsZero() || f.Now.Sub(asked) < f.Timers.DeleteOverdueAfter {
		return stop(cause.Deleting())
	}
	return stop(verdict.DeletionOverdue(f.Server, f.Timers.DeleteOverdueAfter).WithDetail("server %s", f.Server.ID))
}

func awaitDuplicateServers(f Facts) decision {
	isGoing := func(server cloud.Server) bool {
		return server.ID != f.Record.ServerID && f.stampedOurs(server.Stamp) && server.TaskState == taskDeleting
	}
	if len(f.duplicateServers()) > 0 || slices.ContainsFunc(f.Servers, isGoing) {
		return stop(cause.Deleting().RetryIn(f.Timers.BusyPollInterval))
	}
	return proceed
}

func leaveOtherServers(f Facts) (d decision) {
	if stranger := f.unprovenServer(); stranger != nil && f.Record.ServerID == "" {
		if stranger.Status == cloud.StateBuild && f.createsMayLandFor() > 0 {
			// If it is stock's, it is about to take our ports, and that will tell.
			return stop(cause.Deleting().RetryIn(f.Timers.BusyPollInterval))
		}
		d = leave("server %s, which has this machine's name but no sign of being its own", stranger.ID)
	}
	for _, server := range f.Servers {
		objection := f.serverEvidence(server).Objection(ownership.Delete)
		if objection != "" && server.ID != f.Record.ServerID && f.stampedOurs(server.Stamp) {
			d = d.and(leaveBecause(objection, "server %s", server.ID))
		}
	}
	return d
}
