package template

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestOnlyAPlainAliasIsAGPU(t *testing.T) {
	for want, aliases := range map[corev1.ResourceName]string{
		nvidiaGPU: "a100 A100_80GB nvidia-a100-sxm4-40gb gpu-v100 Tesla_T4 nvidia-gpu l40s h100-nvl rtx6000 rtx-a6000 GeForce",
		amdGPU:    "mi210 AMD_Instinct_MI300X amd-gpu",
		"":        "gpu a1 nic nvidia nvidia-audio a100-nvswitch t4-audio quickassist amd-a100 connectx-6 gpu-passthrough",
	} {
		for alias := range strings.FieldsSeq(aliases) {
			if got, _ := (aliasMap{}).resourceOf(alias); got != want {
				t.Errorf("%s is %q, want %q", alias, got, want)
			}
		}
	}
}

func TestDevices(t *testing.T) {
	type (
		specs  = map[string]string
		counts = map[corev1.ResourceName]int64
	)
	const pci = "pci_passthrough:alias"
	for name, c := range map[string]struct {
		specs      specs
		annotation string
		want       counts
		unknown    []string
		invalid    bool
	}{
		"none":                   {},
		"vGPUs in groups":        {specs: specs{"resources:VGPU": "1", "resources_b:VGPU": "2", "resources:VGPU_DISPLAY_HEAD": "4"}, want: counts{nvidiaGPU: 3}},
		"several aliases":        {specs: specs{pci: "a100:2, nic:1 ,mi210:4"}, want: counts{nvidiaGPU: 2, amdGPU: 4}, unknown: []string{"nic"}},
		"counts that are none":   {specs: specs{pci: "a100:-1,t4,l4:99999999999999999999", "resources:VGPU": "many"}},
		"a mapped alias":         {specs: specs{pci: "gpu:2"}, annotation: " gpu = nvidia.com/gpu ,\r\n", want: counts{nvidiaGPU: 2}},
		"a mapping to nothing":   {specs: specs{pci: "t4:1"}, annotation: "t4="},
		"a native resource":      {specs: specs{pci: "gpu:1"}, annotation: "gpu=cpu", unknown: []string{"gpu"}, invalid: true},
		"one entry is not sound": {specs: specs{pci: "gpu:1"}, annotation: "nic\ngpu=amd.com/gpu", want: counts{amdGPU: 1}, invalid: true},
	} {
		t.Run(name, func(t *testing.T) {
			aliases, why := parseAliases(c.annotation)
			got := devicesIn(c.specs, aliases)
			if diff := cmp.Diff(devices{c.want, c.unknown}, got, cmp.AllowUnexported(devices{}), cmpopts.EquateEmpty()); diff != "" || (why != nil) != c.invalid {
				t.Errorf("cause %v; (-want +got):\n%s", why, diff)
			}
		})
	}
}

func TestAnEphemeralDiskCountsAsUnderStock(t *testing.T) {
	found := node{flavor: cloud.Flavor{VCPUs: 2, RAM: 1536, Disk: 20, Ephemeral: 100}, image: cloud.Image{Architecture: "x86_64", Emulated: "s390x"}}
	for _, want := range []string{"cpu=2, ephemeral-storage=100Gi, memory=1536Mi, storage=20Gi.", "kubernetes.io/arch=s390x"} {
		if !strings.Contains(found.String(), want) {
			t.Errorf("%q lacks %q", found, want)
		}
	}
}
