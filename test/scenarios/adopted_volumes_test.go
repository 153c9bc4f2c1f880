package scenarios

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func TestRestoredVolumeSurvivesAFailedBuild(t *testing.T) {
	s := harness.New(t, harness.Hypervisor())
	name, cluster := s.Unique("worker"), s.Cluster()
	restored, err := volumes.Create(s.Ctx, s.Project.Volume, volumes.CreateOpts{Name: name + "-data", Size: 1}, nil).Extract()
	s.Must(err)
	awaitAvailable(s, restored.ID)
	mend := s.FailBuilds(name, "The disk is full.")
	m := s.Machine(name, withDataVolume).Says(api.InstanceStateErrorReason, "The disk is full.").Failed()
	mend()

	s.Patch(cluster, optIn(&cluster.ObjectMeta, "true"))

	harness.Equal(s, "the server's volume", harness.Only(s, "attached volumes", m.Ready().VM().AttachedVolumes).ID, restored.ID)
	m.Delete().Gone()
	s.HasEvent(m.Name, api.LeftBehindEvent, restored.ID)
	projectHolds(s, held{tenant.VolumeKind: 1})
}
