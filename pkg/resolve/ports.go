package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/filterconvert"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// PortNames are stock's names for a server's ports, by which either finds the other's. They need no cloud.
func PortNames(server string, spec *infrav1alpha1.OpenStackServerSpec) []string {
	portNames := make([]string, len(spec.Ports))
	for i, port := range spec.Ports {
		portNames[i] = server + "-" + ptr.Deref(port.NameSuffix, strconv.Itoa(i))
	}
	return portNames
}

// PortOutlines returns the ports with every field that needs no look-up.
func PortOutlines(server, clusterName string, spec *infrav1alpha1.OpenStackServerSpec) []infrav1.ResolvedPortSpec {
	outlines := make([]infrav1.ResolvedPortSpec, len(spec.Ports))
	for i, name := range PortNames(server, spec) {
		port := spec.Ports[i].DeepCopy()
		outlines[i] = infrav1.ResolvedPortSpec{
			Name: name, Description: ptr.Deref(port.Description, names.GetDescription(clusterName)),
			Tags: withoutRepeats(slices.Concat(spec.Tags, port.Tags)), Trunk: port.Trunk, ResolvedPortSpecFields: port.ResolvedPortSpecFields,
		}
		if port.Trunk == nil && ptr.Deref(spec.Trunk, false) {
			outlines[i].Trunk = ptr.To(true)
		}
	}
	return outlines
}

// withoutRepeats keeps the order. The API server refuses a status in which a tag stands twice.
func withoutRepeats(tags []string) []string {
	seen := sets.New[string]()
	return slices.DeleteFunc(tags, func(tag string) bool {
		defer seen.Insert(tag)
		return seen.Has(tag)
	})
}

