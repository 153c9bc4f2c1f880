package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
)

// A server group belongs to all machines of a node group. The first that needs it makes it, and the last that goes deletes it.
//
// The machines stand in a line, and only the first may make, join or delete a group. It stays first while its server is built,
// because Nova's scheduler counts a member on its host only once that runs.

const (
	groupTarget = "server-group"
	// linePatience is how long after joining the line a machine stops holding up the others with its build.
	linePatience = 5 * time.Minute
)

// Choosing the group.

// ReadGroupWish asks which group the annotation gives the machine.
type ReadGroupWish struct{ answeredWith[resolve.OwnGroup] }

func (ReadGroupWish) String() string { return "read the wish for a group" }

// groupToken is "" for a machine that has nothing to do with any group.
func (f Facts) groupToken() string {
	return cmp.Or(f.Record.Creates.Group.Token, answerTo(f, ReadGroupWish{}).Stamp.Owner)
}

// recordGroup lets a deletion find the group without the annotation, the Machine or the Cluster.
func recordGroup(f Facts) decision {
	if d := f.run(ReadGroupWish{}); d.stops() {
		return d
	}
	f.Record.Creates.Group.Token = f.groupToken()
	return update(f.Record)
}

func (f Facts) wantsGroup() bool {
	return answerTo(f, ReadGroupWish{}).Policy != "" && !f.Record.Creates.Group.Outside
}

// The line.

// Place is where a machine stands in its line. It is zero outside it.
type Place struct {
	Joined  time.Time
	IsFirst bool
}

// JoinLine keeps the place of a machine that has one.
type JoinLine struct {
	answeredWith[Place]
	Token string
}

func (JoinLine) String() string { return "join the line" }

// ReadPlace joins no line.
type ReadPlace struct{ answeredWith[Place] }

func (ReadPlace) String() string { return "read the place in line" }

// LeaveLine wakes the next machine.
type LeaveLine struct{}

func (LeaveLine) String() string { return "leave the line" }

// awaitLine proceeds for the first machine, and stops any other with the given cause.
func (f Facts) awaitLine(wait *cause.Cause) decision {
	if d := f.run(JoinLine{Token: f.groupToken()}); d.stops() || answerTo(f, JoinLine{}).IsFirst {
		return d
	}
	return stop(wait)
}

// awaitPlacement comes after the volumes, which all machines make at once.
func awaitPlacement(f Facts) decision {
	if !f.wantsGroup() || !f.volumesAreAvailable() {
		return proceed
	}
	return f.awaitLine(cause.New(api.WaitingForPlacementReason, "Waiting for other machines of the server group, which are built one at a time so that they spread"))
}

// thenLeaveLine ends a reconcile. Only an ordinary wait keeps a machine in line, so that one with a problem holds up no other.
// Its actions leave out the last decision's record: with that, the steps would go on where they meant to stop.
func (f Facts) thenLeaveLine(last decision) decision {
	hasGroup := f.groupToken() != ""
	if len(last.actions) > 0 || !hasGroup && f.Loaded.ServerID != "" {
		return last
	}
	if d := f.run(ReadPlace{}); d.stops() {
		return d
	}
	place := answerTo(f, ReadPlace{})
	patienceLeft := place.Joined.Add(linePatience).Sub(f.Now)
	mayStay := last.cause.IsWait() && hasGroup && (f.Object.Deleting || !f.Record.Creates.Group.Outside)
	switch {
	case place.Joined.IsZero(), f.done(LeaveLine{}), mayStay && !place.IsFirst:
		return last
	case mayStay && !f.Object.Deleting && patienceLeft > 0:
		return last.and(decision{recheck: patienceLeft})
	default:
		return f.run(LeaveLine{})
	}
}

// Finding and owning groups.

// FindGroups lists the project's server groups.
type FindGroups struct {
	answeredWith[[]cloud.ServerGroup]
	// AsFirst marks the list of the first in line. No other machine changes the groups after that one.
	AsFirst bool
}

func (a FindGroups) String() string {
	if a.AsFirst {
		return "find server groups as the first in line"
	}
	return "find server groups"
}

func (f Facts) groupEvidence(group cloud.ServerGroup) ownership.Evidence {
	evidence := ownership.Evidence{Maker: ownership.MakerOf(group.Stamp(), f.groupToken(), false)}
	if member := f.firstMember(group); member != "" {
		evidence.UsedBy = "server " + member
	}
	return evidence
}

// AskIfGone is about a group's member. Nova lists a deleted one for a moment, and for good if it never reached the scheduler.
type AskIfGone struct {
	answeredWith[bool]
	ID string
}

func (a AskIfGone) String() string { return "ask if member " + a.ID + " is gone" }

