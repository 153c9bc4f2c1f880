package preflight

import (
	"iter"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/view"
)

// smallestMTU is the least that IPv4 allows.
const smallestMTU = 68

func (v values) cluster(cluster *infrav1.OpenStackCluster) {
	spec := &cluster.Spec
	v.require(len(spec.ManagedSubnets) <= 1, "managedSubnets", "has %d subnets, and takes one at most", len(spec.ManagedSubnets))
	for i, subnet := range spec.ManagedSubnets {
		v.managedSubnet(item("managedSubnets", i), subnet)
	}
	v.network("network", spec.Network)
	v.subnets("subnets", spec.Subnets)
	v.subnet("primarySubnet", view.PrimarySubnet(cluster))
	if spec.NetworkMTU != nil {
		v.between("networkMTU", *spec.NetworkMTU, smallestMTU, math.MaxUint16)
	}
	v.neutronTags("tags", spec.Tags)
	v.externalSide(spec)
	v.endpoint(spec)
	if spec.APIServerLoadBalancer.IsEnabled() {
		v.balancer(spec)
	}
	if managed := spec.ManagedSecurityGroups; managed != nil {
		v.require(!ptr.Deref(spec.DisablePortSecurity, false) || len(spec.ManagedSubnets) == 0, "disablePortSecurity",
			"leaves the network without port security, and Neutron refuses ports in the managedSecurityGroups there")
		for field, rule := range managedRuleSpecs(managed) {
			v.rule(field, rule, spec.Bastion.IsEnabled())
		}
	}
	if bastion := spec.Bastion; bastion.IsEnabled() {
		v.require(bastion.Spec != nil, "bastion.spec", "is missing, and the bastion is enabled")
		v.optionalAddress("bastion.floatingIP", bastion.FloatingIP)
	}
}

func (v values) managedSubnet(field string, subnet infrav1.SubnetSpec) {
	cidr := v.prefix(field+".cidr", subnet.CIDR)
	usable := cidr.IsValid() && v.require(cidr.Addr().Is4(), field+".cidr", "is %q, and CAPO makes only IPv4 subnets", subnet.CIDR)
	for i, server := range subnet.DNSNameservers {
		at := item(field+".dnsNameservers", i)
		v.address(at, server)
		v.require(!slices.Contains(subnet.DNSNameservers[:i], server), at, "repeats %q", server)
	}
	gateway := cidr.Masked().Addr().Next()
	for i, pool := range subnet.AllocationPools {
		at := item(field+".allocationPools", i)
		start, end := v.address(at+".start", pool.Start), v.address(at+".end", pool.End)
		if !usable || !start.IsValid() || !end.IsValid() {
			continue
		}
		v.require(cidr.Contains(start) && start.Compare(gateway) > 0, at+".start", "is %s, and must be in %s, after its gateway %s", start, cidr, gateway)
		v.require(cidr.Contains(end.Next()) && end.Compare(start) >= 0, at+".end", "is %s, and must be from the start to before the last address of %s", end, cidr)
	}
}

func (v values) externalSide(spec *infrav1.OpenStackClusterSpec) {
	v.network("externalNetwork", spec.ExternalNetwork)
	if router := spec.Router; router != nil {
		v.param("router", router.ID, router.Filter != nil, router.Filter.IsZero())
	}
	for i, ip := range spec.ExternalRouterIPs {
		v.subnet(item("externalRouterIPs", i)+".subnet", &ip.Subnet)
		if ip.FixedIP != "" {
			v.address(item("externalRouterIPs", i)+".fixedIP", ip.FixedIP)
		}
	}
	if ptr.Deref(spec.DisableExternalNetwork, false) {
		v.require(ptr.Deref(spec.DisableAPIServerFloatingIP, false), "disableAPIServerFloatingIP", "must turn the API's floating IP off, since the cluster has no external network")
		v.require(spec.Bastion == nil || spec.Bastion.FloatingIP == nil, "bastion.floatingIP", "is set, and the cluster has no external network")
	}
}

func (v values) endpoint(spec *infrav1.OpenStackClusterSpec) {
	v.optionalAddress("apiServerFloatingIP", spec.APIServerFloatingIP)
	if spec.APIServerPort != nil {
		v.between("apiServerPort", int(*spec.APIServerPort), 1, math.MaxUint16)
	}
	if given := spec.ControlPlaneEndpoint; given != nil && given.Host != "" {
		v.between("controlPlaneEndpoint.port", int(given.Port), 1, math.MaxUint16)
		v.leave(true, "controlPlaneEndpoint.host")
	}

	fixed, balancer := v.optionalAddress("apiServerFixedIP", spec.APIServerFixedIP), spec.APIServerLoadBalancer
	onManagedSubnet := balancer.IsEnabled() && balancer.Network == nil && len(spec.ManagedSubnets) > 0
	if fixed.IsValid() && onManagedSubnet {
		cidr, err := netip.ParsePrefix(spec.ManagedSubnets[0].CIDR)
		v.require(err != nil || cidr.Contains(fixed), "apiServerFixedIP", "is %s, which is outside the load balancer's subnet %s", fixed, cidr)
	}
}

