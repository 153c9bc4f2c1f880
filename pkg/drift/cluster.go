package drift

import (
	"slices"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/stock"
)

// Cluster is what an OpenStackCluster asks of the resources that CAPO has made for it. Those that the spec supplies are their owner's.
type Cluster struct {
	resourceName string
	spec         *infrav1.OpenStackClusterSpec
	status       *infrav1.OpenStackClusterStatus
	seen         Seen
}

// Seen is what a whole reconcile has learnt beyond the status. With the zero value, less is checked.
type Seen struct {
	// RuleIDs are all rules of the managed security groups.
	RuleIDs []string
	// The rest is about the API load balancer.
	VIPPortID, Provider, FlavorID string
	// FlavorName is "" if the cloud does not tell it.
	FlavorName string
	// NoMonitors is set if the provider has refused one.
	NoMonitors bool
}

// OfCluster copies what it needs.
func OfCluster(infra *infrav1.OpenStackCluster, seen Seen) Cluster {
	status := infra.Status.DeepCopy()
	status.Conditions = nil
	return Cluster{stock.ResourceName(infra.Namespace, stock.ClusterName(infra)), infra.Spec.DeepCopy(), status, seen}
}

// Checks implements Wants.
func (c Cluster) Checks() map[List]Check {
	checks := map[List]Check{}
	if len(c.spec.ManagedSubnets) > 0 && c.status.Network != nil && len(c.status.Network.Subnets) > 0 {
		checks[Networks], checks[Subnets] = c.checkNetwork, c.checkSubnet
		if c.spec.Router == nil && c.status.Router != nil && c.status.ExternalNetwork != nil {
			checks[Routers], checks[Ports] = c.checkRouter, c.checkRouterInterface
		}
	}
	if c.spec.ManagedSecurityGroups != nil {
		checks[Groups] = c.checkGroups
	}
	if c.hasBalancer() {
		checks[LoadBalancers], checks[Listeners], checks[Pools] = c.checkBalancer, c.checkListeners, c.checkPools
		if !c.seen.NoMonitors {
			checks[Monitors] = c.checkMonitors
		}
		if address := c.status.APIServerLoadBalancer.IP; address != "" {
			checks[FloatingIPs] = checkAddress(address, c.seen.VIPPortID)
		}
	}
	return checks
}

func (c Cluster) hasBalancer() bool {
	return c.spec.APIServerLoadBalancer.IsEnabled() && c.status.APIServerLoadBalancer != nil && c.status.APIServerLoadBalancer.ID != ""
}

func managedGroups(status *infrav1.OpenStackClusterStatus) []*infrav1.SecurityGroupStatus {
	all := []*infrav1.SecurityGroupStatus{status.ControlPlaneSecurityGroup, status.WorkerSecurityGroup, status.BastionSecurityGroup}
	return slices.DeleteFunc(all, func(group *infrav1.SecurityGroupStatus) bool { return group == nil })
}
