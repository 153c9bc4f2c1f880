package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// Stock records a server only in status. If its build fails, the server has neither a stamp nor a port.
func TestStocksFailedBuildIsNamedAfterItsRecordIsLost(t *testing.T) {
	t.Parallel()
	for name, stockBuilds := range map[string]func(*world.World){
		"after a failed build": func(w *world.World) {
			w.RepeatBuilds()
			w.CreateMachine("a", world.Shape{})
			w.RollBackAfter(12 * time.Second)
		},
		"after a wait for quota": func(w *world.World) {
			w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 0))
			w.CreateMachine("a", world.Shape{})
			w.Within(10*time.Second, w.Expect("a", world.HasReason(api.QuotaExceededReason)))
			w.Restart(world.Downtime)
			w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, tenant.Unlimited))
			ports := world.Where(w.Knobs.Snapshot().Ports, func(p simulator.Port) bool { return p.Name == "a-0" })
			_, err := w.CreateVM(servers.CreateOpts{Name: "a"}, ports[0].ID)
			w.Must(err)
		},
	} {
		conflict := func(w *world.World) simulator.Server {
			w.FailBuilds(world.BuildFault)
			stockBuilds(w)
			creates := len(serverCreates(w))
			w.DropServerStatus("a")
			time.Sleep(world.Downtime + time.Millisecond)
			w.Restart(time.Minute)
			w.Within(10*time.Minute, w.Expect("a", world.HasReason(api.NameConflictReason)))
			w.ExpectAtMost("creates beside stock's server", len(serverCreates(w))-creates, 0)
			w.FailBuilds("")
			return w.Knobs.Snapshot().Servers[0]
		}
		t.Run(name+", the machine recovers once the server is deleted", func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				stocks := conflict(w)
				w.ActOnServer(w.Machine("a"), stocks, "delete")
				w.Within(2*time.Minute, w.Expect("a", world.IsReady))
				w.TearDown(world.SweepLimit)
			})
		})
		t.Run(name+", the machine's deletion warns of the server", func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				stocks := conflict(w)
				w.TearDown(world.SweepLimit)
				if len(w.Warnings(api.LeftBehindEvent, stocks.ID)) != 1 {
					w.Problemf("no single Warning names server %s", stocks.ID)
				}
			})
		})
	}
}

// Without a status, stock does not know of the failed build that the annotations still name.
func TestWhatStockBuildsInPlaceOfAFailedBuildKeepsItsID(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.RepeatBuilds()
		w.FailBuilds(world.BuildFault)
		w.Knobs.Configure(func(s *simulator.Settings) { s.DeleteTime = 10 * time.Second })
		w.CreateMachine("a", world.Shape{})
		w.Within(10*time.Second, w.Expect("a", world.HasReason(api.InstanceStateErrorReason)))
		// The outage keeps Candor from seeing the server go.
		w.Injector.Add(faults.Rule{Service: faults.Compute, Method: http.MethodGet, Do: faults.Break()})
		w.FailBuilds("")
		w.DropServerStatus("a")

		// Stock resolves the spec in one reconcile, and asks for the server in the next.
		w.RollBackAfter(10 * time.Second)
		w.RollBackAfter(10 * time.Second)
		if built := len(w.Knobs.Snapshot().ServerHistory); built != 2 {
			w.Problemf("%d servers were built", built)
		}
		w.Injector.RemoveRules()

		w.Converge(2 * time.Minute)
		w.TearDown(world.SweepLimit)
	})
}
