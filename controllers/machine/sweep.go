package machine

import (
	"context"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// inheritDoubt allows for a member that an earlier manager asked for, unless ingress had long been in order by then.
func (p *pass) inheritDoubt() {
	tookOver, window := p.TookOver(), p.options.LateCreateWindow
	if !p.memory.seen && p.controlPlane() && p.machine.Status.InstanceID != nil {
		ingress := report.Get(p.machine, api.APIServerIngressReadyCondition)
		if !report.IsTrue(p.machine, api.APIServerIngressReadyCondition) || tookOver.Sub(ingress.LastTransitionTime.Time) < window {
			p.memory.memberMayLandUntil = tookOver.Add(window)
		}
	}
	p.memory.seen = true
}

// sweepMembers holds back the end of a deletion while a member may still appear, and removes one that does.
func (p *pass) sweepMembers(ctx context.Context) *cause.Cause {
	until := p.memory.memberMayLandUntil
	if !until.After(p.machine.DeletionTimestamp.Time) || kube.Abandoned(p.machine) || p.openStackCluster == nil || !usesLoadBalancer(p.openStackCluster) {
		return nil
	}
	left := time.Until(until)
	why := p.withCloud(ctx, func(in ingress) *cause.Cause { return in.removeMembers(ctx) })
	switch {
	case why == nil && left > 0:
		return report.AwaitingLateCreate(p.options.LateCreateWindow).RetryIn(min(left, p.options.RetryMaxDelay))
	case why == nil || p.Interrupted() || -left < p.options.CleanupGrace:
		return why
	default:
		p.leaveIngress(why)
		return nil
	}
}
