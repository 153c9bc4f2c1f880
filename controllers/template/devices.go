package template

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	nvidiaGPU corev1.ResourceName = "nvidia.com/gpu"
	amdGPU    corev1.ResourceName = "amd.com/gpu"
)

// vgpuKey includes Nova's numbered and named request groups.
var vgpuKey = regexp.MustCompile(`^resources[\w-]*:VGPU$`)

// gpuAliases match an alias, in lower case and with dashes between its words, that plainly names a GPU.
// Every word must be known: "nvidia-audio" and "a100-nvswitch" are no GPUs, and "gpu" does not tell whose it is.
var gpuAliases = map[corev1.ResourceName]*regexp.Regexp{
	nvidiaGPU: gpuAlias(`nvidia`, `tesla|quadro|geforce|[rg]tx-?a?\d{3,4}(ti)?|k80|m60|p40|p100|v100s?|t4|a(10|16|30|40|100|800|[2456]000)|l4|l40s?|g?h[128]00|g?b200`),
	amdGPU:    gpuAlias(`amd`, `radeon|instinct|mi\d{2,3}[ax]?`),
}

func gpuAlias(vendor, models string) *regexp.Regexp {
	word := `(` + vendor + `|` + models + `|gpu|pcie?|passthrough|sxm\d?|nvl|\d+gb?)`
	telling := `(` + models + `|` + vendor + `-gpu|gpu-` + vendor + `)`
	return regexp.MustCompile(`^(` + word + `-)*` + telling + `(-` + word + `)*$`)
}

// devices are what a flavor passes to its guests.
type devices struct {
	counts map[corev1.ResourceName]int64
	// unknownAliases are not counted.
	unknownAliases []string
}

// aliasMap is the annotation. An alias that it maps to "" is not counted.
type aliasMap map[string]corev1.ResourceName

// parseAliases returns the sound entries, and tells of the first that is not.
func parseAliases(annotation string) (aliases aliasMap, why *cause.Cause) {
	aliases = aliasMap{}
	for entry := range strings.FieldsFuncSeq(annotation, func(r rune) bool { return r == ',' || r == '\n' }) {
		alias, name, isPair := strings.Cut(entry, "=")
		alias, name = strings.TrimSpace(alias), strings.TrimSpace(name)
		isResource := name == "" || strings.Contains(name, "/") && len(validation.IsQualifiedName(name)) == 0
		switch {
		case alias != "" && isPair && isResource:
			aliases[alias] = corev1.ResourceName(name)
		case why == nil && strings.TrimSpace(entry) != "":
			why = cause.New(api.InvalidAnnotationReason, "The annotation %s has %q, where it takes an alias and a resource, such as gpu=%s",
				api.PCIAliasesAnnotation, cause.Truncate(strings.TrimSpace(entry), 64), nvidiaGPU)
		}
	}
	return aliases, why
}

func (m aliasMap) resourceOf(alias string) (name corev1.ResourceName, known bool) {
	if name, known = m[alias]; known {
		return name, true
	}
	words := strings.NewReplacer("_", "-", " ", "-", ".", "-").Replace(strings.ToLower(alias))
	for name, pattern := range gpuAliases {
		if pattern.MatchString(words) {
			return name, true
		}
	}
	return "", false
}

func devicesIn(extraSpecs map[string]string, aliases aliasMap) devices {
	found := devices{counts: map[corev1.ResourceName]int64{}}
	add := func(name corev1.ResourceName, count string) {
		// Nova builds no server from a flavor with any other count.
		if number, err := strconv.ParseUint(strings.TrimSpace(count), 10, 16); err == nil && name != "" {
			found.counts[name] += int64(number)
		}
	}
	for key, count := range extraSpecs {
		if vgpuKey.MatchString(key) {
			add(nvidiaGPU, count)
		}
	}
	for request := range strings.SplitSeq(extraSpecs["pci_passthrough:alias"], ",") {
		alias, count, _ := strings.Cut(request, ":")
		alias = strings.TrimSpace(alias)
		if name, known := aliases.resourceOf(alias); known {
			add(name, count)
		} else if alias != "" && !slices.Contains(found.unknownAliases, alias) {
			found.unknownAliases = append(found.unknownAliases, alias)
		}
	}
	return found
}
