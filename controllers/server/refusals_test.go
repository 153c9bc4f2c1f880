package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

func TestVolumesThatAFullGroupLeavesReserved(t *testing.T) {
	t.Parallel()
	recovers := func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.ServerGroupMembers, 1))
		w.Converge(time.Minute)
		w.ExpectAtMost("requests for a volume", len(w.Injector.Requests().Where(faults.Volume, http.MethodPost, "/volumes$")), 2)
		w.TearDown(time.Minute)
	}
	for name, c := range map[string]struct{ before, after func(*world.World) }{
		"recovers": {func(*world.World) {}, recovers},
		"deletes":  {func(*world.World) {}, func(w *world.World) { w.TearDown(time.Minute) }},
		"the refusal is lost": {func(w *world.World) {
			w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: faults.LoseAnswer(faults.Break())})
		}, recovers},
		"an adopted volume is released and stays": {func(w *world.World) { makeDataVolume(w, volumes.CreateOpts{}) }, func(w *world.World) {
			w.DeleteMachine("m")
			w.Within(time.Minute, w.Expect("m", world.Never))
			if left := w.Knobs.Snapshot().Volumes; len(left) != 1 || left[0].Status != "available" {
				w.Problemf("the volumes are %v", left)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				c.before(w)
				w.CreateInFullGroup()

				w.Within(10*time.Minute, w.Expect("m", world.SaysThat(api.QuotaExceededReason, "serverGroup")))

				if w.Reasons()[api.NameConflictReason] {
					w.Problemf("the machine has said NameConflict")
				}
				c.after(w)
			})
		})
	}
}

func TestSubnetFilterThatNeutronRejects(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachineWith("a", world.Shape{}, func(spec *infrav1.OpenStackMachineSpec) {
			subnet := &infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{CIDR: "10.9.0.0/33"}}
			spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: &w.Project.Net.ID}, FixedIPs: []infrav1.FixedIP{{Subnet: subnet}}}}
		})

		w.Within(time.Minute, w.Expect("a", world.SaysThat(api.LookupRejectedReason, "cidr: 10.9.0.0/33")))
	})
}
