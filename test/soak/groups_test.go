package soak

import (
	"net/http"

	"pgregory.net/rapid"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// groupKinds are the deeds that have machines share a server group.
var groupKinds = []func(*rapid.T) deed{drawGroupedMachine, drawGroupedFleet, drawGroupQuota, drawGroupedRollback}

var groupQuotas = []option[tenant.Quota]{{"server groups", tenant.ServerGroups}, {"a server group's members", tenant.ServerGroupMembers}}

func drawGroupedShape(t *rapid.T) world.Shape {
	return world.Shape{
		ControlPlane: pick(t, false, false, true), Rich: pick(t, false, false, true), AntiAffinity: pick(t, api.SoftAntiAffinity, api.HardAntiAffinity),
	}
}

func drawGroupedMachine(t *rapid.T) deed {
	name, s := pick(t, machineNames...), drawGroupedShape(t)
	return deedf(func(w *world.World) { w.CreateMachine(name, s) }, "create %s, a %s", name, s)
}

func drawGroupedFleet(t *rapid.T) deed {
	s := drawGroupedShape(t)
	fault := drawRule(t, faults.Rule{Method: pick(t, http.MethodPost, http.MethodPost, http.MethodDelete, http.MethodGet), Path: "/os-server-groups"}, 0)
	return deedf(func(w *world.World) {
		fault.do(w)
		for _, name := range machineNames {
			w.CreateMachine(name, s)
		}
	}, "create all machines at once, each a %s, with %s", s, fault.what)
}

func drawGroupQuota(t *rapid.T) deed {
	quota, limit, machine := pick(t, groupQuotas...), pick(t, 0, 1, 2, tenant.Unlimited), drawGroupedMachine(t)
	return deedf(func(w *world.World) {
		_ = w.Project.SetQuota(w.Ctx, quota.value, limit) // Nova refuses a limit below what is in use.
		machine.do(w)
	}, "the quota of %s is %d; %s", quota.name, limit, machine.what)
}

// drawGroupedRollback has stock build a machine whose group Candor has made.
func drawGroupedRollback(t *rapid.T) deed {
	return drawRepeatedFailureOf(t, world.Shape{AntiAffinity: pick(t, api.SoftAntiAffinity, api.HardAntiAffinity)})
}
