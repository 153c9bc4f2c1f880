package infra

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
)

// addressClient has upstream find a floating IP that it made before, and take or delete none against the ownership rule.
type addressClient struct {
	clients.NetworkClient
	pass *pass
	ctx  context.Context
}

func addressResource(ip *floatingips.FloatingIP) cloud.Resource {
	return cloud.Resource{ID: ip.ID, Description: ip.Description, ProjectID: ip.ProjectID, Address: ip.FloatingIP, PortID: ip.PortID}
}

// CreateFloatingIP looks first, since an address has no name by which upstream could.
func (c addressClient) CreateFloatingIP(options floatingips.CreateOptsBuilder) (*floatingips.FloatingIP, error) {
	if wanted, _ := options.(floatingips.CreateOpts); wanted.FloatingIP != "" {
		return c.NetworkClient.CreateFloatingIP(options)
	}
	spares, err := c.pass.spareAddresses(c.ctx)
	if err != nil {
		return nil, c.pass.stopAt(err)
	}
	if len(spares) > 0 {
		return c.GetFloatingIP(spares[0].ID)
	}
	return c.NetworkClient.CreateFloatingIP(options)
}

// ListFloatingIP hides from a pool the addresses with its tag that are not free for it. Each pool of its name has that tag.
func (c addressClient) ListFloatingIP(options floatingips.ListOptsBuilder) ([]floatingips.FloatingIP, error) {
	found, err := c.NetworkClient.ListFloatingIP(options)
	if filter, _ := options.(floatingips.ListOpts); filter.Tags != "" {
		found = slices.DeleteFunc(found, func(ip floatingips.FloatingIP) bool {
			return !c.pass.addressEvidence(addressResource(&ip), place{}).Allows(owner.Adopt)
		})
	}
	return found, err
}

// DeleteFloatingIP is asked for an address that the object's record names, or that is on its bastion.
func (c addressClient) DeleteFloatingIP(id string) error {
	ip, err := c.pass.cloud.Resource(c.ctx, cloud.FloatingIPKind, id)
	if ip == nil {
		return c.pass.stopAt(err)
	}
	where, err := c.pass.placeOf(c.ctx)
	if err != nil {
		return c.pass.stopAt(err)
	}
	where.recorded = true
	return c.pass.stopAt(c.pass.releaseAddress(c.ctx, *ip, where))
}
