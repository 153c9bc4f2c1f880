package wrapper

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
)

// addressClient has upstream find a floating IP that it made before, and take or delete none against the ownership rule.
type addressClient struct {
	clients.NetworkClient
	wrapper *Wrapper
	ctx     context.Context
}

func fromUpstream(ip floatingips.FloatingIP) cloud.FloatingIP {
	common := cloud.Resource{ID: ip.ID, Description: ip.Description, ProjectID: ip.ProjectID}
	return cloud.FloatingIP{Resource: common, Address: ip.FloatingIP, PortID: ip.PortID}
}

// CreateFloatingIP looks first, since an address has no name by which upstream could.
func (c addressClient) CreateFloatingIP(options floatingips.CreateOptsBuilder) (*floatingips.FloatingIP, error) {
	if wanted, _ := options.(floatingips.CreateOpts); wanted.FloatingIP != "" {
		return c.NetworkClient.CreateFloatingIP(options)
	}
	spares, err := c.wrapper.spareAddresses(c.ctx)
	if err != nil {
		return nil, c.wrapper.StopAt(err)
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
			return !c.wrapper.AddressEvidence(fromUpstream(ip), Place{}).Allows(ownership.Adopt)
		})
	}
	return found, err
}

// DeleteFloatingIP is asked for an address that the object's record names, or that is on its bastion.
func (c addressClient) DeleteFloatingIP(id string) error {
	ip, err := cloud.Get[cloud.FloatingIP](c.ctx, c.wrapper.Cloud, cloud.FloatingIPKind, id)
	if ip == nil {
		return c.wrapper.StopAt(err)
	}
	where, err := c.wrapper.kind.PlaceOf(c.ctx)
	if err != nil {
		return c.wrapper.StopAt(err)
	}
	where.Recorded = true
	return c.wrapper.StopAt(c.wrapper.releaseAddress(c.ctx, *ip, where))
}