// firstMember passes over those that are known to be gone. It is "" if there is no other.
func (f Facts) firstMember(group cloud.ServerGroup) string {
	for _, id := range group.Members {
		if !answerTo(f, AskIfGone{ID: id}) {
			return id
		}
	}
	return ""
}

// findGroupsAndMembers lists the groups, and asks about the members of the node group's until each has one that exists.
func (f Facts) findGroupsAndMembers(list FindGroups) decision {
	actions := []Action{list}
	for _, group := range f.ownGroups(list) {
		if member := f.firstMember(group); member != "" {
			actions = append(actions, AskIfGone{ID: member})
		}
	}
	return f.run(actions...)
}

// ownGroups returns the node group's. A lost create or a changed annotation may have left several. The largest is first.
func (f Facts) ownGroups(list FindGroups) []cloud.ServerGroup {
	groups := slices.DeleteFunc(slices.Clone(answerTo(f, list)), func(group cloud.ServerGroup) bool {
		return f.groupEvidence(group).Maker != ownership.Ours
	})
	slices.SortFunc(groups, func(a, b cloud.ServerGroup) int {
		return cmp.Or(cmp.Compare(len(b.Members), len(a.Members)), cmp.Compare(a.ID, b.ID))
	})
	return groups
}

// chosenGroupID is "" while the node group has none with the wanted policy.
func (f Facts) chosenGroupID() string {
	if made := answerTo(f, CreateGroup{}); made != nil {
		return made.ID
	}
	for _, group := range f.ownGroups(FindGroups{AsFirst: true}) {
		deletion := DeleteGroup{ID: group.ID}
		isGoing := f.succeeded(deletion) || cause.MayStillLand(f.errorOf(deletion))
		if group.Has(answerTo(f, ReadGroupWish{}).Policy) && !isGoing {
			return group.ID
		}
	}
	return ""
}

// Creating and joining the group.

// CreateGroup makes the node group's server group.
type CreateGroup struct {
	answeredWith[*cloud.ServerGroup]
	Name, Policy string
}

func (CreateGroup) String() string { return "create the server group" }
func (CreateGroup) target() string { return groupTarget }

func (a CreateGroup) record(f Facts, err error) Record { return f.answered(a, err) }

// WarnOutsideGroup tells that a soft machine is built in no group.
type WarnOutsideGroup struct{ Refusal error }

func (WarnOutsideGroup) String() string { return "warn: it is built outside the group" }

// inGroup has the server created as a member, if the machine is to be one.
func inGroup(create step) step {
	asMember := func(f Facts) decision {
		resolved := *f.Resolved
		resolved.ServerGroupID = f.chosenGroupID()
		f.Resolved = &resolved
		return create(f)
	}
	return func(f Facts) decision {
		switch refusal := f.softRefusal(); {
		case refusal != nil:
			// The next reconcile frees the volumes that a full group leaves reserved.
			f.Record.Creates.Group.Outside = true
			return f.run(WarnOutsideGroup{Refusal: refusal}).and(decision{record: &f.Record, cause: cause.Provisioning(), requeueNow: true})
		case f.wantsGroup():
			return f.inOrder(findGroupsAsFirst, deleteSpareGroups, createGroup, asMember)
		default:
			return create(f)
		}
	}
}

// softRefusal is Nova's refusal of a group or of a member, if the machine may do without. Else it is nil.
func (f Facts) softRefusal() error {
	ofGroup, ofServer := cmp.Or(f.errorOf(FindGroups{AsFirst: true}), f.errorOf(CreateGroup{})), f.errorOf(CreateServer{})
	switch {
	case answerTo(f, ReadGroupWish{}).Policy != cloud.SoftAntiAffinity:
		return nil
	case cause.IsRefusal(ofGroup):
		return ofGroup
	case cause.IsGroupFull(ofServer):
		return ofServer
	default:
		return nil
	}
}

func findGroupsAsFirst(f Facts) decision { return f.run(FindGroups{AsFirst: true}) }

func createGroup(f Facts) decision {
	if f.done(CreateGroup{}) || f.chosenGroupID() != "" {
		return stop(f.failure(CreateGroup{}))
	}
	wish := answerTo(f, ReadGroupWish{})
	wish.Stamp.Owner = f.groupToken()
	f.Record.Creates = f.Record.Creates.With(f.Record.Creates.Latest, f.Now, groupTarget)
	return update(f.Record).and(f.write(CreateGroup{Name: wish.Stamp.AppendTo(wish.Name), Policy: wish.Policy}))
}

// Deleting groups.

// DeleteGroup deletes an empty group.
type DeleteGroup struct{ ID string }

