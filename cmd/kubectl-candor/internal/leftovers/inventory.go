package leftovers

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// proofTime bounds all questions about unlisted servers together: each may hang for a minute while their cell is down.
	proofTime    = 30 * time.Second
	proofsAtOnce = 4
)

// kinds gives the extension of Neutron's without which a cloud has no such resources.
var kinds = []struct {
	kind      cloud.Kind
	extension string
}{
	{cloud.PortKind, ""}, {cloud.TrunkKind, cloud.TrunkExtension}, {cloud.FloatingIPKind, "router"}, {cloud.LoadBalancerKind, ""},
	{cloud.RouterKind, "router"}, {cloud.NetworkKind, ""}, {cloud.SecurityGroupKind, "security-group"},
}

// Inventory is all that a project holds of the kinds that Candor and CAPO make.
type Inventory struct {
	connection      *cloud.Connection
	project, region string
	servers         []cloud.Server
	volumes         []cloud.Volume
	resources       map[cloud.Kind][]cloud.Resource
	// goneServers are those of which Nova itself has said so, by ID.
	goneServers map[string]bool
}

// Survey fails unless every service that the cloud has can be read: a gap could make a resource look unused.
func Survey(ctx context.Context, c *cloud.Connection) (*Inventory, error) {
	in := &Inventory{connection: c, project: c.ProjectID, region: c.Region, resources: map[cloud.Kind][]cloud.Resource{}}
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
	for _, k := range kinds {
		found, err := c.Resources(ctx, k.kind, url.Values{"project_id": {c.ProjectID}})
		if err != nil && !lacksService(err) && !lacksExtension(ctx, c, k.extension) {
			return nil, err
		}
		// An administrator is shown every project wherever the filter gets lost.
		in.resources[k.kind] = slices.DeleteFunc(found, func(r cloud.Resource) bool { return r.ProjectID != "" && r.ProjectID != c.ProjectID })
	}
	return in, nil
}

func lacksService(err error) bool { return cause.Of(err).Reason == api.EndpointNotFoundReason }

func lacksExtension(ctx context.Context, c *cloud.Connection, alias string) bool {
	if alias == "" {
		return false
	}
	has, err := c.HasExtension(ctx, alias)
	return err == nil && !has
}

// AskAboutUnlistedServers learns which servers that ports name are gone. A list is no proof, since it silently lacks a cell that is down.
func (in *Inventory) AskAboutUnlistedServers(ctx context.Context, accounts Accounts) {
	ctx, cancel := context.WithTimeout(ctx, proofTime)
	defer cancel()
	var (
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(proofsAtOnce)
	in.goneServers = map[string]bool{}
	asked := map[string]bool{}
	for _, port := range in.unclaimed(cloud.PortKind, accounts) {
		if !in.hasUnlistedServer(port.Resource) || asked[port.DeviceID] {
			continue
		}
		asked[port.DeviceID] = true
		group.Go(func() error {
			server, err := in.connection.Server(ctx, port.DeviceID)
			mu.Lock()
			defer mu.Unlock()
			in.goneServers[port.DeviceID] = err == nil && (server == nil || server.Status == cloud.StateDeleted)
			return nil
		})
	}
	_ = group.Wait() // A failure only leaves the server unproven, which the port's note says.
}

func isForAServer(port cloud.Resource) bool {
	return port.DeviceOwner == "" || strings.HasPrefix(port.DeviceOwner, "compute:")
}

func (in *Inventory) hasUnlistedServer(port cloud.Resource) bool {
	return port.DeviceID != "" && isForAServer(port) && !slices.ContainsFunc(in.servers, func(s cloud.Server) bool { return s.ID == port.DeviceID })
}
