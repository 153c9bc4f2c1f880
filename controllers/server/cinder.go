package server

import (
	"context"
	"time"

	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func init() {
	performs((*subject).findVolumes)
	performs((*subject).readAttachedVolumes)
	performs((*subject).createVolume)
	performs((*subject).deleteVolume)
	performs((*subject).watchVolumes)
	performs((*subject).deleteReservation)
	answers((*subject).readVolumeFault)
	answers((*subject).findReservations)
}

func volumeID(volume cloud.Volume) string { return volume.ID }

func (s *subject) findVolumes(ctx context.Context, a plan.FindVolumes) (err error) {
	for _, name := range a.Names {
		named, err := s.held.cloud.VolumesNamed(ctx, name)
		if err != nil {
			return err
		}
		s.facts.Volumes = append(s.facts.Volumes, named...)
	}
	s.facts.CinderSkew = s.cinderSkew()
	s.facts.Volumes, err = withMissing(ctx, s.facts.Volumes, a.IDs, volumeID, s.held.cloud.Volume)
	return err
}

func (s *subject) readAttachedVolumes(ctx context.Context, a plan.ReadAttachedVolumes) (err error) {
	s.facts.AttachedVolumes, err = withMissing(ctx, nil, a.IDs, volumeID, s.held.cloud.Volume)
	s.facts.CinderSkew = s.cinderSkew()
	return err
}

func (s *subject) cinderSkew() time.Duration {
	return s.held.cloud.Now(cause.Cinder).Sub(s.Clock.Now())
}

func (s *subject) createVolume(ctx context.Context, a plan.CreateVolume) error {
	request := a.Volume.Request(a.ImageID, a.Stamp.Owner)
	a.Stamp.AddTo(request.Metadata)
	volume, err := s.held.cloud.CreateVolume(ctx, request)
	if err != nil {
		return err
	}
	put(&s.facts.NewVolumes, a.Volume.Device, *volume)
	stockevents.Eventf(s.server, "SuccessfulCreateVolume", "Created volume; id=%s", volume.ID)
	return nil
}

func (s *subject) deleteVolume(ctx context.Context, a plan.DeleteVolume) error {
	err := s.held.cloud.DeleteVolume(ctx, a.Volume.ID)
	if err == nil && a.Duplicate {
		s.noteDuplicate("volume", a.Volume.ID)
	}
	return err
}

func (s *subject) readVolumeFault(ctx context.Context, a plan.ReadVolumeFault) (string, error) {
	return s.held.cloud.VolumeFault(ctx, a.ID), nil
}

func (s *subject) watchVolumes(_ context.Context, a plan.WatchVolumes) error {
	s.controller.fleet.AwaitVolumes(s.Key, s.held.cloud, a.Volumes)
	return nil
}

func (s *subject) deleteReservation(ctx context.Context, a plan.DeleteReservation) error {
	return s.held.cloud.DeleteAttachment(ctx, a.ID)
}

func (s *subject) findReservations(ctx context.Context, a plan.FindReservations) (found []plan.Reservation, err error) {
	for _, id := range a.VolumeIDs {
		attachments, err := s.held.cloud.AttachmentsOf(ctx, id)
		if err != nil {
			return found, err
		}
		for _, attachment := range attachments {
			stranded, err := s.leadsNowhere(ctx, attachment)
			if err != nil {
				return found, err
			}
			found = append(found, plan.Reservation{Attachment: attachment, Stranded: stranded})
		}
	}
	return found, nil
}

// leadsNowhere reports whether an attachment is a reservation for a server that Nova does not have.
func (s *subject) leadsNowhere(ctx context.Context, attachment cloud.Attachment) (bool, error) {
	if attachment.Status != "reserved" || attachment.ServerID == "" {
		return false, nil
	}
	return s.held.cloud.ServerIsGone(ctx, attachment.ServerID)
}
