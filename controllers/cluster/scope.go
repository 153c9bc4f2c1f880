package cluster

import (
	"context"

	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
)

// clusterScope adds to the wrapper's clients what only a cluster needs.
type clusterScope struct {
	scope.Scope
	cluster *subject
	ctx     context.Context
}

// clusterNetwork is upstream's Neutron for a cluster. Its methods are in the files of their resources.
type clusterNetwork struct {
	clients.NetworkClient
	cluster *subject
	ctx     context.Context
}

func (s clusterScope) NewNetworkClient() (clients.NetworkClient, error) {
	inner, err := s.Scope.NewNetworkClient()
	return clusterNetwork{inner, s.cluster, s.ctx}, err
}

func (s clusterScope) NewLbClient() (clients.LbClient, error) {
	inner, err := s.Scope.NewLbClient()
	return balancerClient{inner, s.cluster, s.ctx}, err
}
