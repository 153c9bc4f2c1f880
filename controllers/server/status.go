package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// conclude stores the record and status, announces what has changed, and schedules the next pass.
func (p *pass) conclude(ctx context.Context, why *cause.Cause) (ctrl.Result, error) {
	if hasFinalizer(p.server) {
		if failed := p.ExplainWrite("update the OpenStackServer", p.writer.PatchWithRetry(ctx, p.server, p.annotations(p.server))); failed != nil {
			why, p.goOn = cause.FirstProblem(why, failed), false
		}
	}
	if p.Interrupted() || ctx.Err() != nil {
		return kube.Again, nil
	}
	p.setConditions(why)
	err := p.writeStatus(ctx)
	if kube.Refused(err) {
		why, p.goOn, p.instanceReady = cause.OfKubernetes("update the OpenStackServer's status", err), false, false
		id := p.server.Status.InstanceID
		p.server.Status = *p.stored.Status.DeepCopy()
		p.server.Status.InstanceID = id
		keepStockSafe(p.server)
		p.setConditions(why)
		err = p.writeStatus(ctx)
	}
	if err != nil {
		return kube.Outcome(err)
	}
	// A machine has more to do before it is ready, and logs that itself.
	if why != nil || p.machine == nil {
		report.LogChange(ctx, p.stored, p.server, why, p.id)
	}
	p.Events.Change(p.eventTarget(), p.deleting(), &p.memory.events, report.Problem(p.stored), why)
	return p.schedule(why), nil
}

// reportSlow runs in the middle of a pass, so it stores conditions and nothing that the pass has half done. why may be nil.
func (p *pass) reportSlow(ctx context.Context, why *cause.Cause) {
	slow := p.server.DeepCopy()
	slow.Status = *p.stored.Status.DeepCopy()
	if why == nil || !report.SetSlow(slow, p.phase(), why) {
		return
	}
	report.SetPaused(slow, report.NotPaused)
	keepStockSafe(slow)
	// If this write fails, so does the pass's own, which handles that.
	if p.writer.UpdateStatus(ctx, slow) == nil {
		report.LogChange(ctx, p.stored, slow, why, p.id)
		p.Events.Change(p.eventTarget(), p.deleting(), &p.memory.events, report.Problem(p.stored), why)
		p.server.ResourceVersion, p.stored.Status = slow.ResourceVersion, slow.Status
	}
}

func (p *pass) schedule(why *cause.Cause) ctrl.Result {
	switch {
	case p.goOn:
		return kube.Again
	case !p.sharesRetry(why):
		p.retries.Leave(p.key)
	case p.retries.Blocked(p.key, p.retryKey(why)):
		return ctrl.Result{}
	}
	return p.Result(p.memory.backoff.Next(why, p.options.RetryMaxDelay))
}

func (p *pass) sharesRetry(why *cause.Cause) bool {
	return p.phase() == report.Creating && p.cloud != nil && !p.failed.Gone && why != nil && why.Entry().Shared
}

// waitsItsTurn reports whether another object is to try in this one's place. After a restart, the stored cause says what it waits for.
func (p *pass) waitsItsTurn() bool {
	stored, first := report.Problem(p.stored), !p.memory.seen
	p.memory.seen = true
	if first && p.sharesRetry(stored) && !stored.Inconclusive() && !report.IsPaused(p.stored) && p.creates.MayLandFor(p.Clock.Now(), p.options.LateCreateWindow) <= 0 {
		return p.retries.Blocked(p.key, p.retryKey(stored))
	}
	return stored != nil && p.retries.MustWait(p.key, p.cloud)
}

// retryKey is the same for objects that have the same spec and have come equally far, so that one's try answers for all.
func (p *pass) retryKey(why *cause.Cause) pace.RetryKey {
	return p.keyFor(why.Reason, len(recordedPorts(p.server)), len(p.creates.Volumes))
}

func (p *pass) keyFor(facts ...any) pace.RetryKey {
	spec := p.server.Spec
	spec.UserDataRef = nil
	encoded, _ := json.Marshal(append(facts, spec)) // An API type always encodes.
	return pace.RetryKey{Connection: p.cloud, Digest: sha256.Sum256(encoded)}
}

func (p *pass) phase() report.Phase {
	switch {
	case p.deleting():
		return report.Removing
	case p.id == "":
		return report.Creating
	case p.served():
		return report.Served
	default:
		return report.Existing
	}
}

func (p *pass) setConditions(why *cause.Cause) {
	status := &p.server.Status
	if status.InstanceID == nil {
		// Stock writes ERROR for any refused create, and then never tries again.
		status.InstanceState = nil
	}
	report.SetPaused(p.server, report.NotPaused)
	report.SetAccess(p.server, why)
	// A server that is gone cannot come back during an outage.
	gone := ptr.Deref(status.InstanceState, "") == cloud.StateDeleted
	switch phase := p.phase(); {
	case !why.Inconclusive() || phase == report.Creating || phase == report.Removing:
	case (phase == report.Existing || gone) && p.hasVerdict():
		return
	case phase == report.Served:
		report.Doubt(p.server, why)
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

// keepStockSafe gives status the two fields without which stock panics or provisions during a deletion.
func keepStockSafe(server *infrav1alpha1.OpenStackServer) {
	status := &server.Status
	status.Resolved, status.Resources = cmp.Or(status.Resolved, &infrav1alpha1.ResolvedServerSpec{}), cmp.Or(status.Resources, &infrav1alpha1.ServerResources{})
}

func (p *pass) writeStatus(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.stored.Status, p.server.Status) {
		return nil
	}
	return p.writer.UpdateStatus(ctx, p.server)
}
