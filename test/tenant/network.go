package tenant

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

// Network is a network with one subnet.
type Network struct {
	ID, Name, SubnetID, CIDR string
}

// CreateNetwork makes a network with an IPv4 subnet. It has no DHCP, so that no port appears unasked.
func (p *Project) CreateNetwork(ctx context.Context, name, cidr string) (Network, error) {
	network, err := networks.Create(ctx, p.Network, networks.CreateOpts{Name: name}).Extract()
	if err != nil {
		return Network{}, err
	}
	subnet, err := subnets.Create(ctx, p.Network, subnets.CreateOpts{
		Name: name, NetworkID: network.ID, CIDR: cidr, IPVersion: gophercloud.IPv4, EnableDHCP: gophercloud.Disabled,
	}).Extract()
	if err != nil {
		return Network{}, err
	}
	return Network{ID: network.ID, Name: name, SubnetID: subnet.ID, CIDR: cidr}, nil
}

// ExternalNetworkID returns the ID of the network that floating IPs come from.
func (p *Project) ExternalNetworkID(ctx context.Context) (string, error) {
	found, err := all(ctx, networks.List(p.Network, networks.ListOpts{Name: ExternalNetwork}), networks.ExtractNetworks)
	if err != nil {
		return "", err
	}
	if len(found) != 1 {
		return "", fmt.Errorf("the cloud has %d networks named %q, not one", len(found), ExternalNetwork)
	}
	return found[0].ID, nil
}

// Route joins a network to the external one with a new router. Without that, Neutron attaches no floating IP.
func (p *Project) Route(ctx context.Context, network Network) error {
	external, err := p.ExternalNetworkID(ctx)
	if err != nil {
		return err
	}
	router, err := routers.Create(ctx, p.Network, routers.CreateOpts{
		Name: network.Name, GatewayInfo: &routers.GatewayInfo{NetworkID: external},
	}).Extract()
	if err != nil {
		return err
	}
	return routers.AddInterface(ctx, p.Network, router.ID, routers.AddInterfaceOpts{SubnetID: network.SubnetID}).Err
}

// CreateFloatingIP allocates an address and attaches it to nothing.
func (p *Project) CreateFloatingIP(ctx context.Context) (*floatingips.FloatingIP, error) {
	external, err := p.ExternalNetworkID(ctx)
	if err != nil {
		return nil, err
	}
	address, err := floatingips.Create(ctx, p.Network, floatingips.CreateOpts{FloatingNetworkID: external}).Extract()
	if err != nil {
		return nil, err
	}
	p.Keep(address.ID)
	return address, nil
}

// CreateSecurityGroup returns the ID of a new group.
func (p *Project) CreateSecurityGroup(ctx context.Context, name string) (string, error) {
	group, err := groups.Create(ctx, p.Network, groups.CreateOpts{Name: name}).Extract()
	if err != nil {
		return "", err
	}
	p.Keep(group.ID)
	return group.ID, nil
}

// CreatePort returns the ID of a new port on the project's first network.
func (p *Project) CreatePort(ctx context.Context, name string) (string, error) {
	port, err := ports.Create(ctx, p.Network, ports.CreateOpts{Name: name, NetworkID: p.Net.ID}).Extract()
	if err != nil {
		return "", err
	}
	p.Keep(port.ID)
	return port.ID, nil
}

// DeletePort deletes a port, also one that a server uses.
func (p *Project) DeletePort(ctx context.Context, id string) error {
	return ports.Delete(ctx, p.Network, id).ExtractErr()
}
