package soak

import (
	"time"

	"pgregory.net/rapid"

	"github.com/capo-candor/candor/test/world"
)

// driftKinds has drift twice, since it needs a machine that is ready, and a rest in which the project's lists are read.
var driftKinds = []func(*rapid.T) deed{drawDrift, drawDrift, drawRest}

func drawDrift(t *rapid.T) deed {
	drift, pause := pick(t, world.Drifts...), pick(t, 0, 30*time.Second)
	return deedf(func(w *world.World) {
		time.Sleep(pause)
		for _, name := range machineNames {
			w.MakeDrift(name, drift)
		}
	}, "after %s, for each machine that is ready: %s", pause, drift.Name)
}

func drawRest(*rapid.T) deed {
	return deedf(func(*world.World) { time.Sleep(world.DriftLimit) }, "nothing happens for %s", world.DriftLimit)
}
