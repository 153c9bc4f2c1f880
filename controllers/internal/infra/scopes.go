package infra

import (
	"context"

	"github.com/go-logr/logr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// onlyScope is a factory that gives upstream the pass's connection, whatever it asks for.
type onlyScope struct{ scope.Scope }

func (s onlyScope) NewClientScopeFromObject(context.Context, client.Client, []byte, logr.Logger, ...infrav1.IdentityRefProvider) (scope.Scope, error) {
	return s.Scope, nil
}

// watchedScope keeps the error of a service that is missing, whose type upstream would lose. Its context has the pass's own log.
type watchedScope struct {
	scope.Scope
	pass *pass
	ctx  context.Context
}

func (p *pass) watchedScope(ctx context.Context) watchedScope {
	return watchedScope{p.cloud.InterceptedScope(ctx, p.intercept), p, ctx}
}

func (s watchedScope) NewComputeClient() (clients.ComputeClient, error) {
	inner, err := s.Scope.NewComputeClient()
	return inner, s.pass.stopAt(err)
}

func (s watchedScope) NewNetworkClient() (clients.NetworkClient, error) { return s.addressClient() }

func (s watchedScope) addressClient() (addressClient, error) {
	inner, err := s.Scope.NewNetworkClient()
	return addressClient{inner, s.pass, s.ctx}, s.pass.stopAt(err)
}

// clusterScope adds what only a cluster needs.
type clusterScope struct {
	watchedScope
	cluster *clusterPass
}

// clusterNetwork is upstream's Neutron for a cluster. Its methods are in the files of their resources.
type clusterNetwork struct {
	addressClient
	cluster *clusterPass
}

func (s clusterScope) NewNetworkClient() (clients.NetworkClient, error) {
	inner, err := s.addressClient()
	return clusterNetwork{inner, s.cluster}, err
}

func (s clusterScope) NewLbClient() (clients.LbClient, error) {
	inner, err := s.Scope.NewLbClient()
	return balancerClient{inner, s.cluster, s.ctx}, s.pass.stopAt(err)
}
