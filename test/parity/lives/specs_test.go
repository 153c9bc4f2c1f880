package lives

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/parity/dice"
	"github.com/capo-candor/candor/test/tenant"
)

// This file draws the specs with which a story begins.

func (a *author) drawCluster() {
	a.spec = &infrav1.OpenStackClusterSpec{IdentityRef: fixture.Identity(fixture.CredentialsName)}
	a.drawNetworks()
	a.drawEndpoint()
	a.drawZones()
	if a.cloud.hasTags() {
		a.spec.Tags = dice.Sometimes(a, 40, []string{"team-a", "prod"})
	}
	switch {
	case !a.cloud.hasRouters() || a.Chance(75):
		a.spec.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{
			AllowAllInClusterTraffic:            a.Chance(60),
			AllNodesSecurityGroupRules:          dice.Sometimes(a, 60, []infrav1.SecurityGroupRuleSpec{rule("ssh", 22, 22)}),
			ControlPlaneNodesSecurityGroupRules: dice.Sometimes(a, 20, []infrav1.SecurityGroupRuleSpec{ruleAmongNodes("metrics", 9100)}),
			WorkerNodesSecurityGroupRules:       dice.Sometimes(a, 20, []infrav1.SecurityGroupRuleSpec{rule("web", 80, 81)}),
		}
	case a.managesNetwork():
		a.spec.DisablePortSecurity = dice.Maybe(a, 50, true, false)
	}
	if a.Chance(40) {
		a.spec.Bastion = a.drawBastion()
	}
	a.cluster = *a.spec.DeepCopy()
}

func (a *author) drawNetworks() {
	spec := a.spec
	switch {
	case a.cloud.hasRouters() && a.Chance(65):
		spec.ManagedSubnets = []infrav1.SubnetSpec{{
			CIDR: "10.9.0.0/24", DNSNameservers: dice.Sometimes(a, 50, []string{"192.0.2.53"}),
			AllocationPools: dice.Sometimes(a, 20, []infrav1.AllocationPool{{Start: "10.9.0.10", End: "10.9.0.99"}}),
		}}
		spec.NetworkMTU = dice.Maybe(a, 20, 1400)
	case a.Chance(30):
		spec.Subnets = []infrav1.SubnetParam{a.subnet(nodesNetwork)}
	default:
		spec.Network = a.network(nodesNetwork)
		spec.Subnets = dice.Sometimes(a, 50, []infrav1.SubnetParam{a.subnet(nodesNetwork)})
	}
	if !a.cloud.hasRouters() || a.Chance(12) {
		spec.DisableExternalNetwork = ptr.To(true)
		return
	}
	spec.ExternalNetwork = dice.Sometimes(a, 60, a.network(tenant.ExternalNetwork))
	switch {
	case a.Chance(20):
		spec.Router = &infrav1.RouterParam{Filter: &infrav1.RouterFilter{Name: nodesNetwork}}
	case a.managesNetwork() && a.Chance(10):
		spec.ExternalRouterIPs = []infrav1.ExternalRouterIPParam{{FixedIP: "203.0.113.200", Subnet: infrav1.SubnetParam{ID: ptr.To(externalSubnet)}}}
	}
}

func (a *author) drawEndpoint() {
	spec := a.spec
	spec.APIServerPort = dice.Maybe[uint16](a, 20, 443)
	// Stock cannot delete a load balancer where there are no floating IPs.
	if a.cloud.hasRouters() && a.Chance(60) {
		a.drawBalancer()
	}
	if a.hasExternalNetwork() && a.Chance(70) {
		spec.APIServerFloatingIP = dice.Maybe(a, 25, addressOf(suppliedForAPI))
		return
	}
	spec.DisableAPIServerFloatingIP = ptr.To(true)
	fixedIP := "10.6.0.200"
	if a.managesNetwork() {
		fixedIP = "10.9.0.200"
	}
	switch {
	case a.hasBalancer():
		spec.APIServerFixedIP = dice.Maybe(a, 30, fixedIP)
		if spec.APIServerLoadBalancer.Network != nil {
			spec.APIServerFixedIP = nil
		}
	case a.Chance(50):
		spec.APIServerFixedIP = &fixedIP
	default:
		spec.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: "127.0.0.1", Port: 6443}
	}
}

func (a *author) drawBalancer() {
	balancer := &infrav1.APIServerLoadBalancer{
		Enabled: ptr.To(true), AdditionalPorts: dice.Sometimes(a, 20, []int{8132}), AllowedCIDRs: dice.Sometimes(a, 30, []string{"198.51.100.0/24"}),
		// Upstream goes on without a provider or a flavor that the cloud lacks.
		Provider: dice.Maybe(a, 30, "amphora", "ovn"), Flavor: dice.Maybe(a, 10, "large"), AvailabilityZone: dice.Maybe(a, 10, "az1"),
		Monitor: dice.Maybe(a, 20, infrav1.APIServerLoadBalancerMonitor{Delay: 20, Timeout: 10, MaxRetries: 4, MaxRetriesDown: 2}),
	}
	if a.Chance(15) {
		balancer.Network = a.network(edgeNetwork)
		balancer.Subnets = dice.Sometimes(a, 50, []infrav1.SubnetParam{{ID: ptr.To(label("subnet", edgeNetwork))}})
	}
	a.spec.APIServerLoadBalancer = balancer
}

