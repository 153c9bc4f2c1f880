package drift

import (
	"context"
	"net/netip"

	"github.com/capo-candor/candor/pkg/cloud"
)

// List is a kind of resource, of which one request gives all that a project has.
type List string

// The lists. Servers are not among them, since package fleet watches those.
const (
	Ports         = List(cloud.PortKind)
	Networks      = List(cloud.NetworkKind)
	Subnets       = List(cloud.SubnetKind)
	Routers       = List(cloud.RouterKind)
	Groups        = List(cloud.SecurityGroupKind)
	FloatingIPs   = List(cloud.FloatingIPKind)
	LoadBalancers = List(cloud.LoadBalancerKind)
	Listeners     = List(cloud.ListenerKind)
	Pools         = List(cloud.PoolKind)
	Monitors      = List(cloud.MonitorKind)
	Volumes       = List("volumes")
)

// Inventory holds one list, by what its checks look for.
type Inventory struct {
	// These are by ID.
	networks  map[string][]network
	subnets   map[string][]subnet
	routers   map[string][]router
	groups    map[string][]group
	balancers map[string][]balancer
	// These are by name.
	listeners map[string][]listener
	pools     map[string][]pool
	monitors  map[string][]monitor
	volumes   map[string][]cloud.Volume

	balancersByName map[string]balancer
	portsByDevice   map[string][]port
	addresses       map[string][]cloud.FloatingIP
	volumesByServer map[string][]cloud.Volume
}

// Read fetches a list of the connection's project.
func Read(ctx context.Context, c *cloud.Connection, list List) (in *Inventory, err error) {
	in, kind := &Inventory{}, cloud.Kind(list)
	switch list {
	case Ports:
		in.portsByDevice, err = index(ctx, c, kind, func(p port) string { return p.DeviceID })
	case Networks:
		in.networks, err = index(ctx, c, kind, network.id)
	case Subnets:
		in.subnets, err = index(ctx, c, kind, subnet.id)
	case Routers:
		in.routers, err = index(ctx, c, kind, router.id)
	case Groups:
		in.groups, err = index(ctx, c, kind, group.id)
	case FloatingIPs:
		in.addresses, err = index(ctx, c, kind, func(ip cloud.FloatingIP) string { return ip.Address })
	case LoadBalancers:
		in.balancers, err = index(ctx, c, kind, balancer.id)
		in.balancersByName = map[string]balancer{}
		for _, listed := range in.balancers {
			in.balancersByName[listed[0].Name] = listed[0]
		}
	case Listeners:
		in.listeners, err = index(ctx, c, kind, listener.name)
	case Pools:
		in.pools, err = index(ctx, c, kind, pool.name)
	case Monitors:
		in.monitors, err = index(ctx, c, kind, monitor.name)
	case Volumes:
		in.volumes, in.volumesByServer = map[string][]cloud.Volume{}, map[string][]cloud.Volume{}
		err = c.EachVolumePage(ctx, in.addVolumes)
	}
	return in, err
}

func index[T any](ctx context.Context, c *cloud.Connection, kind cloud.Kind, key func(T) string) (map[string][]T, error) {
	items := map[string][]T{}
	return items, cloud.Each(ctx, c, kind, func(item T) { items[key(item)] = append(items[key(item)], item) })
}

// VolumesNamed looks in a list of volumes.
func (in *Inventory) VolumesNamed(name string) []cloud.Volume { return in.volumes[name] }

func (in *Inventory) addVolumes(page []cloud.Volume) bool {
	for _, volume := range page {
		in.volumes[volume.Name] = append(in.volumes[volume.Name], volume)
		for _, attachment := range volume.Attachments {
			in.volumesByServer[attachment.ServerID] = append(in.volumesByServer[attachment.ServerID], volume)
		}
	}
	return true
}

// resource is what the listed kinds have in common. Here and in them, nil stands for an attribute that the cloud does not show.
type resource struct {
	ID, Name string
	Tags     []string
	Up       *bool `json:"admin_state_up"`
}

func (r resource) id() string   { return r.ID }
func (r resource) name() string { return r.Name }

type reference struct{ ID string }

// fixedIP is an address of a port or of a router's gateway.
type fixedIP struct {
	SubnetID string `json:"subnet_id"`
	Address  string `json:"ip_address"`
}

// canonical gives an address or a CIDR one spelling, since the services store their own.
func canonical(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()).String()
	}
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked().String()
	}
	return text
}
