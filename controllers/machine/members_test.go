package machine_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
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
		w.AllowDrift("a")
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

func TestALateMemberIsDeletedThoughOctaviaIsBusyAtFirst(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		landLate := w.LandAfter(30*time.Second, faults.Break())
		deleteMeanwhile := func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
			w.DeleteMachine("a")
			return landLate(ctx, forward)
		}
		busy := faults.Answer(http.StatusConflict, `{"faultcode": "Client", "faultstring": "Load Balancer lb is immutable and cannot be updated."}`)
		w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/members$", Times: 1, Do: deleteMeanwhile})
		refusal := w.Injector.Add(faults.Rule{Method: http.MethodDelete, Path: "/members/", Times: 1, Do: busy})

		w.CreateMachine("a", world.Shape{ControlPlane: true})
		time.Sleep(10 * time.Minute)

		if left := w.Knobs.Snapshot().Members; refusal.Hits() != 1 || len(left) != 0 {
			w.Problemf("after %d refusals, %d members are left", refusal.Hits(), len(left))
		}
		var made []memkube.Request
		w.Locked(func() {
			made = world.Where(w.KubeRequests, func(r memkube.Request) bool { return r.Verb == "create" && r.Kind == "OpenStackServer" })
		})
		w.ExpectAtMost("creates of the OpenStackServer", len(made), 1)
		w.TearDown(time.Minute)
	})
}
