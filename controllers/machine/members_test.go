package machine_test

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestAMemberThatFailsWhenPutBackIsReplacedWithoutTheStatus(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{ControlPlane: true})
		w.Converge(time.Minute)
		// The world would otherwise take the loss of readiness for a false alarm.
		machine := w.Machine("a")
		w.Locked(func() { machine.Harmed = true })
		member := w.Knobs.Snapshot().Members[0]
		w.Must(pools.DeleteMember(w.Ctx, w.Project.LoadBalancer, member.PoolID, member.ID).Err)
		time.Sleep(5 * time.Second)
		w.Knobs.Configure(func(s *simulator.Settings) { s.FailMembers = true })
		w.Restart(world.Downtime)
		w.Within(15*time.Second, w.Expect("a", world.HasReason(api.LoadBalancerMemberErrorReason)))

		w.Knobs.Configure(func(s *simulator.Settings) { s.FailMembers = false })
		w.DropMachineStatus("a")

		w.Converge(2 * time.Minute)
	})
}

func TestADeletionGivesUpOnItsMemberOnce(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{ControlPlane: true})
		w.Converge(time.Minute)
		w.Knobs.Configure(func(s *simulator.Settings) { s.DeleteTime = time.Minute })
		w.Injector.Add(faults.Rule{Path: "/lbaas/", Do: faults.GatewayError(502)})
		w.DeleteMachine("a")
		time.Sleep(2*time.Minute + 10*time.Second)

		w.Restart(world.Downtime)

		w.Within(2*time.Minute, w.Expect("a", world.Never))
		if warnings := w.Warnings(api.LeftBehindEvent, "load balancer member"); len(warnings) != 1 {
			w.Problemf("the Warnings are %q", warnings)
		}
	})
}
