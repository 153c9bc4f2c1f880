package preflight

import (
	"fmt"
	"slices"
	"strings"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file judges sizes and placement that the controllers leave for the cloud, or the guest, to refuse.

// The least that kubeadm's preflight checks allow a control plane.
const kubeadmCPUs, kubeadmMiB = 2, 1700

func (s *serverCheck) checkFit() {
	if s.flavor.ID == "" {
		return
	}
	s.checkRootDisk()
	s.checkLocalDisks()
	if s.owner.kind == "KubeadmControlPlane" {
		s.checkKubeadmNeeds()
	}
}

func (s *serverCheck) checkRootDisk() {
	const gib = 1 << 30
	disk, holder, field := s.flavor.Disk, fmt.Sprintf("flavor %q", s.flavor.Name), s.flavorField()
	if root := s.spec.RootVolume; root != nil && root.SizeGiB > 0 {
		disk, holder, field = root.SizeGiB, "the root volume", "rootVolume.sizeGiB"
	}
	switch needed := int((max(s.image.Size, s.image.VirtualSize) + gib - 1) / gib); {
	case disk == 0 && s.existing == 0:
		why := cause.New(api.ImageDoesNotFitReason, "Flavor %q has no disk, and by default only an administrator may boot such a flavor without a volume", s.flavor.Name)
		s.addWithMend(why, "Set rootVolume, or choose a flavor that has a disk.", s.template.field(field))
	case disk > 0 && needed > disk && s.image.MinDisk <= disk:
		s.add(cause.New(api.ImageDoesNotFitReason, "Image %s does not fit %s, which has %d GiB: its content takes %d",
			resolve.Inputs(s.spec).Image, holder, disk, needed), s.template.field(field))
	}
}

func (s *serverCheck) checkLocalDisks() {
	local := 0
	for _, device := range s.spec.AdditionalBlockDevices {
		if device.Storage.Type == infrav1.LocalBlockDevice {
			local += device.SizeGiB
		}
	}
	if local > s.flavor.Ephemeral {
		s.add(cause.New(api.InvalidMachineSpecReason, "The Local block devices need %d GiB, and flavor %q has %d GiB of ephemeral disk", local, s.flavor.Name, s.flavor.Ephemeral),
			s.template.field("additionalBlockDevices"))
	}
}

// checkKubeadmNeeds gives a note, since an image may have its own way to pass over kubeadm's checks.
func (s *serverCheck) checkKubeadmNeeds() {
	insists := func(check string) bool {
		return !slices.ContainsFunc(s.kubeadm.InitConfiguration.NodeRegistration.IgnorePreflightErrors, func(ignored string) bool {
			return strings.EqualFold(ignored, check) || strings.EqualFold(ignored, "all")
		})
	}
	if s.flavor.VCPUs < kubeadmCPUs && insists("NumCPU") || s.flavor.RAM < kubeadmMiB && insists("Mem") {
		s.addAs(Note, cause.New(api.PreflightFailedReason, "kubeadm refuses a control plane with less than %d CPUs or %d MiB of memory, and flavor %q has %d and %d",
			kubeadmCPUs, kubeadmMiB, s.flavor.Name, s.flavor.VCPUs, s.flavor.RAM), s.template.field(s.flavorField()))
	}
}

// noteHardGroups follows the count of what each group needs.
func (c *checker) noteHardGroups(p *project) {
	for _, r := range p.sortedNeeds() {
		group := p.groupCountedBy(r)
		if group == nil {
			continue
		}
		if members := len(group.Members) + p.needs[r].amount; members > 1 && group.Has(cloud.AntiAffinity) {
			c.addAs(Note, cause.New(api.NoValidHostReason, "Server group %q has hard anti-affinity, so its %d members need as many hosts, and a rollout one more. "+
				"A tenant cannot count the hosts", group.Name, members), p.needs[r].places...)
		}
	}
}
