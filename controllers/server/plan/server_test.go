package plan

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

func adopts(id string) func(*Record) { return func(r *Record) { r.ServerID = id } }

func TestCreatingAServer(t *testing.T) {
	ours, stocks := port("p", 1), port("p", unstamped)
	older := port("p", 1, func(p *cloud.Port) { p.Created = ago(60).Format(time.RFC3339) })
	deadSince := func(seconds int) cloud.Server {
		return vm("s", unstamped, cloud.StateError, func(s *cloud.Server) { s.Created = ago(seconds) })
	}
	noImage := map[string]error{"resolve the spec": refusal("ImageNotFound", 400)}

	testPlans(t, nil, map[string]planCase{
		"nothing exists": {does: does("create port/0", "create the server"), says: "InstanceBuilding", record: built(1, "new"),
			check: func(p Plan) bool {
				return p.Status.InstanceID == "new" && p.Status.InstanceState == "BUILD" && p.Turn == Succeeded
			}},
		"a refused server keeps its port": {given: given{attempts(3), ports(ours), recordsPort("p")},
			does: does("create the server"), says: "InstanceBuilding", record: built(4, "p")},
		"a lost record starts above the stamps": {given: given{ports(port("p", 7))},
			does: does("create the server"), says: "InstanceBuilding", record: built(8, "p")},
		"a spec that cannot be built": {fails: noImage, says: "ImageNotFound"},
		"a lost server is adopted all the same": {given: given{attempts(1, sent(1, "server", 1)), servers(vm("s", 1, cloud.StateBuild))}, fails: noImage,
			says: "InstanceBuilding", record: all(adopts("s"), settled)},
		"a Cluster that has yet to be restored": {given: given{func(f *Facts) { f.Object.ClusterIsMissing = true }}, says: "WaitingForClusterInfrastructure"},

		"stock's server holds the port": {given: given{ports(port("p", unstamped, boundTo("s"))), servers(vm("s", unstamped, cloud.StateBuild))},
			says: "InstanceBuilding", record: adopts("s")},
		"a sound server goes before a dead one": {given: given{servers(vm("dead", 0, cloud.StateError), vm("s", 0, cloud.StateBuild))},
			says: "InstanceBuilding", record: adopts("s")},
		"a server without ports may be anybody's": {given: given{ports(stocks), servers(vm("s", unstamped, cloud.StateBuild))},
			says: "NameConflict: is in state BUILD without ports"},
		"a dead server that is younger than our port may be stock's": {given: given{ports(older), servers(deadSince(50))},
			says: "NameConflict: is in state ERROR without ports"},
		"one that is older is a stranger's": {given: given{attempts(1), ports(older), servers(deadSince(70))},
			does: does("create the server"), says: "InstanceBuilding", record: built(2, "p")},
	})
}

func TestALostCreateOfAServer(t *testing.T) {
	ours, root := port("p", 1), volume("v", 1, volumeAvailable)
	shared := volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Multiattach = true })
	waits := func(recheck time.Duration) func(Plan) bool {
		return func(p Plan) bool { return p.Recheck == recheck && p.YieldsTo.Include(outage) }
	}
	again := func(p Plan) bool { return p.RequeueNow && p.YieldsTo.Include(outage) }

	testPlans(t, nil, map[string]planCase{
		"it stays unconfirmed": {fails: map[string]error{"create the server": lostAnswer}, does: does("create port/0", "create the server"),
			says: "CloudUnavailable", record: all(built(1, "new", sent(1, "server", 0)), adopts(""))},
		"it is found": {given: given{attempts(1, sent(1, "server", 1)), servers(vm("s", 1, cloud.StateBuild))},
			says: "InstanceBuilding", record: all(adopts("s"), settled)},
		"it gets time to land": {given: given{attempts(1, sent(1, "server", 10)), ports(ours)}, says: "Provisioning: up to 30s", check: waits(20 * time.Second)},
		"then its attempt is abandoned": {given: given{attempts(1, sent(1, "server", 30)), ports(ours), recordsPort("p")}, says: "Provisioning",
			record: func(r *Record) { r.Creates.AbandonedBelow, r.PortIDs = 2, nil }, check: again},
		"its port leaves status before it is deleted": {given: given{attempts(1), abandonedBelow(2), ports(ours), recordsPort("p")}, says: "Provisioning",
			record: func(r *Record) { r.PortIDs = nil }, check: again},
		"its server is deleted and never adopted": {
			given: given{attempts(1, sent(1, "server", 40)), abandonedBelow(2), ports(port("p", 1, boundTo("s"))), servers(vm("s", 1, cloud.StateActive))},
			does:  does("delete server s", "delete port p", "create port/0", "create the server"),
			says:  "InstanceBuilding", record: built(2, "new", found(sent(1, "server", 40)))},
		"a volume makes the repetition safe": {given: given{attempts(2, sent(2, "server", 30)), ports(ours), volumes(root), recordsVolume("v")},
			does: does("create the server"), says: "InstanceBuilding", record: built(3, "p", sent(2, "server", 30))},
		"a multiattach volume does not": {given: given{attempts(2, sent(2, "server", 100)), ports(ours), volumes(shared), recordsVolume("v")},
			says: "Provisioning: up to 2m0s", check: waits(20 * time.Second)},
		"stock's port is kept, so the whole window is awaited": {given: given{attempts(1, sent(1, "server", 100)), ports(port("p", unstamped))},
			says: "Provisioning: up to 2m0s", check: waits(20 * time.Second)},
		"a create whose time is up is settled": {given: given{attempts(1, sent(1, "server", 120)), ports(port("p", unstamped))},
			does: does("create the server"), says: "InstanceBuilding", record: built(2, "p")},
	})
}

