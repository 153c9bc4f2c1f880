package harness

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// The names of a scenario's Cluster and OpenStackCluster, and of its bastion's OpenStackServer.
const (
	ClusterName = "cluster"
	BastionName = ClusterName + "-bastion"
)

// ExternalNetwork refers to the network that floating IPs come from.
func ExternalNetwork() *infrav1.NetworkParam {
	return &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: tenant.ExternalNetwork}}
}

// CreateCluster creates the Cluster and the OpenStackCluster, and does not wait for them.
func (s *Scenario) CreateCluster() {
	s.T.Helper()
	infra := fixture.NewOpenStackCluster(s.Meta(ClusterName))
	infra.Spec.Network = &infrav1.NetworkParam{ID: ptr.To(s.Project.Net.ID)}
	infra.Spec.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: "127.0.0.1", Port: 6443}
	infra.Spec.DisableExternalNetwork, infra.Spec.DisableAPIServerFloatingIP = ptr.To(true), ptr.To(true)
	for _, edit := range s.setup.edits {
		edit(&infra.Spec)
	}
	if s.setup.externallyManaged {
		metav1.SetMetaDataAnnotation(&infra.ObjectMeta, clusterv1.ManagedByAnnotation, "test")
	}
	// With this Secret in place first, Cluster API dials the bed's API server and never the endpoint.
	s.Must(s.Env.Bed.ServeWorkloadCluster(s.Ctx, s.Namespace, ClusterName))
	s.Create(infra, fixture.NewCluster(s.Meta(ClusterName)))
	if s.setup.externallyManaged {
		s.PatchStatus(infra, func() {
			infra.Status.Ready, infra.Status.Initialization = true, &infrav1.ClusterInitialization{Provisioned: true}
		})
	}
}

// ClusterReady waits until Cluster API has seen the infrastructure provisioned.
func (s *Scenario) ClusterReady() {
	s.T.Helper()
	s.Eventually("the cluster's infrastructure is provisioned", func() error {
		cluster := s.Cluster()
		if !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
			return errors.New("it is not")
		}
		s.endpoint = cluster.Spec.ControlPlaneEndpoint.Host
		return nil
	})
}

// Cluster returns the Cluster as it is now.
func (s *Scenario) Cluster() *clusterv1.Cluster {
	s.T.Helper()
	cluster := &clusterv1.Cluster{ObjectMeta: s.Meta(ClusterName)}
	s.Must(s.Get(cluster))
	return cluster
}

// OpenStackCluster returns the OpenStackCluster as it is now.
func (s *Scenario) OpenStackCluster() *infrav1.OpenStackCluster {
	s.T.Helper()
	cluster := &infrav1.OpenStackCluster{ObjectMeta: s.Meta(ClusterName)}
	s.Must(s.Get(cluster))
	return cluster
}

// SetPaused pauses or unpauses the Cluster. Controllers notice a moment later.
func (s *Scenario) SetPaused(paused bool) {
	s.T.Helper()
	cluster := s.Cluster()
	s.Patch(cluster, func() { cluster.Spec.Paused = &paused })
}
