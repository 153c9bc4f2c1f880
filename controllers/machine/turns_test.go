package machine_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

func TestControlPlanesTakeTurnsAtMembersThatFail(t *testing.T) {
	for name, c := range map[string]struct {
		// fail makes members fail, or work again.
		fail          func(w *world.World, fails bool)
		triesInAnHour int
	}{
		"in ERROR": {func(w *world.World, fails bool) {
			w.Knobs.Configure(func(s *simulator.Settings) { s.FailMembers = fails })
		}, 16},
		"refused": {func(w *world.World, fails bool) {
			w.Must(w.Project.SetQuota(w.Ctx, tenant.Members, map[bool]int{true: 0, false: tenant.Unlimited}[fails]))
		}, 361},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
				c.fail(w, true)
				w.CreateFleet("plane", 9, world.Shape{ControlPlane: true})
				w.Within(20*time.Minute, w.Expect("", world.HasReason(api.LoadBalancerMemberErrorReason)))
				start := time.Now()
				time.Sleep(time.Hour)
				tries := len(w.Injector.Requests().Since(start).Where(faults.LoadBalancer, http.MethodPost, ""))
				if tries == 0 || tries > c.triesInAnHour {
					w.Problemf("%d members were asked for in an hour, want 1 to %d", tries, c.triesInAnHour)
				}

				c.fail(w, false)
				w.Converge(8 * time.Minute)
			})
		})
	}
}