// Ports resolves every port, or returns none and every problem.
func (r Resolver) Ports(ctx context.Context, server, clusterName string, spec *infrav1alpha1.OpenStackServerSpec) ([]infrav1.ResolvedPortSpec, []*cause.Cause) {
	var problems []*cause.Cause
	note := func(found ...*cause.Cause) {
		for _, why := range found {
			if why != nil && !slices.ContainsFunc(problems, func(known *cause.Cause) bool { return known.Message == why.Message }) {
				problems = append(problems, why)
			}
		}
	}
	resolved := PortOutlines(server, clusterName, spec)
	for i, port := range spec.Ports {
		note(r.placePort(ctx, port, &resolved[i]))
		if !ptr.Deref(port.DisablePortSecurity, false) {
			groups := port.SecurityGroups
			if len(groups) == 0 {
				groups = spec.SecurityGroups
			}
			ids, groupProblems := r.SecurityGroups(ctx, groups)
			resolved[i].SecurityGroups = ids
			note(groupProblems...)
		}
		if ptr.Deref(resolved[i].Trunk, false) {
			note(r.trunkSupport(ctx))
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return resolved, nil
}

func (r Resolver) trunkSupport(ctx context.Context) *cause.Cause {
	supported, err := r.Cloud.HasExtension(ctx, cloud.TrunkExtension)
	if err == nil && !supported {
		return cause.New(api.UnsupportedByCloudReason, "The machine asks for a trunk, and Neutron lacks the trunk extension")
	}
	return cause.Of(err)
}

func (r Resolver) placePort(ctx context.Context, port infrav1.PortOpts, resolved *infrav1.ResolvedPortSpec) (why *cause.Cause) {
	if resolved.NetworkID, why = r.networkOf(ctx, port); why != nil {
		return why
	}
	for _, ip := range port.FixedIPs {
		address := infrav1.ResolvedFixedIP{IPAddress: ip.IPAddress}
		if ip.Subnet != nil {
			subnet, why := r.Subnet(ctx, resolved.NetworkID, ip.Subnet)
			if why != nil {
				return why
			}
			address.SubnetID = &subnet.ID
		}
		resolved.FixedIPs = append(resolved.FixedIPs, address)
	}
	return nil
}

// networkOf takes the network of the first subnet that is unambiguous, if the port names none.
func (r Resolver) networkOf(ctx context.Context, port infrav1.PortOpts) (string, *cause.Cause) {
	if port.Network != nil {
		return r.Network(ctx, port.Network)
	}
	var ambiguous *cause.Cause
	for _, ip := range port.FixedIPs {
		if ip.Subnet == nil {
			continue
		}
		subnet, why := r.Subnet(ctx, "", ip.Subnet)
		if why == nil || why.Reason != api.FilterAmbiguousReason {
			return subnet.NetworkID, why
		}
		ambiguous = cmp.Or(ambiguous, why)
	}
	return "", cmp.Or(ambiguous, cause.New(api.InvalidMachineSpecReason, "A port names neither a network nor a subnet"))
}

// Network returns a network's ID. One given by ID is left for Neutron to check.
func (r Resolver) Network(ctx context.Context, param *infrav1.NetworkParam) (string, *cause.Cause) {
	if param.ID != nil {
		return *param.ID, nil
	}
	filter := cmp.Or(param.Filter, &infrav1.NetworkFilter{})
	matches, err := r.Cloud.Networks(ctx, filterconvert.NetworkFilterToListOpts(filter))
	network, why := single(matches, err, api.NetworkNotFoundReason, "network", describeFilter(filter, filter.Name), cause.Neutron)
	return network.ID, why
}

// Subnet finds a subnet, on the given network if networkID is not empty.
func (r Resolver) Subnet(ctx context.Context, networkID string, param *infrav1.SubnetParam) (cloud.Subnet, *cause.Cause) {
	query, asked := subnets.ListOpts{ID: ptr.Deref(param.ID, "")}, fmt.Sprintf("%q", ptr.Deref(param.ID, ""))
	if param.ID == nil {
		filter := cmp.Or(param.Filter, &infrav1.SubnetFilter{})
		query, asked = filterconvert.SubnetFilterToListOpts(filter), describeFilter(filter, filter.Name)
	}
	if networkID != "" {
		query.NetworkID, asked = networkID, asked+" on network "+networkID
	}
	matches, err := r.Cloud.Subnets(ctx, query)
	return single(matches, err, api.SubnetNotFoundReason, "subnet", asked, cause.Neutron)
}

// Router finds the one that a cluster names.
func (r Resolver) Router(ctx context.Context, param *infrav1.RouterParam) (cloud.Named, *cause.Cause) {
	query, asked := routers.ListOpts{ID: ptr.Deref(param.ID, "")}, fmt.Sprintf("%q", ptr.Deref(param.ID, ""))
	if param.ID == nil {
		filter := cmp.Or(param.Filter, &infrav1.RouterFilter{})
		query, asked = filterconvert.RouterFilterToListOpts(filter), describeFilter(filter, filter.Name)
	}
	matches, err := r.Cloud.Routers(ctx, query)
	return single(matches, err, api.RouterNotFoundReason, "router", asked, cause.Neutron)
}

// SecurityGroups returns the IDs of all groups that match, each once.
func (r Resolver) SecurityGroups(ctx context.Context, params []infrav1.SecurityGroupParam) (ids []string, problems []*cause.Cause) {
	for _, param := range params {
		matches := []cloud.Named{{ID: ptr.Deref(param.ID, "")}}
		if param.ID == nil {
			filter := cmp.Or(param.Filter, &infrav1.SecurityGroupFilter{})
			query := filterconvert.SecurityGroupFilterToListOpts(filter)
			query.ProjectID = cmp.Or(query.ProjectID, r.Cloud.ProjectID)
			var err error
			if matches, err = r.Cloud.SecurityGroups(ctx, query); err != nil || len(matches) == 0 {
				_, why := single(matches, err, api.SecurityGroupNotFoundReason, "security group", describeFilter(filter, filter.Name), cause.Neutron)
				problems = append(problems, why)
			}
		}
		for _, group := range matches {
			if !slices.Contains(ids, group.ID) {
				ids = append(ids, group.ID)
			}
		}
	}
	return ids, problems
}
