package preflight

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/view"
)

// This file looks up the networks, subnets and router that a cluster names.

// findNetwork returns its ID, or "".
func (i infrastructureCheck) findNetwork(ctx context.Context, field string, param *infrav1.NetworkParam) string {
	id, why := i.project.network(ctx, param)
	i.addLookup(why, i.from.field(field))
	return id
}

// findSubnet looks on the network, unless its ID is "". It returns zero for none.
func (i infrastructureCheck) findSubnet(ctx context.Context, field, networkID string, param *infrav1.SubnetParam) cloud.Subnet {
	subnet, why := resolve.Resolver{Cloud: i.project.Connection}.Subnet(ctx, networkID, param)
	i.addLookup(why, i.from.field(field))
	return subnet
}

func (i infrastructureCheck) checkGivenNetwork(ctx context.Context) {
	spec, id := &i.cluster.Spec, ""
	if spec.Network != nil {
		id = i.findNetwork(ctx, "network", spec.Network)
	}
	// A subnet that is reported here is dropped, or every machine would report it again.
	var found []infrav1.SubnetParam
	for index, param := range spec.Subnets {
		if subnet := i.findSubnet(ctx, item("subnets", index), id, &param); subnet.ID != "" {
			id, found = subnet.NetworkID, append(found, param)
		}
	}
	spec.Subnets = found
	if id != "" {
		i.cluster.Status.Network.ID = id
	}
	if primary := view.PrimarySubnet(i.cluster); primary != nil && len(spec.ManagedSubnets) == 0 && i.findSubnet(ctx, "primarySubnet", id, primary).ID != "" {
		// New ports get an address only there.
		spec.Subnets = []infrav1.SubnetParam{*primary}
	}
	if spec.Router != nil {
		_, why := resolve.Resolver{Cloud: i.project.Connection}.Router(ctx, spec.Router)
		i.addLookup(why, i.from.field("router"))
	}
}

// checkExternalNetwork reports whether the cluster will have one, or may.
func (i infrastructureCheck) checkExternalNetwork(ctx context.Context) bool {
	spec := &i.cluster.Spec
	if ptr.Deref(spec.DisableExternalNetwork, false) {
		return false
	}
	all, why := i.project.externalNetworks()
	i.add(why, i.from.at(""))
	id := ""
	switch {
	case spec.ExternalNetwork != nil:
		id = i.findNetwork(ctx, "externalNetwork", spec.ExternalNetwork)
		if id != "" && why == nil && !slices.ContainsFunc(all, func(n cloud.Named) bool { return n.ID == id }) {
			i.add(cause.New(api.NetworkNotFoundReason, "Network %s is not an external one. Those are: %s", id, listed(namesOf(all))), i.from.field("externalNetwork"))
		}
	case len(all) > 1:
		i.add(cause.New(api.FilterAmbiguousReason, "The cluster names no externalNetwork, and Neutron has several: %s", listed(namesOf(all))), i.from.at(""))
	case len(all) == 0:
		return why != nil
	}
	for index, ip := range spec.ExternalRouterIPs {
		// CAPO takes an ID as it is, and a tenant often cannot see an external network's subnets.
		if ip.Subnet.ID == nil {
			i.findSubnet(ctx, item("externalRouterIPs", index)+".subnet", id, &ip.Subnet)
		}
	}
	return true
}
