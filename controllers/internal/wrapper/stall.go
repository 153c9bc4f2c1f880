package wrapper

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// A whole reconcile costs a dozen requests. So a stalled object repeats only the one that stopped it, and of
// many that were told the same, one does that for all. Any change that a watch sees brings a whole reconcile.

const (
	// probesPerReconcile bounds the time in which a way round the obstacle, made by hand, goes unseen.
	probesPerReconcile = 9
	// WholeReconcileEvery is how long a cluster that serves may go without one, once it is woken.
	WholeReconcileEvery = 5 * time.Minute
)

// Probe makes one request, and reports whether the obstacle is still there. It is given the wrapper of a later reconcile.
type Probe func(context.Context, *Wrapper) (stillThere bool)

// stall is how the last whole reconcile ended, if that was in a problem.
type stall struct {
	cause      *cause.Cause
	connection *cloud.Connection
	at         time.Time
	// probe is nil if no single request tells.
	probe  Probe
	probes int
}

// stillStalled returns the last cause if that can stand without a whole reconcile.
func (w *Wrapper) stillStalled(ctx context.Context) *cause.Cause {
	last, shown := w.memory.stall, report.Shown(w.Object)
	if last == nil || last.connection != w.Cloud || shown == nil || shown.Message != last.cause.Message {
		return nil
	}
	if report.IsTrue(w.Object, api.ReadyCondition) && w.Clock.Since(last.at) >= WholeReconcileEvery {
		return nil
	}
	// A deletion has deadlines, which no queue may hold up.
	if _, waiting := w.Turns.GroupOf(w.Key); waiting && !w.Deleting() {
		return last.cause
	}
	if last.probe == nil || last.probes == probesPerReconcile || len(w.Record.Creates.Unconfirmed) > 0 {
		return nil
	}
	last.probes++
	if last.probe(ctx, w) {
		return last.cause
	}
	if w.Last.Err == nil {
		w.Turns.Succeeded(w.Key, w.Clock.Now())
	}
	w.Requests = Requests{}
	return nil
}

// noteStall follows a whole reconcile.
func (w *Wrapper) noteStall(why *cause.Cause) {
	before := w.memory.stall
	w.memory.stall = nil
	if why == nil || why.IsWait() || w.Interrupted() {
		return
	}
	probe := w.Probe
	if probe == nil {
		probe = w.repeatLast(why, before != nil && before.cause.Message == why.Message)
	}
	w.memory.stall = &stall{cause: why, connection: w.Cloud, at: w.Clock.Now(), probe: probe}
}

// repeatLast returns nil unless upstream's last request is what the cause tells of, and is safe to repeat.
// A deletion or an update is not: the ownership rule needs fresh evidence.
func (w *Wrapper) repeatLast(why *cause.Cause, recurs bool) Probe {
	last := w.Last
	quoted := last.Err != nil && strings.Contains(why.Message, cause.Of(last.Err).Text())
	// Another refusal may come of an outdated look-up, as when the thing exists by now.
	lasting := recurs || why.Reason == api.QuotaExceededReason
	refusedCreate := last.Method == http.MethodPost && quoted && lasting && !cause.MayStillLand(last.Err)
	failedRead := last.Method == http.MethodGet && (quoted || w.lookupFailed)
	if !refusedCreate && !failedRead {
		return nil
	}
	return func(ctx context.Context, later *Wrapper) bool { return later.repeat(ctx, last) }
}

// repeat reports whether the outcome is the same. What a create makes is stamped as ever, and upstream then finds it.
func (w *Wrapper) repeat(ctx context.Context, before Exchange) (same bool) {
	client, err := w.ServiceClient(ctx, before.service)
	if err != nil {
		return false
	}
	options := &gophercloud.RequestOpts{}
	if before.body != nil {
		options.JSONBody = before.body
	}
	// The outcome is in Last, and gophercloud closes the body.
	_, _ = client.Request(ctx, before.Method, before.url, options) //nolint:bodyclose // See above.
	if made := w.Last.Made; made.ID != "" {
		w.kind.MadeWithoutUpstream(ctx, made)
	}
	switch now := w.Last; {
	case now.Err != nil && before.Err != nil:
		return cause.Of(now.Err).Message == cause.Of(before.Err).Message
	default:
		return now.Err == nil && before.Err == nil && now.found == before.found
	}
}

// EndTurn implements reconcile.Subject.
func (w *Wrapper) EndTurn(why *cause.Cause) (queued bool) {
	switch {
	case why == nil, why.IsWait():
		w.Turns.Succeeded(w.Key, w.Clock.Now())
	case w.Cloud != nil && why.Entry().Shared:
		group := pace.RetryGroup(w.Cloud.Route(), why, MaxBackoff(w.Environment))
		// A try may be a whole reconcile, so even two take turns.
		group.AllUpTo = 1
		return w.Turns.Retry(w.Key, group, w.Clock.Now())
	default:
		w.Turns.Leave(w.Key)
	}
	return false
}
