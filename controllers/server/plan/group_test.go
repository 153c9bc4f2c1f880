package plan

import (
	"net/http"
	"slices"
	"testing"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/resolve"
)

const groupToken = "group-token"

func wishes(policy string) edit {
	return answers(ReadGroupWish{}, resolve.OwnGroup{Name: "workers", Policy: policy, Stamp: cloud.Stamp{Owner: groupToken}})
}

func group(id, policy string, members ...string) cloud.ServerGroup {
	return cloud.ServerGroup{ID: id, Name: cloud.Stamp{Owner: groupToken}.AppendTo("workers"), Policies: []string{policy}, Members: members}
}

func groups(all ...cloud.ServerGroup) edit {
	return func(f *Facts) {
		answers(FindGroups{}, all)(f)
		answers(FindGroups{AsFirst: true}, all)(f)
	}
}

func place(p Place) edit {
	return func(f *Facts) {
		answers(JoinLine{}, p)(f)
		answers(ReadPlace{}, p)(f)
	}
}

func recordsGroup(r *Record) { r.Creates.Group.Token = groupToken }

func inItsRecord(f *Facts) { recordsGroup(&f.Record) }

func isOutside(f *Facts) { f.Record.Creates.Group = creates.Group{Token: groupToken, Outside: true} }

var (
	firstInLine = place(Place{Joined: now, IsFirst: true})
	laterInLine = place(Place{Joined: now})
	hard, soft  = cloud.AntiAffinity, cloud.SoftAntiAffinity
)

func TestBuildingInAGroup(t *testing.T) {
	novaForbids := func(words string) error {
		return &cause.Failure{Call: cause.Call{Service: cause.Nova, What: "it"}, Status: http.StatusForbidden, Key: "forbidden", Words: words}
	}
	groupIsFull := map[string]error{"create the server": novaForbids("Quota exceeded, too many servers in group")}
	noMoreGroups := map[string]error{"create the server group": novaForbids("Quota exceeded, too many server groups.")}
	tried := func(r *Record) { r.Creates.Latest = 2 }
	outside := func(r *Record) { r.Creates.Group.Outside = true }
	joined := all(built(2, "p"), recordsGroup)
	const warning = "warn: it is built outside the group"

	testPlans(t, given{attempts(1), ports(port("p", 1)), recordsPort("p"), wishes(hard), firstInLine}, map[string]planCase{
		"the first makes it":  {does: does("create the server group", "create the server"), says: "InstanceBuilding", record: joined},
		"the next joins it":   {given: given{groups(group("g", hard, "x"))}, does: does("create the server"), says: "InstanceBuilding", record: joined},
		"others wait in line": {given: given{laterInLine}, says: "WaitingForPlacement", record: recordsGroup},
		"a stranger's of that name is left alone": {given: given{groups(cloud.ServerGroup{ID: "g", Name: "workers", Policies: []string{hard}})},
			does: does("create the server group", "create the server"), says: "InstanceBuilding", record: joined},
		"an empty one is replaced while a peer may be deleting it": {given: given{groups(group("g", hard)), answers(CountPeers{}, Peers{Deleting: 1})},
			fails: map[string]error{"delete server group g": lostAnswer},
			does:  does("delete server group g", "create the server group", "create the server"), says: "InstanceBuilding", record: joined},
		"an empty duplicate goes": {given: given{groups(group("a", hard), group("b", hard, "x"), group("c", soft))},
			does: does("delete server group a", "create the server"), says: "InstanceBuilding", record: joined},
		"its create is on record before it is sent": {fails: map[string]error{"save the record, then create the server group": refusal("KubernetesError", 400)},
			says: "KubernetesError", record: all(tried, recordsGroup, unconfirmed(sent(2, groupTarget, 0)))},
		"a lost answer stays unconfirmed": {fails: map[string]error{"create the server group": lostAnswer},
			does: does("create the server group"), says: "CloudUnavailable", record: all(tried, recordsGroup, unconfirmed(sent(2, groupTarget, 0)))},
		"a hard machine waits for room in its group": {given: given{groups(group("g", hard, "x"))}, fails: groupIsFull,
			does: does("create the server"), says: "QuotaExceeded", record: all(tried, recordsGroup)},
		"and for room for a group": {fails: noMoreGroups, does: does("create the server group"), says: "QuotaExceeded", record: all(tried, recordsGroup)},
		"a soft one gives up a full group": {given: given{wishes(soft), groups(group("g", soft, "x"))}, fails: groupIsFull,
			does: does("create the server", warning), says: "Provisioning", record: all(tried, recordsGroup, outside), check: func(p Plan) bool { return p.RequeueNow }},
		"and one that it cannot make": {given: given{wishes(soft)}, fails: noMoreGroups,
			does: does("create the server group", warning), says: "Provisioning", record: all(tried, recordsGroup, outside)},
		"it then waits in no line": {given: given{wishes(soft), laterInLine, isOutside},
			does: does("create the server"), says: "InstanceBuilding", record: joined},
	})
}

