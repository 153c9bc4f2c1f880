// Package stock holds the facts of CAPO v0.14.7 that it does not export: how it names what it makes, and when it makes it.
package stock

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
)

const (
	// NetworkPrefix, followed by a ResourceName, names a cluster's network, subnet and router.
	NetworkPrefix = "k8s-clusterapi-cluster-"
	// CreatedBy begins the description of most Neutron resources.
	CreatedBy = "Created by cluster-api-provider-openstack "
	// GroupDescription is that of a managed security group.
	GroupDescription = "Cluster API managed group"
	// PoolKind follows CreatedBy on a pool's floating IPs.
	PoolKind = "OpenStackFloatingIPPool"
)

// ClusterName names an OpenStackCluster's Cluster. Until Cluster API has linked the two, they are taken to have one name.
func ClusterName(infra metav1.Object) string {
	for _, owner := range infra.GetOwnerReferences() {
		if owner.Kind == clusterv1.ClusterKind {
			return owner.Name
		}
	}
	return cmp.Or(infra.GetLabels()[clusterv1.ClusterNameLabel], infra.GetName())
}

// ResourceName stands for a Cluster in the names and descriptions of its resources.
func ResourceName(namespace, cluster string) string { return namespace + "-" + cluster }

// BalancerName is that of the API load balancer.
func BalancerName(resourceName string) string { return NetworkPrefix + resourceName + "-kubeapi" }

// BalancerPorts are those for which the API load balancer has a listener, a pool and a health monitor, the API's first.
func BalancerPorts(spec *infrav1.OpenStackClusterSpec) []int {
	if spec.ControlPlaneEndpoint == nil {
		return spec.APIServerLoadBalancer.AdditionalPorts
	}
	return append([]int{int(spec.ControlPlaneEndpoint.Port)}, spec.APIServerLoadBalancer.AdditionalPorts...)
}

// BalancerPartName is that of the listener, the pool and the health monitor for a port.
func BalancerPartName(resourceName string, port int) string {
	return BalancerName(resourceName) + "-" + strconv.Itoa(port)
}

// GroupName is that of the managed security group for a role: controlplane, worker or bastion.
func GroupName(resourceName, role string) string {
	return "k8s-cluster-" + resourceName + "-secgroup-" + role
}

// PoolDescription is that of a pool's floating IPs.
func PoolDescription(pool string) string { return CreatedBy + PoolKind + " " + pool }

// WritesClusterCondition reports whether a condition of an OpenStackCluster or a pool is CAPO's, and not one that Candor adds.
func WritesClusterCondition(conditionType clusterv1beta1.ConditionType) bool {
	candors := []clusterv1beta1.ConditionType{
		api.ResourcesReadyCondition, api.CloudReachableCondition, api.AuthenticatedCondition, api.InSyncCondition, api.CredentialsLastingCondition,
	}
	return !slices.Contains(candors, conditionType)
}

// FloatingAPI reports whether the API gets a floating IP, on the load balancer or else on a control plane.
func FloatingAPI(spec *infrav1.OpenStackClusterSpec) bool {
	return !ptr.Deref(spec.DisableAPIServerFloatingIP, false) && (spec.APIServerLoadBalancer.IsEnabled() || !ptr.Deref(spec.DisableExternalNetwork, false))
}

// ProvidedID returns the server ID in a machine's providerID, or "".
func ProvidedID(machine *infrav1.OpenStackMachine) string {
	providerID := ptr.Deref(machine.Spec.ProviderID, "")
	return providerID[strings.LastIndex(providerID, "/")+1:]
}

// PortIDs returns the ports that a server's status records, in the order of its spec.
func PortIDs(server *infrav1alpha1.OpenStackServer) (ids []string) {
	for _, port := range ptr.Deref(server.Status.Resources, infrav1alpha1.ServerResources{}).Ports {
		ids = append(ids, port.ID)
	}
	return ids
}