func TestDuplicatesOfAKnownServer(t *testing.T) {
	running, inBuild, dead := vm("s", 2, cloud.StateActive), vm("s", 2, cloud.StateBuild), vm("s", 0, cloud.StateError, failedWith("Broken."))
	unrecorded := attempts(0, sent(creates.UnknownAttempt, "server", 10))
	awaited := func(p Plan) bool { return p.Recheck == 30*time.Second }
	late := func(target string) func(*Record) { return unconfirmed(found(sent(1, target, 50))) }

	testPlans(t, nil, map[string]planCase{
		"an adopted server settles its whole attempt, though it has yet to take its port": {
			given: given{knows(inBuild), attempts(2, sent(2, "port/0", 3), sent(2, "server", 3)), ports(port("p", 2)), servers(inBuild)},
			says:  "InstanceBuilding", record: settled},
		"so does one whose stamp the watcher has yet to see": {
			given: given{knows(vm("s", unstamped, cloud.StateBuild)), attempts(2, sent(2, "port/0", 3)), ports(port("p", 2))},
			says:  "InstanceBuilding", record: settled},
		"a create that has not landed is awaited": {given: given{whole(running), attempts(2, sent(1, "port/0", 119))}, check: awaited},
		"until its time is up":                    {given: given{whole(running), attempts(2, sent(1, "port/0", 120))}, record: settled},
		"but not while a look-up fails": {given: given{whole(running), attempts(2, sent(1, "port/0", 120))}, fails: map[string]error{"find ports": outage},
			check: func(p Plan) bool { return p.Postponed == outage && awaited(p) }},
		"a late port": {given: given{whole(running), attempts(2, sent(1, "port/0", 50)), ports(port("p", 2, boundTo("s")), port("late", 1))},
			does: does("delete port late"), record: late("port/0")},
		"a late server": {given: given{whole(running), attempts(2, sent(1, "server", 50)), servers(running, vm("late", 1, cloud.StateBuild))},
			does: does("delete server late"), record: late("server")},
		"a late volume": {
			given: given{whole(running), attempts(2, sent(1, "volume/root", 50)), recordsVolume("v"), volumes(volume("v", 2, "in-use"), volume("late", 1, volumeAvailable))},
			does:  does("delete volume late"), record: late("volume/root")},
		"a late volume that is still being made": {
			given:  given{whole(running), attempts(2, sent(1, "volume/root", 50)), recordsVolume("v"), volumes(volume("late", 1, "creating"))},
			record: late("volume/root")},
		"a duplicate that has gone settles its create": {given: given{whole(running), attempts(2, found(sent(1, "server", 50))), servers(running)}, record: settled},
		"copies of the server and of a detached volume are no duplicates": {given: given{
			whole(running), attempts(2, sent(1, "server", 50), sent(1, "volume/root", 50)), servers(running, vm("copy", 2, cloud.StateActive)),
			recordsVolume("v"), volumes(volume("v", 2, volumeAvailable), volume("copy", 2, volumeAvailable)),
		}, check: awaited},

		"without a record, a sound duplicate replaces a failed build": {given: given{knows(dead), unrecorded, servers(dead, vm("sound", 0, cloud.StateBuild))},
			does: does("delete server s"), says: "InstanceBuilding", record: adopts("sound")},
		"or one that is gone": {given: given{serverIsGone, unrecorded, servers(vm("sound", 0, cloud.StateBuild))}, says: "InstanceBuilding", record: adopts("sound")},
		"neither of two builds is deleted meanwhile": {given: given{knows(inBuild), unrecorded, servers(inBuild, vm("other", 0, cloud.StateBuild))},
			says: "InstanceBuilding", check: awaited},
		"a server that has served is never replaced": {given: given{knows(dead), hasServed, unrecorded, servers(dead, vm("sound", 0, cloud.StateActive))},
			does: does("delete server sound"), says: "InstanceStateError"},
		"without a record, two detached volumes both stay": {given: given{
			whole(running), attempts(0, sent(creates.UnknownAttempt, "volume/root", 10)), volumes(volume("v", 0, volumeAvailable), volume("w", 0, volumeAvailable)),
		}, check: awaited},
	})
}

