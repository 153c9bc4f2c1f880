package server

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

const (
	volumeAvailable = "available"
	volumeDeleting  = "deleting"
	volumeError     = "error"
	taskDeleting    = "deleting"
)

func (f *facts) stampedOurs(stamp cloud.Stamp) bool {
	return owner.MakerOf(stamp, f.token, false) == owner.Ours
}

func (f *facts) abandoned(stamp cloud.Stamp) bool {
	return f.stampedOurs(stamp) && stamp.AttemptNumber() < f.creates.Floor
}

// namesakeRecords reports whether an object of the same name records this port or server.
func (f *facts) namesakeRecords(id string) bool {
	return slices.ContainsFunc(f.namesakes, func(other infrav1alpha1.OpenStackServer) bool {
		return id == recordedID(&other) || slices.Contains(recordedPorts(&other), id)
	})
}

// fitsPort reports whether a port has the name and the network of the spec's ith.
func (f *facts) fitsPort(i int, port cloud.Port) bool {
	return port.Name == resolve.PortNames(f.object.Name, &f.object.Spec)[i] && onNetworkOf(f.object, i, port)
}

// onNetworkOf is also true if only a look-up could tell.
func onNetworkOf(object *infrav1alpha1.OpenStackServer, i int, port cloud.Port) bool {
	if resolved := object.Status.Resolved; resolved != nil && i < len(resolved.Ports) {
		return resolved.Ports[i].NetworkID == port.NetworkID
	}
	network := object.Spec.Ports[i].Network
	return network == nil || ptr.Deref(network.ID, port.NetworkID) == port.NetworkID
}

// portIndex returns the place in the spec that a port fits, or -1.
func (f *facts) portIndex(port cloud.Port) int {
	for i := range f.object.Spec.Ports {
		if f.fitsPort(i, port) {
			return i
		}
	}
	return -1
}

// ownsPort reports whether a port is one of the object's, whoever has it now: by its stamp, by the record, or as in stock by name and network.
func (f *facts) ownsPort(port cloud.Port) bool {
	maker := f.portMaker(port)
	found := maker == owner.Ours || slices.Contains(recordedPorts(f.object), port.ID) || f.portIndex(port) >= 0
	return found && owner.Evidence{Maker: maker}.Allows(owner.Adopt)
}

// choosePorts returns the port for each place in the spec, or nil: the recorded one, else the oldest.
func (f *facts) choosePorts() []*cloud.Port {
	recorded, chosen := recordedPorts(f.object), make([]*cloud.Port, len(f.object.Spec.Ports))
	for i := range chosen {
		for j, port := range f.ports {
			isRecorded := i < len(recorded) && recorded[i] == port.ID && onNetworkOf(f.object, i, port)
			usable := f.ownsPort(port) && !f.abandoned(port.Stamp()) && !slices.Contains(chosen, &f.ports[j])
			if usable && (isRecorded || chosen[i] == nil && f.fitsPort(i, port) && (port.DeviceID == "" || port.Owner() != "")) {
				chosen[i] = &f.ports[j]
			}
		}
	}
	return chosen
}

// ownsVolume reports whether a volume may be a device's: by its stamp, by the record, or as stock would take it, by name and size.
func (f *facts) ownsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	e := f.volumeEvidence(volume, wanted)
	switch {
	case volume.Name != wanted.Name || e.Maker == owner.Another:
		return false
	case e.Maker == owner.Ours || f.recordsVolume(volume, wanted):
		return true
	default:
		return volume.Size == wanted.SizeGiB && e.Allows(owner.Adopt)
	}
}

func (f *facts) attachedToUs(volume cloud.Volume) bool {
	return len(volume.Attachments) == 1 && f.id != "" && volume.Attachments[0].ServerID == f.id
}

func volumeTaken(volume cloud.Volume) bool {
	return len(volume.Attachments) > 0 || slices.Contains([]string{volumeReserved, "attaching", "in-use"}, volume.Status)
}

// chooseVolume returns a device's volume, or nil: the recorded one, else one that a server has taken, else the oldest that is sound.
func (f *facts) chooseVolume(wanted resolve.Volume) *cloud.Volume {
	recorded := f.creates.Volumes[wanted.Device]
	for _, fits := range []func(cloud.Volume) bool{
		func(v cloud.Volume) bool { return v.ID == recorded },
		volumeTaken,
		func(v cloud.Volume) bool { return !strings.HasPrefix(v.Status, volumeError) },
		func(cloud.Volume) bool { return true },
	} {
		for i, volume := range f.volumes {
			if volume.Status != volumeDeleting && f.ownsVolume(volume, wanted) && fits(volume) {
				return &f.volumes[i]
			}
		}
		if recorded != "" && (f.id != "" || !f.object.DeletionTimestamp.IsZero()) {
			// Only a server that has yet to be made can take a substitute.
			break
		}
	}
	return nil
}

// chooseServer returns a server to adopt, or nil: ours by its stamp, or stock's, which holds one of our ports.
// unproven is a namesake that stock may have made for this object, and that never got as far as its ports.
func (f *facts) chooseServer() (chosen, unproven *cloud.Server) {
	deleting := !f.object.DeletionTimestamp.IsZero()
	for i, server := range f.servers {
		evidence := f.serverEvidence(server)
		unclaimed := evidence.Maker == owner.Unknown && server.Name == f.object.Name
		switch {
		// A name is not enough: the server will be deleted with the object, so it needs a known maker.
		case evidence.Allows(owner.Move) && !f.abandoned(server.Stamp):
			if chosen == nil || chosen.Status == cloud.StateError && server.Status != cloud.StateError {
				chosen = &f.servers[i]
			}
		case unclaimed && len(server.Networks) == 0 && (f.mayNameFreePort(server) || server.Status == cloud.StateBuild || deleting),
			// The ports were listed first, and it may have taken one since.
			unclaimed && deleting && f.mayNameFreePort(server) && server.Status == cloud.StateBuild:
			unproven = &f.servers[i]
		}
	}
	return chosen, unproven
}

// mayNameFreePort reports whether stock could have asked for a server with one of our unused ports. After a rollback it uses Candor's.
func (f *facts) mayNameFreePort(server cloud.Server) bool {
	return slices.ContainsFunc(f.ports, func(port cloud.Port) bool {
		return port.DeviceID == "" && f.ownsPort(port) && (port.Owner() == "" || !server.Created.Before(cloud.ParseTime(port.Created)))
	})
}
