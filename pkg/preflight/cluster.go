package preflight

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/stock"
)

// unmadeNetwork begins what stands for the ID of a cluster network that does not exist yet, or was not found.
const unmadeNetwork = "network of "

func unmadeStatus(cluster *infrav1.OpenStackCluster) *infrav1.NetworkStatusWithSubnets {
	return &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: unmadeNetwork + resourceName(cluster)}}
}

// assumeNetwork gives a cluster the status that it will have. One that names no network at all gets none.
func assumeNetwork(cluster *infrav1.OpenStackCluster) {
	if spec := cluster.Spec; spec.Network != nil || len(spec.Subnets)+len(spec.ManagedSubnets) > 0 {
		cluster.Status.Network = cmp.Or(cluster.Status.Network, unmadeStatus(cluster))
	}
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
		c.addWithMend(why, c.objects.namesakes(infraClusterKind, namespace), referrer.at("clusterName"))
		return nil
	}
	c.clusters[key] = cluster
	from := c.objects.sourceOf(cluster)
	if owner := c.clusterOf[from.file]; owner != "" {
		metav1.SetMetaDataLabel(&cluster.ObjectMeta, clusterv1.ClusterNameLabel, owner)
	}
	identity := login{namespace, cluster.Spec.IdentityRef}
	c.checkLocation(ctx, identity, c.compareWithRunning(ctx, cluster, from))
	p := c.connect(ctx, identity, from)
	// A cluster that is only referred to, and has been made, is not the subject.
	if annotations.IsExternallyManaged(cluster) || from.file == nil && cluster.Status.Network != nil {
		return cluster
	}

	values{&c.findings, from}.cluster(cluster)
	assumeNetwork(cluster)
	if p != nil {
		c.checkInfrastructure(ctx, p, cluster, from)
	}
	if bastion := cluster.Spec.Bastion; bastion.IsEnabled() && bastion.Spec != nil {
		g := group{owner: from, template: from.within("bastion.spec"), namespace: namespace, replicas: 1}
		g.names = serverNames(stock.ClusterName(cluster)+"-bastion", "")
		g.FailureDomain = ptr.Deref(bastion.AvailabilityZone, "")
		c.Machines++
		values{&c.findings, g.template}.machine(bastion.Spec)
		c.checkMachine(ctx, g, bastion.Spec, cluster)
	}
	return cluster
}

// compareWithRunning notes what a change loses, and returns the cluster as it runs. That is the given one if nothing changes it.
func (c *checker) compareWithRunning(ctx context.Context, cluster *infrav1.OpenStackCluster, from source) *infrav1.OpenStackCluster {
	running, stored := &infrav1.OpenStackCluster{}, c.storedVersionOf(ctx, from)
	if stored == nil || stored.Decode(running) != nil {
		return cluster
	}
	c.noteLostInfrastructure(&running.Spec, &cluster.Spec, from)
	// Applying a file keeps these.
	cluster.Status, cluster.Spec.ControlPlaneEndpoint = running.Status, cmp.Or(cluster.Spec.ControlPlaneEndpoint, running.Spec.ControlPlaneEndpoint)
	return running
}
