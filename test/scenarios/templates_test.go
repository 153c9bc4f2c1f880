package scenarios

import (
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
)

// addFlavor makes one that is named after the scenario, with 4 cores, 8 GiB of memory and a disk of 40 GiB.
func addFlavor(s *harness.Scenario, extraSpecs flavors.ExtraSpecsOpts) {
	nova := s.Project.Admin.Compute
	flavor, err := flavors.Create(s.Ctx, nova, flavors.CreateOpts{Name: s.Namespace, VCPUs: 4, RAM: 8192, Disk: new(40)}).Extract()
	s.Must(err)
	s.T.Cleanup(func() { s.Must(flavors.Delete(s.Ctx, nova, flavor.ID).Err) })
	if len(extraSpecs) > 0 {
		s.Must(flavors.CreateExtraSpecs(s.Ctx, nova, flavor.ID, extraSpecs).Err)
	}
}

// hasCapacity reads the status as the autoscaler does, which takes nothing but strings.
func hasCapacity(s *harness.Scenario, name string, want map[string]string) {
	s.T.Helper()
	template := &unstructured.Unstructured{}
	template.SetGroupVersionKind(infrav1.SchemeGroupVersion.WithKind("OpenStackMachineTemplate"))
	template.SetNamespace(s.Namespace)
	template.SetName(name)
	s.Eventually(name+" has its capacity", func() error {
		s.Must(s.Get(template))
		capacity, _, err := unstructured.NestedStringMap(template.Object, "status", "capacity")
		s.Must(err)
		return harness.Differs(capacity, want)
	})
}

func templatePublishesGPUs(s *harness.Scenario) {
	addFlavor(s, flavors.ExtraSpecsOpts{"resources:VGPU": "1", "pci_passthrough:alias": "a100:2,accel:3"})
	_, err := s.Project.UploadImageAs(s.Ctx, images.CreateOpts{Name: "arm", Properties: map[string]string{"hw_architecture": "aarch64", "os_type": "linux"}})
	s.Must(err)
	s.Deployment("gpu", 0, harness.Flavor(s.Namespace), harness.Image("arm"))
	want := map[string]string{"cpu": "4", "memory": "8Gi", "storage": "40Gi", "ephemeral-storage": "40Gi", "nvidia.com/gpu": "3"}
	hasCapacity(s, "gpu", want)
	s.HasEvent("gpu", api.CapacityPublishedEvent, "nvidia.com/gpu=3", "kubernetes.io/arch=arm64", "maps them: accel.")

	template := &infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("gpu")}
	s.PatchStatus(template, func() { template.Status.Capacity["example.com/by-hand"] = resource.MustParse("7") })
	harness.Equal(s, "the operating system", template.Status.NodeInfo.OperatingSystem, "linux")
	annotateCluster(s, api.PCIAliasesAnnotation, "accel=example.com/fpga")
	want["example.com/by-hand"], want["example.com/fpga"] = "7", "3"
	hasCapacity(s, "gpu", want)

	annotateCluster(s, api.PCIAliasesAnnotation, "accel")
	delete(want, "example.com/fpga")
	hasCapacity(s, "gpu", want)
	s.HasEvent("gpu", api.InvalidAnnotationReason, `has "accel"`)
}

func templateSaysWhatDoesNotResolve(s *harness.Scenario) {
	if s.Env.Stock {
		s.T.Skipf("only Candor tells of a template")
	}
	const warning = "Its template idle does not resolve"
	why := []string{"why", "-o", "json"}
	s.Deployment("idle", 0, harness.Flavor(s.Namespace), harness.Image("late"), harness.RootVolume(25))
	s.HasEvent("idle", api.FlavorNotFoundReason, s.Namespace)
	pluginPrints(s, 0, why, warning, "matches no flavor")

	addFlavor(s, nil)
	hasCapacity(s, "idle", map[string]string{"cpu": "4", "memory": "8Gi", "storage": "25Gi", "ephemeral-storage": "25Gi"})
	s.HasEvent("idle", api.ImageNotFoundReason, `"late"`)
	pluginPrints(s, 0, why, warning, "matches no image")

	_, err := s.Project.UploadImage(s.Ctx, "late")
	s.Must(err)
	s.HasEvent("idle", api.CapacityPublishedEvent)
	harness.Equal(s, "whether it still warns", strings.Contains(pluginPrints(s, 0, why), warning), false)
}
