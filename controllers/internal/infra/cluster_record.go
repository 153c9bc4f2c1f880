package infra

import (
	"context"
	"net/url"
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file tells what an OpenStackCluster's spec and status say about its resources.

// recordedResource is one that upstream has made or adopted for the cluster, and finds by name.
type recordedResource struct {
	kind     cloud.Kind
	id, name string
}

// recorded lists those of the stored status. A network or router that the spec supplies is not among them.
func (c *clusterPass) recorded() (all []recordedResource) {
	spec, status := c.infra.Spec, c.infra.Status
	if network := status.Network; network != nil && c.managesNetwork() {
		all = append(all, recordedResource{cloud.NetworkKind, network.ID, network.Name})
	}
	if router := status.Router; router != nil && spec.Router == nil {
		all = append(all, recordedResource{cloud.RouterKind, router.ID, router.Name})
	}
	for _, group := range []*infrav1.SecurityGroupStatus{status.ControlPlaneSecurityGroup, status.WorkerSecurityGroup, status.BastionSecurityGroup} {
		if group != nil {
			all = append(all, recordedResource{cloud.SecurityGroupKind, group.ID, group.Name})
		}
	}
	if balancer := status.APIServerLoadBalancer; balancer != nil {
		all = append(all, recordedResource{cloud.LoadBalancerKind, balancer.ID, balancer.Name})
	}
	return slices.DeleteFunc(all, func(r recordedResource) bool { return r.id == "" })
}

func (c *clusterPass) managesNetwork() bool { return len(c.infra.Spec.ManagedSubnets) > 0 }

func (c *clusterPass) resourceName() string { return names.ClusterResourceName(c.cluster) }

func (c *clusterPass) description() string { return names.GetDescription(c.resourceName()) }

// endpoint is the stored host, or "".
func (c *clusterPass) endpoint() string {
	if endpoint := c.infra.Spec.ControlPlaneEndpoint; endpoint != nil {
		return endpoint.Host
	}
	return ""
}

// bastionAddress is the stored one, or "".
func (c *clusterPass) bastionAddress() string {
	return ptr.Deref(c.infra.Status.Bastion, infrav1.BastionStatus{}).FloatingIP
}

func (c *clusterPass) findOwn(ctx context.Context) (found *cloud.Resource, expected string, err error) {
	recorded := c.recorded()
	for _, r := range recorded {
		if found, err = c.cloud.Resource(ctx, r.kind, r.id); found != nil || err != nil {
			return found, "", err
		}
	}
	if found, err = c.findByAddress(ctx); found != nil || err != nil {
		return found, "", err
	}
	if len(recorded) == 0 && c.bastionAddress() == "" {
		return nil, "", nil
	}
	if c.networkID() != "" && !c.managesNetwork() {
		// If the network that the spec supplies is this project's, the rest was deleted by hand.
		if found, err = c.cloud.Resource(ctx, cloud.NetworkKind, c.networkID()); found != nil && !c.elsewhere(*found) {
			return found, "", nil
		}
	}
	return nil, "all of its resources", err
}

// outlivesItsResources is false, since going on in another project would build a second cluster there.
func (c *clusterPass) outlivesItsResources() bool { return false }

// findByAddress returns what holds the cluster's endpoint, which outlives the status, or its bastion's address.
func (c *clusterPass) findByAddress(ctx context.Context) (*cloud.Resource, error) {
	spec, endpoint := &c.infra.Spec, c.endpoint()
	var addresses, balancers []cloud.Resource
	var err error
	if endpoint != "" && stock.FloatingAPI(spec) || c.bastionAddress() != "" {
		if addresses, err = c.projectAddresses(ctx); err != nil {
			return nil, err
		}
	}
	if endpoint != "" && spec.APIServerLoadBalancer.IsEnabled() {
		filter := url.Values{"name": {stock.BalancerName(c.resourceName())}, "project_id": {c.cloud.ProjectID}}
		if balancers, err = c.cloud.Resources(ctx, cloud.LoadBalancerKind, filter); err != nil {
			return nil, err
		}
	}
	addresses = slices.DeleteFunc(addresses, func(ip cloud.Resource) bool { return ip.Address != endpoint && ip.Address != c.bastionAddress() })
	for _, balancer := range balancers {
		leadsToIt := func(ip cloud.Resource) bool { return ip.PortID != "" && ip.PortID == balancer.VIPPortID }
		if balancer.VIPAddress == endpoint || slices.ContainsFunc(addresses, leadsToIt) {
			return &balancer, nil
		}
	}
	if len(addresses) == 0 {
		return nil, nil
	}
	return &addresses[0], nil
}

func (c *clusterPass) networkID() string {
	return ptr.Deref(c.infra.Status.Network, infrav1.NetworkStatusWithSubnets{}).ID
}
