package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file says what is known of each kind of resource. The rule in package owner decides what that allows.

// clockSlack covers the whole seconds in which Kubernetes and the cloud give their times.
const clockSlack = 2 * time.Second

// serverEvidence judges a server that was found by its name or through a port. One of stock's has the name and one of the ports.
func (f *facts) serverEvidence(server cloud.Server) owner.Evidence {
	holdsPort := slices.ContainsFunc(f.ports, func(port cloud.Port) bool { return port.DeviceID == server.ID && f.ownsPort(port) })
	e := owner.Evidence{Maker: owner.MakerOf(server.Stamp, f.token, server.Name == f.object.Name && holdsPort)}
	if e.Maker != owner.Ours && f.namesakeRecords(server.ID) {
		e.Maker = owner.Another
	}
	if server.Name != f.object.Name {
		e.Changed = "renamed"
	}
	return e
}

// portEvidence also stands for the port's trunk, which is part of it: Neutron deletes no port that has one.
func (f *facts) portEvidence(port cloud.Port) owner.Evidence {
	e := owner.Evidence{Maker: f.portMaker(port)}
	if port.DeviceOwner != "" && !strings.HasPrefix(port.DeviceOwner, "compute:") {
		e.UsedBy = strings.TrimSpace(cause.Clean(port.DeviceOwner) + " " + port.DeviceID)
	}
	for _, server := range f.servers {
		goes := server.ID == f.id || f.abandoned(server.Stamp) && f.serverEvidence(server).Allows(owner.Delete)
		if server.ID == port.DeviceID && !goes {
			e.UsedBy = "server " + server.ID
		}
	}
	return e
}

// portMaker takes a port without a stamp for stock's if it has two of three: the record, the name and the description.
func (f *facts) portMaker(port cloud.Port) owner.Maker {
	recorded, named := slices.Contains(recordedPorts(f.object), port.ID), f.portIndex(port) >= 0
	if port.Owner() == "" && !recorded && f.namesakeRecords(port.ID) {
		return owner.Another
	}
	specs := slices.Concat(resolve.PortOutlines(f.object.Name, f.clusterName, &f.object.Spec), f.object.Status.Resolved.Ports)
	described := slices.ContainsFunc(specs, func(spec infrav1.ResolvedPortSpec) bool { return spec.Description == port.Description })
	return owner.MakerOf(port.Stamp(), f.token, recorded && named || described && (recorded || named))
}

// subportEvidence judges a port that was in one of the object's trunks. Stock counts all of those as the machine's.
func (f *facts) subportEvidence(port cloud.Port) owner.Evidence {
	e := owner.Evidence{Maker: owner.MakerOf(port.Stamp(), f.token, true), OtherProject: cmp.Or(port.ProjectID, f.home.Project) != f.home.Project}
	if port.DeviceID != "" && port.DeviceOwner != "trunk:subport" {
		e.UsedBy = "device " + port.DeviceID
	}
	return e
}

// volumeEvidence judges a volume as the one for a device.
func (f *facts) volumeEvidence(volume cloud.Volume, wanted resolve.Volume) owner.Evidence {
	e := owner.Evidence{Maker: owner.MakerOf(volume.Stamp, f.token, f.volumeIsLikeStocks(volume, wanted))}
	if volume.Restored {
		e.Maker = owner.Unknown
	}
	if e.Maker != owner.Ours && len(f.namesakes) > 0 && !f.recordsVolume(volume, wanted) {
		// Stock records no volume, so it may as well be the namesake's.
		e.Maker = owner.Another
	}
	if len(volume.Attachments) > 0 && !f.attachedToUs(volume) {
		e.UsedBy = "server " + volume.Attachments[len(volume.Attachments)-1].ServerID
	}
	if volume.Name != wanted.Name {
		e.Changed = "renamed"
	}
	return e
}

// volumeIsLikeStocks is false for one that is older than the object: somebody kept it from an earlier machine of this name.
// A move makes the object younger too, so a volume that was set to go with the server counts whatever its age.
func (f *facts) volumeIsLikeStocks(volume cloud.Volume, wanted resolve.Volume) bool {
	older := f.cinderNow.Sub(volume.Created())-clockSlack > f.now.Sub(f.object.CreationTimestamp.Time)
	return volume.Description == wanted.Description && (!older || slices.Contains(f.deletion.Volumes, volume.ID))
}

func (f *facts) recordsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	return f.creates.Volumes[wanted.Device] == volume.ID || f.attachedToUs(volume) || slices.Contains(f.deletion.Volumes, volume.ID)
}

// oldVolumeEvidence is for the object's deletion. Once a guest has run, only a volume that was set to go with the server is unchanged.
func (f *facts) oldVolumeEvidence(volume cloud.Volume, wanted resolve.Volume, spare bool) owner.Evidence {
	e, chosen := f.volumeEvidence(volume, wanted), f.chooseVolume(wanted)
	taken := slices.IndexFunc(f.reservations, func(r reservation) bool { return r.VolumeID == volume.ID && !r.stranded })
	switch {
	case taken >= 0:
		e.UsedBy = strings.TrimSpace("server " + f.reservations[taken].ServerID)
	case f.attachedToUs(volume) && f.server != nil && f.server.Status == cloud.StateSoftDeleted:
		e.UsedBy = "the soft-deleted server " + f.id + ", and goes when Nova reclaims that"
	case spare, e.Changed != "", slices.Contains(f.deletion.Volumes, volume.ID):
	case chosen == nil || chosen.ID != volume.ID:
		// A copy bears the original's stamp.
		e.Maker = owner.Unknown
	case f.served || f.deletion.Launched:
		e.Changed = "detached or kept"
	}
	return e
}
