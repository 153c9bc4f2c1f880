package soak

import (
	"slices"

	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

// secondTry is a machine whose first build fails.
type secondTry struct {
	world.Shape
	fault string
}

func (s secondTry) Live(w *world.World) {
	if s.fault == world.BuildFault {
		w.RepeatBuilds()
	}
	w.FailBuilds(s.fault)
	w.CreateMachine(world.SweptMachine, s.Shape)
	w.Await(2*world.SweepLimit, func() []string {
		if w.Machine(world.SweptMachine) != nil && !slices.ContainsFunc(w.Knobs.Snapshot().ServerHistory, func(s simulator.Server) bool { return s.Fault != "" }) {
			return []string{"no build has failed"}
		}
		return nil
	})
	w.FailBuilds("")
	w.Converge(world.SweepLimit)
	w.TearDown(world.SweepLimit)
}
