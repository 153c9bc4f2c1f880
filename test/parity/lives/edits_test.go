package lives

import (
	"fmt"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/parity/dice"
)

// edits change each field that the webhook lets change, but for identityRef.
var edits = []episode{
	{func(a *author) bool { return !a.hasBastion() }, (*author).enableBastion},
	{(*author).hasBastion, func(a *author) {
		a.spec.Bastion.Enabled = ptr.To(false)
		a.apply("disable the bastion")
	}},
	{(*author).hasBastion, func(a *author) {
		a.spec.Bastion.Spec.ServerMetadata = []infrav1.ServerMetadata{{Key: revisionKey, Value: a.newName("revision")}}
		a.apply("change the bastion's spec")
	}},
	{(*author).managesGroups, func(a *author) {
		a.addRule()
		a.apply("add a rule")
	}},
	{(*author).hasRules, (*author).removeRule},
	{(*author).managesGroups, func(a *author) {
		groups := a.spec.ManagedSecurityGroups
		groups.AllowAllInClusterTraffic = !groups.AllowAllInClusterTraffic
		a.apply("change allowAllInClusterTraffic")
	}},
	{(*author).managesNetwork, func(a *author) {
		a.spec.ManagedSubnets[0].DNSNameservers = dice.OneOf(a, nil, []string{"192.0.2.54", "192.0.2.55"})
		a.apply("change the DNS servers")
	}},
	{(*author).hasBalancer, func(a *author) {
		a.spec.APIServerLoadBalancer.AllowedCIDRs = dice.OneOf(a, nil, []string{"192.0.2.0/24", "198.51.100.7"}, []string{"192.0.2.0/24", "office"})
		a.apply("change allowedCIDRs")
	}},
	{(*author).hasBalancer, func(a *author) {
		a.spec.APIServerLoadBalancer.Monitor = &infrav1.APIServerLoadBalancerMonitor{Delay: 30, Timeout: 15, MaxRetries: 2, MaxRetriesDown: 5}
		a.apply("change the monitor")
	}},
	{always, func(a *author) {
		a.drawZones()
		a.apply("change the zones")
	}},
	{func(a *author) bool { return a.hasBalancer() && a.hasAPIAddress() && a.spec.APIServerFloatingIP == nil }, func(a *author) {
		a.spec.APIServerFloatingIP = ptr.To(addressOf(apiAddress))
		a.apply("name the API's address in the spec")
		a.add(step{name: "count on that address", hurried: true, do: func(r *run) { r.keep(apiAddress) }})
	}},
	{(*author).managesGroups, func(a *author) {
		a.then("pause the cluster", func(r *run) { r.home.setPaused(true) })
		a.addRule()
		a.apply("add a rule during the pause")
		a.then("end the pause", func(r *run) { r.home.setPaused(false) })
	}},
}

// mistakes are edits that the cloud refuses. Each is taken back.
var mistakes = []episode{
	{(*author).hasBastion, mistake("the bastion's flavor", func(spec *infrav1.OpenStackClusterSpec) { spec.Bastion.Spec.Flavor = ptr.To("m1.smal") })},
	{(*author).hasBastion, mistake("the bastion's image", func(spec *infrav1.OpenStackClusterSpec) { spec.Bastion.Spec.Image.Filter.Name = ptr.To("node-imag") })},
	{(*author).hasRules, mistake("a rule's ports", func(spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSecurityGroups.AllNodesSecurityGroupRules[0] = rule("ssh", 200, 100)
	})},
	{(*author).managesNetwork, mistake("a DNS server", func(spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSubnets[0].DNSNameservers = []string{"192.0.2.1,192.0.2.2"}
	})},
}

func mistake(what string, mistype func(*infrav1.OpenStackClusterSpec)) func(*author) {
	return func(a *author) {
		right := a.spec.DeepCopy()
		mistype(a.spec)
		a.apply("mistype "+what, mistyped)
		a.spec = right
		a.apply("correct " + what)
	}
}

// apply adds a step that stores the spec as it is now.
func (a *author) apply(name string, troubles ...trouble) {
	spec := a.spec.DeepCopy()
	a.then(name, func(r *run) { r.home.editCluster(spec) }, troubles...)
}

func (a *author) enableBastion() {
	a.spec.Bastion = a.drawBastion()
	a.apply("enable the bastion")
}

func (a *author) addRule() {
	a.serial++
	groups, port := a.spec.ManagedSecurityGroups, 8000+a.serial
	name := fmt.Sprint("port-", port)
	groups.AllNodesSecurityGroupRules = append(groups.AllNodesSecurityGroupRules, dice.OneOf(a, rule(name, port, port), ruleAmongNodes(name, port)))
}

func (a *author) removeRule() {
	groups := a.spec.ManagedSecurityGroups
	groups.AllNodesSecurityGroupRules = groups.AllNodesSecurityGroupRules[1:]
	a.apply("remove a rule")
}
