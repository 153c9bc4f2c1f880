package soak

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
)

const (
	lateQuotaFault        = "Quota exceeded for instances: Requested 1, but already used 3 of 2 instances"
	stocksDataDescription = "Additional block device for m"
)

// makeDataVolume makes the volume that the rich machine "m" will find by its name.
func (w *world) makeDataVolume(opts volumes.CreateOpts) string {
	opts.Name, opts.Size = "m-data", 5
	volume, err := volumes.Create(w.ctx, w.project.Volume, opts, nil).Extract()
	w.must(err)
	time.Sleep(time.Minute)
	return volume.ID
}

func (w *world) expectOnlyVolume(id string) {
	if left := w.knobs.Snapshot().Volumes; len(left) != 1 || left[0].ID != id {
		w.problemf("the volumes are %v, not %s alone", left, id)
	}
}

func saysThat(reason, text string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool { return hasReason(reason)(m) && strings.Contains(says(m), text) }
}

func TestAdoptedVolumeSurvivesAFailedBuild(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]volumes.CreateOpts{
		"made by hand":                   {},
		"kept from a machine of stock's": {Description: stocksDataDescription},
		"restored with an old stamp":     {Description: stocksDataDescription, Metadata: map[string]string{"src_backup_id": "b", api.OwnerStampKey: "earlier"}},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				data := w.makeDataVolume(opts)
				w.failBuilds(lateQuotaFault)
				w.createMachine("m", shape{rich: true})
				w.within(time.Minute, w.expect("m", hasReason(api.QuotaExceededReason)))

				w.failBuilds("")

				w.converge(2 * time.Minute)
				if vm := w.knobs.Snapshot().Servers[0]; !slices.Contains(vm.VolumeIDs, data) {
					w.problemf("the server has the volumes %v, and not %s", vm.VolumeIDs, data)
				}
				w.deleteMachine("m")
				w.within(time.Minute, w.expect("m", never))
				w.expectOnlyVolume(data)
				if len(w.warnings(api.LeftBehindEvent, data)) != 1 {
					w.problemf("no single Warning names the volume")
				}
			})
		})
	}
}

func TestAdoptedVolumeInErrorIsNotReplaced(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		data := w.makeDataVolume(volumes.CreateOpts{})
		w.must(w.knobs.SetVolumeStatus(data, "error"))
		w.createMachine("m", shape{rich: true})

		w.within(5*time.Minute, w.expect("m", hasReason(api.VolumeCreateFailedReason)))

		w.deleteMachine("m")
		w.within(time.Minute, w.expect("m", never))
		w.expectOnlyVolume(data)
	})
}

// The volume is set to go with the server before anything shows that it holds data, as all are under stock.
func TestFailedServerStaysWhileDataWouldGoWithIt(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.failBuilds(buildFault)
		w.createMachine("m", shape{rich: true})
		w.converge(time.Minute)
		w.failBuilds("")
		data := where(w.knobs.Snapshot().Volumes, func(v simulator.Volume) bool { return v.Name == "m-data" })[0]
		data.Metadata["src_backup_id"] = "b"
		w.must(volumes.Update(w.ctx, w.project.Volume, data.ID, volumes.UpdateOpts{Metadata: data.Metadata}).Err)

		w.repeatBuilds()

		w.within(5*time.Minute, w.expect("m", saysThat(api.InstanceStateErrorReason, "m-data")))
		w.expectAtMost("requests for a server", len(w.serverCreates()), 1)
	})
}
