package report

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/record"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

func drain(recorder *record.FakeRecorder) (events []string) {
	for len(recorder.Events) > 0 {
		events = append(events, strings.Join(strings.Fields(<-recorder.Events)[:2], " "))
	}
	return events
}

func TestOneWarningPerCauseAndOneRecovery(t *testing.T) {
	recorder := record.NewFakeRecorder(100)
	announcer, state := NewEventRecorder(recorder), &EventState{}
	quota, outage := cause.New(api.QuotaExceededReason, "full"), cause.New(api.CloudUnavailableReason, "503")
	var stored *cause.Cause
	for _, now := range []*cause.Cause{cause.Provisioning(), quota, quota, outage, quota, outage, cause.Provisioning(), nil, quota} {
		announcer.Change(&infrav1.OpenStackMachine{}, false, state, stored, now)
		if stored = now; now != nil && now.Entry().Kind == cause.Progress {
			stored = nil
		}
	}
	want := []string{"Warning QuotaExceeded", "Warning CloudUnavailable", "Normal Recovered", "Warning QuotaExceeded"}
	if got := drain(recorder); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOutageOfAThousandMachinesIsNoStorm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := record.NewFakeRecorder(2000)
		announcer, state, outage := NewEventRecorder(recorder), make([]EventState, 1000), cause.New(api.CloudUnavailableReason, "503")
		for _, change := range [][2]*cause.Cause{{nil, outage}, {outage, nil}} {
			for i := range state {
				announcer.Change(&infrav1.OpenStackMachine{}, false, &state[i], change[0], change[1])
			}
			if got := drain(recorder); len(got) != outageBurst {
				t.Errorf("%d Events, want %d", len(got), outageBurst)
			}
		}
	})
}

func TestTransitionTimeFollowsTheReasonNotTheMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine, start := &infrav1.OpenStackMachine{}, time.Now()
		for _, step := range []struct {
			why   *cause.Cause
			since time.Duration
		}{
			{cause.New(api.QuotaExceededReason, "19 of 20"), 0},
			{cause.New(api.QuotaExceededReason, "20 of 20"), 0},
			{cause.New(api.ImageNotFoundReason, "gone"), 2 * time.Minute},
		} {
			Set(machine, api.ReadyCondition, step.why)
			if got := Get(machine, api.ReadyCondition); got.Message != step.why.Message || got.LastTransitionTime.Sub(start) != step.since {
				t.Errorf("got %+v, want %q since %s", got, step.why.Message, step.since)
			}
			time.Sleep(time.Minute)
		}
	})
}
