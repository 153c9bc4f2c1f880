package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// plan is what a pass is to do, in the order of its fields.
type plan struct {
	// record is stored first.
	record
	deleteServers []cloud.Server
	deletePorts   []cloud.Port
	release       []cloud.Attachment
	deleteVolumes []cloud.Volume
	// build is nil unless the server's parts are to be completed.
	build *build

	// cause holds the object up once all that is done.
	cause *cause.Cause
	// awaitVolumes and recheck bring on the next pass, which with goOn follows at once.
	awaitVolumes []cloud.Volume
	recheck      time.Duration
	goOn         bool
	// left names what a deletion leaves in the cloud.
	left []string
}

// planDuplicates accounts for the unconfirmed creates. One is settled when its result is in use, or its time is up. A result
// that is not needed is deleted. A copy that somebody made bears a settled attempt, and so is never taken for a duplicate.
func (f *facts) planDuplicates() plan {
	p := plan{record: f.record}
	if !f.surveyed {
		return p
	}
	p.creates.Unconfirmed = nil
	for _, c := range f.creates.Unconfirmed {
		used, spare := f.resultsOf(c, &p)
		settled := !c.Several() && (used || c.Found) || !f.now.Before(c.At.Add(f.options.LateCreateWindow))
		if c.Found = spare && c.Attempt != attempt.Unknown; spare || !settled {
			p.creates.Unconfirmed = append(p.creates.Unconfirmed, c)
			p.recheck = f.options.DuplicateCheckInterval
		}
	}
	for _, server := range f.servers {
		if f.abandoned(server.Stamp) && server.ID != f.id && f.serverEvidence(server).Allows(owner.Delete) {
			p.deleteServer(server)
		}
	}
	return p
}

// resultsOf tells whether a create made something that is used, and something that is spare. It plans the spare's deletion.
func (f *facts) resultsOf(c attempt.Create, p *plan) (used, spare bool) {
	made := func(target string, stamp cloud.Stamp) bool {
		return c.Target == target && f.stampedOurs(stamp) && (c.Attempt == attempt.Unknown || c.Covers(stamp.AttemptNumber()))
	}
	judge := func(unneeded bool, evidence owner.Evidence) bool {
		isSpare := unneeded && evidence.Allows(owner.Delete)
		used, spare = used || !isSpare, spare || isSpare
		return isSpare
	}
	for _, server := range f.servers {
		if made(serverTarget, server.Stamp) && judge(server.ID != f.id, f.serverEvidence(server)) && !f.mayReplaceOurs(server) {
			p.deleteServer(server)
		}
	}
	for _, port := range f.ports {
		if made(portTarget(f.portIndex(port)), port.Stamp()) && judge(f.sparePort(port, c), f.portEvidence(port)) {
			p.deletePort(port)
		}
	}
	for _, wanted := range f.wantedVolumes() {
		chosen := f.chooseVolume(wanted)
		for _, volume := range f.volumes {
			if volume.Name != wanted.Name || !made(volumeTarget(wanted.Device), volume.Stamp) {
				continue
			}
			// Without the attempt's number, only a volume in use shows which is the spare.
			proven := c.Attempt != attempt.Unknown || chosen != nil && (f.id == "" || volumeTaken(*chosen))
			unneeded := proven && !volumeTaken(volume) && (chosen == nil || chosen.ID != volume.ID)
			if judge(unneeded, f.volumeEvidence(volume, wanted)) && (volume.Status == volumeAvailable || volume.Status == volumeError) {
				p.deleteVolumes = append(p.deleteVolumes, volume)
			}
		}
	}
	return used, spare
}

// sparePort judges a port that an unconfirmed create made. A server that is being built
// has yet to take its ports, and may want any but those that a later attempt passed over.
func (f *facts) sparePort(port cloud.Port, c attempt.Create) bool {
	recorded := recordedPorts(f.object)
	switch {
	case port.DeviceID != "" || slices.Contains(recorded, port.ID):
		return false
	case f.id == "":
		return !slices.ContainsFunc(f.choosePorts(), func(chosen *cloud.Port) bool { return chosen != nil && chosen.ID == port.ID })
	case len(recorded) == len(f.object.Spec.Ports):
		return true
	default:
		return c.Attempt != attempt.Unknown && (!alive(f.server) || f.server.Stamp.AttemptNumber() > c.Attempt)
	}
}

// mayReplaceOurs reports whether a duplicate is sound while the recorded server has yet to run. Among
// the creates of a manager that kept no record, nothing else tells which one lost its ports.
func (f *facts) mayReplaceOurs(duplicate cloud.Server) bool {
	unrecorded := slices.ContainsFunc(f.creates.Unconfirmed, func(c attempt.Create) bool { return c.Attempt == attempt.Unknown })
	sound := duplicate.Status != cloud.StateError && duplicate.TaskState != taskDeleting && !f.abandoned(duplicate.Stamp)
	return unrecorded && sound && !f.served && f.object.DeletionTimestamp.IsZero() && (f.server == nil || f.server.LaunchedAt == "")
}

// planExisting removes duplicates of a known server. It adopts one only in place of a build that has failed.
func planExisting(f *facts) plan {
	failed := !alive(f.server) || f.server.Status == cloud.StateError
	for _, server := range f.servers {
		if failed && server.ID != f.id && f.stampedOurs(server.Stamp) && f.mayReplaceOurs(server) {
			return f.adopt(server)
		}
	}
	return f.planDuplicates()
}

// adopt does nothing else, so that the choice is stored before anything is deleted for it.
func (f *facts) adopt(server cloud.Server) plan {
	p := plan{record: f.record, goOn: true}
	p.id, p.creates.Latest = server.ID, max(p.creates.Latest, server.Stamp.AttemptNumber())
	return p
}

func (p *plan) deleteServer(server cloud.Server) {
	if server.TaskState != taskDeleting && !slices.ContainsFunc(p.deleteServers, func(s cloud.Server) bool { return s.ID == server.ID }) {
		p.deleteServers = append(p.deleteServers, server)
	}
}

func (p *plan) deletePort(port cloud.Port) {
	if !slices.ContainsFunc(p.deletePorts, func(other cloud.Port) bool { return other.ID == port.ID }) {
		p.deletePorts = append(p.deletePorts, port)
	}
}

// storedOr returns the cause in status if it is a problem with one of the reasons, or with any if none is given.
func (f *facts) storedOr(otherwise *cause.Cause, reasons ...string) *cause.Cause {
	stored := report.CauseIn(f.object, api.ReadyCondition)
	if stored != nil && (stored.Entry().Kind == cause.Progress || len(reasons) > 0 && !slices.Contains(reasons, stored.Reason)) {
		stored = nil
	}
	return cmp.Or(stored, otherwise)
}
