package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// build is what exists of a server's parts, and what the next attempt asks for.
type build struct {
	// ports has one element for each port in the spec, nil where none exists yet.
	ports []*cloud.Port
	// volumes are by device.
	volumes map[string]cloud.Volume
	// kept are the IDs of those that Nova must not delete, which it does even with a build that fails.
	kept    []string
	targets []string
}

// planCreate is for an object without a known server. blocked is why its spec cannot be built now, or nil.
func planCreate(f *facts, blocked *cause.Cause) plan {
	server, unproven := f.chooseServer()
	if server != nil {
		return f.adopt(*server)
	}
	p := f.planDuplicates()
	if unproven != nil {
		blocked = nameConflict("server", unproven.Name, unproven.ID, "is in state "+cause.Clean(unproven.Status)+" without ports, so nothing tells whose it is")
	}
	if blocked != nil {
		p.cause = blocked
		return p
	}

	b := &build{ports: f.choosePorts(), volumes: map[string]cloud.Volume{}}
	p.creates.Volumes = map[string]string{}
	for _, wanted := range f.wantedVolumes() {
		if volume := f.chooseVolume(wanted); volume != nil {
			b.volumes[wanted.Device], p.creates.Volumes[wanted.Device] = f.planRelease(&p, *volume, wanted), volume.ID
			p.creates.Latest = max(p.creates.Latest, f.attemptOf(volume.Stamp))
			if !f.volumeEvidence(*volume, wanted).Allows(owner.Delete) {
				b.kept = append(b.kept, volume.ID)
			}
		}
	}
	for _, port := range f.ports {
		// The record may have been lost, or restored from a backup.
		p.creates.Latest = max(p.creates.Latest, f.attemptOf(port.Stamp()))
	}
	if p.cause = f.conflict(b); p.cause != nil || f.awaitsLostServer(&p, b) {
		return p
	}

	for _, port := range f.ports {
		if !f.portEvidence(port).Allows(owner.Delete) || slices.ContainsFunc(b.ports, func(used *cloud.Port) bool { return used != nil && used.ID == port.ID }) {
			continue
		}
		if slices.Contains(recordedPorts(f.object), port.ID) {
			// Stock leaks a port at every reconcile for a recorded ID that is dead.
			return plan{record: p.record, build: &build{}, cause: f.storedOr(report.Provisioning()), goOn: true}
		}
		p.deletePort(port)
	}
	for i, port := range b.ports {
		if port == nil {
			b.targets = append(b.targets, portTarget(i))
		}
	}
	if p.build, p.cause = b, f.planVolumes(&p, b); p.cause == nil {
		b.targets = append(b.targets, serverTarget)
	}
	return p
}

func (f *facts) attemptOf(stamp cloud.Stamp) int {
	if !f.stampedOurs(stamp) {
		return 0
	}
	return stamp.AttemptNumber()
}

// conflict finds a port or volume that has a name the server needs, and is not free for it.
func (f *facts) conflict(b *build) *cause.Cause {
	for i, chosen := range b.ports {
		foreign := slices.IndexFunc(f.ports, func(port cloud.Port) bool {
			return f.fitsPort(i, port) && !f.stampedOurs(port.Stamp()) && (!f.ownsPort(port) || port.DeviceID != "")
		})
		switch {
		case chosen == nil && foreign >= 0:
			return nameConflict("port", f.ports[foreign].Name, f.ports[foreign].ID, "belongs to another machine")
		case chosen != nil && chosen.DeviceID != "":
			return nameConflict("port", chosen.Name, chosen.ID, "is in use by a server").WithDetail("server %s", chosen.DeviceID)
		}
	}
	for _, wanted := range f.wantedVolumes() {
		chosen, found := b.volumes[wanted.Device]
		foreign := slices.IndexFunc(f.volumes, func(v cloud.Volume) bool { return v.Name == wanted.Name && v.Status != volumeDeleting })
		switch {
		case !found && foreign >= 0:
			return nameConflict("volume", wanted.Name, f.volumes[foreign].ID, "belongs to another machine or has another size")
		case volumeTaken(chosen) && f.stranded(chosen):
			wait := cause.New(api.ProvisioningReason, "Waiting up to %s in case an earlier request for the server still lands", f.options.LateCreateWindow)
			return f.storedOr(wait)
		case volumeTaken(chosen):
			return nameConflict("volume", wanted.Name, chosen.ID, "is in use by a server")
		}
	}
	return nil
}

