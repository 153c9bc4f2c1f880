package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// planDelete has no cause if nothing is left to wait for once its deletions are done.
func planDelete(f *facts) plan {
	server, unproven := f.chooseServer()
	if f.id == "" && server != nil {
		p := f.adopt(*server)
		p.cause = report.Deleting()
		return p
	}
	p := f.planDuplicates()
	spareVolumes := p.deleteVolumes
	p.deleteVolumes = nil
	// Ports and volumes are part of the server. Pulling them from one that is locked would defeat the lock.
	if p.cause = f.planServers(&p); p.cause != nil {
		p.deletePorts = nil
		return p
	}
	if f.id == "" && unproven != nil {
		if unproven.Status == cloud.StateBuild && p.creates.MayLandFor(f.now, f.options.LateCreateWindow) > 0 {
			// If it is stock's, it is about to take our ports, and that will tell.
			p.deletePorts, p.cause = nil, report.Deleting().RetryIn(f.options.Fleet.BusyInterval)
			return p
		}
		p.leave("server %s, which has this machine's name but no sign of being its own", unproven.ID)
	}
	for _, server := range f.servers {
		if objection := f.serverEvidence(server).Objection(owner.Delete); objection != "" && server.ID != f.id && f.stampedOurs(server.Stamp) {
			p.leaveBecause(objection, "server %s", server.ID)
		}
	}
	f.planPorts(&p)
	p.cause = cause.FirstProblem(f.portsUnknown, f.planOldVolumes(&p, spareVolumes))
	if len(f.oldSubports) > 0 || len(p.awaitVolumes) > 0 || f.volumesUnknown != nil {
		p.deletion.CleanupBegan = cmp.Or(p.deletion.CleanupBegan, f.now)
		p.recheck = pace.Sooner(p.recheck, max(p.deletion.CleanupBegan.Add(f.options.CleanupGrace).Sub(f.now), 0))
	}
	if left := p.creates.MayLandFor(f.now, f.options.LateCreateWindow); left > 0 && p.cause == nil {
		p.cause = report.AwaitingLateCreate(f.options.LateCreateWindow).RetryIn(min(left, f.options.DuplicateCheckInterval))
	}
	return p
}

func (p *plan) leave(format string, args ...any) {
	p.left = append(p.left, fmt.Sprintf(format, args...))
}

// leaveBecause is given a sentence, such as the ownership rule's objection.
func (p *plan) leaveBecause(because, format string, args ...any) {
	p.leave("%s, since %s", fmt.Sprintf(format, args...), strings.ToLower(because[:1])+because[1:])
}

// serverDeleteDue is also true some time after a deletion that came to nothing: a host that is down drops the request.
func (r record) serverDeleteDue(now time.Time, options Options) bool {
	return now.Sub(r.deletion.ServerAskedLast) >= options.DeleteRepeatAfter
}

// planServers returns nil once the server and its duplicates are gone.
func (f *facts) planServers(p *plan) *cause.Cause {
	server, asked := f.server, f.deletion.ServerAsked
	if !alive(server) {
		goes := func(s cloud.Server) bool {
			return s.ID != f.id && f.stampedOurs(s.Stamp) && s.TaskState == taskDeleting
		}
		if len(p.deleteServers) > 0 || slices.ContainsFunc(f.servers, goes) {
			return report.Deleting().RetryIn(f.options.Fleet.BusyInterval)
		}
		return nil
	}
	if f.serverDeleteDue(f.now, f.options) {
		p.deleteServers = append(p.deleteServers, *server)
		if len(f.wantedVolumes()) > 0 && (asked.IsZero() || server.TaskState != taskDeleting) {
			p.deletion.Launched, p.deletion.Volumes = server.LaunchedAt != "", goingWith(server)
		}
	}
	if asked.IsZero() || f.now.Sub(asked) < f.options.DeleteOverdueAfter {
		return report.Deleting()
	}
	return cause.New(api.InstanceDeleteFailedReason, "Nova accepted the server's deletion more than %s ago, and still has it in state %s",
		f.options.DeleteOverdueAfter, cause.Clean(strings.TrimSuffix(server.Status+": "+server.Fault.Message, ": "))).WithDetail("server %s", server.ID)
}

// goingWith returns the IDs of the volumes that Nova deletes with a server.
func goingWith(server *cloud.Server) (ids []string) {
	for _, attached := range server.Volumes {
		if attached.DeleteOnTermination {
			ids = append(ids, attached.ID)
		}
	}
	return ids
}

