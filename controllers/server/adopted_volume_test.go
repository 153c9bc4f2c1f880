package server_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

const (
	lateQuotaFault        = "Quota exceeded for instances: Requested 1, but already used 3 of 2 instances"
	stocksDataDescription = "Additional block device for m"
)

// makeDataVolume makes the volume that the rich machine "m" will find by its name.
func makeDataVolume(w *world.World, opts volumes.CreateOpts) string {
	opts.Name, opts.Size = "m-data", 5
	volume, err := volumes.Create(w.Ctx, w.Project.Volume, opts, nil).Extract()
	w.Must(err)
	time.Sleep(time.Minute)
	return volume.ID
}

func expectOnlyVolume(w *world.World, id string) {
	if left := w.Knobs.Snapshot().Volumes; len(left) != 1 || left[0].ID != id {
		w.Problemf("the volumes are %v, not %s alone", left, id)
	}
}

func TestAdoptedVolumeSurvivesAFailedBuild(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]volumes.CreateOpts{
		"made by hand":                   {},
		"kept from a machine of stock's": {Description: stocksDataDescription},
		"restored with an old stamp":     {Description: stocksDataDescription, Metadata: map[string]string{"src_backup_id": "b", api.OwnerStampKey: "earlier"}},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				data := makeDataVolume(w, opts)
				w.FailBuilds(lateQuotaFault)
				w.CreateMachine("m", world.Shape{Rich: true})
				w.Within(time.Minute, w.Expect("m", world.HasReason(api.QuotaExceededReason)))

				w.FailBuilds("")

				w.Converge(2 * time.Minute)
				if vm := w.Knobs.Snapshot().Servers[0]; !slices.Contains(vm.VolumeIDs, data) {
					w.Problemf("the server has the volumes %v, and not %s", vm.VolumeIDs, data)
				}
				w.DeleteMachine("m")
				w.Within(time.Minute, w.Expect("m", world.Never))
				expectOnlyVolume(w, data)
				if len(w.Warnings(api.LeftBehindEvent, data)) != 1 {
					w.Problemf("no single Warning names the volume")
				}
			})
		})
	}
}

func TestAdoptedVolumeInErrorIsNotReplaced(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		data := makeDataVolume(w, volumes.CreateOpts{})
		w.Must(w.Knobs.SetVolumeStatus(data, "error"))
		w.CreateMachine("m", world.Shape{Rich: true})

		w.Within(5*time.Minute, w.Expect("m", world.HasReason(api.VolumeCreateFailedReason)))

		w.DeleteMachine("m")
		w.Within(time.Minute, w.Expect("m", world.Never))
		expectOnlyVolume(w, data)
	})
}

// The volume is set to go with the server before anything shows that it holds data, as all are under stock.
func TestFailedServerStaysWhileDataWouldGoWithIt(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.FailBuilds(world.BuildFault)
		w.CreateMachine("m", world.Shape{Rich: true})
		w.Converge(time.Minute)
		w.FailBuilds("")
		data := world.Where(w.Knobs.Snapshot().Volumes, func(v simulator.Volume) bool { return v.Name == "m-data" })[0]
		data.Metadata["src_backup_id"] = "b"
		w.Must(volumes.Update(w.Ctx, w.Project.Volume, data.ID, volumes.UpdateOpts{Metadata: data.Metadata}).Err)

		w.RepeatBuilds()

		w.Within(5*time.Minute, w.Expect("m", world.SaysThat(api.InstanceStateErrorReason, "m-data")))
		w.ExpectAtMost("requests for a server", len(serverCreates(w)), 1)
	})
}
