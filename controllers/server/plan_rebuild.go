package server

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

const (
	// faultDelay covers the moment in which Nova has set ERROR and has yet to store the fault.
	faultDelay   = 10 * time.Second
	longestFault = 512
)

// neverRan reports whether Nova ended a server's build before any guest had run.
func neverRan(server *cloud.Server) bool {
	return alive(server) && server.Status == cloud.StateError && server.LaunchedAt == ""
}

func awaitsFault(server *cloud.Server, now time.Time) bool {
	return neverRan(server) && server.Fault.Message == "" && now.Sub(server.Updated) < faultDelay
}

// planRebuild deletes a failed build's server, and forgets it once it is gone. Its cause is nil for a server that stays.
// The facts' volumes are those that would go with it.
func planRebuild(f *facts, optedIn bool) plan {
	p, server := plan{record: f.record}, f.server
	condemned := f.failed.Server == f.id
	switch {
	case f.served:
		p.failed = failedBuild{}
		return p
	case condemned && !alive(server):
		p.id, p.failed.Gone, p.goOn = "", true, true
	case condemned && server.TaskState == taskDeleting:
	case !neverRan(server), server.TaskState == taskDeleting && !condemned:
		// It was repaired, is still being built, or is somebody else's to delete.
		if condemned {
			p.failed.Server = ""
		}
		return p
	case !condemned && !optedIn && !cause.IsQuotaFault(server.Fault.Message):
		p.failed = failedBuild{}
		return p
	case f.volumeAtStake() != nil:
		final, volume := cause.OfFault(server.Fault.Message), f.volumeAtStake()
		p.failed = failedBuild{}
		p.cause = cause.New(final.Reason, "%s It is not built again, since Nova would delete volume %q with it, which may hold data: "+
			"to keep that, first turn off its delete_on_termination", final.Text(), volume.Name).WithDetail("volume %s", volume.ID)
		return p
	case ptr.Deref(f.object.Status.InstanceState, "") != infrav1.InstanceStateError:
		// The machine tells of the failure before its evidence goes.
		p.cause, p.goOn = cause.OfRepeatedBuild(server.Fault.Message), true
		return p
	case !condemned:
		p.failed = failedBuild{
			Server: f.id, Fault: cause.Truncate(cause.Clean(server.Fault.Message), longestFault), Count: f.failed.Count + 1, At: f.now.UTC().Truncate(time.Second),
		}
		fallthrough
	default:
		p.deleteServer(*server)
	}
	p.cause = cause.OfRepeatedBuild(p.failed.Fault)
	return p
}

// volumeAtStake returns a volume that would go with the failed server, and is not the object's to delete. Stock sets all to go.
func (f *facts) volumeAtStake() *cloud.Volume {
	for i, volume := range f.volumes {
		if !slices.ContainsFunc(f.wantedVolumes(), func(w resolve.Volume) bool { return f.volumeEvidence(volume, w).Allows(owner.Delete) }) {
			return &f.volumes[i]
		}
	}
	return nil
}

// pause is the time from a failure to the next try. A quota's is short, since Nova refuses at no cost while that is full.
func (b failedBuild) pause(o Options) time.Duration {
	doublings := min(b.Count-1, 20)
	if !cause.IsQuotaFault(b.Fault) {
		return min(o.BuildRetryDelay<<doublings, o.BuildRetryMaxDelay)
	}
	return min(o.BuildRetryDelay/16<<doublings, o.RetryMaxDelay)
}
