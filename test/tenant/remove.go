package tenant

import (
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// Remove deletes everything in the project, then its user and the project itself. If something will not go, the
// project stays, so that an operator can still find it.
func (p *Project) Remove(ctx context.Context) error {
	if p.ID == "" {
		return nil
	}
	for _, region := range append([]*Project{p}, p.others...) {
		if err := region.empty(ctx); err != nil {
			return fmt.Errorf("emptying project %s: %w", p.Name, err)
		}
	}
	if p.UserID != "" {
		if err := ignoreNotFound(users.Delete(ctx, p.Admin.Identity, p.UserID).ExtractErr()); err != nil {
			return fmt.Errorf("deleting user %s: %w", p.Name, err)
		}
	}
	return ignoreNotFound(projects.Delete(ctx, p.Admin.Identity, p.ID).ExtractErr())
}

func (p *Project) empty(ctx context.Context) error {
	if p.Compute == nil {
		return nil // The user never logged in.
	}
	for _, step := range []func(context.Context) error{p.removeInventory, p.removeNetworks, p.removeRest} {
		if err := retry(ctx, func() error { return step(ctx) }); err != nil {
			return err
		}
	}
	return p.forgetQuotas(ctx)
}

// removeInventory asks for every deletion once, and fails until a listing shows nothing.
func (p *Project) removeInventory(ctx context.Context) error {
	var in Inventory
	if err := p.list(ctx, &in); err != nil {
		return err
	}
	left := in.Leftovers()
	if len(left) == 0 {
		return nil
	}
	failures := []error{fmt.Errorf("still there: %v", left)}
	for _, r := range left {
		var err error
		switch r.Kind {
		case ServerKind: // Only an administrator gets past a lock.
			err = servers.Delete(ctx, p.Admin.Compute, r.ID).Err
		case ServerGroupKind:
			err = servergroups.Delete(ctx, p.Compute, r.ID).Err
		case PortKind:
			err = ports.Delete(ctx, p.Network, r.ID).Err
		case TrunkKind:
			err = trunks.Delete(ctx, p.Network, r.ID).Err
		case VolumeKind:
			err = volumes.Delete(ctx, p.Volume, r.ID, volumes.DeleteOpts{Cascade: true}).Err
		case FloatingIPKind:
			err = floatingips.Delete(ctx, p.Admin.Network, r.ID).Err
		case LoadBalancerKind:
			err = loadbalancers.Delete(ctx, p.LoadBalancer, r.ID, loadbalancers.DeleteOpts{Cascade: true}).Err
		case MemberKind: // It goes with its load balancer.
		}
		failures = append(failures, ignoreNotFound(err))
	}
	return errors.Join(failures...)
}

func (p *Project) removeNetworks(ctx context.Context) error {
	detach := func(port ports.Port) error {
		if port.DeviceOwner == "network:router_gateway" {
			return nil
		}
		return routers.RemoveInterface(ctx, p.Network, port.DeviceID, routers.RemoveInterfaceOpts{PortID: port.ID}).Err
	}
	return errors.Join(
		each(ctx, routers.List(p.Network, routers.ListOpts{ProjectID: p.ID}), routers.ExtractRouters, func(r routers.Router) error {
			return errors.Join(
				each(ctx, ports.List(p.Network, ports.ListOpts{DeviceID: r.ID}), ports.ExtractPorts, detach),
				routers.Delete(ctx, p.Network, r.ID).Err)
		}),
		each(ctx, networks.List(p.Network, networks.ListOpts{ProjectID: p.ID}), networks.ExtractNetworks, func(n networks.Network) error {
			return networks.Delete(ctx, p.Network, n.ID).Err
		}))
}

func (p *Project) removeRest(ctx context.Context) error {
	return errors.Join(
		each(ctx, keypairs.List(p.Compute, nil), keypairs.ExtractKeyPairs, func(k keypairs.KeyPair) error {
			return keypairs.Delete(ctx, p.Compute, k.Name, nil).Err
		}),
		each(ctx, images.List(p.Image, images.ListOpts{Owner: p.ID}), images.ExtractImages, func(i images.Image) error {
			return images.Delete(ctx, p.Image, i.ID).Err
		}),
		// Only an administrator may delete the default group, and any later listing would bring it back.
		each(ctx, groups.List(p.Network, groups.ListOpts{ProjectID: p.ID}), groups.ExtractGroups, func(g groups.SecGroup) error {
			return groups.Delete(ctx, p.Admin.Network, g.ID).Err
		}))
}

func each[T any](ctx context.Context, pager pagination.Pager, extract func(pagination.Page) ([]T, error), remove func(T) error) error {
	items, err := all(ctx, pager, extract)
	err = ignoreNotFound(err) // A cloud that lacks an extension answers 404.
	for _, item := range items {
		err = errors.Join(err, ignoreNotFound(remove(item)))
	}
	return err
}
