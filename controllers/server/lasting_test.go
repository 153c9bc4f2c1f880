package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestMachinesWhoseVolumesFailTakeTurns(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.VolumeFault = "No valid backend was found." })
		for i := range 40 {
			w.CreateMachineWith(fmt.Sprint("node", i), world.Shape{}, func(spec *infrav1.OpenStackMachineSpec) {
				// They are of ten MachineDeployments.
				spec.RootVolume, spec.Tags = &infrav1.RootVolume{SizeGiB: 20}, []string{fmt.Sprint("group", i%10)}
			})
		}
		w.Within(time.Hour, w.Expect("", world.HasReason(api.VolumeCreateFailedReason)))

		secondHour := w.RequestsDuring(time.Hour)
		if made := len(secondHour.Where(faults.Volume, http.MethodPost, "")); made < 10 || made > 16 {
			w.Problemf("%d volumes in the second hour, want one in four minutes", made)
		}
		w.ExpectAtMost("requests in that hour", len(secondHour), 600)

		// A volume that somebody deletes is made again without a turn.
		w.Knobs.Configure(func(s *simulator.Settings) { s.VolumeFault = "" })
		for _, volume := range w.Knobs.Snapshot().Volumes {
			if volume.Name == "node39-root" {
				w.Must(volumes.Delete(w.Ctx, w.Project.Volume, volume.ID, nil).Err)
			}
		}
		w.Within(time.Minute, w.Expect("node39", world.IsReady))
		w.Within(6*time.Minute, w.Expect("", world.IsReady))
	})
}

func TestAMachineReplacesItsVolumesEverMoreSlowly(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.VolumeFault = "No valid backend was found." })
		w.CreateMachine("node", world.Shape{Rich: true})
		tries := func(period time.Duration) int {
			return len(w.RequestsDuring(period).Where(faults.Volume, http.MethodPost, "")) / 2
		}
		if early := tries(3 * time.Minute); early < 3 {
			w.Problemf("only %d tries in the first minutes", early)
		}
		time.Sleep(20 * time.Minute)
		w.ExpectAtMost("tries in an hour", tries(time.Hour), 15)

		w.Knobs.Configure(func(s *simulator.Settings) { s.VolumeFault = "" })
		w.Converge(5 * time.Minute)
	})
}

// takeCellDown builds the machines "lost" in a cell that then goes down, and "sound" in another.
func takeCellDown(w *world.World, lost int) {
	w.CreateFleet("lost", lost, world.Shape{})
	w.CreateFleet("sound", 3, world.Shape{})
	w.Await(5*time.Minute, w.Expect("", world.IsReady))
	var ids []string
	for _, vm := range w.Knobs.Snapshot().Servers {
		if strings.HasPrefix(vm.Name, "lost") {
			ids = append(ids, vm.ID)
		}
	}
	w.Knobs.Configure(func(s *simulator.Settings) { s.CellTimeout = time.Minute })
	w.Knobs.SetCellDown(ids...)
}

func getsOfServers(requests faults.Requests) int {
	return len(requests.Where(faults.Compute, http.MethodGet, "/servers/[0-9a-f-]{36}$"))
}

// expectOthersUnhindered builds a control plane, and stops a server.
func expectOthersUnhindered(w *world.World, round int) {
	plane := fmt.Sprint("plane", round)
	w.CreateMachine(plane, world.Shape{ControlPlane: true})
	w.Within(15*time.Second, w.Expect(plane, world.IsReady))
	stopped := w.Machine(fmt.Sprint("sound", round))
	w.ActOnServer(stopped, *world.VmOf(stopped.Latest, w.Knobs.Snapshot()), "stop")
	w.Within(35*time.Second, func() []string { return expectOf(w, stopped, api.InstanceStoppedReason) })
}

func TestACellThatIsDownIsNamedAndHoldsUpNobody(t *testing.T) {
	for _, lost := range []int{1, 120} {
		t.Run(fmt.Sprint(lost), func(t *testing.T) {
			t.Parallel()
			world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
				takeCellDown(w, lost)
				for down := time.Now(); getsOfServers(w.Injector.Requests().Since(down)) == 0; {
					time.Sleep(time.Second)
				}
				named := w.Expect("lost", func(m *infrav1.OpenStackMachine) bool {
					return world.IsReady(m) && cannotAsk(api.CloudUnavailableReason, "cell that holds the server is down")(m)
				})
				expectOthersUnhindered(w, 0)
				w.Within(0, named)
				w.ExpectAtMost("GETs of servers", getsOfServers(w.RequestsDuring(20*time.Minute)), 0)

				w.Restart(0)
				expectOthersUnhindered(w, 1)
				w.Within(0, named)

				w.Knobs.SetCellDown()
				w.Within(35*time.Second, w.Expect("lost", isWell))
			})
		})
	}
}

// Before microversion 2.69, nothing tells which servers are in the cell.
func TestServersThatCannotBeReadTakeTurns(t *testing.T) {
	t.Parallel()
	oldNova := world.BriskCloud
	oldNova.MaxMicroversion = "2.65"
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: oldNova}, func(w *world.World) {
		takeCellDown(w, 90)
		time.Sleep(3 * time.Minute)
		expectOthersUnhindered(w, 0)
		w.Within(0, w.Expect("lost", func(m *infrav1.OpenStackMachine) bool {
			return world.IsReady(m) && conditions.IsFalse(m, api.CloudReachableCondition)
		}))

		w.Knobs.Configure(func(s *simulator.Settings) { s.CellTimeout = 0 })
		time.Sleep(20 * time.Minute)
		w.ExpectAtMost("GETs in five minutes", getsOfServers(w.RequestsDuring(5*time.Minute)), 31)

		w.Knobs.SetCellDown()
		w.Within(35*time.Second, w.Expect("lost", isWell))
	})
}
