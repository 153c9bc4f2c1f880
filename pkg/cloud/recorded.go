package cloud

import (
	"slices"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// Recorded is a resource that upstream has made or adopted for a cluster, and finds by name.
type Recorded struct {
	Kind     Kind
	ID, Name string
}

// RecordedBy lists those of a cluster's status. A network or router that the spec supplies is not among them.
func RecordedBy(infra *infrav1.OpenStackCluster) (all []Recorded) {
	spec, status := infra.Spec, infra.Status
	if network := status.Network; network != nil && len(spec.ManagedSubnets) > 0 {
		all = append(all, Recorded{NetworkKind, network.ID, network.Name})
	}
	if router := status.Router; router != nil && spec.Router == nil {
		all = append(all, Recorded{RouterKind, router.ID, router.Name})
	}
	for _, group := range []*infrav1.SecurityGroupStatus{status.ControlPlaneSecurityGroup, status.WorkerSecurityGroup, status.BastionSecurityGroup} {
		if group != nil {
			all = append(all, Recorded{SecurityGroupKind, group.ID, group.Name})
		}
	}
	if balancer := status.APIServerLoadBalancer; balancer != nil {
		all = append(all, Recorded{LoadBalancerKind, balancer.ID, balancer.Name})
	}
	return slices.DeleteFunc(all, func(r Recorded) bool { return r.ID == "" })
}
