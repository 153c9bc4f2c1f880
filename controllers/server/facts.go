package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// facts is all that a plan is made from. Its methods do no I/O and change nothing.
type facts struct {
	record
	options Options
	// now precedes the look-ups, so a create that has run out of time by then would have been found.
	now, cinderNow time.Time
	object         *infrav1alpha1.OpenStackServer
	clusterName    string
	// served is set once the object has been ready.
	served bool
	// namesakes are the objects of this name in other namespaces that may have made something in the project.
	namesakes []infrav1alpha1.OpenStackServer

	// server is the one that the record names, or nil if that is gone.
	server *cloud.Server
	// surveyed is set if every look-up below was answered.
	surveyed bool
	// servers are the live ones that have the object's name or hold one of its ports. Like the rest, they are oldest first.
	servers []cloud.Server
	// ports and volumes have the object's names, or are on its record.
	ports, oldSubports []cloud.Port
	volumes            []cloud.Volume
	reservations       []reservation
	// volumeFaults has Cinder's words for each volume in error.
	volumeFaults map[string]string
	// portsUnknown and volumesUnknown tell why a look-up failed.
	portsUnknown, volumesUnknown *cause.Cause
}

// facts returns those that need no request.
func (p *pass) facts(server *cloud.Server) *facts {
	return &facts{record: p.record, options: p.options, now: p.Clock.Now(), object: p.server, clusterName: p.clusterName(), served: p.served(), server: server}
}

// survey looks for what the object may have made. Servers come after ports, so that none holds a port unseen.
func (p *pass) survey(ctx context.Context, f *facts, listServers bool) *cause.Cause {
	namesakes, why := p.othersWith(ctx, p.key.Name)
	if why != nil {
		return why
	}
	f.namesakes = slices.DeleteFunc(namesakes, func(other infrav1alpha1.OpenStackServer) bool {
		theirs := loadRecord(&other, nil, f.now, 0)
		return theirs.madeNothing(&other) || cmp.Or(theirs.home, access.At(p.cloud)) != access.At(p.cloud)
	})
	f.portsUnknown, f.volumesUnknown = cause.Of(p.findPorts(ctx, f)), cause.Of(p.findVolumes(ctx, f))
	if err := p.findServers(ctx, f, listServers || f.mayHaveUnrecordedServer()); err != nil {
		return cause.Of(err)
	}
	if f.volumesUnknown == nil {
		f.volumesUnknown = cause.Of(p.findReservations(ctx, f))
	}
	f.surveyed = f.portsUnknown == nil && f.volumesUnknown == nil
	return nil
}

// mayHaveUnrecordedServer spares most machines a list of servers, which is Nova's slowest call.
func (f *facts) mayHaveUnrecordedServer() bool {
	unconfirmed := slices.ContainsFunc(f.creates.Unconfirmed, func(c attempt.Create) bool { return c.Target == serverTarget })
	// After a rollback, stock may have asked for a failed build's successor, or for a server that only a lost status recorded.
	doubtfulPort := slices.ContainsFunc(f.ports, func(port cloud.Port) bool {
		return f.ownsPort(port) && (port.Owner() == "" || !slices.Contains(recordedPorts(f.object), port.ID))
	})
	return unconfirmed || f.id == "" && (f.failed.Gone || doubtfulPort || slices.ContainsFunc(f.volumes, volumeTaken))
}

func (p *pass) findPorts(ctx context.Context, f *facts) (err error) {
	if f.ports, err = p.cloud.PortsNamed(ctx, resolve.PortNames(p.key.Name, &p.server.Spec)...); err != nil {
		return err
	}
	return cmp.Or(
		fetchMissing(ctx, &f.ports, recordedPorts(p.server), portID, p.cloud.Port),
		fetchMissing(ctx, &f.oldSubports, p.subports, portID, p.cloud.Port))
}

func (p *pass) findVolumes(ctx context.Context, f *facts) error {
	for _, wanted := range f.wantedVolumes() {
		named, err := p.cloud.VolumesNamed(ctx, wanted.Name)
		if err != nil {
			return err
		}
		f.volumes = append(f.volumes, named...)
	}
	f.cinderNow, f.volumeFaults = p.cloud.Now(cause.Cinder), map[string]string{}
	if p.deleting() {
		return fetchMissing(ctx, &f.volumes, slices.Sorted(maps.Values(p.creates.Volumes)), volumeID, p.cloud.Volume)
	}
	for _, volume := range f.volumes {
		if volume.Status == volumeError {
			f.volumeFaults[volume.ID] = p.cloud.VolumeFault(ctx, volume.ID)
		}
	}
	return nil
}

// findServers also finds one that was renamed, through its port.
func (p *pass) findServers(ctx context.Context, f *facts, byName bool) (err error) {
	if byName {
		if f.servers, err = p.cloud.ServersNamed(ctx, p.key.Name); err != nil {
			return err
		}
	}
	var holders []string
	for _, port := range f.ports {
		if port.DeviceID != "" && port.DeviceID != p.id && f.ownsPort(port) {
			holders = append(holders, port.DeviceID)
		}
	}
	err = fetchMissing(ctx, &f.servers, holders, func(s cloud.Server) string { return s.ID }, p.cloud.Server)
	f.servers = slices.DeleteFunc(f.servers, func(s cloud.Server) bool { return s.Deleted() })
	return err
}

// fetchMissing adds to a list those of the IDs that it lacks and that exist.
func fetchMissing[T any](ctx context.Context, list *[]T, ids []string, idOf func(T) string, get func(context.Context, string) (*T, error)) error {
	for _, id := range ids {
		if slices.ContainsFunc(*list, func(item T) bool { return idOf(item) == id }) {
			continue
		}
		item, err := get(ctx, id)
		if err != nil {
			return err
		}
		if item != nil {
			*list = append(*list, *item)
		}
	}
	return nil
}

func portID(port cloud.Port) string { return port.ID }

func volumeID(volume cloud.Volume) string { return volume.ID }

func (f *facts) wantedVolumes() []resolve.Volume {
	return resolve.Volumes(f.object.Name, &f.object.Spec)
}
