package cluster

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
)

// Upstream finds a cluster's resources by name alone. This file shows it only those that the ownership rule allows.

func (s *subject) networkName() string { return stock.NetworkPrefix + s.resourceName() }

// recordedID returns the ID that the status has for a name, or "".
func (s *subject) recordedID(kind cloud.Kind, name string) string {
	for _, r := range cloud.RecordedBy(s.infra) {
		if r.Kind == kind && r.Name == name {
			return r.ID
		}
	}
	return ""
}

// evidence is about a resource that has one of the cluster's names.
func (s *subject) evidence(kind cloud.Kind, r cloud.Resource) ownership.Evidence {
	recorded := s.recordedID(kind, r.Name)
	wanted := kind != cloud.SecurityGroupKind || s.infra.Spec.ManagedSecurityGroups != nil
	likeStocks := wanted && (recorded == "" || recorded == r.ID || r.Description == s.Description())
	return ownership.Evidence{Maker: ownership.MakerOf(r.Stamp(), s.Record.Token, likeStocks), OtherProject: s.IsElsewhere(r)}
}

// adoptable returns the cluster's own among resources of one name, or else those that nobody claims. Another cluster's is
// a conflict, since a second of that name would stop the other.
func adoptable[T any](s *subject, kind cloud.Kind, found []T, view func(T) cloud.Resource) ([]T, error) {
	var own, unclaimed []T
	var conflict *cause.Cause
	for _, item := range found {
		r := view(item)
		switch evidence := s.evidence(kind, r); {
		case r.ID == s.recordedID(kind, r.Name), evidence.Allows(ownership.Move):
			own = append(own, item)
		case evidence.Allows(ownership.Adopt):
			unclaimed = append(unclaimed, item)
		case !evidence.OtherProject:
			conflict = nameConflict(kind, r)
		}
	}
	switch {
	case len(own) > 0:
		return own, nil
	case conflict != nil:
		return nil, s.StopAt(conflict)
	default:
		return unclaimed, nil
	}
}

// deletable returns those that may go, and warns of one that the cluster has used and that stays.
func deletable[T any](ctx context.Context, s *subject, kind cloud.Kind, found []T, view func(T) cloud.Resource) []T {
	return slices.DeleteFunc(found, func(item T) bool {
		r := view(item)
		objection := s.evidence(kind, r).Objection(ownership.Delete)
		if objection != "" && r.ID == s.recordedID(kind, r.Name) {
			s.leaveResource(ctx, kind, r, objection)
		}
		return objection != ""
	})
}

func (s *subject) leaveResource(ctx context.Context, kind cloud.Kind, r cloud.Resource, because string) {
	s.Leave(ctx, fmt.Sprintf("%s %s (%s)", kind.Noun(), cause.Clean(r.Name), r.ID), because)
}

// visible filters for what upstream is about to do with the result of a look-up by name.
func visible[T any](ctx context.Context, s *subject, kind cloud.Kind, found []T, view func(T) cloud.Resource) ([]T, error) {
	if s.Deleting() {
		return deletable(ctx, s, kind, found, view), nil
	}
	return adoptable(s, kind, found, view)
}

func nameConflict(kind cloud.Kind, r cloud.Resource) *cause.Cause {
	return cause.New(api.NameConflictReason, "The %s %s was made for another cluster of this name, perhaps by another management cluster",
		kind.Noun(), cause.Clean(r.Name)).WithDetail("%s %s", kind.Noun(), r.ID)
}

// checkNewName finds a namesake that has no stamps, because stock made it. Either provider adds its finalizer before it makes
// anything, and a cluster that is moved or restored has an endpoint. So nothing that CAPO made can be a new object's.
func (s *subject) checkNewName(ctx context.Context) *cause.Cause {
	if s.HasFinalizer() || s.Record.Token != "" || s.endpoint() != "" || s.infra.Status.Network != nil {
		return nil
	}
	spec := s.infra.Spec
	for _, sign := range []struct {
		wanted            bool
		kind              cloud.Kind
		name, description string
	}{
		{s.managesNetwork(), cloud.SubnetKind, s.networkName(), s.Description()},
		{spec.ManagedSecurityGroups != nil, cloud.SecurityGroupKind, stock.GroupName(s.resourceName(), "controlplane"), stock.GroupDescription},
		{spec.APIServerLoadBalancer.IsEnabled(), cloud.LoadBalancerKind, stock.BalancerName(s.resourceName()), s.Description()},
	} {
		if !sign.wanted {
			continue
		}
		found, err := s.Cloud.Resources(ctx, sign.kind, url.Values{"name": {sign.name}, "project_id": {s.Cloud.ProjectID}})
		if err != nil {
			return cause.Of(err)
		}
		if i := slices.IndexFunc(found, func(r cloud.Resource) bool { return cloud.Unstamped(r.Description) == sign.description }); i >= 0 {
			return nameConflict(sign.kind, found[i])
		}
	}
	return nil
}

