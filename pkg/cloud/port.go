package cloud

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsbinding"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/portsecurity"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
)

// Port is a Neutron port.
type Port struct {
	Resource
	Tags           []string
	NetworkID      string     `json:"network_id"`
	DeviceID       string     `json:"device_id"`
	DeviceOwner    string     `json:"device_owner"`
	FixedIPs       []ports.IP `json:"fixed_ips"`
	SecurityGroups []string   `json:"security_groups"`
}

func (c *Connection) ports(ctx context.Context, query url.Values, keep func(Port) bool) ([]Port, error) {
	found, err := all[Port](ctx, c, neutron("to list ports", "", "port", "ports?"+query.Encode()), "ports")
	found = slices.DeleteFunc(found, func(p Port) bool { return !keep(p) })
	slices.SortFunc(found, OldestFirst)
	return found, err
}

// PortsNamed returns the project's ports that have any of the names, oldest first.
func (c *Connection) PortsNamed(ctx context.Context, names ...string) ([]Port, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// An administrator, and the owner of a shared network, see other projects' ports too.
	return c.ports(ctx, url.Values{"name": names}, func(p Port) bool {
		return slices.Contains(names, p.Name) && cmp.Or(p.ProjectID, c.ProjectID) == c.ProjectID
	})
}

// PortsOf returns the ports attached to a server, oldest first.
func (c *Connection) PortsOf(ctx context.Context, serverID string) ([]Port, error) {
	return c.ports(ctx, url.Values{"device_id": {serverID}}, func(p Port) bool { return p.DeviceID == serverID })
}

// Port returns nil if Neutron itself says that it has no such port.
func (c *Connection) Port(ctx context.Context, id string) (*Port, error) {
	return optional(one[Port](ctx, c, neutron("to show the port", "", "port", pathOf("ports", id)), "port"))
}

// CreatePort creates a port that bears the stamp. Its tags and trunk take calls of their own.
func (c *Connection) CreatePort(ctx context.Context, spec infrav1.ResolvedPortSpec, stamp Stamp) (*Port, error) {
	spec.Description = stamp.AppendTo(spec.Description)
	r, err := neutron("the port", api.PortCreateFailedReason, "port", "ports").creating(portOptions(spec).ToPortCreateMap)
	if err != nil {
		return nil, err
	}
	return one[Port](ctx, c, r, "port")
}

func portOptions(spec infrav1.ResolvedPortSpec) ports.CreateOptsBuilder {
	basic := ports.CreateOpts{
		NetworkID: spec.NetworkID, Name: spec.Name, Description: spec.Description,
		MACAddress: ptr.Deref(spec.MACAddress, ""), AdminStateUp: spec.AdminStateUp, PropagateUplinkStatus: spec.PropagateUplinkStatus,
	}
	var addresses []ports.IP
	for _, ip := range spec.FixedIPs {
		addresses = append(addresses, ports.IP{IPAddress: ptr.Deref(ip.IPAddress, ""), SubnetID: ptr.Deref(ip.SubnetID, "")})
	}
	if addresses != nil {
		basic.FixedIPs = addresses
	}
	if len(spec.ValueSpecs) > 0 {
		basic.ValueSpecs = &map[string]string{}
		for _, extra := range spec.ValueSpecs {
			(*basic.ValueSpecs)[extra.Key] = extra.Value
		}
	}
	var secured *bool
	if spec.DisablePortSecurity != nil {
		secured = ptr.To(!*spec.DisablePortSecurity)
	}
	if ptr.Deref(secured, true) {
		if len(spec.SecurityGroups) > 0 {
			basic.SecurityGroups = &spec.SecurityGroups
		}
		for _, pair := range spec.AllowedAddressPairs {
			basic.AllowedAddressPairs = append(basic.AllowedAddressPairs, ports.AddressPair{MACAddress: ptr.Deref(pair.MACAddress, ""), IPAddress: pair.IPAddress})
		}
	}
	return portsbinding.CreateOptsExt{
		CreateOptsBuilder: portsecurity.PortCreateOptsExt{CreateOptsBuilder: basic, PortSecurityEnabled: secured},
		VNICType:          ptr.Deref(spec.VNICType, ""), HostID: ptr.Deref(spec.HostID, ""), Profile: bindingProfile(spec.Profile),
	}
}

// bindingProfile is nil unless something is asked for: policy refuses even an empty one to a member.
func bindingProfile(wanted *infrav1.BindingProfile) map[string]any {
	offload := wanted != nil && ptr.Deref(wanted.OVSHWOffload, false)
	trusted := wanted != nil && ptr.Deref(wanted.TrustedVF, false)
	if !offload && !trusted {
		return nil
	}
	profile := map[string]any{}
	if offload {
		profile["capabilities"] = []string{"switchdev"}
	}
	if trusted {
		profile["trusted"] = true
	}
	return profile
}

// DeletePort deletes a port. Neutron answers 409 while it is the parent of a trunk.
func (c *Connection) DeletePort(ctx context.Context, id string) error {
	return c.remove(ctx, neutron("to delete the port", api.PortDeleteFailedReason, "port", pathOf("ports", id)))
}

// Trunk is a Neutron trunk.
type Trunk struct {
	Resource
	Tags     []string
	PortID   string           `json:"port_id"`
	Subports []trunks.Subport `json:"sub_ports"`
}

// TrunkOf returns the trunk whose parent is the port, or nil.
func (c *Connection) TrunkOf(ctx context.Context, portID string) (*Trunk, error) {
	found, err := all[Trunk](ctx, c, neutron("to list trunks", "", "trunk", "trunks?port_id="+url.QueryEscape(portID)), "trunks")
	if i := slices.IndexFunc(found, func(t Trunk) bool { return t.PortID == portID }); i >= 0 {
		return &found[i], nil
	}
	return nil, err
}

// CreateTrunk makes a port the parent of a trunk.
func (c *Connection) CreateTrunk(ctx context.Context, parent *Port) (*Trunk, error) {
	options := trunks.CreateOpts{PortID: parent.ID, Name: parent.Name, Description: parent.Description}
	r, err := neutron("the trunk", api.PortCreateFailedReason, "trunk", "trunks").creating(options.ToTrunkCreateMap)
	if err != nil {
		return nil, err
	}
	return one[Trunk](ctx, c, r, "trunk")
}

// DeleteTrunk deletes a trunk, which frees its sub-ports without deleting them.
func (c *Connection) DeleteTrunk(ctx context.Context, id string) error {
	return c.remove(ctx, neutron("to delete the trunk", api.PortDeleteFailedReason, "trunk", pathOf("trunks", id)))
}
