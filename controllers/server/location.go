package server

import (
	"cmp"
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

func init() {
	performs((*subject).connect)
	performs((*subject).findNetwork)
	answers((*subject).proveLocation)
}

func (s *subject) connect(ctx context.Context, a plan.Connect) error {
	own, current := s.server.Spec.IdentityRef, s.owners.identity(s.server)
	request := reconcile.Request{
		Identities: []infrav1.OpenStackIdentityReference{current, own},
		Location:   a.To,
		Urgent:     !s.server.Status.Ready || s.Deleting(),
	}
	if !a.Anywhere && !a.To.Known() {
		// Stock made it, and only ever with the server's own identity.
		slices.Reverse(request.Identities)
	}
	s.disconnect()
	var why *cause.Cause
	s.held.cloud, s.held.leaveLane, why = s.Connect(ctx, request)
	if why != nil {
		return why
	}
	s.facts.Location = s.held.cloud.Location()
	return nil
}

func (s *subject) disconnect() {
	if s.held.leaveLane != nil {
		s.held.leaveLane()
	}
}

func (s *subject) findNetwork(ctx context.Context, _ plan.FindNetwork) error {
	spec := &s.server.Spec
	ports, problems := resolve.Resolver{Cloud: s.held.cloud}.Ports(ctx, s.Key.Name, s.owners.clusterName, spec)
	if len(ports) == 0 {
		return cmp.Or(cause.FirstProblem(problems...), cause.FirstProblem(resolve.Validate(spec)...)).Err()
	}
	seen, err := s.held.cloud.Networks(ctx, networks.ListOpts{ID: ports[0].NetworkID})
	if err == nil && len(seen) == 0 {
		return cause.New(api.NetworkNotFoundReason, "Network %q matches no network in Neutron", ports[0].NetworkID)
	}
	return err
}

// proveLocation tries the server's ports, then Nova's history of it, and then the cluster's network.
func (s *subject) proveLocation(ctx context.Context, _ plan.ProveLocation) (bool, error) {
	connection, record := s.held.cloud, s.facts.Record
	for _, id := range record.PortIDs {
		if port, err := connection.Port(ctx, id); err != nil || port != nil {
			return port != nil && port.ProjectID == connection.ProjectID, err
		}
	}
	if known, err := connection.ServerHasHistory(ctx, record.ServerID); known || err != nil {
		return known, err
	}
	cluster := s.owners.openStackCluster
	if cluster == nil || cluster.Status.Network == nil || cluster.Status.Network.ID == "" {
		return false, nil
	}
	id := cluster.Status.Network.ID
	found, err := connection.Networks(ctx, networks.ListOpts{ID: id})
	return slices.ContainsFunc(found, func(n cloud.Resource) bool { return n.ID == id && n.ProjectID == connection.ProjectID }), err
}