func leaves(what string) []string { return does("warn: Left in OpenStack: " + what + ".") }

func released(p Plan) bool { return p.Released }

func TestDeletingServers(t *testing.T) {
	running := vm("s", 1, cloud.StateActive, func(s *cloud.Server) {
		s.Volumes = []cloud.AttachedVolume{{ID: "v", DeleteOnTermination: true}, {ID: "kept"}}
	})
	stuck := vm("s", 1, cloud.StateActive, going)
	const stranger = "server x, which has this machine's name but no sign of being its own"

	testPlans(t, given{beingDeleted}, map[string]planCase{
		"the server goes first, and its volumes are noted": {given: given{knows(running), ports(port("p", 1, boundTo("s"))), volumes()},
			does: does("delete server s"), says: "Deleting",
			record: func(r *Record) {
				r.Deletion = Deletion{Launched: true, Volumes: []string{"v"}, ServerAsked: now, ServerAskedLast: now}
			}},
		"a refusal starts no deadline": {given: given{knows(running)}, fails: map[string]error{"delete server s": refusal("InstanceDeleteFailed", 400)},
			does: does("delete server s"), says: "InstanceDeleteFailed"},
		"Nova gets its time": {given: given{knows(stuck), deletion(Deletion{ServerAsked: ago(89), ServerAskedLast: ago(89)})}, says: "Deleting"},
		"and is then asked again, with the same volumes": {
			given: given{knows(stuck), volumes(), deletion(Deletion{Volumes: []string{"v"}, ServerAsked: ago(90), ServerAskedLast: ago(90)})},
			does:  does("delete server s"), says: "Deleting", record: func(r *Record) { r.Deletion.ServerAskedLast = now }},
		"overdue": {given: given{knows(stuck), deletion(Deletion{ServerAsked: ago(300), ServerAskedLast: ago(30)})},
			says: "InstanceDeleteFailed: more than 5m0s ago, and still has it in state ACTIVE"},
		"a lost server is recorded before it is deleted": {given: given{attempts(1, sent(1, "server", 5)), servers(running)},
			says: "Deleting", record: adopts("s"), check: func(p Plan) bool { return p.RequeueNow }},
		"a create that may still land holds the end back": {given: given{attempts(1, sent(1, "server", 100))},
			says: "Deleting: Everything is deleted", check: func(p Plan) bool { return p.Cause.After == 20*time.Second }},
		"one that is found does not": {given: given{attempts(1, sent(1, "port/0", 5)), ports(port("p", 1))},
			does: does("delete port p"), record: settled, check: released},
		"a namesake that may yet take the ports keeps them": {
			given: given{attempts(0, sent(0, "server", 5)), ports(port("p", unstamped)), servers(vm("x", unstamped, cloud.StateBuild))}, says: "Deleting"},
		"a failed namesake is named once the ports are gone": {given: given{servers(vm("x", unstamped, cloud.StateError))}, does: leaves(stranger), check: released},
		"a namesake without ports is left":                   {given: given{servers(vm("x", unstamped, cloud.StateBuild))}, does: leaves(stranger), check: released},
	})
}

func TestDeletionsThatLeaveTheCloudAlone(t *testing.T) {
	const left = " Left in OpenStack, if they still exist: server vm s, port vm-0."
	running := knows(vm("s", 1, cloud.StateActive))
	testPlans(t, given{beingDeleted}, map[string]planCase{
		"nothing was made": {given: given{func(f *Facts) { f.Record.Location = cloud.Location{} }}, fails: map[string]error{"connect anywhere": outage}, check: released},
		"abandoned": {given: given{running, func(f *Facts) { f.Object.Abandoned = true }},
			does: does("warn: The machine was abandoned." + left), check: released},
		"orphaned": {given: given{running, func(f *Facts) { f.Object.Orphaned = true }}, check: released,
			does: does("warn: The Cluster was paused when it disappeared, so its machines may live on in another management cluster." + left)},
		"another machine's server": {given: given{knows(vm("s", 1, cloud.StateActive, func(s *cloud.Server) { s.Stamp.Owner = "other" }))},
			does: does("warn: The machine named a server that is not its own." + left), check: released},
	})
}