func nameConflict(kind, name, id, trouble string) *cause.Cause {
	return cause.New(api.NameConflictReason, "A %s named %q already exists and %s", kind, name, trouble).WithDetail("%s %s", kind, id)
}

// awaitsLostServer keeps two live creates from naming one port. Nova accepts both, and the build that fails unbinds the port
// from the other. So an unconfirmed create is abandoned with its ports; or a volume has Nova refuse the second; or its time runs out.
func (f *facts) awaitsLostServer(p *plan, b *build) bool {
	var sent time.Time
	for _, c := range p.creates.Unconfirmed {
		if c.Target == serverTarget && c.Attempt >= p.creates.Floor && c.At.After(sent) {
			sent = c.At
		}
	}
	if sent.IsZero() {
		return false
	}
	wanted, wait := len(f.wantedVolumes()), f.options.CreateRepeatAfter
	exclusive := len(b.volumes) < wanted || slices.ContainsFunc(slices.Collect(maps.Values(b.volumes)), func(v cloud.Volume) bool { return !v.Multiattach })
	// A port that Candor did not make may have settings that the spec lacks.
	replaceable := wanted == 0 && !slices.ContainsFunc(b.ports, func(port *cloud.Port) bool { return port != nil && port.Owner() == "" })
	if !exclusive && !replaceable || wait > f.options.LateCreateWindow {
		wait = f.options.LateCreateWindow
	}
	switch left := sent.Add(wait).Sub(f.now); {
	case left > 0:
		p.recheck = min(left, f.options.DuplicateCheckInterval)
	case replaceable:
		p.creates.Floor, p.build, p.goOn = p.creates.Latest+1, &build{}, true
	default:
		return false
	}
	p.cause = f.storedOr(cause.New(api.ProvisioningReason, "Waiting up to %s in case an earlier request for the server still lands", wait))
	return true
}

// planVolumes asks for all volumes before it waits for any. It returns nil once they are all available.
func (f *facts) planVolumes(p *plan, b *build) (why *cause.Cause) {
	for _, wanted := range f.wantedVolumes() {
		volume, exists := b.volumes[wanted.Device]
		age, status := f.cinderNow.Sub(volume.Created()), cause.Clean(volume.Status)
		// A failure stays the cause while its volume is replaced, since it is likely to recur.
		failure := f.storedOr(nil, api.VolumeCreateFailedReason)
		wait := cause.New(api.WaitingForVolumeReason, "Waiting for Cinder to create the %s", wanted)
		switch {
		case !exists:
			b.targets = append(b.targets, volumeTarget(wanted.Device))
			why = cause.FirstProblem(why, failure, wait)
			continue
		case volume.Status == volumeAvailable:
			continue
		case strings.HasPrefix(volume.Status, volumeError):
			why = cause.FirstProblem(why, cause.New(api.VolumeCreateFailedReason, "The %s is in state %s: %s", wanted, status,
				cmp.Or(f.volumeFaults[volume.ID], "Cinder gives no reason")).WithDetail("volume %s", volume.ID))
			// The other states of error are those of a volume that holds data.
			if volume.Status == volumeError && failure != nil && age >= f.options.VolumeReplaceAfter && f.volumeEvidence(volume, wanted).Allows(owner.Delete) {
				p.deleteVolumes = append(p.deleteVolumes, volume)
			}
		case age >= f.options.VolumeOverdueAfter:
			why = cause.FirstProblem(why, cause.New(api.VolumeOverdueReason, "The %s is overdue: Cinder still has it in state %s after %s",
				wanted, status, f.options.VolumeOverdueAfter).WithDetail("volume %s", volume.ID))
		default:
			why = cause.FirstProblem(why, failure, wait.RetryIn(min(f.options.VolumeOverdueAfter-age+time.Second, 2*f.options.RetryMaxDelay)))
		}
		p.awaitVolumes = append(p.awaitVolumes, volume)
	}
	return why
}
