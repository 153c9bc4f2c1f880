package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// apply stores the plan's record and makes its deletions, each whatever comes of the others.
func (p *pass) apply(ctx context.Context, plan plan) (why *cause.Cause) {
	p.record, p.goOn = plan.record, plan.goOn
	p.Recheck(plan.recheck)
	if len(plan.deleteServers)+len(plan.deletePorts)+len(plan.release)+len(plan.deleteVolumes) > 0 {
		if why := p.takeOwnership(ctx); why != nil {
			return why
		}
	}
	for _, server := range plan.deleteServers {
		why = cause.FirstProblem(why, p.deleteServer(ctx, server))
	}
	for _, port := range plan.deletePorts {
		why = cause.FirstProblem(why, p.deletePort(ctx, port))
	}
	for _, attachment := range plan.release {
		if err := p.cloud.DeleteAttachment(ctx, attachment.ID); err != nil && !p.deleting() {
			// In a deletion the volume's own refusal tells of this, and starts the grace.
			why = cause.FirstProblem(why, cause.Of(err).WithDetail("volume %s", attachment.VolumeID))
		}
	}
	for _, volume := range plan.deleteVolumes {
		failed := p.deleteVolume(ctx, volume)
		if i := slices.IndexFunc(plan.awaitVolumes, func(v cloud.Volume) bool { return v.ID == volume.ID }); failed == nil && i >= 0 {
			plan.awaitVolumes[i].Status = volumeDeleting
		}
		why = cause.FirstProblem(why, failed)
	}
	if len(plan.awaitVolumes) > 0 {
		p.fleet.AwaitVolumes(p.key, p.cloud, plan.awaitVolumes)
	}
	return why
}

func (p *pass) deleteServer(ctx context.Context, server cloud.Server) *cause.Cause {
	existed, err := p.cloud.DeleteServer(ctx, server.ID)
	switch {
	case err != nil:
		return cause.Of(err).WithDetail("server %s", server.ID)
	case server.ID != p.id:
		p.noteDuplicate("server", server.ID)
		return nil
	case !existed:
		p.fleet.Refresh(p.key)
	}
	if !p.deleting() {
		p.fleet.Deleting(p.key)
		return nil
	}
	if p.deletion.ServerAskedLast = p.Clock.Now(); p.deletion.ServerAsked.IsZero() {
		p.deletion.ServerAsked = p.deletion.ServerAskedLast
		stockevents.Eventf(p.server, "SuccessfulDeleteServer", "Deleted server %s with id %s", server.Name, server.ID)
	}
	return nil
}

// deletePort finds out from Neutron's 409 about a trunk that someone else put on the port.
func (p *pass) deletePort(ctx context.Context, port cloud.Port) *cause.Cause {
	expectTrunk := false
	for _, outline := range resolve.PortOutlines(p.key.Name, "", &p.server.Spec) {
		expectTrunk = expectTrunk || outline.Name == port.Name && ptr.Deref(outline.Trunk, false)
	}
	var err error
	if !expectTrunk {
		err = p.cloud.DeletePort(ctx, port.ID)
	}
	if expectTrunk || cause.HasStatus(err, 409) && !slices.Contains(p.subports, port.ID) {
		if why := p.deleteTrunk(ctx, port); why != nil {
			return why
		}
		err = p.cloud.DeletePort(ctx, port.ID)
	}
	if err != nil {
		return cause.Of(err).WithDetail("port %s", port.ID)
	}
	p.notePort("SuccessfulDeletePort", "Deleted port with id %s", port.ID)
	if !p.deleting() && port.Stamp().AttemptNumber() >= p.creates.Floor {
		p.noteDuplicate("port", port.ID)
	}
	return nil
}

// deleteTrunk records the sub-ports first.
func (p *pass) deleteTrunk(ctx context.Context, parent cloud.Port) *cause.Cause {
	if supported, err := p.cloud.HasExtension(ctx, cloud.TrunkExtension); !supported {
		return cause.Of(err)
	}
	trunk, err := p.cloud.TrunkOf(ctx, parent.ID)
	if trunk == nil {
		return cause.Of(err)
	}
	for _, subport := range trunk.Subports {
		if p.goOn = true; !slices.Contains(p.subports, subport.PortID) {
			p.subports = append(p.subports, subport.PortID)
		}
	}
	if why := p.takeOwnership(ctx); why != nil {
		return why
	}
	if err := p.cloud.DeleteTrunk(ctx, trunk.ID); err != nil {
		p.goOn = false
		return cause.Of(err).WithDetail("trunk %s", trunk.ID)
	}
	p.notePort("SuccessfulDeleteTrunk", "Deleted trunk %s with id %s", parent.Name, trunk.ID)
	return nil
}

func (p *pass) deleteVolume(ctx context.Context, volume cloud.Volume) *cause.Cause {
	err := p.cloud.DeleteVolume(ctx, volume.ID)
	why := cause.Of(err)
	switch {
	case why.Inconclusive():
		return why
	case p.deleting():
		asked := map[string]time.Time{}
		maps.Copy(asked, p.deletion.VolumesAsked)
		asked[volume.ID], p.deletion.VolumesAsked = p.Clock.Now(), asked
	case err == nil && !slices.Contains(slices.Collect(maps.Values(p.creates.Volumes)), volume.ID):
		p.noteDuplicate("volume", volume.ID)
	}
	if err != nil {
		return volumeStuck(volume, "it is in state "+cause.Clean(volume.Status)+", and Cinder says: "+cause.Words(err)).WithDetail("%s", why.Detail)
	}
	return nil
}

// notePort emits stock's Event for a port or trunk, but not for replacements: in an outage each try makes some.
func (p *pass) notePort(reason, format string, args ...any) {
	if p.creates.Floor == 0 || p.deleting() {
		stockevents.Eventf(p.server, reason, format, args...)
	}
}

func (p *pass) noteDuplicate(kind, id string) {
	p.Events.Note(p.eventTarget(), api.DuplicateRemovedEvent, "Deleted %s %s, a duplicate from a create whose answer was lost.", kind, id)
}
