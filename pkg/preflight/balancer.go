package preflight

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

const balancerField = "apiServerLoadBalancer"

// balancedPorts is 0 without a load balancer.
func balancedPorts(spec *infrav1.OpenStackClusterSpec) int {
	if !spec.APIServerLoadBalancer.IsEnabled() {
		return 0
	}
	return 1 + len(spec.APIServerLoadBalancer.AdditionalPorts)
}

func (i infrastructureCheck) checkLoadBalancer(ctx context.Context) {
	ports, at := balancedPorts(&i.cluster.Spec), i.from.field(balancerField)
	if ports == 0 {
		return
	}
	if _, err := i.project.Client(ctx, cause.Octavia); err != nil {
		i.add(cause.Of(err), at)
		return
	}
	spec := i.cluster.Spec.APIServerLoadBalancer
	i.checkOffered(ctx, "provider", "providers", spec.Provider)
	i.checkOffered(ctx, "flavor", "flavors", spec.Flavor)
	i.checkOffered(ctx, "availabilityZone", "availability_zones", spec.AvailabilityZone)
	if ptr.Deref(spec.Provider, "") == "ovn" && len(spec.AllowedCIDRs) > 0 {
		i.addWithMend(cause.New(api.UnsupportedByCloudReason, "Octavia's provider ovn does not apply allowedCIDRs, so every address would reach the API"),
			"Remove them, or choose another provider.", i.from.field(balancerField+".allowedCIDRs"))
	}
	if spec.Network != nil {
		id := i.findNetwork(ctx, balancerField+".network", spec.Network)
		for index := range spec.Subnets {
			i.findSubnet(ctx, item(balancerField+".subnets", index), id, &spec.Subnets[index])
		}
	}

	if len(i.find(ctx, cloud.LoadBalancerKind, "name", stock.BalancerName(resourceName(i.cluster)))) > 0 {
		return
	}
	i.need(cause.Neutron, "port", 1)
	if spec.Network == nil && i.cluster.Status.Network != nil {
		i.need(cause.Neutron, addresses(i.cluster.Status.Network.ID, ""), 1)
	}
	i.project.need(cause.Octavia, "load_balancer", 1, at)
	for _, part := range []string{"listener", "pool", "health_monitor"} {
		i.project.need(cause.Octavia, part, ports, at)
	}
}

// checkOffered looks for a name in one of Octavia's lists. CAPO would quietly take the default provider or flavor in its place.
func (i infrastructureCheck) checkOffered(ctx context.Context, field, collection string, wanted *string) {
	if ptr.Deref(wanted, "") == "" {
		return
	}
	answer, err := get[map[string]json.RawMessage](ctx, i.project, cause.Octavia, "to list its "+strings.ReplaceAll(collection, "_", " "), "lbaas/"+strings.ReplaceAll(collection, "_", ""))
	var offered []cloud.Named
	if err == nil {
		err = json.Unmarshal(answer[collection], &offered)
	}
	at := i.from.field(balancerField + "." + field)
	if names := namesOf(offered); err == nil && !slices.Contains(names, *wanted) {
		i.addWithMend(cause.New(api.UnsupportedByCloudReason, "Octavia has no %s %q. It has: %s", field, *wanted, listed(names)), "Name one that it has, or none.", at)
	}
	i.add(unchecked(err), at)
}
