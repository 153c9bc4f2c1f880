package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

func clusterName(i int) string { return fmt.Sprint("cluster-", i) }

func (f *fleet) meta(cluster, name string) metav1.ObjectMeta {
	return fixture.Meta(f.namespace, cluster, name)
}

func (f *fleet) createClusters(ctx context.Context) error {
	network, err := f.project.CreateNetwork(ctx, "fleet", "10.8.0.0/16")
	if err != nil {
		return err
	}
	if err := f.createBootstrapData(ctx); err != nil {
		return err
	}
	return forEach(ctx, 0, f.clusters, 0, func(ctx context.Context, i int) error { return f.createCluster(ctx, clusterName(i), network) })
}

func (f *fleet) createBootstrapData(ctx context.Context) error {
	userData := map[string]string{"value": "#cloud-config\n" + strings.Repeat("# padding\n", 400)}
	return f.create(ctx, &corev1.Secret{ObjectMeta: f.meta(clusterName(0), fixture.BootstrapName), StringData: userData})
}

func (f *fleet) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := f.bed.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// cloudsYAML has the user's password for a single cluster, and else an application credential for each, as Magnum makes.
func (f *fleet) cloudsYAML(ctx context.Context) ([]byte, error) {
	entry := f.project.Entry(f.proxy.AuthURL())
	if f.clusters > 1 {
		credential, err := f.project.CreateApplicationCredential(ctx, nil)
		if err != nil {
			return nil, err
		}
		entry.AuthInfo = &clientconfig.AuthInfo{AuthURL: f.proxy.AuthURL(), ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	}
	return tenant.CloudsYAML(fixture.CloudName, entry)
}

// createOwner creates a Cluster and its credentials, and returns it with an OpenStackCluster that has yet to be created.
func (f *fleet) createOwner(ctx context.Context, name string) (*clusterv1.Cluster, *infrav1.OpenStackCluster, error) {
	cloudsYAML, err := f.cloudsYAML(ctx)
	if err != nil {
		return nil, nil, err
	}
	cluster, infra := fixture.NewCluster(f.meta(name, name)), fixture.NewOpenStackCluster(f.meta(name, name))
	infra.Spec.IdentityRef = fixture.Identity(name)
	secret := &corev1.Secret{ObjectMeta: f.meta(name, name), Data: map[string][]byte{"clouds.yaml": cloudsYAML}}
	return cluster, infra, f.create(ctx, secret, cluster)
}

// createCluster makes an externally managed one, so that every request is for a machine.
func (f *fleet) createCluster(ctx context.Context, name string, network tenant.Network) error {
	cluster, infra, err := f.createOwner(ctx, name)
	if err != nil {
		return err
	}
	infra.Spec.DisableAPIServerFloatingIP = ptr.To(true)
	metav1.SetMetaDataAnnotation(&infra.ObjectMeta, clusterv1.ManagedByAnnotation, "bench")
	if err := f.create(ctx, infra); err != nil {
		return err
	}
	infra.Status = infrav1.OpenStackClusterStatus{
		Ready: true, Initialization: &infrav1.ClusterInitialization{Provisioned: true},
		Network: &infrav1.NetworkStatusWithSubnets{
			NetworkStatus: infrav1.NetworkStatus{ID: network.ID, Name: "fleet"},
			Subnets:       []infrav1.Subnet{{ID: network.SubnetID, Name: "fleet", CIDR: "10.8.0.0/16"}},
		},
	}
	if err := f.bed.Client.Status().Update(ctx, infra); err != nil {
		return err
	}
	return f.markProvisioned(ctx, cluster)
}

// markProvisioned does what Cluster API would once the OpenStackCluster is ready.
func (f *fleet) markProvisioned(ctx context.Context, cluster *clusterv1.Cluster) error {
	patch := client.MergeFrom(cluster.DeepCopy())
	cluster.Status.Initialization.InfrastructureProvisioned = ptr.To(true)
	return f.bed.Client.Status().Patch(ctx, cluster, patch)
}