// planPorts goes by name as well as by record, since stock leaves unrecorded ports.
func (f *facts) planPorts(p *plan) {
	for _, port := range f.ports {
		evidence := f.portEvidence(port)
		// A stranger's port that only has the name is nothing that the object leaves.
		strangers := evidence.UsedBy != "" && port.Owner() == "" && !slices.Contains(recordedPorts(f.object), port.ID)
		switch objection := evidence.Objection(owner.Delete); {
		case objection == "":
			p.deletePort(port)
		case f.ownsPort(port) && !strangers:
			p.leaveBecause(objection, "port %s (%s)", port.Name, port.ID)
		}
	}
	for _, port := range f.oldSubports {
		switch objection := f.subportEvidence(port).Objection(owner.Delete); {
		case objection != "":
			p.leaveBecause(objection, "sub-port %s", port.ID)
		case f.graceIsOver() && f.storedOr(nil, api.PortDeleteFailedReason) != nil:
			p.leave("sub-port %s, which Neutron would not delete", port.ID)
		default:
			p.deletePort(port)
		}
	}
}

func (f *facts) graceIsOver() bool {
	return !f.deletion.CleanupBegan.IsZero() && f.now.Sub(f.deletion.CleanupBegan) >= f.options.CleanupGrace
}

// planOldVolumes returns nil once each is gone or left. Nova deletes those that it attached, and says nothing if that fails.
func (f *facts) planOldVolumes(p *plan, spares []cloud.Volume) (why *cause.Cause) {
	if f.volumesUnknown != nil {
		if !f.graceIsOver() || len(f.deletion.Volumes) == 0 {
			return f.volumesUnknown
		}
		p.leave("volume %s if Nova did not delete it, since Cinder cannot be asked", strings.Join(f.deletion.Volumes, ", volume "))
		return nil
	}
	for _, volume := range f.volumes {
		i := slices.IndexFunc(f.wantedVolumes(), func(w resolve.Volume) bool {
			return f.ownsVolume(volume, w) || f.creates.Volumes[w.Device] == volume.ID
		})
		if i < 0 {
			continue
		}
		spare := slices.ContainsFunc(spares, func(v cloud.Volume) bool { return v.ID == volume.ID }) || f.awaitedAsSpare(p, volume, f.wantedVolumes()[i])
		volume = f.planRelease(p, volume, f.wantedVolumes()[i])
		because := f.oldVolumeEvidence(volume, f.wantedVolumes()[i], spare).Objection(owner.Delete)
		if because == "" || volume.Status == volumeDeleting {
			var wait *cause.Cause
			wait, because = f.planOldVolume(p, volume)
			why = cause.FirstProblem(why, wait)
		}
		if because != "" {
			p.leaveBecause(because, "volume %s (%s)", volume.Name, volume.ID)
		}
	}
	return why
}

// awaitedAsSpare reports whether the volume is a duplicate that cannot be deleted yet.
func (f *facts) awaitedAsSpare(p *plan, volume cloud.Volume, wanted resolve.Volume) bool {
	for _, c := range p.creates.Unconfirmed {
		if c.Found && c.Target == volumeTarget(wanted.Device) && c.Covers(f.attemptOf(volume.Stamp)) {
			return true
		}
	}
	return false
}

// planOldVolume returns what to wait for, since only a later look-up shows that the volume is gone; or else why it is left.
func (f *facts) planOldVolume(p *plan, volume cloud.Volume) (wait *cause.Cause, because string) {
	began, status := cmp.Or(f.deletion.CleanupBegan, f.now), cause.Clean(volume.Status)
	asked, wasAsked := f.deletion.VolumesAsked[volume.ID]
	failure := f.storedOr(nil, api.VolumeDeleteFailedReason)
	// Stock's deletion would have ended with the server's, or with Cinder's first answer.
	if f.graceIsOver() && (wasAsked || volume.Status == volumeDeleting || slices.Contains(f.deletion.Volumes, volume.ID)) {
		return nil, fmt.Sprintf("It is still in state %s after %s", status, f.options.CleanupGrace)
	}
	p.awaitVolumes = append(p.awaitVolumes, volume)
	switch {
	case !volumeTaken(volume) && !slices.Contains([]string{volumeDeleting, "creating", "downloading", "detaching"}, volume.Status):
		// The pause doubles with each try.
		pause := min(max(asked.Sub(began), f.options.Fleet.BusyInterval), f.options.RetryMaxDelay)
		if left := asked.Add(pause).Sub(f.now); wasAsked && left > 0 {
			p.recheck = pace.Sooner(p.recheck, left)
		} else {
			p.deleteVolumes = append(p.deleteVolumes, volume)
		}
		if wasAsked {
			return cmp.Or(failure, volumeStuck(volume, "Cinder accepted its deletion, and has it in state "+status)), ""
		}
	case f.now.Sub(began) >= f.options.DeleteOverdueAfter:
		return volumeStuck(volume, fmt.Sprintf("it is still in state %s after %s", status, f.options.DeleteOverdueAfter)), ""
	}
	return cmp.Or(failure, report.Deleting()), ""
}

func volumeStuck(volume cloud.Volume, trouble string) *cause.Cause {
	return cause.New(api.VolumeDeleteFailedReason, "Volume %q cannot be deleted: %s", volume.Name, trouble).WithDetail("volume %s", volume.ID)
}
