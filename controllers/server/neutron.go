package server

import (
	"context"

	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cloud"
)

func init() {
	performs((*subject).findPorts)
	performs((*subject).readAttachedPorts)
	performs((*subject).createPort)
	performs((*subject).setTags)
	performs((*subject).deletePort)
	performs((*subject).readTrunk)
	performs((*subject).createTrunk)
	performs((*subject).deleteTrunk)
	performs((*subject).readFloatingIP)
	performs((*subject).attachFloatingIP)
	answers((*subject).readFloatingIPPort)
}

func portID(port cloud.Port) string { return port.ID }

func (s *subject) findPorts(ctx context.Context, a plan.FindPorts) (err error) {
	s.facts.SurveyedAt = s.Clock.Now()
	if s.facts.Ports, err = s.held.cloud.PortsNamed(ctx, a.Names...); err != nil {
		return err
	}
	if s.facts.Ports, err = withMissing(ctx, s.facts.Ports, a.IDs, portID, s.held.cloud.Port); err != nil {
		return err
	}
	s.facts.Subports, err = withMissing(ctx, nil, a.SubportIDs, portID, s.held.cloud.Port)
	return err
}

func (s *subject) readAttachedPorts(ctx context.Context, a plan.ReadAttachedPorts) (err error) {
	s.facts.AttachedPorts, err = s.held.cloud.PortsOf(ctx, a.ServerID)
	return err
}

func (s *subject) createPort(ctx context.Context, a plan.CreatePort) error {
	port, err := s.held.cloud.CreatePort(ctx, a.Spec, a.Stamp)
	if err != nil {
		return err
	}
	put(&s.facts.NewPorts, a.Index, *port)
	return nil
}

func (s *subject) setTags(ctx context.Context, a plan.SetTags) error {
	return s.held.cloud.SetTags(ctx, string(a.Kind), a.ID, a.Tags)
}

func (s *subject) deletePort(ctx context.Context, a plan.DeletePort) error {
	if err := s.held.cloud.DeletePort(ctx, a.Port.ID); err != nil {
		return err
	}
	s.notePort("SuccessfulDeletePort", "Deleted port with id %s", a.Port.ID)
	if a.Duplicate {
		s.noteDuplicate("port", a.Port.ID)
	}
	return nil
}

func (s *subject) readTrunk(ctx context.Context, a plan.ReadTrunk) error {
	if supported, err := s.held.cloud.HasExtension(ctx, cloud.TrunkExtension); !supported {
		return err
	}
	trunk, err := s.held.cloud.TrunkOf(ctx, a.PortID)
	if trunk != nil {
		put(&s.facts.Trunks, a.PortID, trunk)
	}
	return err
}

func (s *subject) createTrunk(ctx context.Context, a plan.CreateTrunk) error {
	trunk, err := s.held.cloud.CreateTrunk(ctx, &a.Parent)
	if err != nil {
		return err
	}
	put(&s.facts.Trunks, a.Parent.ID, trunk)
	s.notePort("SuccessfulCreateTrunk", "Created trunk %s with id %s", a.Parent.Name, trunk.ID)
	return nil
}

func (s *subject) deleteTrunk(ctx context.Context, a plan.DeleteTrunk) error {
	if err := s.held.cloud.DeleteTrunk(ctx, a.ID); err != nil {
		return err
	}
	s.notePort("SuccessfulDeleteTrunk", "Deleted trunk %s with id %s", a.Parent.Name, a.ID)
	return nil
}

func (s *subject) readFloatingIP(ctx context.Context, a plan.ReadFloatingIP) (err error) {
	s.facts.FloatingIP, err = s.held.cloud.FloatingIP(ctx, a.Address)
	return err
}

func (s *subject) readFloatingIPPort(ctx context.Context, a plan.ReadFloatingIPPort) (*cloud.Port, error) {
	return s.held.cloud.Port(ctx, a.ID)
}

func (s *subject) attachFloatingIP(ctx context.Context, a plan.AttachFloatingIP) error {
	if _, err := s.held.cloud.AttachToFirst(ctx, s.facts.FloatingIP, a.PortIDs); err != nil {
		return err
	}
	stockevents.Eventf(s.server, "SuccessfulAssociateFloatingIP", "Associated floating IP %s", s.facts.FloatingIP.Address)
	return nil
}

// notePort emits stock's Event for a port or trunk, but not for replacements: in an outage each try makes some.
func (s *subject) notePort(reason, format string, args ...any) {
	if s.facts.Record.Creates.AbandonedBelow == 0 || s.Deleting() {
		stockevents.Eventf(s.server, reason, format, args...)
	}
}