func TestALateGroup(t *testing.T) {
	lost := attempts(1, sent(1, groupTarget, 600))
	testPlans(t, given{whole(vm("s", 1, cloud.StateActive)), lost, inItsRecord, firstInLine, groups(group("late", hard), group("g", hard, "s"))}, map[string]planCase{
		"is deleted":            {does: does("delete server group late"), record: settled},
		"or is looked at again": {fails: map[string]error{"delete server group late": outage}, does: does("delete server group late")},
	})
}

func TestWhoLeavesTheLine(t *testing.T) {
	building := knows(vm("s", 1, cloud.StateBuild))
	for name, c := range map[string]struct {
		given  given
		fails  map[string]error
		leaves bool
	}{
		"one that waits":            {given: given{laterInLine}},
		"one that is being built":   {given: given{firstInLine, building}},
		"one that has taken long":   {given: given{place(Place{Joined: now.Add(-linePatience), IsFirst: true}), building}, leaves: true},
		"one that runs":             {given: given{firstInLine, whole(vm("s", 1, cloud.StateActive))}, leaves: true},
		"one that has a problem":    {given: given{firstInLine}, fails: map[string]error{"resolve the spec": outage}, leaves: true},
		"one that is built outside": {given: given{firstInLine, building, isOutside}, leaves: true},
		"one that is being deleted": {given: given{firstInLine, building, beingDeleted}, leaves: true},
	} {
		_, actions := follow(t, newFacts(append(c.given, wishes(hard), inItsRecord)...), c.fails)
		if slices.Contains(actions, LeaveLine{}.String()) != c.leaves {
			t.Errorf("%s: %q", name, actions)
		}
	}
}

func TestAPlaceGoesWithAnAnnotationThatWasNeverRecorded(t *testing.T) {
	if _, actions := follow(t, newFacts(firstInLine), nil); !slices.Contains(actions, LeaveLine{}.String()) {
		t.Errorf("the actions are %q", actions)
	}
}

func TestDeletingAGroup(t *testing.T) {
	released := func(p Plan) bool { return p.Released }
	refused := map[string]error{"delete server group g": refusal("InstanceDeleteFailed", http.StatusConflict)}
	peers := func(p Peers) edit { return answers(CountPeers{}, p) }

	testPlans(t, given{beingDeleted, serverIsGone, inItsRecord, firstInLine, groups(group("g", hard))}, map[string]planCase{
		"the last deletes it":   {does: does("delete server group g"), check: released},
		"by the annotation too": {given: given{func(f *Facts) { f.Record.Creates.Group.Token = "" }, wishes(soft)}, does: does("delete server group g"), check: released},
		"not while another is first": {given: given{laterInLine}, says: "Deleting",
			record: func(r *Record) { r.Deletion.CleanupBegan = now }},
		"nor once a server has joined": {given: given{answers(FindGroups{AsFirst: true}, []cloud.ServerGroup{group("g", hard, "x")})}, check: released},
		"a member that is gone does not count": {given: given{groups(group("g", hard, "s")), answers(AskIfGone{ID: "s"}, true)},
			does: does("delete server group g"), check: released},
		"a peer's server keeps it": {given: given{groups(group("g", hard, "x")), peers(Peers{Deleting: 1})}, check: released},
		"a stranger's is named": {given: given{groups(group("g", hard, "x"))},
			does: does("warn: Left in OpenStack: server group g, since it is used by server x."), check: released},
		"after the grace, a peer repeats it": {given: given{deletion(Deletion{CleanupBegan: ago(600)}), peers(Peers{Staying: 1})}, fails: refused, does: does("delete server group g"), check: released},
		"one that never joined needs no list": {given: given{isOutside}, check: released,
			fails: map[string]error{"find server groups": refusal("", http.StatusForbidden)}},
		"a refusal outlasts the grace": {given: given{deletion(Deletion{CleanupBegan: ago(600)})}, fails: refused, check: released,
			does: does("delete server group g", "warn: Left in OpenStack: the server group with candor-owner=group-token in its name, if it exists (Neutron refused it: No.).")},
	})
}
