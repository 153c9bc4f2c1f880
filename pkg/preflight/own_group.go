package preflight

import (
	"context"
	"slices"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file checks the server group that the anti-affinity annotation asks for.

const serverGroupsQuota = "server_groups"

// ownGroup reports an invalid annotation, and then returns no group.
func (s *serverCheck) ownGroup(ctx context.Context) resolve.OwnGroup {
	annotation, isSet := resolve.Nearest(api.AntiAffinityAnnotation, s.machineAnnotations, s.templateAnnotations, s.clusterAnnotations(ctx))
	if !isSet {
		return resolve.OwnGroup{}
	}
	nodes := resolve.NodeGroup{Namespace: s.namespace, Cluster: s.ClusterName, ControlPlane: s.controlPlane}
	if s.owner.kind == deploymentKind || s.owner.kind == "MachineSet" {
		nodes.Workers = s.owner.name
	}
	own, why := nodes.OwnGroup(annotation, s.spec)
	s.add(why, s.owner.at(""))
	return own
}

// clusterAnnotations asks the management cluster only if the manifests lack the OpenStackCluster too.
func (s *serverCheck) clusterAnnotations(ctx context.Context) map[string]string {
	// A Cluster that cannot be read has been reported.
	if file := s.objects.files.Get(clusterKind, s.namespace, s.ClusterName); file != nil {
		var cluster capiCluster
		_ = file.Decode(&cluster)
		return cluster.Metadata.Annotations
	}
	cluster := &clusterv1.Cluster{}
	if s.ClusterName != "" && s.objects.files.Get(infraClusterKind, s.namespace, s.infra.Name) == nil {
		_ = s.objects.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.ClusterName}, cluster)
	}
	return cluster.Annotations
}

// claimOwnGroup is given how many servers are to be built, and how many the node group has at its largest.
func (s *serverCheck) claimOwnGroup(ctx context.Context, toBuild, largest int) {
	own := s.ownGroup(ctx)
	if own.Policy == "" || toBuild == 0 {
		return
	}
	groups, why := s.project.serverGroups()
	s.add(why)
	claim := func(name string, amount int) *need {
		n := s.project.needOf(cause.Nova, name, s.owner.at("replicas"))
		n.dispensable = own.Policy == cloud.SoftAntiAffinity && (n.amount == 0 || n.dispensable)
		n.amount += amount
		return n
	}

	// The manifests may lack the endpoint that goes into the stamp, so the rest of the name has to do.
	group := cloud.ServerGroup{ID: s.namespace + "/" + own.Name, Policies: []string{own.Policy}}
	if i := slices.IndexFunc(groups, func(g cloud.ServerGroup) bool {
		return cloud.Unstamped(g.Name) == own.Name && g.Stamp().For == own.Stamp.For && g.Has(own.Policy)
	}); i >= 0 {
		group = groups[i]
	} else {
		claim(serverGroupsQuota, 1)
	}
	group.Name = own.Name
	claim(membersOf+group.ID, max(min(toBuild, largest-len(group.Members)), 0)).group = &group
}

// groupCountedBy returns the server group whose members a need counts, or nil for any other need.
func (p *project) groupCountedBy(r resource) *cloud.ServerGroup {
	id, isGroup := strings.CutPrefix(r.name, membersOf)
	if !isGroup {
		return nil
	}
	if n := p.needs[r]; n != nil && n.group != nil {
		return n.group
	}
	group, _ := p.serverGroup(id) // Only a group that was found has a need.
	return &group
}
