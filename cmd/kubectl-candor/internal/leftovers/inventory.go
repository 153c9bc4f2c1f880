package leftovers

import (
	"cmp"
	"context"
	"fmt"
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

// extensions gives the extension of Neutron's without which a cloud has no resources of a kind.
var extensions = map[cloud.Kind]string{
	cloud.TrunkKind: cloud.TrunkExtension, cloud.FloatingIPKind: "router", cloud.RouterKind: "router", cloud.SecurityGroupKind: "security-group",
}

// Inventory is all that a project holds of the kinds that Candor and CAPO make.
type Inventory struct {
	connection      *cloud.Connection
	project, region string
	servers         []cloud.Server
	serverGroups    []cloud.ServerGroup
	volumes         []cloud.Volume
	ports           []cloud.Port
	trunks          []cloud.Trunk
	floatingIPs     []cloud.FloatingIP
	// resources has the other kinds.
	resources map[cloud.Kind][]cloud.Resource
	// goneServers are those of which Nova itself has said so, by ID.
	goneServers map[string]bool
	// listedServers has the IDs of the servers, from its first use.
	listedServers map[string]bool
}

// Survey fails unless every service that the cloud has can be read: a gap could make a resource look unused.
func Survey(ctx context.Context, c *cloud.Connection, progress func(step string)) (*Inventory, error) {
	in := &Inventory{connection: c, project: c.ProjectID, region: c.Region, resources: map[cloud.Kind][]cloud.Resource{}}
	total := 0
	count := func(resources int) {
		total += resources
		progress(fmt.Sprintf("Reading project %s: %d resources", c.ProjectID, total))
	}
	count(0)
	err := c.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
		count(len(page))
		in.servers = append(in.servers, slices.DeleteFunc(page, func(s cloud.Server) bool { return s.Deleted() })...)
		return true
	})
	if err != nil {
		return nil, err
	}
	// Credentials that may not list server groups have made none, and nothing else depends on that list.
	if in.serverGroups, err = c.ServerGroupsNow(ctx); err != nil && !cause.IsRefusal(err) {
		return nil, err
	}
	err = c.EachVolumePage(ctx, func(page []cloud.Volume) bool {
		count(len(page))
		in.volumes = append(in.volumes, page...)
		return true
	})
	if err != nil && !lacksService(err) {
		return nil, err
	}
	if in.ports, err = listInProject[cloud.Port](ctx, c, cloud.PortKind, count); err != nil {
		return nil, err
	}
	if in.trunks, err = listInProject[cloud.Trunk](ctx, c, cloud.TrunkKind, count); err != nil {
		return nil, err
	}
	if in.floatingIPs, err = listInProject[cloud.FloatingIP](ctx, c, cloud.FloatingIPKind, count); err != nil {
		return nil, err
	}
	for _, kind := range []cloud.Kind{cloud.LoadBalancerKind, cloud.RouterKind, cloud.NetworkKind, cloud.SecurityGroupKind} {
		if in.resources[kind], err = listInProject[cloud.Resource](ctx, c, kind, count); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func listInProject[T cloud.Embedder](ctx context.Context, c *cloud.Connection, kind cloud.Kind, count func(int)) (found []T, err error) {
	err = cloud.Each(ctx, c, kind, func(r T) {
		// An administrator is shown every project wherever the filter gets lost.
		if cmp.Or(r.Common().ProjectID, c.ProjectID) == c.ProjectID {
			count(1)
			found = append(found, r)
		}
	})
	if err != nil && !lacksService(err) && !lacksExtension(ctx, c, extensions[kind]) {
		return nil, err
	}
	slices.SortFunc(found, cloud.OldestFirst)
	return found, nil
}

func lacksService(err error) bool { return cause.Of(err).Reason == api.EndpointNotFoundReason }

func lacksExtension(ctx context.Context, c *cloud.Connection, alias string) bool {
	if alias == "" {
		return false
	}
	has, err := c.HasExtension(ctx, alias)
	return err == nil && !has
}

// AskAboutUnlistedServers learns which servers that ports or server groups name are gone. A list is no proof, since it silently lacks a cell that is down.
func (in *Inventory) AskAboutUnlistedServers(ctx context.Context, accounts Accounts) {
	ctx, cancel := context.WithTimeout(ctx, proofTime)
	defer cancel()
	var (
		mu    sync.Mutex
		group errgroup.Group
	)
	group.SetLimit(proofsAtOnce)
	in.goneServers = map[string]bool{}
	for _, id := range in.unlistedServers(accounts) {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			gone, err := in.connection.ServerIsGone(ctx, id)
			mu.Lock()
			defer mu.Unlock()
			in.goneServers[id] = gone
			return err
		})
	}
	_ = group.Wait() // A failure only leaves the server unproven, which a note says.
}

func (in *Inventory) unlistedServers(accounts Accounts) (ids []string) {
	for _, port := range unclaimed(cloud.PortKind, in.ports, accounts) {
		if in.hasUnlistedServer(port) {
			ids = append(ids, port.DeviceID)
		}
	}
	for _, group := range in.serverGroups {
		if o := stamped(group.Stamp()); o.evidence != "" && !accounts.claims(o, group.ID) {
			ids = append(ids, slices.DeleteFunc(slices.Clone(group.Members), in.listsServer)...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func isForAServer(port cloud.Port) bool {
	return port.DeviceOwner == "" || strings.HasPrefix(port.DeviceOwner, "compute:")
}

func (in *Inventory) hasUnlistedServer(port cloud.Port) bool {
	return port.DeviceID != "" && isForAServer(port) && !in.listsServer(port.DeviceID)
}

func (in *Inventory) listsServer(id string) bool {
	if in.listedServers == nil {
		in.listedServers = map[string]bool{}
		for _, server := range in.servers {
			in.listedServers[server.ID] = true
		}
	}
	return in.listedServers[id]
}
