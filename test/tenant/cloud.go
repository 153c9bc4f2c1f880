// Package tenant makes throwaway OpenStack projects through the ordinary APIs, so that a test runs unchanged on the
// simulator and on a real cloud.
package tenant

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"k8s.io/apimachinery/pkg/util/wait"
)

// What a cloud must offer. A project gets an image of its own if it sees none of this name.
const (
	Image            = "node-image"
	Flavor           = "m1.small"
	ImpossibleFlavor = "m1.impossible"
	ExternalNetwork  = "public"
)

// Access says how to reach a cloud as its administrator.
type Access struct {
	Admin    gophercloud.AuthOptions
	Endpoint gophercloud.EndpointOpts
	// Transport carries every request.
	Transport http.RoundTripper
	// DomainID holds the throwaway projects and users, and Roles names what each user may do in its project.
	DomainID string
	Roles    []string
}

// FromCloudsYAML reads two entries of the user's clouds.yaml. Throwaway users get the domain and roles of member.
func FromCloudsYAML(ctx context.Context, member, admin string) (Access, error) {
	auth, endpoint, tlsConfig, err := clouds.Parse(clouds.WithCloudName(member))
	if err != nil {
		return Access{}, fmt.Errorf("reading cloud %q: %w", member, err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = tlsConfig, 32
	access := Access{Endpoint: endpoint, Transport: transport}
	if access.Admin, _, _, err = clouds.Parse(clouds.WithCloudName(admin)); err != nil {
		return Access{}, fmt.Errorf("reading cloud %q: %w", admin, err)
	}

	provider, err := access.login(ctx, auth)
	if err != nil {
		return Access{}, fmt.Errorf("logging in to cloud %q: %w", member, err)
	}
	token, ok := provider.GetAuthResult().(tokens.CreateResult)
	if !ok {
		return Access{}, fmt.Errorf("cloud %q must log in with a password or an application credential", member)
	}
	user, userErr := token.ExtractUser()
	granted, rolesErr := token.ExtractRoles()
	if err := errors.Join(userErr, rolesErr); err != nil {
		return Access{}, fmt.Errorf("reading the token of cloud %q: %w", member, err)
	}
	access.DomainID = user.Domain.ID
	for _, role := range granted {
		access.Roles = append(access.Roles, role.Name)
	}
	return access, nil
}

func (a Access) login(ctx context.Context, auth gophercloud.AuthOptions) (*gophercloud.ProviderClient, error) {
	auth.AllowReauth = true
	return config.NewProviderClient(ctx, auth, config.WithHTTPClient(http.Client{Transport: a.Transport, Timeout: 3 * time.Minute}))
}

// Clients reach the services of one region, past any fault proxy. Volume and LoadBalancer are nil on a cloud without them.
type Clients struct {
	Identity, Compute, Image, Network, Volume, LoadBalancer *gophercloud.ServiceClient
}

func newClients(provider *gophercloud.ProviderClient, endpoint gophercloud.EndpointOpts) (Clients, error) {
	var c Clients
	for _, service := range []struct {
		client   **gophercloud.ServiceClient
		open     func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
		optional bool
	}{
		{&c.Compute, openstack.NewComputeV2, false},
		{&c.Image, openstack.NewImageV2, false},
		{&c.Network, openstack.NewNetworkV2, false},
		{&c.Volume, openstack.NewBlockStorageV3, true},
		{&c.LoadBalancer, openstack.NewLoadBalancerV2, true},
	} {
		client, err := service.open(provider, endpoint)
		if missing := new(*gophercloud.ErrEndpointNotFound); service.optional && errors.As(err, missing) {
			continue
		} else if err != nil {
			return c, fmt.Errorf("finding the services of region %q: %w", endpoint.Region, err)
		}
		*service.client = client
	}
	// The first microversion that shows a server's tags.
	c.Compute.Microversion = "2.26"
	var err error
	c.Identity, err = openstack.NewIdentityV3(provider, gophercloud.EndpointOpts{})
	return c, err
}

// Cloud is an administrator's connection. It is safe for concurrent use.
type Cloud struct {
	Access
	// Clients are the administrator's.
	Clients Clients
	roleIDs []string
}

// Connect logs in as the administrator.
func Connect(ctx context.Context, access Access) (*Cloud, error) {
	provider, err := access.login(ctx, access.Admin)
	if err != nil {
		return nil, fmt.Errorf("logging in as the administrator: %w", err)
	}
	c := &Cloud{Access: access}
	if c.Clients, err = newClients(provider, access.Endpoint); err != nil {
		return nil, err
	}
	for _, name := range access.Roles {
		found, err := all(ctx, roles.List(c.Clients.Identity, roles.ListOpts{Name: name}), roles.ExtractRoles)
		if err != nil {
			return nil, fmt.Errorf("finding role %q: %w", name, err)
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("the cloud has no role %q", name)
		}
		c.roleIDs = append(c.roleIDs, found[0].ID)
	}
	return c, nil
}

// AuthURL returns Keystone's address.
func (c *Cloud) AuthURL() string { return c.Admin.IdentityEndpoint }

func all[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) ([]T, error) {
	var items []T
	err := pager.EachPage(ctx, func(_ context.Context, page pagination.Page) (bool, error) {
		some, err := extract(page)
		items = append(items, some...)
		return true, err
	})
	return items, err
}

// retry repeats a step until it succeeds, and returns its last error if that takes too long.
func retry(ctx context.Context, step func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, 4*time.Minute, true, func(context.Context) (bool, error) {
		last = step()
		return last == nil, nil
	})
	if err != nil {
		return errors.Join(last, err)
	}
	return nil
}

func ignoreNotFound(err error) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	}
	return err
}