func (v values) balancer(spec *infrav1.OpenStackClusterSpec) {
	const field, defaultAPIPort, mostRetries = "apiServerLoadBalancer.", 6443, 10
	balancer := spec.APIServerLoadBalancer
	v.network(field+"network", balancer.Network)
	v.subnets(field+"subnets", balancer.Subnets)
	ports := []int{int(ptr.Deref(spec.APIServerPort, defaultAPIPort))}
	for i, port := range balancer.AdditionalPorts {
		v.between(item(field+"additionalPorts", i), port, 1, math.MaxUint16)
		v.require(!slices.Contains(ports[1:], port), item(field+"additionalPorts", i), "repeats %d", port)
		ports = append(ports, port)
	}
	for i, cidr := range balancer.AllowedCIDRs {
		at := item(field+"allowedCIDRs", i)
		v.require(!v.addressOrPrefix(at, cidr).Is6(), at, "is %q, and CAPO drops all but IPv4", cidr)
	}
	if monitor := balancer.Monitor; monitor != nil {
		// Zero stands for the default.
		v.between(field+"monitor.delay", monitor.Delay, 0, math.MaxInt32)
		v.between(field+"monitor.timeout", monitor.Timeout, 0, math.MaxInt32)
		v.between(field+"monitor.maxRetries", monitor.MaxRetries, 0, mostRetries)
		v.between(field+"monitor.maxRetriesDown", monitor.MaxRetriesDown, 0, mostRetries)
	}
}

// managedRuleSpecs yields the rules that the user adds, each with its field.
func managedRuleSpecs(managed *infrav1.ManagedSecurityGroups) iter.Seq2[string, infrav1.SecurityGroupRuleSpec] {
	return func(yield func(string, infrav1.SecurityGroupRuleSpec) bool) {
		if managed == nil {
			return
		}
		names := []string{"allNodes", "controlPlaneNodes", "workerNodes"}
		lists := [][]infrav1.SecurityGroupRuleSpec{
			managed.AllNodesSecurityGroupRules, managed.ControlPlaneNodesSecurityGroupRules, managed.WorkerNodesSecurityGroupRules,
		}
		for i, list := range lists {
			for j, rule := range list {
				if !yield(item("managedSecurityGroups."+names[i]+"SecurityGroupRules", j), rule) {
					return
				}
			}
		}
	}
}

// protocols are the names that Neutron knows. It takes numbers too.
var protocols = strings.Fields("ah dccp egp esp gre hopopt icmp icmpv6 igmp ip ipip ipv6-encap ipv6-frag ipv6-icmp ipv6-nonxt ipv6-opts " +
	"ipv6-route ospf pgm rsvp sctp tcp udp udplite vrrp")

func (v values) rule(field string, rule infrav1.SecurityGroupRuleSpec, hasBastion bool) {
	v.require(rule.Name != "", field+".name", "is missing")
	v.short(field+".description", ptr.Deref(rule.Description, ""))
	v.oneOf(field+".direction", rule.Direction, "ingress", "egress")
	etherType := ptr.Deref(rule.EtherType, "IPv4")
	v.oneOf(field+".etherType", etherType, "IPv4", "IPv6")
	v.ruleRange(field, rule)

	remotes := min(len(rule.RemoteManagedGroups), 1)
	if rule.RemoteIPPrefix != nil {
		remotes++
		remote := v.addressOrPrefix(field+".remoteIPPrefix", *rule.RemoteIPPrefix)
		v.require(!remote.IsValid() || remote.Is6() == (etherType == "IPv6"), field+".remoteIPPrefix", "is %q, which is not of the etherType %s", *rule.RemoteIPPrefix, etherType)
	}
	if rule.RemoteGroupID != nil {
		remotes++
	}
	v.require(remotes <= 1, field, "takes only one of remoteIPPrefix, remoteGroupID and remoteManagedGroups")
	for i, group := range rule.RemoteManagedGroups {
		at := item(field+".remoteManagedGroups", i)
		v.oneOf(at, string(group), "controlplane", "worker", "bastion")
		v.require(group != "bastion" || hasBastion, at, "names the bastion, which is not enabled")
	}
}

func (v values) ruleRange(field string, rule infrav1.SecurityGroupRuleSpec) {
	protocol, least, most := strings.ToLower(ptr.Deref(rule.Protocol, "")), ptr.Deref(rule.PortRangeMin, 0), ptr.Deref(rule.PortRangeMax, 0)
	_, notNumber := strconv.ParseUint(protocol, 10, 8)
	v.require(protocol == "" || notNumber == nil || slices.Contains(protocols, protocol), field+".protocol", "is %q, which Neutron does not know", protocol)
	switch {
	case least == 0 && most == 0:
	case protocol == "":
		v.require(false, field+".protocol", "is missing, and a range of ports needs one")
	case slices.Contains([]string{"icmp", "icmpv6", "ipv6-icmp", "1", "58"}, protocol):
		// They are the message's type and code.
		v.between(field+".portRangeMin", least, 0, math.MaxUint8)
		v.between(field+".portRangeMax", most, 0, math.MaxUint8)
	case v.between(field+".portRangeMin", least, 1, math.MaxUint16) && v.between(field+".portRangeMax", most, 1, math.MaxUint16):
		v.require(least <= most, field+".portRangeMin", "is %d, which is above the portRangeMax of %d", least, most)
	}
}
