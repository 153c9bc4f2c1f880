package machine_test

import (
	"strings"
	"testing"

	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/world"
)

func TestAMachineTakesNineKubernetesWrites(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine(world.SweptMachine, world.Shape{})
		w.Converge(world.SweepLimit)
		var writes []memkube.Request
		w.Locked(func() {
			writes = world.Where(w.KubeRequests, func(r memkube.Request) bool { return r.Verb != "get" && strings.HasPrefix(r.Name, world.SweptMachine) })
		})
		if len(writes) != 9 {
			w.Problemf("%d writes: %v", len(writes), writes)
		}
	})
}
