package plan

import (
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestEveryNovaState(t *testing.T) {
	const serves = ""
	for _, c := range []struct {
		states            string
		age               int
		fresh, afterReady string
	}{
		{states: "ACTIVE", fresh: serves, afterReady: serves},
		{states: "MIGRATING PASSWORD VERIFY_RESIZE", fresh: api.InstanceNotReadyReason, afterReady: serves},
		{states: "BUILD", age: 14 * 60, fresh: api.InstanceBuildingReason, afterReady: api.InstanceBuildingReason},
		{states: "BUILD", age: 15 * 60, fresh: api.BuildOverdueReason, afterReady: api.BuildOverdueReason},
		{states: "ERROR", fresh: api.InstanceStateErrorReason, afterReady: api.InstanceStateErrorReason},
		{states: "DELETED SOFT_DELETED", fresh: api.InstanceDeletedReason, afterReady: api.InstanceDeletedReason},
		{states: "SHUTOFF PAUSED SUSPENDED SHELVED SHELVED_OFFLOADED RESCUE", fresh: api.InstanceStoppedReason, afterReady: api.InstanceStoppedReason},
		{states: "REBOOT HARD_REBOOT REBUILD RESIZE REVERT_RESIZE SOMETHING_NEW", fresh: api.InstanceNotReadyReason, afterReady: api.InstanceNotReadyReason},
		{states: "UNKNOWN", fresh: api.CloudUnavailableReason, afterReady: api.CloudUnavailableReason},
	} {
		for state := range strings.FieldsSeq(c.states) {
			for served, want := range map[bool]string{false: c.fresh, true: c.afterReady} {
				f := newFacts(knows(cloud.Server{Status: state, Created: ago(c.age)}))
				f.Object.Served = served
				why := f.verdictOnServer()
				if why == nil && want != serves || why != nil && (why.Reason != want || !strings.Contains(why.Message, state)) {
					t.Errorf("%s, ready before: %t: got %+v, want reason %q and the state by name", state, served, why, want)
				}
			}
		}
	}
}

func TestOnlyASpecWithAVNICTypeGetsTheHint(t *testing.T) {
	server := vm("s", 1, cloud.StateError, failedWith("Exceeded maximum number of retries. Exhausted all hosts available."))
	for vnicType, want := range map[string]bool{"": false, "normal": false, "direct": true} {
		f := newFacts(knows(server))
		if vnicType != "" {
			f.Object.Spec.Ports[0].VNICType = &vnicType
		}
		if why := f.verdictOnServer(); strings.Contains(why.Message, "vnicType") != want {
			t.Errorf("vnicType %q: %s", vnicType, why.Message)
		}
	}
}

func TestWhatIsLearntOfAKnownServer(t *testing.T) {
	inErrorFor := func(seconds int) edit {
		return knows(vm("s", 1, cloud.StateError, func(s *cloud.Server) { s.Updated = ago(seconds) }))
	}
	wasActive := func(f *Facts) { f.Status = Status{InstanceID: "s", InstanceState: cloud.StateActive} }
	stillActive := func(p Plan) bool { return p.Status.InstanceID == "s" && p.Status.InstanceState == cloud.StateActive }
	noToken := func(f *Facts) { f.Record.Token = "" }
	testPlans(t, nil, map[string]planCase{
		"ERROR without a fault is no verdict at first": {given: given{inErrorFor(2)}, says: "InstanceBuilding"},
		"but is later":                 {given: given{inErrorFor(10)}, says: "InstanceStateError"},
		"an outage changes no state":   {given: given{serverIsGone, wasActive}, fails: map[string]error{"read server s": outage}, says: "CloudUnavailable", check: stillActive},
		"nor does a host that is down": {given: given{knows(vm("s", 1, "UNKNOWN")), wasActive}, says: "CloudUnavailable", check: stillActive},
		"an object that was made again takes the server's token": {given: given{noToken, whole(vm("s", 1, cloud.StateActive))},
			record: func(r *Record) { r.Token = token }},
		"stock's gets a new one": {given: given{noToken, whole(vm("s", unstamped, cloud.StateActive))}, record: func(r *Record) { r.Token = "new-token" }},
	})
}