func (a DeleteGroup) String() string { return "delete server group " + a.ID }

// Peers counts the other machines that have the group on record.
type Peers struct{ Staying, Deleting int }

// CountPeers asks the cache.
type CountPeers struct {
	answeredWith[Peers]
	Token string
}

func (CountPeers) String() string { return "count the peers" }

// emptyGroups picks from a node group's those that may be deleted.
func (f Facts) emptyGroups(groups []cloud.ServerGroup) (deletions []Action) {
	for _, group := range groups {
		if f.groupEvidence(group).Allows(ownership.Delete) {
			deletions = append(deletions, DeleteGroup{ID: group.ID})
		}
	}
	return deletions
}

// duplicateGroups spares the first of each policy, which is the one that machines join.
func (f Facts) duplicateGroups(groups []cloud.ServerGroup) []Action {
	var duplicates []cloud.ServerGroup
	for i, group := range groups {
		if slices.ContainsFunc(groups[:i], func(earlier cloud.ServerGroup) bool { return slices.Equal(earlier.Policies, group.Policies) }) {
			duplicates = append(duplicates, group)
		}
	}
	return f.emptyGroups(duplicates)
}

// deleteSpareGroups comes ahead of a build. Without duplicates, a server whose create is still on its way cannot land in another group.
// And an empty group that a peer may have asked to delete is replaced, since that request could land once it has members.
func deleteSpareGroups(f Facts) decision {
	groups := f.ownGroups(FindGroups{AsFirst: true})
	if d := f.run(CountPeers{Token: f.groupToken()}); d.stops() {
		return d
	}
	if answerTo(f, CountPeers{}).Deleting == 0 {
		return f.try(f.duplicateGroups(groups)...)
	}
	if d := f.findGroupsAndMembers(FindGroups{AsFirst: true}); len(d.actions) > 0 {
		return d
	}
	return f.try(f.emptyGroups(groups)...)
}

// deleteAsFirst needs the line, since Nova would also delete a group that a server has just joined.
func (f Facts) deleteAsFirst(pick func([]cloud.ServerGroup) []Action) decision {
	if d := f.findGroupsAndMembers(FindGroups{}); d.stops() || len(pick(f.ownGroups(FindGroups{}))) == 0 {
		return d
	}
	if d := f.awaitLine(cause.Deleting()); d.stops() {
		return d
	}
	if d := f.findGroupsAndMembers(FindGroups{AsFirst: true}); d.stops() {
		return d
	}
	return f.write(pick(f.ownGroups(FindGroups{AsFirst: true}))...)
}

// removeLateGroups is for a known server, whose readiness it never affects. A lost create stays unconfirmed until this has worked.
func removeLateGroups(f Facts) decision {
	lost := f.Loaded.Creates.For(groupTarget).Unconfirmed
	if len(lost) == 0 {
		return proceed
	}
	d := f.deleteAsFirst(f.duplicateGroups)
	if !d.stops() {
		return d
	}
	d.cause, d.postponed = nil, d.cause
	f, last := f.after(d), lost[len(lost)-1]
	f.Record.Creates = f.Record.Creates.With(last.Attempt, last.At, groupTarget)
	return d.and(update(f.Record))
}

// deleteGroups follows the deletion of the machine's server.
func deleteGroups(f Facts) decision {
	// An object that was made again for its server has no record of the group.
	if d := f.try(ReadGroupWish{}); d.stops() || f.groupToken() == "" {
		return d
	}
	if d := f.run(CountPeers{Token: f.groupToken()}); d.stops() {
		return d
	}
	d, peers := f.deleteAsFirst(f.emptyGroups), answerTo(f, CountPeers{})
	neverJoined := f.Record.Creates.Group.Token == "" || f.Record.Creates.Group.Outside
	switch {
	case len(d.actions) > 0:
		return d
	case neverJoined && cause.IsRefusal(f.errorOf(FindGroups{})):
		// Credentials that may not list groups have made none.
		return proceed
	case d.cause != nil && !f.graceIsOver():
		return startGrace(f).and(d)
	case peers.Staying > 0, d.cause == nil && peers.Deleting > 0:
		// The rest is theirs to do.
		return proceed
	case d.cause != nil:
		return leave("the server group with %s=%s in its name, if it exists (%s)", api.OwnerStampKey, f.groupToken(), d.cause.Text())
	default:
		return f.leaveUsedGroups()
	}
}

func (f Facts) leaveUsedGroups() (d decision) {
	for _, group := range f.ownGroups(FindGroups{}) {
		if objection := f.groupEvidence(group).Objection(ownership.Delete); objection != "" {
			d = d.and(leaveBecause(objection, "server group %s", group.ID))
		}
	}
	return d
}