// leaveRenamed ends a deletion, with a Warning for what upstream could not find by its name any more.
func (s *subject) leaveRenamed(ctx context.Context) *cause.Cause {
	for _, r := range cloud.RecordedBy(s.infra) {
		if s.HasDeleted(r.ID) {
			continue
		}
		found, err := s.Cloud.Resource(ctx, r.Kind, r.ID)
		if err != nil {
			return cause.Of(err)
		}
		if found != nil && found.Name != r.Name {
			s.leaveResource(ctx, r.Kind, *found, "Somebody has renamed it")
		}
	}
	return nil
}

func (n clusterNetwork) ListNetwork(options networks.ListOptsBuilder) ([]networks.Network, error) {
	found, err := n.NetworkClient.ListNetwork(options)
	if filter, _ := options.(networks.ListOpts); err != nil || filter.Name != n.cluster.networkName() || !n.cluster.managesNetwork() {
		return found, err
	}
	return visible(n.ctx, n.cluster, cloud.NetworkKind, found, func(network networks.Network) cloud.Resource {
		return cloud.Resource{ID: network.ID, Name: network.Name, Description: network.Description, ProjectID: network.ProjectID}
	})
}

// ListSubnet shows a deletion, which takes it off the router, only the subnet of the cluster's own network.
func (n clusterNetwork) ListSubnet(options subnets.ListOptsBuilder) (own []subnets.Subnet, err error) {
	s := n.cluster
	if filter, _ := options.(subnets.ListOpts); filter.CIDR != "" && s.HasCreated(cloud.NetworkKind, filter.NetworkID) {
		return nil, nil
	}
	found, err := n.NetworkClient.ListSubnet(options)
	if !s.Deleting() {
		return found, err
	}
	for _, subnet := range found {
		network, err := s.Cloud.Resource(n.ctx, cloud.NetworkKind, subnet.NetworkID)
		if err != nil {
			return nil, s.StopAt(err)
		}
		if network == nil || !s.evidence(cloud.NetworkKind, *network).Allows(ownership.Move) {
			continue
		}
		if network.Name == s.networkName() {
			s.doomedNetwork = network.ID
		}
		own = append(own, subnet)
	}
	return own, err
}

func routerResource(router routers.Router) cloud.Resource {
	return cloud.Resource{ID: router.ID, Name: router.Name, Description: router.Description, ProjectID: router.ProjectID}
}

func (n clusterNetwork) ListRouter(options routers.ListOpts) ([]routers.Router, error) {
	s := n.cluster
	found, err := n.NetworkClient.ListRouter(options)
	switch {
	case s.Deleting() && cloud.LacksExtension(s.Halt):
		s.Halt = nil
		return nil, nil
	case err != nil || s.infra.Spec.Router != nil:
		return found, err
	}
	return visible(n.ctx, s, cloud.RouterKind, found, routerResource)
}

// GetRouter is how upstream finds the router of the status.
func (n clusterNetwork) GetRouter(id string) (*routers.Router, error) {
	s := n.cluster
	router, err := n.NetworkClient.GetRouter(id)
	if err != nil || !s.Deleting() || s.infra.Spec.Router != nil {
		return router, err
	}
	if len(deletable(n.ctx, s, cloud.RouterKind, []routers.Router{*router}, routerResource)) == 0 {
		return nil, gophercloud.ErrUnexpectedResponseCode{Actual: http.StatusNotFound}
	}
	return router, nil
}

func (n clusterNetwork) ListSecGroup(options groups.ListOpts) ([]groups.SecGroup, error) {
	s := n.cluster
	found, err := n.groupsNamed(options.Name)
	if err != nil {
		return nil, err
	}
	view := func(group groups.SecGroup) cloud.Resource {
		return cloud.Resource{ID: group.ID, Name: group.Name, Description: group.Description, ProjectID: group.ProjectID}
	}
	if options.Name == stock.GroupName(s.resourceName(), "bastion") && !s.infra.Spec.Bastion.IsEnabled() {
		if !s.Deleting() && s.infra.Status.ControlPlaneSecurityGroup == nil {
			// If stock made a namesake's other groups, only this one's stamp shows that they are not ours to adopt.
			if _, err := adoptable(s, cloud.SecurityGroupKind, found, view); err != nil {
				return nil, err
			}
		}
		return deletable(n.ctx, s, cloud.SecurityGroupKind, found, view), nil
	}
	found, err = visible(n.ctx, s, cloud.SecurityGroupKind, found, view)
	if len(found) == 1 {
		s.groupsInUse[options.Name] = found[0]
	}
	return found, err
}
