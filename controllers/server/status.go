package server

import (
	"context"
	"fmt"

	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// conclude writes status, announces what changed since before, and schedules the next pass.
func (p *pass) conclude(ctx context.Context, before, why *cause.Cause) (ctrl.Result, error) {
	if p.Interrupted() || ctx.Err() != nil {
		return kube.Again, nil
	}
	p.setConditions(why)
	if err := p.writeStatus(ctx); err != nil {
		return kube.Outcome(err)
	}
	if p.phase() == report.Removing {
		before = p.memory.told.Deleting(before)
	}
	p.Events.Change(ctx, p.eventTarget(), &p.memory.told, before, why)

	delay := p.memory.backoff.Next(why, p.options.RetryMaxDelay)
	if p.phase() == report.Creating && p.cloud != nil && why != nil && why.Entry().Shared {
		if p.rooms.Blocked(p.key, pace.Obstacle{Connection: p.cloud, What: p.obstacle(why)}) {
			return ctrl.Result{}, nil
		}
	} else {
		p.rooms.Leave(p.key)
	}
	return p.Result(delay), nil
}

func (p *pass) phase() report.Phase {
	switch {
	case !p.server.DeletionTimestamp.IsZero():
		return report.Removing
	case p.instanceID() == "":
		return report.Creating
	default:
		return report.Existing
	}
}

func (p *pass) setConditions(why *cause.Cause) {
	status := &p.server.Status
	if id := p.memory.instanceID; id != "" {
		status.InstanceID = &id
	} else if status.InstanceID == nil {
		// Stock writes ERROR for any refused create, and then never tries again.
		status.InstanceState = nil
	}
	report.SetPaused(p.server, report.NotPaused)
	report.SetAccess(p.server, why)
	if why.Blind() && p.phase() == report.Existing && p.hasVerdict() {
		return
	}
	report.Set(p.server, api.ReadyCondition, why)
	if p.instanceReady {
		report.SetInstance(p.server, p.phase(), nil)
	} else {
		report.SetInstance(p.server, p.phase(), why)
	}
	// It never goes back: upstream's cluster controller reruns its whole network reconcile while a bastion's is false.
	status.Ready = status.Ready || why == nil
}

// hasVerdict reports whether Ready says something of the server that an outage must not overwrite.
func (p *pass) hasVerdict() bool {
	stored := report.CauseIn(p.server, api.ReadyCondition)
	return report.IsTrue(p.server, api.ReadyCondition) || stored != nil && stored.Entry().Kind == cause.Problem
}

// obstacle is the same for objects of which one's try answers for all. A quota's
// message changes with its use, and a small machine may fit where a large one does not.
func (p *pass) obstacle(why *cause.Cause) string {
	if why.Reason != api.QuotaExceededReason {
		return why.Message
	}
	resolved := p.server.Status.Resolved
	what := fmt.Sprintln(cause.Truncate(why.Message, len("Neutron refused")), resolved.FlavorID, resolved.ServerGroupID, len(p.server.Spec.Ports), ptr.Deref(p.server.Spec.Trunk, false))
	for _, volume := range resolve.Volumes("", &p.server.Spec) {
		what += fmt.Sprintln(volume.SizeGiB, volume.Type)
	}
	return what
}
