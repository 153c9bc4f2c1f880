package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// unmadeNetwork stands for the ID of a cluster network that does not exist yet, or was not found.
const unmadeNetwork = "cluster-network"

func networkStatus(id string) *infrav1.NetworkStatusWithSubnets {
	return &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: id}}
}

// managedName is the name that stock's cluster controller gives to the network, subnet and router that it makes.
func managedName(cluster *infrav1.OpenStackCluster) string {
	return fmt.Sprintf("k8s-clusterapi-cluster-%s-%s", cluster.Namespace, cluster.Name)
}

// cluster checks an OpenStackCluster once, and returns it with the network that its controller would report.
func (c *checker) cluster(ctx context.Context, namespace, name string, referrer source) *infrav1.OpenStackCluster {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	if known := c.clusters[key]; known != nil {
		return known
	}
	cluster := &infrav1.OpenStackCluster{}
	if why := c.objects.find(ctx, namespace, name, cluster, ObjectNotFoundReason); why != nil {
		c.add(why, referrer.at("clusterName"))
		return nil
	}
	c.clusters[key] = cluster
	from := c.objects.sourceOf(cluster)
	p := c.connect(ctx, namespace, cluster.Spec.IdentityRef, from)
	if annotations.IsExternallyManaged(cluster) || cluster.Status.Network != nil {
		return cluster
	}

	cluster.Status.Network = networkStatus(unmadeNetwork)
	if p != nil {
		c.checkClusterNetwork(ctx, p, cluster, from)
		for _, zone := range cluster.Spec.ControlPlaneAvailabilityZones {
			c.add(p.hasZone(cause.Nova, zone), from.at("controlPlaneAvailabilityZones"))
		}
		if cluster.Spec.APIServerLoadBalancer.IsEnabled() {
			_, err := p.Client(ctx, cause.Octavia)
			c.add(cause.Of(err), from.at("apiServerLoadBalancer"))
		}
	}
	if bastion := cluster.Spec.Bastion; bastion.IsEnabled() && bastion.Spec != nil {
		g := group{owner: from, template: from, namespace: namespace, replicas: 1, names: serverNames(name+"-bastion", 0)}
		g.FailureDomain = ptr.Deref(bastion.AvailabilityZone, "")
		c.Machines++
		c.checkMachine(ctx, g, bastion.Spec, cluster)
	}
	return cluster
}

func (c *checker) checkClusterNetwork(ctx context.Context, p *project, cluster *infrav1.OpenStackCluster, from source) {
	spec, id := &cluster.Spec, ""
	if spec.Network != nil {
		var why *cause.Cause
		id, why = p.network(ctx, spec.Network)
		c.add(why, from.at("network"))
	}
	// A subnet that is reported here is dropped, or every machine would report it again.
	spec.Subnets = slices.DeleteFunc(spec.Subnets, func(param infrav1.SubnetParam) bool {
		subnet, why := resolve.Resolver{Cloud: p.Connection}.Subnet(ctx, id, &param)
		c.add(why, from.at("subnets"))
		if why == nil {
			id = subnet.NetworkID
		}
		return why != nil
	})
	external := c.checkExternalNetwork(ctx, p, spec, from)

	if len(spec.ManagedSubnets) > 0 {
		made, err := p.Networks(ctx, networks.ListOpts{Name: managedName(cluster), ProjectID: p.ProjectID})
		c.add(cause.Of(err), from.at("managedSubnets"))
		if len(made) > 0 {
			// The cluster has been applied before, and has what it needs.
			cluster.Status.Network.ID = made[0].ID
			return
		}
	}
	if id != "" {
		cluster.Status.Network.ID = id
	}
	p.needCluster(spec, external, from)
}

// checkExternalNetwork reports whether the cluster will have one.
func (c *checker) checkExternalNetwork(ctx context.Context, p *project, spec *infrav1.OpenStackClusterSpec, from source) bool {
	if ptr.Deref(spec.DisableExternalNetwork, false) {
		return false
	}
	if spec.ExternalNetwork != nil {
		_, why := p.network(ctx, spec.ExternalNetwork)
		c.add(why, from.at("externalNetwork"))
		return true
	}
	found, why := p.externalNetworks()
	if len(found) > 1 {
		why = cause.New(api.FilterAmbiguousReason, "The cluster names no externalNetwork, and Neutron has several: %s", listed(found))
	}
	c.add(why, from.at(""))
	return len(found) > 0
}

// needCluster counts what the cluster's controller is sure to make.
func (p *project) needCluster(spec *infrav1.OpenStackClusterSpec, external bool, from source) {
	need := func(name string, applies bool, count int) {
		if applies {
			p.need(cause.Neutron, name, count, from.at(""))
		}
	}
	managed, bastion := len(spec.ManagedSubnets) > 0, spec.Bastion.IsEnabled()
	need("network", managed, 1)
	need("subnet", managed, len(spec.ManagedSubnets))
	need("router", managed && external && spec.Router == nil, 1)
	need("port", managed && external, 1)
	need("port", spec.APIServerLoadBalancer.IsEnabled(), 1)
	need("security_group", spec.ManagedSecurityGroups != nil, 2)
	need("security_group", spec.ManagedSecurityGroups != nil && bastion, 1)
	need("floatingip", external && !ptr.Deref(spec.DisableAPIServerFloatingIP, false) && spec.APIServerFloatingIP == nil && spec.ControlPlaneEndpoint == nil, 1)
	need("floatingip", external && bastion && spec.Bastion.FloatingIP == nil, 1)
}
