package reconcile

import (
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/test/fixture"
)

func TestTheReadyRule(t *testing.T) {
	var (
		ready    *cause.Cause
		outage   = cause.New(api.CloudUnavailableReason, "Down")
		slow     = cause.New(api.CloudSlowReason, "Slow")
		stopped  = cause.New(api.InstanceStoppedReason, "Stopped")
		building = cause.New(api.InstanceBuildingReason, "Building")
		quota    = cause.New(api.QuotaExceededReason, "Full")
	)
	for name, c := range map[string]struct {
		phase       report.Phase
		before, now *cause.Cause
		want        string
	}{
		"an outage leaves True alone":            {report.Served, ready, outage, "True "},
		"a verdict does not":                     {report.Served, ready, stopped, "False InstanceStopped"},
		"an outage puts an old False in doubt":   {report.Served, stopped, outage, "Unknown CloudUnavailable"},
		"unless the server has never served":     {report.Existing, stopped, outage, "False InstanceStopped"},
		"it takes the place of a wait":           {report.Existing, building, outage, "False CloudUnavailable"},
		"and of a refusal":                       {report.Creating, quota, outage, "False CloudUnavailable"},
		"a deletion keeps nothing":               {report.Removing, ready, outage, "False CloudUnavailable"},
		"slowness leaves True alone":             {report.Served, ready, slow, "True "},
		"slowness hides no refusal":              {report.Creating, quota, slow, "False QuotaExceeded"},
		"slowness puts no verdict in doubt":      {report.Served, stopped, slow, "False InstanceStopped"},
		"slowness takes the place of a wait too": {report.Existing, building, slow, "False CloudSlow"},
	} {
		machine := fixture.Ready("m").Infra
		report.Set(machine, api.ReadyCondition, c.before)

		if c.now == slow {
			SetSlow(machine, c.phase, slow)
		} else {
			SetReady(machine, c.phase, c.now)
		}

		if after := report.Get(machine, api.ReadyCondition); string(after.Status)+" "+after.Reason != c.want {
			t.Errorf("%s: got %+v", name, after)
		}
	}
}
