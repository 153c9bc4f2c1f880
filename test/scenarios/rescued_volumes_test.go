package scenarios

import (
	"net/http"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

var withDataVolume = harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
	spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{{Name: "data", SizeGiB: 1, Storage: infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice}}}
})

func volumeNamed(s *harness.Scenario, name string) volumes.Volume {
	s.T.Helper()
	return harness.Only(s, "volumes named "+name, slices.DeleteFunc(s.Inventory().Volumes, func(v volumes.Volume) bool { return v.Name != name }))
}

func awaitAvailable(s *harness.Scenario, id string) string {
	s.T.Helper()
	s.Eventually("the volume is available", func() error {
		volume, err := volumes.Get(s.Ctx, s.Project.Volume, id).Extract()
		s.Must(err)
		return harness.Differs(volume.Status, "available")
	})
	return id
}

func TestRescuedVolumeSurvives(t *testing.T) {
	t.Parallel()
	detach := func(s *harness.Scenario, server string, data volumes.Volume) string {
		s.Must(volumeattach.Delete(s.Ctx, s.Project.Compute, server, data.ID).ExtractErr())
		// Cinder knows first. Until Nova does too, it would delete the volume with the server.
		s.Eventually("Nova has let go of the volume", func() error {
			vm, err := s.Project.Server(s.Ctx, server)
			s.Must(err)
			return harness.Differs(len(vm.AttachedVolumes), 1)
		})
		return awaitAvailable(s, data.ID)
	}
	for name, rescue := range map[string]func(s *harness.Scenario, server string, data volumes.Volume) (survivor string){
		"Detached": detach,
		"DetachedFromAServerThatIsDeleted": func(s *harness.Scenario, server string, data volumes.Volume) string {
			defer func() { s.Must(s.Project.DeleteServer(s.Ctx, server)) }()
			return detach(s, server, data)
		},
		"NotDeletedOnTermination": func(s *harness.Scenario, server string, data volumes.Volume) string {
			nova := *s.Project.Compute
			nova.Microversion = "2.85"
			body := map[string]any{"volumeAttachment": map[string]any{"volumeId": data.ID, "delete_on_termination": false}}
			response, err := nova.Put(s.Ctx, nova.ServiceURL("servers", server, "os-volume_attachments", data.ID), body, nil,
				&gophercloud.RequestOpts{OkCodes: []int{http.StatusAccepted}})
			s.Must(err)
			s.Must(response.Body.Close())
			return data.ID
		},
		"Copied": func(s *harness.Scenario, _ string, data volumes.Volume) string {
			restored, err := volumes.Create(s.Ctx, s.Project.Volume, volumes.CreateOpts{Name: data.Name, Size: data.Size, Metadata: data.Metadata}, nil).Extract()
			s.Must(err)
			return awaitAvailable(s, restored.ID)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t)
			m := s.Machine("worker", harness.RootVolume(1), withDataVolume).Ready()
			survivor := rescue(s, m.InstanceID(), volumeNamed(s, "worker-data"))

			m.Delete().Gone()

			projectHolds(s, held{tenant.VolumeKind: 1})
			harness.Equal(s, "the volume that is left", volumeNamed(s, "worker-data").ID, awaitAvailable(s, survivor))
			s.HasEvent(m.Name, api.LeftBehindEvent, survivor)
		})
	}
}
