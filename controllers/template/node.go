package template

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const mib, gib = 1 << 20, 1 << 30

// architectures gives Kubernetes's name for each of Nova's.
var architectures = map[string]string{"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "ppc64le": "ppc64le", "s390x": "s390x"}

// node is what a template's machines have.
type node struct {
	flavor     cloud.Flavor
	rootVolume *infrav1.RootVolume
	// image is zero if it was not found.
	image cloud.Image
	devices
}

// capacity has all that stock publishes, with the same values.
func (n node) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{}
	add := func(name corev1.ResourceName, amount int64, format resource.Format) {
		if amount > 0 {
			capacity[name] = *resource.NewQuantity(amount, format)
		}
	}
	rootDisk := n.flavor.Disk
	if n.rootVolume != nil {
		rootDisk = cmp.Or(n.rootVolume.SizeGiB, rootDisk)
	}
	add(corev1.ResourceCPU, int64(n.flavor.VCPUs), resource.DecimalSI)
	add(corev1.ResourceMemory, int64(n.flavor.RAM)*mib, resource.BinarySI)
	add(corev1.ResourceStorage, int64(rootDisk)*gib, resource.BinarySI)
	// Without an ephemeral disk, the kubelet can only be on the root disk.
	add(corev1.ResourceEphemeralStorage, int64(cmp.Or(n.flavor.Ephemeral, rootDisk))*gib, resource.BinarySI)
	for name, count := range n.counts {
		add(name, count, resource.DecimalSI)
	}
	return capacity
}

// status keeps the operating system while the image does not tell it.
func (n node) status(before infrav1.OpenStackMachineTemplateStatus) infrav1.OpenStackMachineTemplateStatus {
	return infrav1.OpenStackMachineTemplateStatus{
		Capacity: n.capacity(),
		NodeInfo: infrav1.NodeInfo{OperatingSystem: cmp.Or(n.image.OS, before.NodeInfo.OperatingSystem)},
	}
}

// String is the Event's message.
func (n node) String() string {
	capacity := n.capacity()
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(capacity)) {
		amounts = append(amounts, fmt.Sprintf("%s=%s", name, new(capacity[name])))
	}
	text := fmt.Sprintf("Its machines have %s.", strings.Join(amounts, ", "))
	// CAPO's CRD has no field for the architecture, and the provider may not write to a MachineDeployment.
	if architecture, known := architectures[strings.ToLower(cmp.Or(n.image.Emulated, n.image.HostArchitecture()))]; known {
		text += fmt.Sprintf(" To tell the autoscaler the image's architecture, put %s=%s into the MachineDeployment's annotation "+
			"capacity.cluster-autoscaler.kubernetes.io/labels.", corev1.LabelArchStable, architecture)
	}
	if len(n.unknownAliases) > 0 {
		text += fmt.Sprintf(" These PCI aliases count only if the annotation %s maps them: %s.", api.PCIAliasesAnnotation, cause.Clean(strings.Join(n.unknownAliases, ", ")))
	}
	return text
}
