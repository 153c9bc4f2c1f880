package scenarios

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/snapshots"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func TestNoBackEndHoldsTheVolume(t *testing.T) {
	s := harness.New(t)
	const petabyte = 1 << 20

	m := s.Machine("worker", harness.RootVolume(petabyte))

	cannotCreate(m, api.VolumeCreateFailedReason, "error", "Could not find any available weighted backend")
	harness.Equal(s, "requests for a server", len(aServer.requests(s)), 0)
	m.NeverFailed().Delete().Gone()
}

func TestFailedVolumeIsReplaced(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real back end does not break and mend on demand"))
	s.Simulated().Configure(func(c *simulator.Settings) { c.VolumeFault = "copy image to volume:An unknown error occurred." })
	m := s.Machine("worker", harness.RootVolume(1))
	cannotCreate(m, api.VolumeCreateFailedReason, "copy image to volume")

	s.Simulated().Configure(func(c *simulator.Settings) { c.VolumeFault = "" })
	m.Ready().NeverFailed()
	projectHolds(s, bootedFromVolumes(1))
}

func volumeIsOverdue(s *harness.Scenario) {
	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckVolumes = true })
	m := s.Machine("worker", harness.RootVolume(1)).Says(api.VolumeOverdueReason, "overdue", "creating")
	s.HasEvent(m.Name, api.VolumeOverdueReason, harness.Only(s, "volumes", s.Inventory().Volumes).ID)

	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckVolumes = false })
	m.Ready().NeverFailed()
	harness.Equal(s, "requests for a volume", len(aVolume.requests(s)), 1)
}

func TestVolumeWithASnapshot(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	volume := harness.Only(s, "volumes", s.Inventory().Volumes)
	snapshot, err := snapshots.Create(s.Ctx, s.Project.Volume, snapshots.CreateOpts{VolumeID: volume.ID, Force: true}).Extract()
	s.Must(err)

	m.Delete().Says(api.VolumeDeleteFailedReason, "worker-root", "snapshot")
	projectHolds(s, held{tenant.VolumeKind: 1})

	s.Must(snapshots.Delete(s.Ctx, s.Project.Volume, snapshot.ID).ExtractErr())
	m.Gone()
	projectHolds(s, nil)
}

func TestSnapshotOutlastsTheGrace(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	volume := volumeNamed(s, "worker-root")
	s.Must(snapshots.Create(s.Ctx, s.Project.Volume, snapshots.CreateOpts{VolumeID: volume.ID, Force: true}).Err)

	m.Delete().Says(api.VolumeDeleteFailedReason, "worker-root", "snapshot").Gone()

	s.HasEvent(m.Name, api.LeftBehindEvent, volume.ID, "snapshot")
	projectHolds(s, held{tenant.VolumeKind: 1})
}

func TestVolumeAttachedElsewhere(t *testing.T) {
	s := harness.New(t)
	// Nova is asked last, so by now the volume is available.
	m := s.Machine("worker", harness.RootVolume(1), keyPair("missing")).Says(api.KeyPairNotFoundReason)
	volume := harness.Only(s, "volumes", s.Inventory().Volumes)
	stranger := strangersServer(s, servers.CreateOpts{Name: "forensics", BlockDevice: []servers.BlockDevice{
		{UUID: volume.ID, SourceType: servers.SourceVolume, DestinationType: servers.DestinationVolume},
	}})

	m.Delete().Gone()

	s.HasEvent(m.Name, api.LeftBehindEvent, volume.ID, stranger)
	projectHolds(s, held{tenant.VolumeKind: 1})
}

func TestVolumeFailsToDelete(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real back end does not break and mend on demand"))
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	s.Simulated().Configure(func(c *simulator.Settings) { c.FailVolumeDeletes = true })

	m.Delete().Says(api.VolumeDeleteFailedReason, "worker-root", "error_deleting")
	projectHolds(s, held{tenant.VolumeKind: 1})

	// Only an administrator gets a volume out of that state.
	s.Simulated().Configure(func(c *simulator.Settings) { c.FailVolumeDeletes = false })
	for _, volume := range s.Simulated().Snapshot().Volumes {
		s.Must(s.Simulated().SetVolumeStatus(volume.ID, "available"))
	}
	m.Gone()
	projectHolds(s, nil)
}
