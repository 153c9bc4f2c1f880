package tenant

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// Inventory is what a project holds of the kinds that machines make or use.
type Inventory struct {
	Servers      []servers.Server
	ServerGroups []servergroups.ServerGroup
	// Ports leaves out those of routers, floating IPs and load balancers.
	Ports         []ports.Port
	Trunks        []trunks.Trunk
	Volumes       []volumes.Volume
	FloatingIPs   []floatingips.FloatingIP
	LoadBalancers []loadbalancers.LoadBalancer
	Members       []pools.Member

	kept func(id string) bool
}

// Kind is a kind of cloud resource.
type Kind string

// The kinds in an Inventory.
const (
	ServerKind       Kind = "server"
	ServerGroupKind  Kind = "server group"
	PortKind         Kind = "port"
	TrunkKind        Kind = "trunk"
	VolumeKind       Kind = "volume"
	FloatingIPKind   Kind = "floating IP"
	LoadBalancerKind Kind = "load balancer"
	MemberKind       Kind = "member"
)

// Resource identifies one thing in the cloud. A floating IP's name is its address.
type Resource struct {
	Kind     Kind
	ID, Name string
}

func (r Resource) String() string { return fmt.Sprintf("%s %q (%s)", r.Kind, r.Name, r.ID) }

// Leftovers lists all that the test did not make itself.
func (in Inventory) Leftovers() []Resource {
	var list []Resource
	add := func(kind Kind, id, name string) {
		if in.kept == nil || !in.kept(id) {
			list = append(list, Resource{kind, id, name})
		}
	}
	for _, r := range in.Servers {
		add(ServerKind, r.ID, r.Name)
	}
	for _, r := range in.ServerGroups {
		add(ServerGroupKind, r.ID, r.Name)
	}
	for _, r := range in.Ports {
		add(PortKind, r.ID, r.Name)
	}
	for _, r := range in.Trunks {
		add(TrunkKind, r.ID, r.Name)
	}
	for _, r := range in.Volumes {
		add(VolumeKind, r.ID, r.Name)
	}
	for _, r := range in.FloatingIPs {
		add(FloatingIPKind, r.ID, r.FloatingIP)
	}
	for _, r := range in.LoadBalancers {
		add(LoadBalancerKind, r.ID, r.Name)
	}
	for _, r := range in.Members {
		add(MemberKind, r.ID, r.Name)
	}
	return list
}

// Inventory lists what the project holds, in this region and in those added with InRegion.
func (p *Project) Inventory(ctx context.Context) (Inventory, error) {
	in := Inventory{kept: func(id string) bool {
		_, kept := p.fixtures.Load(id)
		return kept
	}}
	for _, region := range append([]*Project{p}, p.others...) {
		if err := region.list(ctx, &in); err != nil {
			return in, fmt.Errorf("listing project %s: %w", p.Name, err)
		}
	}
	return in, nil
}

func (p *Project) list(ctx context.Context, in *Inventory) error {
	// A cloud that lacks an extension answers 404.
	var failure error
	note := func(err error) {
		if failure == nil {
			failure = ignoreNotFound(err)
		}
	}
	note(collect(ctx, &in.Servers, servers.List(p.Compute, nil), servers.ExtractServers))
	note(collect(ctx, &in.ServerGroups, servergroups.List(p.Compute, nil), servergroups.ExtractServerGroups))
	note(collect(ctx, &in.Ports, ports.List(p.Network, ports.ListOpts{ProjectID: p.ID}), ports.ExtractPorts))
	note(collect(ctx, &in.Trunks, trunks.List(p.Network, trunks.ListOpts{ProjectID: p.ID}), trunks.ExtractTrunks))
	note(collect(ctx, &in.FloatingIPs, floatingips.List(p.Network, floatingips.ListOpts{ProjectID: p.ID}), floatingips.ExtractFloatingIPs))
	if p.Volume != nil {
		note(collect(ctx, &in.Volumes, volumes.List(p.Volume, nil), volumes.ExtractVolumes))
	}
	if p.LoadBalancer != nil {
		note(collect(ctx, &in.LoadBalancers, loadbalancers.List(p.LoadBalancer, loadbalancers.ListOpts{ProjectID: p.ID}), loadbalancers.ExtractLoadBalancers))
		var found []pools.Pool
		note(collect(ctx, &found, pools.List(p.LoadBalancer, pools.ListOpts{ProjectID: p.ID}), pools.ExtractPools))
		for _, pool := range found {
			note(collect(ctx, &in.Members, pools.ListMembers(p.LoadBalancer, pool.ID, nil), pools.ExtractMembers))
		}
	}
	in.Ports = slices.DeleteFunc(in.Ports, func(port ports.Port) bool {
		return strings.HasPrefix(port.DeviceOwner, "network:") || strings.HasPrefix(port.DeviceOwner, "ovn-lb") || port.DeviceOwner == "Octavia"
	})
	return failure
}

func collect[T any](ctx context.Context, into *[]T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) error {
	items, err := all(ctx, pager, extract)
	*into = append(*into, items...)
	return err
}
