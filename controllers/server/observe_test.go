package server

import (
	"strings"
	"testing"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestEveryNovaState(t *testing.T) {
	const serves = ""
	created := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		states            string
		age               time.Duration
		fresh, afterReady string
	}{
		{states: "ACTIVE", fresh: serves, afterReady: serves},
		{states: "MIGRATING PASSWORD VERIFY_RESIZE", fresh: api.InstanceNotReadyReason, afterReady: serves},
		{states: "BUILD", age: 14 * time.Minute, fresh: api.InstanceBuildingReason, afterReady: api.InstanceBuildingReason},
		{states: "BUILD", age: 15 * time.Minute, fresh: api.BuildOverdueReason, afterReady: api.BuildOverdueReason},
		{states: "ERROR", fresh: api.InstanceStateErrorReason, afterReady: api.InstanceStateErrorReason},
		{states: "DELETED SOFT_DELETED", fresh: api.InstanceDeletedReason, afterReady: api.InstanceDeletedReason},
		{states: "SHUTOFF PAUSED SUSPENDED SHELVED SHELVED_OFFLOADED RESCUE", fresh: api.InstanceStoppedReason, afterReady: api.InstanceStoppedReason},
		{states: "REBOOT HARD_REBOOT REBUILD RESIZE REVERT_RESIZE SOMETHING_NEW", fresh: api.InstanceNotReadyReason, afterReady: api.InstanceNotReadyReason},
		{states: "UNKNOWN", fresh: api.CloudUnavailableReason, afterReady: api.CloudUnavailableReason},
	} {
		for _, state := range strings.Fields(tc.states) {
			for hasBeenReady, want := range map[bool]string{false: tc.fresh, true: tc.afterReady} {
				why := judge(&cloud.Server{Status: state, Created: created}, &infrav1alpha1.OpenStackServerSpec{}, hasBeenReady, created.Add(tc.age), 15*time.Minute)
				if why == nil && want != serves || why != nil && (why.Reason != want || !strings.Contains(why.Message, state)) {
					t.Errorf("%s, ready before: %t: got %+v, want reason %q and the state by name", state, hasBeenReady, why, want)
				}
			}
		}
	}
}

func TestOnlyASpecWithAVNICTypeGetsTheHint(t *testing.T) {
	server := vm("s", 1, cloud.StateError, failedWith("Exceeded maximum number of retries. Exhausted all hosts available."))
	for vnicType, want := range map[string]bool{"": false, "normal": false, "direct": true} {
		spec := &infrav1alpha1.OpenStackServerSpec{Ports: []infrav1.PortOpts{{}}}
		if vnicType != "" {
			spec.Ports[0].VNICType = &vnicType
		}
		if why := judge(&server, spec, false, now, time.Minute); strings.Contains(why.Message, "vnicType") != want {
			t.Errorf("vnicType %q: %s", vnicType, why.Message)
		}
	}
}

func TestErrorWithoutAFaultIsNoVerdictAtFirst(t *testing.T) {
	for age, want := range map[int]string{2: api.InstanceBuildingReason, 10: api.InstanceStateErrorReason} {
		server := vm("s", 1, cloud.StateError, func(s *cloud.Server) { s.Updated = ago(age) })
		if why := judge(&server, &infrav1alpha1.OpenStackServerSpec{}, false, now, time.Minute); why.Reason != want {
			t.Errorf("after %d s: %s", age, why.Reason)
		}
	}
}

func TestActionBehindACause(t *testing.T) {
	for latestFirst, want := range map[string]string{"lock stop create": "stop", "shelveOffload shelve": "shelveOffload", "start stop": "", "create": ""} {
		var actions []api.Action
		for _, name := range strings.Fields(latestFirst) {
			actions = append(actions, api.Action{Action: name})
		}
		if got := actionBehind(api.InstanceStoppedReason, actions).Action; got != want {
			t.Errorf("%s: got %q, want %q", latestFirst, got, want)
		}
	}
}
