package leftovers

import (
	"cmp"
	"strings"

	"github.com/capo-candor/candor/pkg/cloud"
)

// portIndex finds a project's ports without going through all of them.
type portIndex struct {
	byID                         map[string]*cloud.Port
	byDevice, byNetwork, byGroup map[string][]*cloud.Port
	// vips are by the ID of their load balancer.
	vips map[string][]*cloud.Port
	// floated has the IDs of those that a floating IP leads to.
	floated map[string]bool
}

func (in *Inventory) indexPorts() portIndex {
	x := portIndex{
		byID: map[string]*cloud.Port{}, byDevice: map[string][]*cloud.Port{}, byNetwork: map[string][]*cloud.Port{},
		byGroup: map[string][]*cloud.Port{}, vips: map[string][]*cloud.Port{}, floated: map[string]bool{},
	}
	for i := range in.ports {
		port := &in.ports[i]
		x.byID[port.ID] = port
		x.byDevice[port.DeviceID] = append(x.byDevice[port.DeviceID], port)
		x.byNetwork[port.NetworkID] = append(x.byNetwork[port.NetworkID], port)
		for _, group := range port.SecurityGroups {
			x.byGroup[group] = append(x.byGroup[group], port)
		}
		if balancer := balancerOf(port); balancer != "" {
			x.vips[balancer] = append(x.vips[balancer], port)
		}
	}
	for _, ip := range in.floatingIPs {
		x.floated[ip.PortID] = true
	}
	return x
}

// balancerOf also goes by the name, since older releases of the OVN provider give the port no device.
func balancerOf(port *cloud.Port) string {
	if id, found := strings.CutPrefix(port.DeviceID, "lb-"); found {
		return id
	}
	// The name ends in the ID, which is a UUID.
	const idLength = 36
	if rest, found := strings.CutPrefix(port.Name, "ovn-lb-vip-"); found {
		return rest[max(len(rest)-idLength, 0):]
	}
	return ""
}

func (x portIndex) portName(id string) string {
	if port := x.byID[id]; port != nil {
		return cmp.Or(port.Name, id)
	}
	return id
}

func where(ports []*cloud.Port, matches func(*cloud.Port) bool) (found []*cloud.Port) {
	for _, port := range ports {
		if matches(port) {
			found = append(found, port)
		}
	}
	return found
}
