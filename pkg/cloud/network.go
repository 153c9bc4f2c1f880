package cloud

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

func neutron(what, otherwise, resource, path string) request {
	return request{Call: cause.Call{Service: cause.Neutron, What: what, Otherwise: otherwise}, resource: resource, verb: "get", method: http.MethodGet, path: path}
}

func neutronLookup[T any](ctx context.Context, c *Connection, resource, collection string, query func() (string, error)) ([]T, error) {
	path, err := filtered(collection, query)
	if err != nil {
		return nil, err
	}
	return lookup[T](ctx, c, neutron("to list "+collection, api.LookupRejectedReason, resource, path), resource+"s")
}

// Networks lists the networks that match.
func (c *Connection) Networks(ctx context.Context, filter networks.ListOpts) ([]Resource, error) {
	return neutronLookup[Resource](ctx, c, "network", "networks", filter.ToNetworkListQuery)
}

// Subnet is a Neutron subnet.
type Subnet struct {
	Resource
	NetworkID string `json:"network_id"`
}

// Subnets lists the subnets that match.
func (c *Connection) Subnets(ctx context.Context, filter subnets.ListOpts) ([]Subnet, error) {
	return neutronLookup[Subnet](ctx, c, "subnet", "subnets", filter.ToSubnetListQuery)
}

// Routers lists the routers that match.
func (c *Connection) Routers(ctx context.Context, filter routers.ListOpts) ([]Named, error) {
	return neutronLookup[Named](ctx, c, "router", "routers", filter.ToRouterListQuery)
}

// SecurityGroups lists the security groups that match.
func (c *Connection) SecurityGroups(ctx context.Context, filter groups.ListOpts) ([]Named, error) {
	return neutronLookup[Named](ctx, c, "security_group", "security-groups", func() (string, error) {
		query, err := gophercloud.BuildQueryString(filter)
		if err != nil {
			return "", err
		}
		return query.String(), nil
	})
}

// Neutron's extensions that Candor asks about.
const (
	TagExtension   = "standard-attr-tag"
	TrunkExtension = "trunk"
)

// HasExtension remembers a yes for good, and asks again after a no.
func (c *Connection) HasExtension(ctx context.Context, alias string) (bool, error) {
	if _, known := c.extensions.Load(alias); known {
		return true, nil
	}
	offered, err := lookup[struct{ Alias string }](ctx, c, neutron("to list its extensions", "", "network_extension", "extensions"), "extensions")
	for _, extension := range offered {
		c.extensions.Store(extension.Alias, true)
	}
	_, known := c.extensions.Load(alias)
	return known, err
}

// SetTags replaces the tags of a port, trunk or floating IP. Without the extension it does nothing, as in stock.
func (c *Connection) SetTags(ctx context.Context, collection, id string, tags []string) error {
	if supported, err := c.HasExtension(ctx, TagExtension); !supported {
		return err
	}
	r := neutron("the tags", api.PortCreateFailedReason, "attributes_tags", pathOf(collection, id)+"/tags").updating(map[string]any{"tags": tags})
	r.verb = "replace_all"
	_, err := c.do(ctx, r)
	return err
}

// FloatingIP is a Neutron floating IP.
type FloatingIP struct {
	Resource
	Address string `json:"floating_ip_address"`
	PortID  string `json:"port_id"`
}

func floatingIP(what, path string) request {
	return neutron(what, api.FloatingIPErrorReason, "floating_ip", path)
}

// FloatingIP returns the project's floating IP with this address, or nil.
func (c *Connection) FloatingIP(ctx context.Context, address string) (*FloatingIP, error) {
	query := url.Values{"floating_ip_address": {address}}
	found, err := all[FloatingIP](ctx, c, floatingIP("to look up the floating IP", "floatingips?"+query.Encode()), "floatingips")
	for i := range found {
		// Neutron ignores an empty filter.
		if found[i].Address == address {
			return &found[i], nil
		}
	}
	return nil, err
}

// CreateFloatingIP allocates a floating IP.
func (c *Connection) CreateFloatingIP(ctx context.Context, options floatingips.CreateOpts) (*FloatingIP, error) {
	r, err := floatingIP("to create the floating IP "+options.FloatingIP, "floatingips").creating(options.ToFloatingIPCreateMap)
	if err != nil {
		return nil, err
	}
	return one[FloatingIP](ctx, c, r, "floatingip")
}

func (c *Connection) attachFloatingIP(ctx context.Context, ip *FloatingIP, portID string) error {
	body, err := floatingips.UpdateOpts{PortID: &portID}.ToFloatingIPUpdateMap()
	if err != nil {
		return invalid(err)
	}
	_, err = one[FloatingIP](ctx, c, floatingIP("to attach the floating IP "+ip.Address, pathOf("floatingips", ip.ID)).updating(body), "floatingip")
	return err
}

// AttachToFirst tries the ports in order, since Neutron knows best which has a route to the floating IP's network.
func (c *Connection) AttachToFirst(ctx context.Context, ip *FloatingIP, ports []string) (port string, err error) {
	for _, port = range ports {
		err = c.attachFloatingIP(ctx, ip, port)
		if !cause.HasStatus(err, http.StatusNotFound) && !cause.HasStatus(err, http.StatusBadRequest) {
			break
		}
	}
	return port, err
}

// DeleteFloatingIP releases a floating IP.
func (c *Connection) DeleteFloatingIP(ctx context.Context, ip *FloatingIP) error {
	return c.remove(ctx, floatingIP("to delete the floating IP "+ip.Address, pathOf("floatingips", ip.ID)))
}
