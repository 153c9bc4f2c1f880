package resolve

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Nova does not say why it found no host. This file names what a tenant can see of the server's demands.

const mostListed, longestListed = 5, 80

// narrowsHosts matches the extra specs that only some hosts can meet.
var narrowsHosts = regexp.MustCompile(`^((resources|trait)[\w-]*|pci_passthrough|accel|capabilities|aggregate_instance_extra_specs):` +
	`|^hw:(cpu_policy|mem_page_size|numa_nodes|mem_encryption|tpm_version|pmem)$`)

// Homeless is a server for which Nova has found no host.
type Homeless struct {
	Object *infrav1alpha1.OpenStackServer
	Actual *cloud.Server
	// Groups are the project's.
	Groups []cloud.ServerGroup
	// ReadServer returns another member of its group, or nil.
	ReadServer func(id string) *cloud.Server
}

// WithDemands adds them to the cause. It leaves out what cannot be read.
func (r Resolver) WithDemands(ctx context.Context, why *cause.Cause, server Homeless) *cause.Cause {
	demands := []string{server.groupDemand(), server.zoneDemand(), r.flavorDemand(ctx, server), r.imageDemand(ctx, server)}
	if demands = slices.DeleteFunc(demands, func(demand string) bool { return demand == "" }); len(demands) == 0 {
		return why
	}
	return why.WithSentence("It needs a host %s", strings.Join(demands, "; "))
}

func (h Homeless) groupDemand() string {
	index := slices.IndexFunc(h.Groups, func(g cloud.ServerGroup) bool {
		return slices.Contains(g.Members, h.Actual.ID) && (g.Has(cloud.AntiAffinity) || g.Has(cloud.Affinity))
	})
	if index < 0 {
		return ""
	}
	group := h.Groups[index]
	var placed []string
	for _, id := range group.Members {
		if id == h.Actual.ID {
			continue
		}
		if other := h.ReadServer(id); other != nil && other.HostID != "" && !other.Deleted() {
			placed = append(placed, shortened(other.Name))
		}
	}
	slices.Sort(placed)
	members, name := cause.ListNames(placed, mostListed), shortened(cloud.Unstamped(group.Name))
	switch {
	case len(placed) == 0:
		return ""
	case group.Has(cloud.AntiAffinity):
		return fmt.Sprintf("that has none of %s, for the hard anti-affinity of server group %q", members, name)
	default:
		return fmt.Sprintf("that has %s, for the hard affinity of server group %q", members, name)
	}
}

func (h Homeless) zoneDemand() string {
	if zone := ptr.Deref(h.Object.Spec.AvailabilityZone, ""); zone != "" {
		return fmt.Sprintf("in zone %q", shortened(zone))
	}
	return ""
}

func (r Resolver) flavorDemand(ctx context.Context, h Homeless) string {
	specs, _ := r.Cloud.ExtraSpecs(ctx, h.Actual.FlavorID)
	var special []string
	for _, key := range slices.Sorted(maps.Keys(specs)) {
		if narrowsHosts.MatchString(key) {
			special = append(special, shortened(key+"="+specs[key]))
		}
	}
	if len(special) == 0 {
		return ""
	}
	return fmt.Sprintf("that meets %s, for flavor %q", cause.ListNames(special, mostListed), shortened(Inputs(&h.Object.Spec).Flavor))
}

func (r Resolver) imageDemand(ctx context.Context, h Homeless) string {
	// Nova shows no image for a server that boots from a volume.
	id := cmp.Or(h.Actual.ImageID, ptr.Deref(h.Object.Status.Resolved, infrav1alpha1.ResolvedServerSpec{}).ImageID)
	if id == "" {
		return ""
	}
	if image, _ := r.Cloud.Image(ctx, id); image != nil && image.HostArchitecture() != "" {
		return fmt.Sprintf("with the image's architecture %s", shortened(image.HostArchitecture()))
	}
	return ""
}

func shortened(text string) string { return cause.Truncate(cause.Clean(text), longestListed) }
