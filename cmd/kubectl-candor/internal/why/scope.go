package why

import (
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/diagnosis"
)

// part is a cluster, or with a group or a machine's name a part of one.
type part struct{ namespace, cluster, group, machine string }

// scope is what a Target covers in a snapshot.
type scope struct {
	Target
	// chosen has the parts that only their objects can tell: by a reference, or by labels.
	chosen map[part]bool
}

func (s *Snapshot) scope() scope {
	t, chosen := s.target, map[part]bool{}
	matches := func(set labels.Set) bool { return t.Selector != nil && t.Selector.Matches(set) }
	for _, c := range s.clusters.Items {
		named := func(ref clusterv1.ContractVersionedObjectReference) bool {
			return t.Kind != "" && ref.Kind == t.Kind && ref.Name == t.Name
		}
		chosen[part{namespace: c.Namespace, cluster: c.Name}] = matches(c.Labels) || named(c.Spec.InfrastructureRef)
		chosen[part{namespace: c.Namespace, cluster: c.Name, group: diagnosis.ControlPlaneGroup}] = named(c.Spec.ControlPlaneRef)
	}
	for _, d := range s.deployments.Items {
		chosen[part{namespace: d.Namespace, cluster: d.Spec.ClusterName, group: d.Name}] = matches(d.Labels)
	}
	for _, m := range s.machines.Items {
		chosen[part{namespace: m.Namespace, cluster: m.Spec.ClusterName, machine: m.Name}] = matches(m.Labels)
	}
	return scope{t, chosen}
}

func (s scope) coversCluster(cluster *clusterv1.Cluster) bool { return s.coversGroup(cluster, "") }

func (s scope) coversGroup(cluster *clusterv1.Cluster, group string) bool {
	return s.covers(diagnosis.Machine{Namespace: cluster.Namespace, Cluster: cluster.Name, Group: group})
}

func (s scope) covers(m diagnosis.Machine) bool {
	switch {
	case s.Selector != nil, s.Kind == InfraClusterKind, s.Kind == ControlPlaneKind:
		return s.chosen[part{m.Namespace, m.Cluster, "", ""}] || s.chosen[part{m.Namespace, m.Cluster, m.Group, ""}] || s.chosen[part{m.Namespace, m.Cluster, "", m.Name}]
	case s.Kind == "":
		return true
	case s.Kind == clusterv1.ClusterKind:
		return m.Cluster == s.Name
	case s.Kind == deploymentKind:
		return m.Group == s.Name
	case s.Kind == diagnosis.MachineKind:
		return m.Name == s.Name
	default:
		return m.InfraName == s.Name
	}
}
