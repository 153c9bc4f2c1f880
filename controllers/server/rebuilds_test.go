package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

func count(w *world.World, holds func(*infrav1.OpenStackMachine) bool) int {
	return len(world.Where(w.LiveMachines(), func(m world.Machine) bool { return holds(m.Latest) }))
}

func serverCreates(w *world.World) faults.Requests {
	return w.Injector.Requests().Where(faults.Compute, http.MethodPost, "/servers$")
}

func TestFiftyMachinesWithQuotaForThree(t *testing.T) {
	t.Parallel()
	for _, s := range []world.Shape{{}, {Rich: true}} {
		t.Run(s.String(), func(t *testing.T) {
			slowScheduler := world.BriskCloud
			slowScheduler.ScheduleTime = 4 * time.Second
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: slowScheduler}, func(w *world.World) {
				w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 3))
				w.CreateFleet("node", 50, s)
				time.Sleep(2 * time.Minute)
				cloud, settled := w.Knobs.Snapshot(), time.Now()
				if accepted := len(cloud.ServerHistory); accepted < 10 {
					w.Problemf("Nova accepted only %d servers, so there was no race", accepted)
				}
				time.Sleep(10 * time.Minute)
				if ready, waiting := count(w, world.IsReady), count(w, world.HasReason(api.QuotaExceededReason)); ready != 3 || waiting != 47 || len(cloud.Servers) != 3 {
					w.Problemf("%d are ready and %d wait for quota, with %d servers", ready, waiting, len(cloud.Servers))
				}
				w.ExpectAtMost("creates in 10 minutes of waiting", len(serverCreates(w).Since(settled)), 100)

				w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 50))

				w.Within(100*time.Second, w.Expect("node", world.IsReady))
				w.ExpectAtMost("builds that failed after the raise", len(w.Knobs.Snapshot().ServerHistory)-len(cloud.ServerHistory)-47, 0)
				w.TearDown(world.SweepLimit)
			})
		})
	}
}

func TestAFewMachinesProbeForCapacity(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.RepeatBuilds()
		w.FailBuilds(world.NoHost)
		w.CreateFleet("node", 30, world.Shape{})
		w.Within(30*time.Second, w.Expect("node", world.HasReason(api.NoValidHostReason)))
		since := len(w.Recorder.History().Machines)
		time.Sleep(time.Hour)

		tries := map[string][]time.Time{}
		for _, create := range serverCreates(w) {
			tries[create.Name] = append(tries[create.Name], create.Time)
		}
		var pauses []string
		for _, times := range tries {
			if len(times) > 1 {
				var each []time.Duration
				for i := range 7 {
					// Each pause begins when the build has failed.
					each = append(each, times[i+1].Sub(times[i]).Truncate(30*time.Second))
				}
				pauses = append(pauses, fmt.Sprint(each))
			}
		}
		if want := slices.Repeat([]string{"[30s 1m0s 2m0s 4m0s 8m0s 10m0s 10m0s]"}, 3); !slices.Equal(pauses, want) {
			w.Problemf("the pauses are %v, not %v", pauses, want)
		}
		for _, v := range w.Recorder.History().Machines[since:] {
			if !world.HasReason(api.NoValidHostReason)(v.Object) {
				w.Problemf("%s said %s meanwhile", v.Object.Name, world.Says(v.Object))
			}
		}
		w.ExpectAtMost("Warnings", len(w.Warnings(api.NoValidHostReason, "")), 30)

		w.FailBuilds("")

		w.Within(11*time.Minute, w.Expect("node", world.IsReady))
		w.TearDown(world.SweepLimit)
	})
}

func TestServerThatRanOrVanishedIsNeverBuiltAgain(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("ran", world.Shape{})
		w.Converge(time.Minute)
		w.FailBuilds(world.BuildFault)
		w.CreateMachine("vanished", world.Shape{})
		w.Converge(time.Minute)
		vms := w.Knobs.Snapshot().Servers
		w.Locked(func() { w.Machines[0].Harmed = true })
		w.Must(w.Knobs.SetServerStatus(vms[0].ID, "ERROR"))
		w.ActOnServer(w.Machine("vanished"), vms[1], "delete")
		time.Sleep(time.Minute)

		w.RepeatBuilds()

		w.Within(time.Hour, w.Expect("ran", world.HasReason(api.InstanceStateErrorReason)))
		w.Within(0, w.Expect("vanished", world.HasReason(api.InstanceDeletedReason)))
		w.ExpectAtMost("creates", len(serverCreates(w)), 2)
		w.ExpectAtMost("deletions", len(w.Injector.Requests().Where(faults.Compute, http.MethodDelete, "")), 0)
	})
}
