package preflight

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
)

// unmadeNetwork begins what stands for the ID of a cluster network that does not exist yet, or was not found.
const unmadeNetwork = "network of "

func unmadeStatus(cluster *infrav1.OpenStackCluster) *infrav1.NetworkStatusWithSubnets {
	return &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: unmadeNetwork + resourceName(cluster)}}
}

func resourceName(cluster *infrav1.OpenStackCluster) string {
	return stock.ResourceName(cluster.Namespace, stock.ClusterName(cluster))
}

// managedName is that of the network, subnet and router.
func managedName(cluster *infrav1.OpenStackCluster) string {
	return stock.NetworkPrefix + resourceName(cluster)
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
	if owner := c.clusterOf[from.file]; owner != "" {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, clusterv1.ClusterNameLabel, owner)
	}
	p := c.connect(ctx, namespace, cluster.Spec.IdentityRef, from)
	// A cluster that is only referred to, and has been made, is not the subject.
	if annotations.IsExternallyManaged(cluster) || from.file == nil && cluster.Status.Network != nil {
		return cluster
	}

	cluster.Status.Network = cmp.Or(cluster.Status.Network, unmadeStatus(cluster))
	if p != nil {
		c.checkGivenNetwork(ctx, p, cluster, from)
		i := infrastructureCheck{checker: c, project: p, cluster: cluster, from: from, external: c.checkExternalNetwork(ctx, p, &cluster.Spec, from)}
		i.checkNetwork(ctx)
		i.checkSecurityGroups(ctx)
		i.checkLoadBalancer(ctx)
		i.checkEndpoint(ctx)
		for _, zone := range cluster.Spec.ControlPlaneAvailabilityZones {
			c.add(p.hasZone(cause.Nova, zone), from.at("controlPlaneAvailabilityZones"))
		}
	}
	if bastion := cluster.Spec.Bastion; bastion.IsEnabled() && bastion.Spec != nil {
		g := group{owner: from, template: from, namespace: namespace, replicas: 1}
		g.names = serverNames(stock.ClusterName(cluster)+"-bastion", "")
		g.FailureDomain = ptr.Deref(bastion.AvailabilityZone, "")
		c.Machines++
		c.checkMachine(ctx, g, bastion.Spec, cluster)
	}
	return cluster
}

func (c *checker) checkGivenNetwork(ctx context.Context, p *project, cluster *infrav1.OpenStackCluster, from source) {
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
	cluster.Status.Network.ID = cmp.Or(id, cluster.Status.Network.ID)
}

// checkExternalNetwork reports whether the cluster will have one, or may.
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
	return len(found) > 0 || why != nil
}