func (a *author) drawZones() {
	a.spec.ControlPlaneAvailabilityZones = dice.Sometimes(a, 30, []string{dice.OneOf(a, "az1", "az2")})
	a.spec.ControlPlaneOmitAvailabilityZone = dice.Maybe(a, 30, true, false)
}

func (a *author) drawBastion() *infrav1.Bastion {
	bastion := &infrav1.Bastion{Enabled: ptr.To(true), Spec: new(fixture.MachineSpec()), AvailabilityZone: dice.Maybe(a, 20, "az2")}
	bastion.Spec.RootVolume = dice.Maybe(a, 20, infrav1.RootVolume{SizeGiB: 1})
	if a.hasExternalNetwork() {
		bastion.FloatingIP = dice.Maybe(a, 25, addressOf(suppliedForBastion))
	}
	return bastion
}

func (a *author) drawPool() {
	if !a.cloud.hasRouters() || a.Chance(55) {
		return
	}
	a.pool = &infrav1alpha1.OpenStackFloatingIPPoolSpec{
		IdentityRef: fixture.Identity(fixture.CredentialsName), FloatingIPNetwork: dice.Sometimes(a, 70, a.network(tenant.ExternalNetwork)),
		ReclaimPolicy: dice.OneOf(a, infrav1alpha1.ReclaimDelete, infrav1alpha1.ReclaimRetain), MaxIPs: dice.Maybe(a, 20, 20),
		PreAllocatedFloatingIPs: dice.Sometimes(a, 25, []string{addressOf(suppliedForPool)}),
	}
	a.spareAddresses = len(a.pool.PreAllocatedFloatingIPs)
}

func (a *author) network(name string) *infrav1.NetworkParam {
	return dice.OneOf(a, &infrav1.NetworkParam{ID: ptr.To(label("network", name))}, &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: name}})
}

func (a *author) subnet(name string) infrav1.SubnetParam {
	return dice.OneOf(a, infrav1.SubnetParam{ID: ptr.To(label("subnet", name))}, infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{Name: name}})
}

func rule(name string, from, to int) infrav1.SecurityGroupRuleSpec {
	return infrav1.SecurityGroupRuleSpec{
		Name: name, Direction: "ingress", EtherType: ptr.To("IPv4"), Protocol: ptr.To("tcp"),
		PortRangeMin: &from, PortRangeMax: &to, RemoteIPPrefix: ptr.To("198.51.100.0/24"),
	}
}

func ruleAmongNodes(name string, port int) infrav1.SecurityGroupRuleSpec {
	among := rule(name, port, port)
	among.RemoteIPPrefix, among.RemoteManagedGroups = nil, []infrav1.ManagedSecurityGroupName{"controlplane", "worker"}
	return among
}

func (a *author) managesNetwork() bool     { return len(a.spec.ManagedSubnets) > 0 }
func (a *author) managesGroups() bool      { return a.spec.ManagedSecurityGroups != nil }
func (a *author) hasExternalNetwork() bool { return !ptr.Deref(a.spec.DisableExternalNetwork, false) }
func (a *author) hasBalancer() bool        { return a.spec.APIServerLoadBalancer.IsEnabled() }
func (a *author) hasBastion() bool         { return a.spec.Bastion.IsEnabled() }
func (a *author) hasAPIAddress() bool      { return !ptr.Deref(a.spec.DisableAPIServerFloatingIP, false) }

func (a *author) hasRules() bool {
	return a.managesGroups() && len(a.spec.ManagedSecurityGroups.AllNodesSecurityGroupRules) > 0
}

// routed reports whether a floating IP can lead to the cluster's network.
func (a *author) routed() bool {
	return a.cloud.hasRouters() && (a.hasExternalNetwork() || !a.managesNetwork())
}

func TestEveryFieldIsDrawn(t *testing.T) {
	all, drawn := sets.New[string](), sets.New[string]()
	note := func(spec any) {
		value := reflect.Indirect(reflect.ValueOf(spec))
		if !value.IsValid() {
			return
		}
		for i := range value.NumField() {
			name := value.Type().Name() + "." + value.Type().Field(i).Name
			all.Insert(name)
			if !value.Field(i).IsZero() {
				drawn.Insert(name)
			}
		}
	}
	for seed := range 500 {
		s := draw(seed)
		for _, spec := range []any{s.cluster, s.cluster.APIServerLoadBalancer, s.cluster.ManagedSecurityGroups, s.cluster.Bastion, s.pool} {
			note(spec)
		}
		for _, subnet := range s.cluster.ManagedSubnets {
			note(subnet)
		}
	}
	if missing := all.Difference(drawn); missing.Len() > 0 {
		t.Errorf("no story sets %v", sets.List(missing))
	}
}
