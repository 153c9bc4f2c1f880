package server

import (
	"context"
	"slices"

	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/resolve"
)

func init() {
	performs((*subject).findServers)
	performs((*subject).readServer)
	performs((*subject).readServerAfresh)
	performs((*subject).createServer)
	performs((*subject).deleteServer)
	performs((*subject).watchServerGo)
}

func (s *subject) findServers(ctx context.Context, a plan.FindServers) (err error) {
	var found []cloud.Server
	if a.ByName {
		if found, err = s.held.cloud.ServersNamed(ctx, s.Key.Name); err != nil {
			return err
		}
	}
	found, err = withMissing(ctx, found, a.IDs, func(server cloud.Server) string { return server.ID }, s.held.cloud.Server)
	s.facts.Servers = slices.DeleteFunc(found, func(server cloud.Server) bool { return server.Deleted() })
	return err
}

func (s *subject) watchTarget(id string) fleet.Target {
	return fleet.Target{
		Key: s.Key, Connection: s.held.cloud, ID: id, Owner: s.facts.Record.Token,
		Deleting: s.Deleting(), Changing: !s.showsReady(),
	}
}

func (s *subject) readServer(ctx context.Context, a plan.ReadServer) (err error) {
	s.facts.Server, err = s.controller.fleet.Server(ctx, s.watchTarget(a.ID))
	s.noteRead(err)
	if err != nil {
		return err
	}
	s.facts.NovaNow = s.held.cloud.Now(cause.Nova)
	s.facts.SawDuplicate = s.controller.fleet.SawDuplicate(s.Key)
	s.facts.Claimants, err = s.claimantsOf(ctx, a.ID)
	return err
}

func (s *subject) readServerAfresh(ctx context.Context, a plan.ReadServerAfresh) error {
	server, err := s.held.cloud.Server(ctx, a.ID)
	if err == nil {
		s.facts.Server, s.facts.NovaNow = server, s.held.cloud.Now(cause.Nova)
	}
	return err
}

func (s *subject) createServer(ctx context.Context, a plan.CreateServer) error {
	request := resolve.Instance(s.server, a.Parts, a.Stamp.Owner, s.held.userData)
	a.Stamp.AddTo(request.Metadata)
	for i, device := range request.BlockDevice {
		request.BlockDevice[i].DeleteOnTermination = !slices.Contains(a.KeptVolumes, device.UUID)
	}
	asked := s.held.cloud.Now(cause.Nova)
	id, err := s.held.cloud.CreateServer(ctx, request)
	if err != nil {
		return err
	}
	s.facts.NewServerID = id
	s.controller.fleet.Created(s.watchTarget(id), s.Key.Name, asked)
	return nil
}

func (s *subject) deleteServer(ctx context.Context, a plan.DeleteServer) error {
	existed, err := s.held.cloud.DeleteServer(ctx, a.Server.ID)
	if err != nil {
		return err
	}
	if a.Duplicate {
		s.noteDuplicate("server", a.Server.ID)
		return nil
	}
	if !existed {
		s.controller.fleet.Refresh(s.Key)
	}
	if s.Deleting() && s.facts.Record.Deletion.ServerAsked.IsZero() {
		stockevents.Eventf(s.server, "SuccessfulDeleteServer", "Deleted server %s with id %s", a.Server.Name, a.Server.ID)
	}
	return nil
}

func (s *subject) watchServerGo(context.Context, plan.WatchServerGo) error {
	s.controller.fleet.Deleting(s.Key)
	return nil
}
