package plan

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestLookUpsStayLazy(t *testing.T) {
	running := vm("s", 1, cloud.StateActive)
	inStatus := func(f *Facts) {
		f.Status = Status{InstanceID: "s", InstanceState: cloud.StateActive, Addresses: running.Addresses()}
	}
	for name, c := range map[string]struct {
		given given
		want  []string
	}{
		"a new machine": {nil, does("connect anywhere", "await the turn to retry", "resolve the spec", "find ports", "find servers",
			"read the wish for a group", "begin the build", "create port/0", "create the server", "read server new", "read the place in line")},
		"at rest": {given{whole(running), hasServed, inStatus}, does("connect", "read server s")},
		"a verdict is lowered only on Nova's own word": {given{whole(vm("s", 1, "SHUTOFF")), hasServed, inStatus},
			does("connect", "read server s", "read server s afresh")},
		"the start of a deletion": {given{whole(running), beingDeleted},
			does("connect", "read server s", "save the record, then delete server s", "delete server s", "watch the server go")},
		"its end": {given{serverIsGone, ports(port("p", 1)), beingDeleted},
			does("connect", "read server s", "find ports", "find servers", "save the record, then delete port p", "delete port p",
				"read the wish for a group")},
	} {
		_, got := follow(t, newFacts(c.given...), nil)
		if diff := cmp.Diff(slices.Concat(does("read the namesakes"), c.want), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNothingIsWrittenWithoutTheRecord(t *testing.T) {
	down := refusal("KubernetesError", 400)
	testPlans(t, nil, map[string]planCase{
		"no create": {fails: map[string]error{"begin the build": down}, says: "KubernetesError",
			record: func(r *Record) { r.Creates.Latest = 1 }},
		"no deletion": {given: given{beingDeleted, knows(vm("s", 1, cloud.StateActive))},
			fails: map[string]error{"save the record, then delete server s": down}, says: "KubernetesError"},
		"no finalizer beside a status that stock would panic on": {
			given: given{func(f *Facts) { f.Object.HasFinalizer, f.Object.StatusIsPartial = false, true }},
			says:  "Provisioning", check: func(p Plan) bool { return p.RequeueNow }},
	})
}

func TestALateCreateIsRecordedAgain(t *testing.T) {
	f := newFacts()
	for !f.done(CreatePort{}) {
		next := Next(f)
		f.Record = next.Record
		succeed(&f, next.Actions[0])
		f.Note(next.Actions[0], nil, nil)
	}
	f.Now = now.Add(recordLifetime + 1e9)

	next := Next(f)

	renewed := sent(1, serverTarget, -16)
	if next.Actions[0].String() != "save the record, then create the server" || !slices.Contains(next.Record.Creates.Unconfirmed, renewed) {
		t.Errorf("got %+v", next)
	}
}

func TestLocation(t *testing.T) {
	elsewhere := func(f *Facts) { f.Record.Location = cloud.Location{Project: "former"} }
	unknown := func(f *Facts) { f.Record.Location = cloud.Location{} }
	noNetwork, wrongProject := refusal("NetworkNotFound", 400), refusal("WrongProject", 400)
	testPlans(t, nil, map[string]planCase{
		"it may be corrected while nothing is made": {given: given{elsewhere}, says: "InstanceBuilding",
			does: does(`warn: The credentials now lead to project project in region "". Left in project former in region "", if they were made: server vm, port vm-0.`,
				"create port/0", "create the server"),
			record: all(built(1, "new"), func(r *Record) { r.Location = here })},
		"but not to a project without the network": {given: given{elsewhere},
			fails: map[string]error{"find the network": noNetwork, "connect": wrongProject}, says: "WrongProject"},
		"nor once a port is made":                {given: given{elsewhere, recordsPort("p")}, fails: map[string]error{"connect": wrongProject}, says: "WrongProject"},
		"stock's port may be in another project": {given: given{unknown, recordsPort("p")}, fails: map[string]error{"find the network": noNetwork}, says: "NetworkNotFound"},
		"stock's server is not called gone without proof": {given: given{unknown, serverIsGone}, says: "InstanceUnconfirmed",
			check: func(p Plan) bool { return p.Status.InstanceID == "" }},
		"and is with it": {given: given{unknown, serverIsGone, answers(ProveLocation{}, true)}, says: "InstanceDeleted",
			record: func(r *Record) { r.Location = here }, check: func(p Plan) bool { return p.Status.InstanceState == cloud.StateDeleted }},
	})
}
