package cloud

import (
	"context"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"

	"github.com/capo-candor/candor/pkg/cause"
)

// Scope returns the connection in upstream's form. Upstream's calls take no context, so all get this one.
func (c *Connection) Scope(ctx context.Context) scope.Scope {
	return c.InterceptedScope(ctx, func(_ cause.Service, req *http.Request, next http.RoundTripper) (*http.Response, error) {
		return next.RoundTrip(req)
	})
}

// Interceptor stands between upstream and the cloud. The body of next's answer is in memory, and a list comes as one page.
type Interceptor func(service cause.Service, req *http.Request, next http.RoundTripper) (*http.Response, error)

// InterceptedScope is Scope with every request passing through intercept.
func (c *Connection) InterceptedScope(ctx context.Context, intercept Interceptor) scope.Scope {
	return boundScope{ctx, c, intercept}
}

type boundScope struct {
	ctx        context.Context
	connection *Connection
	intercept  Interceptor
}

// InterceptedClient is for requests that are made in upstream's place.
func (c *Connection) InterceptedClient(ctx context.Context, service cause.Service, intercept Interceptor) (*gophercloud.ServiceClient, error) {
	provider, err := boundScope{ctx, c, intercept}.provider(service)
	if err != nil {
		return nil, err
	}
	return services[service].client(provider, gophercloud.EndpointOpts{})
}

func (s boundScope) provider(service cause.Service) (*gophercloud.ProviderClient, error) {
	provider, err := s.connection.provider(s.ctx, service, classRead)
	if err != nil {
		return nil, err
	}
	root, _ := provider.EndpointLocator(gophercloud.EndpointOpts{}) // It returns a constant.
	next := roundTripper(func(req *http.Request) (*http.Response, error) {
		switch {
		case req.Method != http.MethodGet:
			return s.connection.send(service, classUpstreamWrite, req)
		case service == cause.Nova && req.URL.String() == root:
			return s.connection.readNovaVersions(req)
		case service == cause.Glance:
			return s.connection.readWhole(service, withLiteralImageName(req))
		case asksForOffer(service, req):
			return s.connection.readOffer(service, req)
		default:
			return s.connection.readWhole(service, req)
		}
	})
	provider.HTTPClient.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		return s.intercept(service, req.WithContext(s.ctx), next)
	})
	return provider, nil
}

func upstreamClient[T any](s boundScope, service cause.Service, build func(*gophercloud.ProviderClient, *clientconfig.ClientOpts) (T, error)) (T, error) {
	provider, err := s.provider(service)
	if err != nil {
		var none T
		return none, err
	}
	return build(provider, &clientconfig.ClientOpts{})
}

func (s boundScope) NewComputeClient() (clients.ComputeClient, error) {
	return upstreamClient(s, cause.Nova, clients.NewComputeClient)
}

func (s boundScope) NewVolumeClient() (clients.VolumeClient, error) {
	return upstreamClient(s, cause.Cinder, clients.NewVolumeClient)
}

func (s boundScope) NewImageClient() (clients.ImageClient, error) {
	return upstreamClient(s, cause.Glance, clients.NewImageClient)
}

func (s boundScope) NewNetworkClient() (clients.NetworkClient, error) {
	return upstreamClient(s, cause.Neutron, clients.NewNetworkClient)
}

func (s boundScope) NewLbClient() (clients.LbClient, error) {
	return upstreamClient(s, cause.Octavia, clients.NewLbClient)
}

func (s boundScope) ProjectID() string { return s.connection.ProjectID }

func (s boundScope) ExtractToken() (*tokens.Token, error) {
	current, err := s.connection.account.session(s.ctx)
	if err != nil {
		return nil, err
	}
	return &tokens.Token{ID: current.token, ExpiresAt: current.expiresAt}, nil
}
