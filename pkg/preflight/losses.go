package preflight

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// This file says what a change to a running cluster replaces or deletes.

func (c *checker) willReplace(at Place, format string, args ...any) {
	c.addAs(Note, cause.New(WillReplaceReason, format, args...), at)
}

func (c *checker) willDelete(at Place, format string, args ...any) {
	c.addAs(Note, cause.New(WillDeleteReason, format, args...), at)
}

// noteLostMachines takes what makes Cluster API replace the group's machines, if anything does.
func (s *serverCheck) noteLostMachines(previous *group, changes []string) {
	// A Machine may lack a server, and an owner's status may lag.
	machines := max(previous.machines, s.existing)
	if fewer := min(machines, previous.replicas) - s.replicas; fewer > 0 {
		s.willDelete(s.owner.at("replicas"), "%s %q loses %s, from %d replicas to %d", s.owner.kind, s.owner.name, diagnosis.Count(fewer, "machine"), previous.replicas, s.replicas)
	}
	if kept := min(machines, s.replicas); kept > 0 && len(changes) > 0 {
		when := ""
		if s.strategy.Type == onDelete {
			when = " as you delete them"
		}
		s.willReplace(s.owner.at("infrastructureRef"), "%s %q replaces %s%s, for a change of its %s",
			s.owner.kind, s.owner.name, diagnosis.Count(kept, "machine"), when, strings.Join(changes, " and "))
	}
}

// noteLostDeployments is about those that a Cluster's topology no longer has.
func (c *checker) noteLostDeployments(cluster *clusterv1.Cluster, r *running, at Place) {
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		isKept := func(md clusterv1.MachineDeploymentTopology) bool { return md.Name == name }
		if owner := r.groups[name].owner; name != "" && !slices.ContainsFunc(cluster.Spec.Topology.Workers.MachineDeployments, isKept) {
			machines := len(r.servers[reference{Kind: owner.kind, Name: owner.name}])
			c.willDelete(at, "MachineDeployment %q is deleted with %s, since the topology no longer has %q", owner.name, diagnosis.Count(machines, "machine"), name)
		}
	}
}

func (c *checker) noteLostInfrastructure(was, is *infrav1.OpenStackClusterSpec, from source) {
	switch {
	case !was.Bastion.IsEnabled():
	case !is.Bastion.IsEnabled():
		c.willDelete(from.field("bastion"), "The bastion's server and floating IP are deleted")
	case !equality.Semantic.DeepEqual(was.Bastion.AvailabilityZone, is.Bastion.AvailabilityZone), !equality.Semantic.DeepEqual(was.Bastion.Spec, is.Bastion.Spec):
		c.willReplace(from.field("bastion"), "The bastion's server is deleted and made anew")
	}
	if was.ManagedSecurityGroups == nil || is.ManagedSecurityGroups == nil {
		return
	}
	if was.ManagedSecurityGroups.AllowAllInClusterTraffic && !is.ManagedSecurityGroups.AllowAllInClusterTraffic {
		c.willDelete(from.field("managedSecurityGroups.allowAllInClusterTraffic"), "The rules that allow all traffic between the nodes are deleted, so the CNI needs rules of its own")
	}
	for field, rule := range managedRuleSpecs(was.ManagedSecurityGroups) {
		if list, _, _ := strings.Cut(field, "["); !hasRule(is.ManagedSecurityGroups, list, rule) {
			c.willDelete(from.field(list), "The security group rule %q is deleted as it is now", rule.Name)
		}
	}
}

func hasRule(managed *infrav1.ManagedSecurityGroups, list string, wanted infrav1.SecurityGroupRuleSpec) bool {
	for field, rule := range managedRuleSpecs(managed) {
		// The cloud does not get the name.
		if rule.Name = wanted.Name; strings.HasPrefix(field, list) && equality.Semantic.DeepEqual(rule, wanted) {
			return true
		}
	}
	return false
}
