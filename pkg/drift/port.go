package drift

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

type port struct {
	resource
	DeviceID     string     `json:"device_id"`
	MAC          string     `json:"mac_address"`
	FixedIPs     []fixedIP  `json:"fixed_ips"`
	Secured      *bool      `json:"port_security_enabled"`
	Groups       []string   `json:"security_groups"`
	AddressPairs []fixedIP  `json:"allowed_address_pairs"`
	VNICType     *string    `json:"binding:vnic_type"`
	UplinkStatus *bool      `json:"propagate_uplink_status"`
	Trunk        *reference `json:"trunk_details"`
}

type wantedPort struct {
	id, name string
	tags     []string
	trunk    bool
	groups   []cloud.Named
	fixedIPs []fixedIP
	fields   infrav1.ResolvedPortSpecFields
}

// checkPorts passes over a port that the server has lost. That is a cause for Ready.
func (m Machine) checkPorts(in *Inventory) (found []Finding) {
	for _, wanted := range m.ports {
		for _, p := range in.portsByDevice[m.serverID] {
			if p.ID == wanted.id {
				found = append(found, wanted.compare(p).of(api.PortDriftedReason, called("Port", wanted.name))...)
			}
		}
	}
	return found
}

// LostPort returns the index of the first port that a list of ports does not show on the server, or -1.
// As long as the server has enough ports, one that somebody has attached may stand for it.
func (m Machine) LostPort(in *Inventory) int {
	attached := in.portsByDevice[m.serverID]
	if len(attached) >= len(m.ports) {
		return -1
	}
	return slices.IndexFunc(m.ports, func(wanted wantedPort) bool {
		return !slices.ContainsFunc(attached, func(p port) bool { return p.ID == wanted.id })
	})
}

func (w wantedPort) compare(p port) (f flaws) {
	wantedUp := ptr.Deref(w.fields.AdminStateUp, true)
	f.note(wantedUp && isOff(p.Up), "is set down")
	f.note(!wantedUp && ptr.Deref(p.Up, false), "is up although adminStateUp is false")
	w.compareSecurity(p, &f)
	for _, ip := range w.fixedIPs {
		if ip.Address != "" {
			f.note(!hasAddress(p.FixedIPs, ip.Address), "lacks the address %s", cause.Clean(ip.Address))
		} else {
			f.note(ip.SubnetID != "" && !hasSubnet(p.FixedIPs, ip.SubnetID), "has no address on subnet %s", ip.SubnetID)
		}
	}
	// Nova gives a whole physical function its own MAC address.
	if mac := w.fields.MACAddress; mac != nil && ptr.Deref(p.VNICType, "") != "direct-physical" {
		f.note(!sameMAC(p.MAC, *mac), "lacks the MAC address %s", cause.Clean(*mac))
	}
	f.note(differs(p.VNICType, w.fields.VNICType), "lacks the vnicType %s", cause.Clean(ptr.Deref(w.fields.VNICType, "")))
	f.note(differs(p.UplinkStatus, w.fields.PropagateUplinkStatus), "has another propagateUplinkStatus than the spec")
	f.note(w.trunk && p.Trunk == nil, "lacks its trunk")
	f.noteTags(p.Tags, w.tags)
	return f
}

func (w wantedPort) compareSecurity(p port, f *flaws) {
	if ptr.Deref(w.fields.DisablePortSecurity, false) {
		f.note(ptr.Deref(p.Secured, false), "has port security although the spec disables it")
		return
	}
	f.note(w.fields.DisablePortSecurity != nil && isOff(p.Secured), "lacks port security")
	for _, group := range w.groups {
		f.note(p.Groups != nil && !slices.Contains(p.Groups, group.ID), "lacks security group %s", cause.Clean(group.Name))
	}
	// Where the spec names no group, Neutron gave the port the project's default.
	letsNothingIn := ptr.Deref(p.Secured, false) && p.Groups != nil && len(p.Groups) == 0 && len(p.FixedIPs) > 0
	f.note(len(w.groups) == 0 && letsNothingIn, "has no security group left")
	for _, pair := range w.fields.AllowedAddressPairs {
		f.note(p.AddressPairs != nil && !hasAddress(p.AddressPairs, pair.IPAddress), "lacks the allowed address %s", cause.Clean(pair.IPAddress))
	}
}

func hasAddress(ips []fixedIP, address string) bool {
	return slices.ContainsFunc(ips, func(ip fixedIP) bool { return canonical(ip.Address) == canonical(address) })
}

func hasSubnet(ips []fixedIP, id string) bool {
	return slices.ContainsFunc(ips, func(ip fixedIP) bool { return ip.SubnetID == id })
}

// sameMAC allows for Neutron's own spelling, in lower case and with colons.
func sameMAC(a, b string) bool {
	separators := strings.NewReplacer(":", "", "-", "", ".", "")
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}
