package cluster

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// mostHolders bounds the requests for their names.
	mostHolders, namedHolders = 10, 4
	routerInterface           = "network:router_interface"
	onNetwork                 = "has a port on the network"
)

// explainHolders names what keeps Neutron from deleting a resource. It returns nil if it finds nothing.
func (s *subject) explainHolders(ctx context.Context, refused wrapper.Exchange) *cause.Cause {
	kind, relation, filter := refused.Kind, onNetwork, url.Values{"network_id": {refused.ID}}
	holds := func(port cloud.Port) bool { return !neutronsOwn(port) }
	switch {
	case refused.Action != "" && s.networkID() == "":
		return nil
	case refused.Action != "":
		// A floating IP needs the router for as long as it leads to a port on the subnet.
		kind, filter = cloud.NetworkKind, url.Values{"network_id": {s.networkID()}}
		holds = func(port cloud.Port) bool { return !neutronsOwn(port) && port.DeviceID != refused.ID }
	case kind == cloud.RouterKind:
		relation, filter = "is attached to the router", url.Values{"device_id": {refused.ID}}
	case kind == cloud.SecurityGroupKind:
		relation, filter = "has a port in the security group", url.Values{"security_groups": {refused.ID}}
		holds = func(port cloud.Port) bool { return slices.Contains(port.SecurityGroups, refused.ID) }
	case kind != cloud.NetworkKind:
		return nil
	}
	ports, err := cloud.List[cloud.Port](ctx, s.Cloud, cloud.PortKind, filter)
	ports = slices.DeleteFunc(ports, func(port cloud.Port) bool { return !holds(port) })
	if len(ports) == 0 {
		return cause.Of(err)
	}
	return s.nameHolders(ctx, kind, relation, ports)
}

// nameHolders words what the ports, of which there is at least one, belong to.
func (s *subject) nameHolders(ctx context.Context, kind cloud.Kind, relation string, ports []cloud.Port) *cause.Cause {
	// A load balancer's own port explains those of its amphorae, which a tenant cannot trace.
	slices.SortStableFunc(ports, func(a, b cloud.Port) int { return cmp.Compare(balancerOf(b), balancerOf(a)) })
	var holders []string
	var err error
	for _, port := range ports[:min(len(ports), mostHolders)] {
		holder, failed := s.holderOf(ctx, port, kind)
		if err = cmp.Or(err, failed); holder != "" && !slices.Contains(holders, holder) {
			holders = append(holders, holder)
		}
	}
	switch {
	case len(holders) == 0 && err != nil:
		return cause.Of(err)
	case len(holders) == 0:
		holders = []string{"a server of another project"}
	}
	for i := range holders {
		holders[i] += " " + relation
	}
	return cause.New(api.DeletionBlockedReason, "The cluster's %s cannot be deleted: %s", kind.Noun(), cause.ListNames(holders, namedHolders)).
		WithDetail("port %s", ports[0].ID)
}

// neutronsOwn reports whether Neutron deletes the port along with its network or router.
func neutronsOwn(port cloud.Port) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:") && !isRouterInterface(port)
}

func isRouterInterface(port cloud.Port) bool {
	return strings.HasPrefix(port.DeviceOwner, routerInterface) || port.DeviceOwner == "network:ha_router_replicated_interface"
}

// balancerOf returns the ID of the load balancer whose address the port holds, by the names that Octavia's providers give.
func balancerOf(port cloud.Port) string {
	for _, prefix := range []string{"octavia-lb-", "ovn-lb-vip-"} {
		if id, found := strings.CutPrefix(port.Name, prefix); found && !strings.HasPrefix(id, "vrrp-") {
			return id
		}
	}
	return ""
}

// holderOf names what a port belongs to, or returns "" if the project cannot see that. held is the kind that will not go.
func (s *subject) holderOf(ctx context.Context, port cloud.Port, held cloud.Kind) (string, error) {
	kind, id := cloud.LoadBalancerKind, balancerOf(port)
	switch {
	case id != "":
	case held == cloud.RouterKind:
		kind, id = cloud.NetworkKind, port.NetworkID
	case isRouterInterface(port):
		kind, id = cloud.RouterKind, port.DeviceID
	case strings.HasPrefix(port.DeviceOwner, "compute:"):
		server, err := s.Cloud.Server(ctx, port.DeviceID)
		if server == nil {
			return "", err
		}
		return "server " + cause.Clean(server.Name), nil
	default:
		return "the owner of port " + cause.Clean(cmp.Or(port.Name, port.ID)), nil
	}
	found, err := s.Cloud.Resource(ctx, kind, id)
	if found != nil {
		id = cmp.Or(found.Name, id)
	}
	return kind.Noun() + " " + cause.Clean(id), err
}
