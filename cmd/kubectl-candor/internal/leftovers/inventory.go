package leftovers

import (
	"context"
	"net/url"
	"slices"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Inventory is all that a project holds of the kinds that Candor and CAPO make.
type Inventory struct {
	project, region string
	servers         []cloud.Server
	volumes         []cloud.Volume
	resources       map[cloud.Kind][]cloud.Resource
}

// Survey fails unless every service that the cloud has can be read: a gap could make a resource look unused.
func Survey(ctx context.Context, c *cloud.Connection) (*Inventory, error) {
	in := &Inventory{project: c.ProjectID, region: c.Region, resources: map[cloud.Kind][]cloud.Resource{}}
	err := c.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
		in.servers = append(in.servers, slices.DeleteFunc(page, func(s cloud.Server) bool { return s.Deleted() })...)
		return true
	})
	if err != nil {
		return nil, err
	}
	err = c.EachVolumePage(ctx, func(page []cloud.Volume) bool {
		in.volumes = append(in.volumes, page...)
		return true
	})
	if err != nil && !lacksService(err) {
		return nil, err
	}
	kinds := []cloud.Kind{cloud.PortKind, cloud.FloatingIPKind, cloud.LoadBalancerKind, cloud.RouterKind, cloud.NetworkKind, cloud.SecurityGroupKind}
	if trunks, err := c.HasExtension(ctx, cloud.TrunkExtension); err != nil {
		return nil, err
	} else if trunks {
		kinds = append(kinds, cloud.TrunkKind)
	}
	for _, kind := range kinds {
		if in.resources[kind], err = c.Resources(ctx, kind, url.Values{"project_id": {c.ProjectID}}); err != nil && !lacksService(err) {
			return nil, err
		}
	}
	return in, nil
}

func lacksService(err error) bool { return cause.Of(err).Reason == api.EndpointNotFoundReason }
