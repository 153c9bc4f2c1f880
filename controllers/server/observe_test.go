package server

import (
	"strings"
	"testing"
	"time"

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
				why := judge(&cloud.Server{Status: state, Created: created}, hasBeenReady, created.Add(tc.age), 15*time.Minute)
				if why == nil && want != serves || why != nil && (why.Reason != want || !strings.Contains(why.Message, state)) {
					t.Errorf("%s, ready before: %t: got %+v, want reason %q and the state by name", state, hasBeenReady, why, want)
				}
			}
		}
	}
}
