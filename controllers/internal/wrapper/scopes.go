package wrapper

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/gophercloud/gophercloud/v2"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
)

// OnlyScope is a factory that gives upstream one scope, whatever it asks for.
type OnlyScope struct{ scope.Scope }

// NewClientScopeFromObject implements upstream's scope.Factory.
func (s OnlyScope) NewClientScopeFromObject(context.Context, client.Client, []byte, logr.Logger, ...infrav1.IdentityRefProvider) (scope.Scope, error) {
	return s.Scope, nil
}

// watchedScope keeps the error of a service that is missing, whose type upstream would lose.
type watchedScope struct {
	scope.Scope
	wrapper *Wrapper
	// ctx has the reconcile's own log. Upstream's clients take none.
	ctx context.Context
}

// Scope makes upstream's clients, whose requests go through the wrapper.
func (w *Wrapper) Scope(ctx context.Context) scope.Scope {
	return watchedScope{w.Cloud.InterceptedScope(ctx, w.intercept), w, ctx}
}

// ServiceClient is for a request in upstream's place. It goes through the wrapper too, so its outcome is in Last.
func (w *Wrapper) ServiceClient(ctx context.Context, service cause.Service) (*gophercloud.ServiceClient, error) {
	client, err := w.Cloud.InterceptedClient(ctx, service, w.intercept)
	return client, w.StopAt(err)
}

func (s watchedScope) NewComputeClient() (clients.ComputeClient, error) {
	inner, err := s.Scope.NewComputeClient()
	return inner, s.wrapper.StopAt(err)
}

func (s watchedScope) NewNetworkClient() (clients.NetworkClient, error) {
	inner, err := s.Scope.NewNetworkClient()
	return addressClient{inner, s.wrapper, s.ctx}, s.wrapper.StopAt(err)
}

func (s watchedScope) NewLbClient() (clients.LbClient, error) {
	inner, err := s.Scope.NewLbClient()
	return inner, s.wrapper.StopAt(err)
}
