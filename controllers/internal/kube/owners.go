package kube

import (
	"context"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FindClusters returns a Cluster and its OpenStackCluster. Either is nil if it does not exist.
func FindClusters(ctx context.Context, reader client.Reader, namespace, name string) (*clusterv1.Cluster, *infrav1.OpenStackCluster, error) {
	cluster, err := Find[clusterv1.Cluster](ctx, reader, namespace, name)
	if err != nil || name == "" {
		return nil, nil, err
	}
	if cluster != nil {
		infrastructure, err := Find[infrav1.OpenStackCluster](ctx, reader, namespace, cluster.Spec.InfrastructureRef.Name)
		return cluster, infrastructure, err
	}
	survivors := &infrav1.OpenStackClusterList{}
	err = reader.List(ctx, survivors, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: name})
	if err != nil || len(survivors.Items) != 1 {
		return nil, nil, err
	}
	return nil, &survivors.Items[0], nil
}

// Find returns nil, and no error, for an object that does not exist.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (*T, error) {
	if name == "" {
		return nil, nil
	}
	object := new(T)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// OwnerName returns the name of the object's owner of this kind, or "".
func OwnerName(object client.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind {
			return owner.Name
		}
	}
	return ""
}
