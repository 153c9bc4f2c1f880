package drift

import (
	"cmp"
	"slices"

	utilnet "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Dropped names the settings that CAPO has passed over. It needs no list, only the status and what a whole reconcile has seen.
func (c Cluster) Dropped() []Finding {
	var zones flaws
	for _, zone := range c.spec.ControlPlaneAvailabilityZones {
		_, known := c.status.FailureDomains[zone]
		zones.note(!known, "has %q, which is not an available zone of Nova", zone)
	}
	found := zones.of(api.SettingDroppedReason, "controlPlaneAvailabilityZones")
	if c.hasBalancer() {
		found = slices.Concat(found, c.droppedCIDRs(), c.droppedByOctavia())
	}
	return found
}

func (c Cluster) droppedCIDRs() []Finding {
	asked := c.spec.APIServerLoadBalancer.AllowedCIDRs
	var f flaws
	for _, cidr := range asked {
		f.note(!utilnet.IsIPv4String(cidr) && !utilnet.IsIPv4CIDRString(cidr), "has %q, which is no IPv4 address or CIDR", cidr)
	}
	f.note(len(asked) > 0 && len(c.status.APIServerLoadBalancer.AllowedCIDRs) == 0,
		"is not applied by Octavia's provider %s, so every address may reach the API", cause.Clean(c.seen.Provider))
	return f.of(api.SettingDroppedReason, "apiServerLoadBalancer.allowedCIDRs")
}

// amphoraAliases are other names under which Octavia knows one provider.
var amphoraAliases = map[string]string{"octavia": "amphora", "amphorav1": "amphora", "amphorav2": "amphora"}

func (c Cluster) droppedByOctavia() []Finding {
	spec, seen := c.spec.APIServerLoadBalancer, c.seen
	provider, flavor := ptr.Deref(spec.Provider, ""), ptr.Deref(spec.Flavor, "")
	var f flaws
	f.note(bothDiffer(cmp.Or(amphoraAliases[seen.Provider], seen.Provider), cmp.Or(amphoraAliases[provider], provider)),
		"has the provider %s in place of %q", cause.Clean(seen.Provider), provider)
	f.note(flavor != "" && (seen.FlavorID == "" || bothDiffer(seen.FlavorName, flavor)), "lacks the flavor %q", flavor)
	f.note(spec.Monitor != nil && seen.NoMonitors, "lacks the health monitor, which its provider does not offer")
	return f.of(api.SettingDroppedReason, called("The API load balancer", c.status.APIServerLoadBalancer.Name))
}
