package drift

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Machine is what an OpenStackServer asks of its ports and volumes.
type Machine struct {
	serverID string
	ports    []wantedPort
	volumes  []resolve.Volume
}

// OfMachine takes the server's ID, and those of its ports in the spec's order. The OpenStackCluster, which may be nil, names its groups.
func OfMachine(server *infrav1alpha1.OpenStackServer, serverID string, portIDs []string, infra *infrav1.OpenStackCluster) Machine {
	m := Machine{serverID: serverID, volumes: resolve.Volumes(server.Name, &server.Spec)}
	resolved := ptr.Deref(server.Status.Resolved, infrav1alpha1.ResolvedServerSpec{}).Ports
	for i, outline := range resolve.PortOutlines(server.Name, "", &server.Spec) {
		if i >= len(portIDs) {
			break
		}
		asked, found := server.Spec.Ports[i], infrav1.ResolvedPortSpec{}
		if i < len(resolved) {
			found = resolved[i]
		}
		groups := asked.SecurityGroups
		if len(groups) == 0 {
			groups = server.Spec.SecurityGroups
		}
		m.ports = append(m.ports, wantedPort{
			id: portIDs[i], name: outline.Name, tags: outline.Tags, trunk: ptr.Deref(outline.Trunk, false), fields: outline.ResolvedPortSpecFields,
			groups: namedGroups(groupIDs(groups, found), infra), fixedIPs: fixedIPs(asked, found),
		})
	}
	return m
}

// groupIDs adds those that the spec gives by ID. What a filter once found is lost with the status, and might differ by now.
func groupIDs(asked []infrav1.SecurityGroupParam, found infrav1.ResolvedPortSpec) []string {
	ids := slices.Clone(found.SecurityGroups)
	for _, group := range asked {
		if group.ID != nil && !slices.Contains(ids, *group.ID) {
			ids = append(ids, *group.ID)
		}
	}
	return ids
}

func namedGroups(ids []string, infra *infrav1.OpenStackCluster) (groups []cloud.Named) {
	names := map[string]string{}
	if infra != nil {
		for _, managed := range managedGroups(&infra.Status) {
			names[managed.ID] = managed.Name
		}
	}
	for _, id := range ids {
		groups = append(groups, cloud.Named{ID: id, Name: cmp.Or(names[id], id)})
	}
	return groups
}

func fixedIPs(asked infrav1.PortOpts, found infrav1.ResolvedPortSpec) (wanted []fixedIP) {
	for i, ip := range asked.FixedIPs {
		subnetID := ptr.Deref(ip.Subnet, infrav1.SubnetParam{}).ID
		if i < len(found.FixedIPs) {
			subnetID = found.FixedIPs[i].SubnetID
		}
		wanted = append(wanted, fixedIP{SubnetID: ptr.Deref(subnetID, ""), Address: ptr.Deref(ip.IPAddress, "")})
	}
	return wanted
}

// Checks implements Wants.
func (m Machine) Checks() map[List]Check {
	checks := map[List]Check{Ports: m.checkPorts}
	if len(m.volumes) > 0 {
		checks[Volumes] = m.checkVolumes
	}
	return checks
}
