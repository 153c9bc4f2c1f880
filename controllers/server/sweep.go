package server

import (
	"context"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// OpenStack has no idempotency key, so a create whose answer is lost may land
// after the next look-up. For a while afterwards the object is in doubt, and sweeps for duplicates.

const taskDeleting = "deleting"

func (p *pass) sweepUntil() time.Time {
	stored, _ := time.Parse(time.RFC3339, p.server.Annotations[api.SweepUntilAnnotation]) // Absent or garbled means no doubt.
	if stored.After(p.memory.sweepUntil) {
		return stored
	}
	return p.memory.sweepUntil
}

func (p *pass) inDoubt() bool { return time.Now().Before(p.sweepUntil()) }

func (p *pass) doubt() { p.memory.sweepUntil = p.windowFrom(time.Now()) }

// windowFrom rounds up to the whole seconds that the annotation holds.
func (p *pass) windowFrom(start time.Time) time.Time {
	return start.Add(p.options.LateCreateWindow + time.Second).Truncate(time.Second)
}

// inheritDoubt allows for the requests that an earlier manager had in flight for a server that it never recorded.
func (p *pass) inheritDoubt() {
	if !p.memory.seen && p.hasFinalizer() && p.instanceID() == "" {
		p.memory.portsOffered = true
		if until := p.windowFrom(p.TookOver()); time.Now().Before(until) {
			p.memory.sweepUntil = until
		}
	}
	p.memory.seen = true
}

// createFailed explains a failed create. If that may yet land, the doubt is stored for whoever takes over.
func (p *pass) createFailed(ctx context.Context, err error, inputs cause.Inputs) *cause.Cause {
	if cause.MayStillLand(err) {
		p.doubt()
		// If this write fails, the next manager inherits the doubt all the same.
		_ = p.annotate(ctx, func(set func(key, value string)) {
			set(api.SweepUntilAnnotation, p.sweepUntil().UTC().Format(time.RFC3339))
		})
	}
	return cause.Explain(err, inputs)
}

// sweep removes duplicates, and never affects readiness. If our server failed before it was ever
// ready and has a twin that did not, it returns the twin, which is then the one with the present ports.
func (p *pass) sweep(ctx context.Context, ours *cloud.Server) (better *cloud.Server) {
	if p.fleet.SawTwin(p.key) && !p.inDoubt() {
		p.doubt()
	}
	if p.sweepUntil().IsZero() {
		return nil
	}
	last := !p.inDoubt()
	better, clean, why := p.removeDuplicates(ctx, ours)
	if why != nil {
		ctrl.LoggerFrom(ctx).Info("Cannot sweep for duplicates yet", "message", why.EventText())
	}
	if last && clean && p.annotate(ctx, func(set func(key, value string)) { set(api.SweepUntilAnnotation, "") }) == nil {
		p.memory.sweepUntil = time.Time{}
		return nil
	}
	p.Recheck(p.options.RetryMaxDelay)
	return better
}

// removeDuplicates is clean if it found none, and failed at nothing.
func (p *pass) removeDuplicates(ctx context.Context, ours *cloud.Server) (better *cloud.Server, clean bool, why *cause.Cause) {
	named, err := p.cloud.ServersNamed(ctx, p.key.Name)
	if err != nil {
		return nil, false, cause.Of(err)
	}
	twins := slices.DeleteFunc(named, func(s cloud.Server) bool { return s.ID == p.instanceID() || !p.stampedOurs(s.Stamp.Owner) })
	undecided := ours != nil && !p.hasBeenReady() && (ours.Status == cloud.StateBuild || ours.Status == cloud.StateError)
	for i, twin := range twins {
		switch {
		case twin.TaskState == taskDeleting:
		case undecided && ours.Status == cloud.StateError && twin.Status != cloud.StateError:
			return &twins[i], false, nil
		case undecided && twin.Status != cloud.StateError:
			// Either may be the one whose ports were replaced, and which ends in ERROR.
			return nil, false, nil
		default:
			if why := p.removeTwin(ctx, twin); why != nil {
				return nil, false, why
			}
		}
	}
	if len(twins) > 0 {
		return nil, false, nil
	}

	ports, why := p.findOwnPorts(ctx)
	recorded := p.recordedPorts()
	inUse := func(port cloud.Port) bool { return port.DeviceID != "" || slices.Contains(recorded, port.ID) }
	for i, port := range ports {
		namesake := func(other cloud.Port) bool { return other.Name == port.Name }
		// Without a full record, an idle port may be one that the server is about to take.
		spare := len(recorded) == len(p.server.Spec.Ports) || !undecidedBuild(ours) && slices.ContainsFunc(ports[:i], namesake) ||
			slices.ContainsFunc(ports, func(other cloud.Port) bool { return namesake(other) && inUse(other) })
		if why == nil && spare && !inUse(port) {
			why = p.removeDuplicatePort(ctx, port)
		}
	}
	clean = why == nil && !undecidedBuild(ours)
	for _, wanted := range resolve.Volumes(p.key.Name, &p.server.Spec) {
		volumes, err := p.cloud.VolumesNamed(ctx, wanted.Name)
		if err != nil {
			return nil, false, cause.Of(err)
		}
		volumes = slices.DeleteFunc(volumes, func(v cloud.Volume) bool { return v.Status == volumeDeleting || !p.ownsVolume(v, wanted) })
		if len(volumes) > 1 && (slices.ContainsFunc(volumes, volumeTaken) || !undecidedBuild(ours)) {
			p.removeDuplicateVolumes(ctx, volumes)
		}
		clean = clean && len(volumes) <= 1
	}
	return nil, clean, why
}

// undecidedBuild is true while Nova has yet to take the ports and volumes, so that a spare cannot be told from them.
func undecidedBuild(server *cloud.Server) bool {
	return server != nil && server.Status == cloud.StateBuild
}

func (p *pass) removeTwin(ctx context.Context, twin cloud.Server) *cause.Cause {
	if twin.TaskState == taskDeleting {
		return nil
	}
	if _, err := p.cloud.DeleteServer(ctx, twin.ID); err != nil {
		return cause.Of(err)
	}
	p.noteDuplicate("server", twin.ID)
	return nil
}

func (p *pass) removeDuplicatePort(ctx context.Context, port cloud.Port) *cause.Cause {
	why := p.removePort(ctx, port, false)
	if why == nil {
		p.noteDuplicate("port", port.ID)
	}
	return why
}

// removeDuplicateVolumes keeps one. A spare that cannot go yet keeps the object in doubt.
func (p *pass) removeDuplicateVolumes(ctx context.Context, volumes []cloud.Volume) {
	keep := keeper(volumes)
	for i, volume := range volumes {
		if i == keep {
			continue
		}
		if deletable := volume.Status == volumeAvailable || volume.Status == volumeError; deletable && p.cloud.DeleteVolume(ctx, volume.ID) == nil {
			p.noteDuplicate("volume", volume.ID)
		} else if !p.inDoubt() {
			p.doubt()
		}
	}
}

func (p *pass) noteDuplicate(kind, id string) {
	p.Events.Note(p.eventTarget(), api.DuplicateRemovedEvent, "Deleted %s %s, a duplicate from a create whose answer was lost.", kind, id)
}
