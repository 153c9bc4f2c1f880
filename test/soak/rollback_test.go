package soak

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// Stock records a server only in status. If its build fails, the server has neither a stamp nor a port.
func TestStocksFailedBuildIsNamedAfterItsRecordIsLost(t *testing.T) {
	t.Parallel()
	for name, stockBuilds := range map[string]func(*world){
		"after a failed build": func(w *world) {
			w.repeatBuilds()
			w.createMachine("a", shape{})
			w.rollBackAfter(12 * time.Second)
		},
		"after a wait for quota": func(w *world) {
			w.must(w.project.SetQuota(w.ctx, tenant.Instances, 0))
			w.createMachine("a", shape{})
			w.within(10*time.Second, w.expect("a", hasReason(api.QuotaExceededReason)))
			w.restart(downtime)
			w.must(w.project.SetQuota(w.ctx, tenant.Instances, tenant.Unlimited))
			ports := where(w.knobs.Snapshot().Ports, func(p simulator.Port) bool { return p.Name == "a-0" })
			_, err := w.createVM(servers.CreateOpts{Name: "a"}, ports[0].ID)
			w.must(err)
		},
	} {
		conflict := func(w *world) simulator.Server {
			w.failBuilds(buildFault)
			stockBuilds(w)
			creates := len(w.serverCreates())
			w.dropServerStatus("a")
			time.Sleep(downtime + time.Millisecond)
			w.restart(time.Minute)
			w.within(10*time.Minute, w.expect("a", hasReason(api.NameConflictReason)))
			w.expectAtMost("creates beside stock's server", len(w.serverCreates())-creates, 0)
			w.failBuilds("")
			return w.knobs.Snapshot().Servers[0]
		}
		t.Run(name+", the machine recovers once the server is deleted", func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				stocks := conflict(w)
				w.actOnServer(w.machine("a"), stocks, "delete")
				w.within(2*time.Minute, w.expect("a", isReady))
				w.tearDown(sweepLimit)
			})
		})
		t.Run(name+", the machine's deletion warns of the server", func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				stocks := conflict(w)
				w.tearDown(sweepLimit)
				if len(w.warnings(api.LeftBehindEvent, stocks.ID)) != 1 {
					w.problemf("no single Warning names server %s", stocks.ID)
				}
			})
		})
	}
}
