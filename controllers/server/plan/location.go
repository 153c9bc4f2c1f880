package plan

import (
	"fmt"
	"slices"

	"github.com/capo-candor/candor/pkg/cloud"
)

// Connect logs in, and fills in Location.
type Connect struct {
	// Anywhere takes whichever project the owner's credentials lead to.
	Anywhere bool
	// To is where they must lead otherwise. It is unknown for what stock has made.
	To cloud.Location
}

func (a Connect) String() string {
	if a.Anywhere {
		return "connect anywhere"
	}
	return "connect"
}

// FindNetwork fails unless the credentials can see the network of the spec's first port.
type FindNetwork struct{}

func (FindNetwork) String() string { return "find the network" }

// connect leads to the object's location. Until something is known to be there, the user may still correct the project.
func connect(f Facts) decision {
	recorded := f.Loaded.Location
	if f.hasResourcesOnRecord() {
		return f.run(Connect{To: recorded})
	}
	if d := f.run(Connect{Anywhere: true}); d.stops() || !recorded.Known() || recorded == f.Location {
		return d
	}

	// Other credentials are a correction if they see the network, and else a mistake.
	switch d := f.run(FindNetwork{}); {
	case len(d.actions) > 0, d.cause.Inconclusive():
		return d
	case d.cause != nil:
		return f.run(Connect{To: recorded})
	}
	// A port that was made just before a crash is on no record.
	warning := fmt.Sprintf("The credentials now lead to project %s in region %q. Left in project %s in region %q, if they were made: %s.",
		f.Location.Project, f.Location.Region, recorded.Project, recorded.Region, f.Loaded.resourceNames(f.Object))
	f.Record.Location = f.Location
	return update(f.Record).and(f.run(WarnLeftBehind{Message: warning}))
}

func (f Facts) hasResourcesOnRecord() bool {
	r := f.Loaded
	return r.ServerID != "" || len(r.PortIDs) > 0 || len(r.Creates.Volumes) > 0 || r.Creates.MayLandFor(f.Began, f.Timers.LateCreateWindow) > 0
}

// checkLocation stops if stock may have made ports or volumes, and nothing shows that it was where the credentials lead.
func checkLocation(f Facts) decision {
	if f.Loaded.Location.Known() || f.Loaded.MadeNothing() {
		return proceed
	}
	return f.run(FindNetwork{})
}

// recordLocationOfPorts has a deletion look here, whatever comes of the rest of this reconcile.
func recordLocationOfPorts(f Facts) decision {
	if slices.ContainsFunc(f.Ports, f.ownsPort) {
		f.Record.Location = f.Location
	}
	return update(f.Record)
}
