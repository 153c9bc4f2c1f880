package server

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// removal is one try at deleting what the object made.
type removal struct {
	*pass
	// softDeleted is set if Nova keeps the server, and with it the volumes, for a while.
	softDeleted bool
	// left names what is not ours to delete after all.
	left []string
}

// remove returns nil when nothing of ours is left. It needs no image or flavor, and creates nothing.
func (p *pass) remove(ctx context.Context) *cause.Cause {
	p.keepStockSafe()
	// Taken first: what lands after the look-ups below must find the object still in doubt.
	doubtLeft := time.Until(p.sweepUntil())
	r := &removal{pass: p}
	// Ports and volumes are part of the server. Pulling them from one that is locked would defeat the lock.
	if why := cause.Worst(r.removeUnrecordedServers(ctx), r.removeServer(ctx)); why != nil {
		return why
	}
	if why := cause.Worst(r.removePorts(ctx), r.removeVolumes(ctx)); why != nil {
		return why
	}
	if doubtLeft > 0 {
		return report.AwaitingLateCreate(p.options.LateCreateWindow).RetryIn(min(doubtLeft, p.options.RetryMaxDelay))
	}
	if len(r.left) > 0 {
		p.Events.Warn(p.eventTarget(), api.LeftBehindEvent, "Left in OpenStack: %s.", strings.Join(r.left, "; "))
	}
	return nil
}

// removeUnrecordedServers finds the server if its ID is not known, and deletes its twins.
func (r *removal) removeUnrecordedServers(ctx context.Context) *cause.Cause {
	if r.fleet.SawTwin(r.key) && r.sweepUntil().IsZero() {
		r.memory.sweepUntil = time.Now()
	}
	if r.sweepUntil().IsZero() && (r.instanceID() != "" || r.memory.noServer) {
		return nil
	}
	ours, unproven, why := r.findServers(ctx)
	if unproven != nil && r.instanceID() == "" {
		r.left = append(r.left, "server "+unproven.ID+", which has this machine's name but no sign of being its own")
	}
	if len(ours) > 0 && r.instanceID() == "" {
		r.memory.instanceID = ours[0].ID
	}
	for _, twin := range slices.DeleteFunc(ours, func(s cloud.Server) bool { return s.ID == r.instanceID() }) {
		if r.sweepUntil().IsZero() {
			r.memory.sweepUntil = time.Now()
		}
		why = cause.Worst(why, r.askToDelete(ctx, &twin).RetryIn(r.options.Fleet.BusyInterval))
	}
	return why
}

func (r *removal) removeServer(ctx context.Context) *cause.Cause {
	if r.instanceID() == "" {
		return nil
	}
	hasVolumes := len(resolve.Volumes(r.key.Name, &r.server.Spec)) > 0
	if _, asked := r.memory.deleteAsked[r.instanceID()]; hasVolumes && !asked {
		// A list does not show that an attachment has changed.
		r.fleet.Refresh(r.key)
	}
	server, why := r.lookAtServer(ctx)
	if why != nil {
		return why
	}
	if access.HomeOf(r.server) == (access.Home{}) {
		// Soon nothing else may show that this is the right project.
		if why := r.takeOwnership(ctx, server); why != nil {
			return why
		}
	}
	if server == nil || server.Deleted() {
		r.softDeleted = server != nil && server.Status == cloud.StateSoftDeleted
		return nil
	}
	if _, asked := r.memory.deleteAsked[server.ID]; hasVolumes && !asked && server.TaskState != taskDeleting {
		var deletion deletionRecord
		for _, attached := range server.Volumes {
			if attached.DeleteOnTermination {
				deletion.Volumes = append(deletion.Volumes, attached.ID)
			}
		}
		encoded, _ := json.Marshal(deletion) // Strings and times always encode.
		if why := r.annotate(ctx, func(set func(key, value string)) { set(api.DeletionAnnotation, string(encoded)) }); why != nil {
			return why
		}
	}
	return r.askToDelete(ctx, server)
}

// askToDelete asks again if nothing comes of it: a host that is down drops the request.
func (r *removal) askToDelete(ctx context.Context, server *cloud.Server) *cause.Cause {
	first, asked := r.memory.deleteAsked[server.ID]
	if !asked || time.Since(r.memory.deleteRepeated) >= 3*r.options.Fleet.Interval {
		existed, err := r.cloud.DeleteServer(ctx, server.ID)
		if err != nil {
			return cause.Of(err).WithDetail("server %s", server.ID)
		}
		r.memory.deleteRepeated = time.Now()
		if !existed {
			r.fleet.Refresh(r.key)
		}
		if !asked {
			first = r.noteDeleteAsked(server.ID)
			r.fleet.Deleting(r.key)
			record.Eventf(r.server, "SuccessfulDeleteServer", "Deleted server %s with id %s", server.Name, server.ID)
		}
	}
	if time.Since(first) < r.options.VolumeOverdueAfter {
		return report.Deleting()
	}
	state := strings.TrimSuffix(server.Status+": "+server.Fault.Message, ": ")
	return cause.New(api.InstanceDeleteFailedReason, "Nova accepted the server's deletion more than %s ago, and still has it in state %s",
		r.options.VolumeOverdueAfter, cause.Clean(state)).WithDetail("server %s", server.ID)
}

// noteDeleteAsked returns when the resource was first seen on its way out.
func (r *removal) noteDeleteAsked(id string) time.Time {
	if r.memory.deleteAsked == nil {
		r.memory.deleteAsked = map[string]time.Time{}
	}
	r.memory.deleteAsked[id] = cmp.Or(r.memory.deleteAsked[id], time.Now())
	return r.memory.deleteAsked[id]
}

// letGo ends a deletion without touching the cloud, and names what may be left there.
func (p *pass) letGo(ctx context.Context, pause report.Pause) error {
	because := "The machine was abandoned"
	if pause == report.Orphaned {
		because = "The Cluster was paused when it disappeared, so its machines may live on in another management cluster"
	}
	if err := p.release(ctx, pause == report.Orphaned); err != nil {
		return err
	}
	p.Events.Warn(p.eventTarget(), api.LeftBehindEvent, "%s. Left in OpenStack, if they still exist: %s.", because, p.resourceNames())
	return nil
}

// resourceNames lists all that the object may have made.
func (p *pass) resourceNames() string {
	var left []string
	if id := p.instanceID(); id != "" {
		left = append(left, "server "+id)
	}
	for _, name := range resolve.PortNames(p.key.Name, &p.server.Spec) {
		left = append(left, "port "+name)
	}
	for _, id := range slices.Concat(p.recordedPorts(), p.pendingSubports()) {
		left = append(left, "port "+id)
	}
	for _, volume := range resolve.Volumes(p.key.Name, &p.server.Spec) {
		left = append(left, "volume "+volume.Name)
	}
	return strings.Join(left, ", ")
}

func (p *pass) release(ctx context.Context, keepAddress bool) error {
	if err := p.releaseClaim(ctx, keepAddress); err != nil {
		return err
	}
	return p.writer.Patch(ctx, p.server, func() { controllerutil.RemoveFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer) })
}
