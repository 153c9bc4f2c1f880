package server

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// capacityProbes is how many machines of one spec repeat their build for the rest. For a quota it is one, or they would race again.
const capacityProbes = 3

// pastQuotaCheck are the tasks of a build that Nova counts against the quota, and has found room for.
var pastQuotaCheck = []string{"networking", "block_device_mapping", "spawning"}

// optedIn reports whether failed builds are repeated. A value that is no boolean is returned, and counts as no.
func (p *pass) optedIn(ctx context.Context) (yes bool, invalid string) {
	sources := []map[string]string{p.server.Annotations}
	if p.machine != nil {
		sources = append(sources, p.machine.Annotations)
		// The cache holds the templates, so the only error is that this one is gone.
		if template, _ := kube.Find[infrav1.OpenStackMachineTemplate](ctx, p.Client, p.key.Namespace, p.machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation]); template != nil {
			sources = append(sources, template.Annotations)
		}
	}
	if p.cluster != nil {
		sources = append(sources, p.cluster.Annotations)
	}
	for _, annotations := range sources {
		if value, set := annotations[api.RetryFailedBuildsAnnotation]; set {
			yes, err := strconv.ParseBool(value)
			if err != nil {
				return false, strconv.Quote(cause.Truncate(value, 32))
			}
			return yes, ""
		}
	}
	return p.options.RetryFailedBuilds, ""
}

// mayRebuild reports whether a server may be deleted in this pass, or its fault has yet to be read.
func (p *pass) mayRebuild(ctx context.Context, server *cloud.Server) bool {
	if p.served() || !neverRan(server) {
		return false
	}
	optedIn, _ := p.optedIn(ctx)
	return optedIn || p.failed.Server == p.id || cause.IsQuotaFault(server.Fault.Message) || awaitsFault(server, p.cloud.Now(cause.Nova))
}

// rebuild returns nil for a server that is not to be replaced.
func (p *pass) rebuild(ctx context.Context, server *cloud.Server) *cause.Cause {
	if p.failed == (failedBuild{}) && !neverRan(server) || awaitsFault(server, p.cloud.Now(cause.Nova)) {
		return nil
	}
	optedIn, invalid := p.optedIn(ctx)
	f := p.facts(server)
	if p.mayRebuild(ctx, server) && server.TaskState != taskDeleting {
		if err := fetchMissing(ctx, &f.volumes, goingWith(server), volumeID, p.cloud.Volume); err != nil {
			return cause.Of(err)
		}
		f.now, f.cinderNow = p.Clock.Now(), p.cloud.Now(cause.Cinder)
	}
	id, plan := p.id, planRebuild(f, optedIn)
	if plan.cause == nil {
		p.failed = plan.failed
		p.noteProgress(server)
		if invalid == "" || !neverRan(server) || p.served() {
			return nil
		}
		final := cause.OfFault(server.Fault.Message)
		plan.cause = cause.New(final.Reason, "%s The annotation %s is %s, which is neither true nor false", final.Text(), api.RetryFailedBuildsAnnotation, invalid)
	}
	p.probes.Failed(p.key)
	if p.failed.Server == plan.id && p.Clock.Since(p.failed.At) > p.options.RetryMaxDelay {
		// A server that will not go must not keep the others from trying.
		p.probes.Leave(p.key)
	}
	p.server.Status.InstanceState = ptr.To(infrav1.InstanceStateError)
	why := p.apply(ctx, plan)
	if p.id == "" {
		p.server.Status.InstanceID = nil
		p.fleet.Forget(p.key)
	}
	return cmp.Or(why, plan.cause.WithDetail("server %s", id))
}

// noteProgress lets other machines follow once the new build is past the point at which the last one failed.
func (p *pass) noteProgress(server *cloud.Server) {
	switch quota := cause.IsQuotaFault(p.failed.Fault); {
	case !alive(server) || server.Status == cloud.StateError:
		p.probes.Leave(p.key)
	case server.Status != cloud.StateBuild || quota && slices.Contains(pastQuotaCheck, server.TaskState):
		p.probes.Succeeded(p.key, p.Clock.Now())
	case quota:
		// The watcher wakes nobody for a change of task. Its copy costs no request.
		p.Recheck(p.options.Fleet.BusyInterval)
	}
}

// awaitRebuild returns a cause while the pause after a failed build lasts, or other machines try in this one's place.
func (p *pass) awaitRebuild() *cause.Cause {
	if !p.failed.Gone {
		return nil
	}
	quota, width := cause.IsQuotaFault(p.failed.Fault), capacityProbes
	if quota {
		width = 1
	}
	hasTurn, succeededAt := p.probes.Turn(p.key, p.keyFor(quota), width)
	left := p.failed.pause(p.options) - p.Clock.Since(p.failed.At)
	// A try whose answer was lost goes on. A create from before the failure is no reason to skip the pause.
	trying := slices.ContainsFunc(p.creates.Unconfirmed, func(c attempt.Create) bool { return c.At.After(p.failed.At) })
	switch {
	case trying, hasTurn && (left <= 0 || succeededAt.After(p.failed.At)):
		p.tried = true
		return nil
	case hasTurn:
		p.Recheck(left)
	}
	return p.rebuildCause()
}

// rebuildCause prefers the stored words, which may be those of a later refusal for the same reason.
func (p *pass) rebuildCause() *cause.Cause {
	failure := cause.OfRepeatedBuild(p.failed.Fault)
	stored := p.facts(nil).storedOr(failure, api.QuotaExceededReason)
	if stored.Reason != failure.Reason {
		return failure
	}
	return stored
}

// pacedAsRebuild keeps a failed build's cause on the machine until the next build runs, and tells the group how a try went.
func (p *pass) pacedAsRebuild(why *cause.Cause) *cause.Cause {
	switch {
	case p.failed.Count == 0 || why == nil:
		return why
	case why.Entry().Kind == cause.Progress:
		p.Recheck(why.After)
		return p.rebuildCause()
	case p.tried && p.id == "" && why.Entry().Shared:
		p.probes.Failed(p.key)
	case p.tried && p.id == "", why.Reason == api.BuildOverdueReason:
		// This trouble is the machine's own, and must not hold up the others.
		p.probes.Leave(p.key)
	}
	return why
}
