package plan

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// recordLifetime is how long a stored attempt covers further creates. On a quick cloud one write then serves a whole machine.
const recordLifetime = 15 * time.Second

// ResolveSpec looks up what the spec names, and fills in Resolved. It runs at every try, so that an image that is made again is picked up.
type ResolveSpec struct{}

func (ResolveSpec) String() string { return "resolve the spec" }

// BeginBuild stores the record, which has an unconfirmed create for each of the targets.
type BeginBuild struct{ Targets []string }

func (BeginBuild) String() string { return "begin the build" }
func (BeginBuild) saves()         {}

// A creator is an action that sends one of the attempt's creates.
type creator interface {
	Action
	target() string
}

// resolveSpec lets a spec that cannot be built pass for now if a create is unconfirmed: its result must be found all the same.
func resolveSpec(f Facts) decision {
	d := f.inOrder(awaitCluster, func(f Facts) decision { return f.run(ResolveSpec{}) })
	if len(f.Loaded.Creates.Unconfirmed) > 0 {
		d.cause = nil
	}
	return d
}

func requireBuildableSpec(f Facts) decision {
	if stranger := f.unprovenServer(); stranger != nil {
		trouble := "is in state " + cause.Clean(stranger.Status) + " without ports, so nothing tells whose it is"
		return stop(nameConflict("server", stranger.Name, stranger.ID, trouble))
	}
	return awaitCluster(f).and(stop(f.failure(ResolveSpec{})))
}

// awaitCluster holds back a server that is restored ahead of its Cluster, since that may turn out to be paused.
func awaitCluster(f Facts) decision {
	if f.Object.ClusterIsMissing {
		return stop(cause.New(api.WaitingForClusterInfrastructureReason, "Cluster %q does not exist", f.Object.ClusterName))
	}
	return proceed
}

func nameConflict(kind, name, id, trouble string) *cause.Cause {
	return cause.New(api.NameConflictReason, "A %s named %q already exists and %s", kind, name, trouble).WithDetail("%s %s", kind, id)
}

// awaitLostServer keeps two live creates from naming one port. Nova accepts both, and the build that fails unbinds the port
// from the other. So a server whose create is unconfirmed is asked for again only when the first can do no harm.
func awaitLostServer(f Facts) decision {
	var sent time.Time
	for _, c := range f.Record.Creates.For(serverTarget).Unconfirmed {
		if c.Attempt >= f.Record.Creates.AbandonedBelow && c.At.After(sent) {
			sent = c.At
		}
	}
	if sent.IsZero() {
		return proceed
	}

	// The attempt can be abandoned with its ports, or else a volume has Nova refuse one of the two creates.
	abandonable := len(f.Object.volumes()) == 0 && f.portsAreReplaceable()
	wait := f.Timers.LateCreateWindow
	if abandonable || f.hasExclusiveVolume() {
		wait = min(wait, f.Timers.CreateRepeatAfter)
	}
	d := awaitLanding(wait)
	switch left := sent.Add(wait).Sub(f.SurveyedAt); {
	case left > 0:
		d.recheck = left
	case abandonable:
		f.Record.Creates.AbandonedBelow = f.Record.Creates.Latest + 1
		f.Record.PortIDs = nil
		d.record, d.requeueNow = &f.Record, true
	default:
		return proceed
	}
	return d
}

// awaitLanding yields to whatever lost the answer, which tells more.
func awaitLanding(wait time.Duration) decision {
	why := cause.New(api.ProvisioningReason, "Waiting up to %s in case an earlier request for the server still lands", wait)
	return decision{cause: why, yieldsTo: Problems{All: true}}
}

func beginBuild(f Facts) decision {
	targets := f.missingTargets()
	if len(targets) > 0 {
		f.Record.Creates = f.Record.Creates.Open(f.Now, targets...)
	}
	return f.save(BeginBuild{Targets: targets})
}

// send is run for a create. If the attempt was stored long ago, it is first stored again with the present time.
func (f Facts) send(create creator) decision {
	isStale := func(c creates.Create) bool {
		return c.Attempt == f.Record.Creates.Latest && f.Now.Sub(c.At) > recordLifetime
	}
	save := SaveRecord{Before: create.String()}
	if f.done(create) || f.done(save) || !slices.ContainsFunc(f.Record.Creates.For(create.target()).Unconfirmed, isStale) {
		return f.run(create)
	}
	f.Record.Creates = f.Record.Creates.With(f.Record.Creates.Latest, f.Now, f.unsentTargets()...)
	return f.save(save)
}

// answered is the record once one of the attempt's creates has had its outcome.
func (f Facts) answered(create creator, err error) Record {
	f.Record.Creates = f.Record.Creates.Answered(create.target(), f.Now, err)
	return f.Record
}

func (f Facts) unsentTargets() []string {
	begun, _ := f.outcomes[BeginBuild{}.String()].action.(BeginBuild)
	unsent := slices.Clone(begun.Targets)
	for _, o := range f.outcomes {
		if create, isCreate := o.action.(creator); isCreate {
			unsent = slices.DeleteFunc(unsent, func(target string) bool { return target == create.target() })
		}
	}
	return unsent
}

// withdrawUnsent ends a reconcile: nothing can come of a create that it did not get to.
func (f Facts) withdrawUnsent() Record {
	f.Record.Creates = f.Record.Creates.Tell(creates.Accounted, f.Record.Creates.Latest, f.unsentTargets()...)
	return f.Record
}

// stamp marks what the attempt makes.
func (f Facts) stamp() cloud.Stamp {
	return cloud.Stamp{
		Owner:   f.Record.Token,
		Attempt: strconv.Itoa(f.Record.Creates.Latest),
		For:     strings.Join([]string{f.Object.Namespace, f.Object.ClusterName, f.Object.Name}, "/"),
	}
}
