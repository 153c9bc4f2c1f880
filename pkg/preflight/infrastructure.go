package preflight

import (
	"context"
	"net/url"
	"slices"
	"strings"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// infrastructureCheck counts what the cluster's controller has yet to make.
type infrastructureCheck struct {
	*checker
	project *project
	cluster *infrav1.OpenStackCluster
	from    source
	// external is set if the cluster will have an external network.
	external bool
}

func (c *checker) checkInfrastructure(ctx context.Context, p *project, cluster *infrav1.OpenStackCluster, from source) {
	i := infrastructureCheck{checker: c, project: p, cluster: cluster, from: from}
	i.external = i.checkExternalNetwork(ctx)
	i.checkGivenNetwork(ctx)
	i.checkNetwork(ctx)
	i.checkSecurityGroups(ctx)
	i.checkLoadBalancer(ctx)
	i.checkEndpoint(ctx)
	for index, zone := range cluster.Spec.ControlPlaneAvailabilityZones {
		c.add(p.hasZone(cause.Nova, zone), from.field(item("controlPlaneAvailabilityZones", index)))
	}
}

func (i infrastructureCheck) need(service cause.Service, name string, count int) {
	i.project.need(service, name, count, i.from.at(""))
}

// find returns nothing, and reports it, if the cloud does not answer.
func (i infrastructureCheck) find(ctx context.Context, kind cloud.Kind, field, value string) []cloud.Resource {
	found, err := i.project.Resources(ctx, kind, url.Values{field: {value}, "project_id": {i.project.ProjectID}})
	i.add(unchecked(err), i.from.at(""))
	return found
}

func (i infrastructureCheck) checkNetwork(ctx context.Context) {
	spec := &i.cluster.Spec
	if len(spec.ManagedSubnets) == 0 {
		return
	}
	if made := i.find(ctx, cloud.NetworkKind, "name", managedName(i.cluster)); len(made) > 0 {
		i.cluster.Status.Network.ID = made[0].ID
	} else {
		i.plannedSpaces[i.cluster.Status.Network.ID] = plannedSpace(spec.ManagedSubnets)
		i.need(cause.Neutron, "network", 1)
		i.need(cause.Neutron, "subnet", len(spec.ManagedSubnets))
	}
	if i.external && spec.Router == nil && len(i.find(ctx, cloud.RouterKind, "name", managedName(i.cluster))) == 0 {
		i.need(cause.Neutron, "router", 1)
		i.need(cause.Neutron, "port", 1)
	}
}

func (i infrastructureCheck) checkSecurityGroups(ctx context.Context) {
	if i.cluster.Spec.ManagedSecurityGroups == nil {
		return
	}
	for field, rule := range managedRuleSpecs(i.cluster.Spec.ManagedSecurityGroups) {
		if rule.RemoteGroupID != nil {
			i.add(i.project.hasSecurityGroup(ctx, *rule.RemoteGroupID), i.from.field(field+".remoteGroupID"))
		}
	}
	for role, rules := range managedRules(&i.cluster.Spec) {
		if made := i.find(ctx, cloud.SecurityGroupKind, "name", stock.GroupName(resourceName(i.cluster), role)); len(made) > 0 {
			rules -= len(i.find(ctx, cloud.RuleKind, "security_group_id", made[0].ID))
		} else {
			i.need(cause.Neutron, "security_group", 1)
		}
		i.need(cause.Neutron, "security_group_rule", rules)
	}
}

// managedRules counts the rules of each group that CAPO manages, for a cluster with one IPv4 subnet.
func managedRules(spec *infrav1.OpenStackClusterSpec) map[string]int {
	const egress, apiServer, etcd, fromBothGroups, nodePorts, ssh = 2, 1, 1, 2, 6, 1
	count := func(rules []infrav1.SecurityGroupRuleSpec) (n int) {
		for _, rule := range rules {
			n += max(len(rule.RemoteManagedGroups), 1)
		}
		return n
	}
	managed := spec.ManagedSecurityGroups
	common := egress + fromBothGroups + count(managed.AllNodesSecurityGroupRules)
	rules := map[string]int{}
	if spec.Bastion.IsEnabled() {
		rules["bastion"], common = egress+ssh, common+ssh
	}
	rules["worker"] = common + nodePorts + count(managed.WorkerNodesSecurityGroupRules)
	rules["controlplane"] = common + apiServer + max(balancedPorts(spec)-1, 0) + count(managed.ControlPlaneNodesSecurityGroupRules)
	if !managed.AllowAllInClusterTraffic {
		rules["controlplane"] += etcd
	}
	return rules
}

// checkEndpoint follows CAPO's order: a load balancer, a given endpoint, a floating IP, a fixed IP.
func (i infrastructureCheck) checkEndpoint(ctx context.Context) {
	spec := &i.cluster.Spec
	balanced, given := spec.APIServerLoadBalancer.IsEnabled(), spec.ControlPlaneEndpoint != nil && spec.ControlPlaneEndpoint.IsValid()
	floating := stock.FloatingAPI(spec)
	if !balanced && !given && !floating && spec.APIServerFixedIP == nil {
		i.add(cause.New(api.ControlPlaneEndpointMissingReason, "The cluster has no way to an API endpoint: no load balancer, floating IP, apiServerFixedIP or controlPlaneEndpoint"),
			i.from.field("disableAPIServerFloatingIP"))
	}
	if !i.external {
		if floating && !given && spec.APIServerFloatingIP == nil {
			i.addLookup(cause.New(api.NetworkNotFoundReason, "The API floating IP needs an external network, and the cluster would have none"), i.from.field("disableAPIServerFloatingIP"))
		}
		return
	}
	ofProject := url.Values{"tenant_id": {i.project.ProjectID}, "project_id": {i.project.ProjectID}}
	owned, err := cloud.List[cloud.FloatingIP](ctx, i.project.Connection, cloud.FloatingIPKind, ofProject)
	i.add(unchecked(err), i.from.at(""))
	wanted := 0
	want := func(address *string, field string) {
		if address == nil {
			wanted++
		} else if !slices.ContainsFunc(owned, func(ip cloud.FloatingIP) bool { return ip.Address == *address }) {
			i.addLookup(cause.New(api.FloatingIPErrorReason, "The project has no floating IP %s, and by default only an administrator may ask Neutron for a given address", *address), i.from.field(field))
		}
	}
	if floating && (balanced || !given) && (spec.APIServerFloatingIP != nil || !given) {
		want(spec.APIServerFloatingIP, "apiServerFloatingIP")
	}
	if spec.Bastion.IsEnabled() && i.cluster.Status.Bastion == nil {
		want(spec.Bastion.FloatingIP, "bastion.floatingIP")
	}
	for _, ip := range owned {
		if strings.HasPrefix(ip.Description+" ", names.GetDescription(resourceName(i.cluster))+" ") && i.cluster.Status.Bastion == nil {
			wanted--
		}
	}
	i.need(cause.Neutron, "floatingip", wanted)
}
