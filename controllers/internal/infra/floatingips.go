package infra

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// addressDeletedEvent is stock's reason, as its recorder spells it.
const addressDeletedEvent = "Successfuldeletefloatingip"

var addressTarget = targetOf(cloud.FloatingIPKind, "")

// networkClient has upstream find a floating IP that it made before, and delete none that it did not make.
type networkClient struct {
	clients.NetworkClient
	scopes
}

// CreateFloatingIP looks first, since an address has no name by which upstream could.
func (c networkClient) CreateFloatingIP(options floatingips.CreateOptsBuilder) (*floatingips.FloatingIP, error) {
	p := c.pass
	wanted, _ := options.(floatingips.CreateOpts)
	if wanted.FloatingIP != "" {
		return c.NetworkClient.CreateFloatingIP(options)
	}
	existing, err := c.NetworkClient.ListFloatingIP(floatingips.ListOpts{ProjectID: p.cloud.ProjectID, FloatingNetworkID: wanted.FloatingNetworkID})
	if err != nil {
		return nil, err
	}
	existing = slices.DeleteFunc(existing, func(ip floatingips.FloatingIP) bool { return p.inUse(ip.FloatingIP) })
	// A port takes only one, so that on the load balancer's port is the endpoint, whoever attached it.
	// Upstream calls the cluster ready before it turns to the bastion, which must not get that one.
	forAPI := !report.IsTrue(p.draft.working, api.ReadyCondition)
	i := slices.IndexFunc(existing, func(ip floatingips.FloatingIP) bool {
		return forAPI && ip.PortID != "" && ip.PortID == p.balancer.portID
	})
	if i < 0 {
		i = slices.IndexFunc(existing, func(ip floatingips.FloatingIP) bool { return ip.PortID == "" && p.stampedOurs(ip.Description) })
	}
	if i < 0 {
		return c.NetworkClient.CreateFloatingIP(options)
	}
	return &existing[i], nil
}

// ListFloatingIP hides the addresses of a pool of the same name in another namespace, which have the same tag.
func (c networkClient) ListFloatingIP(options floatingips.ListOptsBuilder) ([]floatingips.FloatingIP, error) {
	found, err := c.NetworkClient.ListFloatingIP(options)
	if filter, _ := options.(floatingips.ListOpts); filter.Tags != "" {
		found = slices.DeleteFunc(found, func(ip floatingips.FloatingIP) bool {
			return cloud.StampIn(ip.Description).Owner != "" && !c.pass.stampedOurs(ip.Description)
		})
	}
	return found, err
}

func (c networkClient) DeleteFloatingIP(id string) error {
	ip, err := c.pass.cloud.Resource(c.ctx, cloud.FloatingIPKind, id)
	if ip != nil && c.pass.madeAddress(*ip) {
		err = c.pass.deleteAddress(c.ctx, *ip)
	}
	return c.pass.stopAt(err)
}

// madeAddress also counts one that stock made for the object, which has upstream's description and no stamp.
func (p *pass) madeAddress(ip cloud.Resource) bool {
	return !p.supplied(ip.Address) && (p.stampedOurs(ip.Description) || ip.Description == p.description())
}

// deleteAddress gives up when policy forbids it, since that does not pass.
func (p *pass) deleteAddress(ctx context.Context, ip cloud.Resource) error {
	err := p.cloud.DeleteResource(ctx, cloud.FloatingIPKind, ip.ID)
	if cause.HasStatus(err, http.StatusForbidden) && !cause.Of(err).Blind() && p.deleting() {
		p.leaveAddress(ctx, ip, "Neutron refuses to delete it: "+cause.Words(err))
		return nil
	}
	if err == nil {
		p.Events.Note(p.object, addressDeletedEvent, "Deleted floating IP %s", ip.Address)
	}
	return err
}

func (p *pass) projectAddresses(ctx context.Context) ([]cloud.Resource, error) {
	return p.cloud.Resources(ctx, cloud.FloatingIPKind, url.Values{"project_id": {p.cloud.ProjectID}})
}

// removeSpareAddresses follows a reconcile in which upstream took all the addresses that it needs.
func (p *pass) removeSpareAddresses(ctx context.Context) (why *cause.Cause) {
	if !slices.ContainsFunc(p.creates.Unconfirmed, func(c attempt.Create) bool { return c.Target == addressTarget }) {
		return nil
	}
	asked := p.Clock.Now()
	found, err := p.projectAddresses(ctx)
	if err != nil {
		return cause.Of(err)
	}
	spares := slices.DeleteFunc(slices.Clone(found), func(ip cloud.Resource) bool {
		return !p.unconfirmed(ip.Description) || ip.PortID != "" || p.inUse(ip.Address) || p.supplied(ip.Address)
	})
	p.account(addressTarget, asked, found, spares)
	for _, spare := range spares {
		why = cause.Worst(why, p.deleteSpare(ctx, cloud.FloatingIPKind, spare))
	}
	return why
}

// releaseAddresses ends a deletion. Upstream releases only those that it finds on a load balancer, on a bastion or in a pool's status.
func (p *pass) releaseAddresses(ctx context.Context) (why *cause.Cause) {
	asked := p.Clock.Now()
	found, err := p.projectAddresses(ctx)
	if cause.HasStatus(err, http.StatusNotFound) && p.creates.Empty() {
		// A cloud without routers has no floating IPs either.
		return nil
	} else if err != nil {
		return cause.Of(err)
	}
	p.account(addressTarget, asked, found, nil)
	for _, ip := range found {
		switch {
		case !p.madeAddress(ip):
		case !p.stampedOurs(ip.Description) && !p.inUse(ip.Address):
			p.leaveAddress(ctx, ip, "It has the description that CAPO gives, but nothing else shows whose it is")
		case ip.PortID != "":
			p.leaveAddress(ctx, ip, "It is attached to port "+ip.PortID)
		default:
			why = cause.Worst(why, cause.Of(p.deleteAddress(ctx, ip)))
		}
	}
	return why
}

func (p *pass) leaveAddress(ctx context.Context, ip cloud.Resource, because string) {
	p.leave(ctx, fmt.Sprintf("floating IP %s (%s)", ip.Address, ip.ID), because)
}
