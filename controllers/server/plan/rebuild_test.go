package plan

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const noRoom, noHost = "Quota exceeded for cores: Requested 1, but already used 3 of 2 cores", "No valid host was found."

func turnIs(turn Turn) func(Plan) bool { return func(p Plan) bool { return p.Turn == turn } }

func TestReplacingAFailedBuild(t *testing.T) {
	overQuota, homeless := vm("s", 1, cloud.StateError, failedWith(noRoom)), vm("s", 1, cloud.StateError, failedWith(noHost))
	hasRun := changed(overQuota, func(s *cloud.Server) { s.LaunchedAt = "2026-01-01T11:00:00.000000" })
	withVolume := changed(overQuota, func(s *cloud.Server) { s.Volumes = []cloud.AttachedVolume{{ID: "v", DeleteOnTermination: true}} })
	reported := func(f *Facts) { f.Status.InstanceID, f.Status.InstanceState = "s", cloud.StateError }
	optedIn := answers(ReadOptIn{}, OptIn{Yes: true})
	failedBefore := func(server string, secondsAgo int) edit {
		return func(f *Facts) {
			f.Record.FailedBuild = FailedBuild{Server: server, Fault: noRoom, Count: 1, At: ago(secondsAgo)}
		}
	}
	marks := func(fault string, count int) func(*Record) {
		return func(r *Record) { r.FailedBuild = FailedBuild{Server: "s", Fault: fault, Count: count, At: now} }
	}
	ends := func(r *Record) { r.FailedBuild = FailedBuild{} }

	testPlans(t, nil, map[string]planCase{
		"a quota fault is reported first": {given: given{knows(overQuota)}, says: "QuotaExceeded",
			check: func(p Plan) bool { return p.RequeueNow && p.Status.InstanceState == cloud.StateError }},
		"also if status has an earlier one": {given: given{knows(overQuota), reported, func(f *Facts) { f.Status.InstanceID = "earlier" }}, says: "QuotaExceeded",
			check: func(p Plan) bool { return p.RequeueNow && p.Status.InstanceID == "s" }},
		"and then its server is deleted": {given: given{knows(overQuota), reported}, does: does("delete server s"), says: "QuotaExceeded",
			record: marks(noRoom, 1), check: turnIs(Failed)},
		"failures are counted": {given: given{knows(overQuota), reported, failedBefore("earlier", 9)}, does: does("delete server s"), says: "QuotaExceeded",
			record: marks(noRoom, 2)},
		"a deletion under way is awaited":         {given: given{knows(changed(overQuota, going)), reported, failedBefore("s", 9)}, says: "QuotaExceeded", check: turnIs(Failed)},
		"one that will not end gives up its turn": {given: given{knows(changed(overQuota, going)), reported, failedBefore("s", 31)}, says: "QuotaExceeded", check: turnIs(Withdrawn)},
		"one that was undone is repeated":         {given: given{knows(overQuota), reported, failedBefore("s", 9)}, does: does("delete server s"), says: "QuotaExceeded"},
		"the ID goes only with the server": {given: given{serverIsGone, failedBefore("s", 9)}, says: "QuotaExceeded",
			record: func(r *Record) { r.ServerID, r.FailedBuild.Gone = "", true },
			check:  func(p Plan) bool { return p.RequeueNow && p.StopWatching && p.Status.InstanceID == "" }},
		"a server that vanished":         {given: given{serverIsGone, failedBefore("earlier", 9)}, says: "InstanceDeleted", check: turnIs(Withdrawn)},
		"one that somebody else deletes": {given: given{knows(changed(overQuota, going)), reported}, says: "InstanceStateError"},
		"one that has run":               {given: given{knows(hasRun), reported, optedIn}, says: "InstanceStateError"},
		"one that has served":            {given: given{knows(overQuota), reported, hasServed}, says: "InstanceStateError"},
		"one that was repaired in time":  {given: given{whole(vm("s", 1, cloud.StateActive)), failedBefore("s", 9)}, record: ends, check: turnIs(Succeeded)},
		"another fault is final by default": {given: given{knows(homeless), reported, failedBefore("earlier", 9)}, says: "NoValidHost", record: ends,
			check: func(p Plan) bool { return !p.Cause.Repeated && p.Turn == Withdrawn }},
		"with the opt-in it is not": {given: given{knows(homeless), reported, optedIn}, does: does("delete server s"), says: "NoValidHost",
			record: marks(noHost, 1), check: func(p Plan) bool { return p.Cause.Repeated }},
		"an opt-in that is no boolean": {given: given{knows(homeless), answers(ReadOptIn{}, OptIn{Invalid: `"maybe"`})}, says: `NoValidHost: is "maybe"`},
		"a volume that may hold data keeps the server, which gives up its turn": {
			given: given{knows(withVolume), reported, failedBefore("earlier", 9), volumes(), func(f *Facts) {
				f.AttachedVolumes = []cloud.Volume{volume("v", unstamped, volumeAvailable, madeAgo(7200))}
			}},
			says: "InstanceStateError: It is not built again", record: ends, check: turnIs(Withdrawn)},
	})
}

func TestTakingTurnsAtABuild(t *testing.T) {
	failedAgo := func(seconds int) edit {
		return func(f *Facts) {
			f.Record.FailedBuild = FailedBuild{Server: "old", Gone: true, Fault: noHost, Count: 2, At: ago(seconds)}
		}
	}
	granted := answers(AskForRebuildTurn{}, TurnGrant{Granted: true})
	builds := does("create port/0", "create the server")
	const stillSays = "NoValidHost: The last build failed"

	testPlans(t, nil, map[string]planCase{
		"without the turn":      {given: given{failedAgo(600)}, says: stillSays, check: func(p Plan) bool { return p.Recheck == 0 && p.Turn == Undecided }},
		"the pause has doubled": {given: given{failedAgo(50), granted}, says: stillSays, check: func(p Plan) bool { return p.Recheck == 10*time.Second }},
		"and is over":           {given: given{failedAgo(60), granted}, does: builds, says: stillSays, record: built(1, "new"), check: turnIs(Undecided)},
		"another's success ends it": {given: given{failedAgo(5), answers(AskForRebuildTurn{}, TurnGrant{Granted: true, LastSuccess: ago(1)})},
			does: builds, says: stillSays, record: built(1, "new")},
		"trouble that all share": {given: given{failedAgo(60), granted}, fails: map[string]error{"resolve the spec": outage}, says: "CloudUnavailable", check: turnIs(Failed)},
		"trouble of its own": {given: given{failedAgo(60), granted, ports(port("p", 1, described("[candor-owner=other]")))},
			says: "NameConflict", check: turnIs(Withdrawn)},
	})
}
