package report

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/monitoring"
)

const (
	// repeatAfter keeps two causes that alternate from filling the Event log.
	repeatAfter = 10 * time.Minute
	// An outage hits every machine at once. Its first few Events in a namespace tell the story.
	outageBurst = 10
	outageEvery = 10 * time.Second
)

// EventRecorder turns changes of cause into Events.
type EventRecorder struct {
	recorder record.EventRecorder
	mu       sync.Mutex
	outages  *cache.Expiring
}

// NewEventRecorder returns an EventRecorder that writes to recorder.
func NewEventRecorder(recorder record.EventRecorder) *EventRecorder {
	return &EventRecorder{recorder: recorder, outages: cache.NewExpiring()}
}

// EventState is what has been announced for one object since it last recovered. The zero value is ready.
type EventState struct {
	warned map[string]time.Time
	// deleting is set once the object's deletion has been seen.
	deleting bool
	// muted is set while the only problem is an outage that was not announced.
	muted bool
}

// Change emits one Warning for a new problem and one Normal for recovery.
// before is the problem that was stored, and now what holds the object up, if anything.
func (r *EventRecorder) Change(on client.Object, deleting bool, state *EventState, before, now *cause.Cause) {
	if deleting && !state.deleting {
		// A deletion ends a problem without mending it.
		state.deleting, before = true, nil
	}
	if now == nil || now.IsWait() {
		if before != nil && !state.muted {
			r.recorder.Event(on, corev1.EventTypeNormal, api.RecoveredEvent, fmt.Sprintf("%s no longer applies.", before.Reason))
		}
		*state = EventState{deleting: state.deleting}
		return
	}
	if before != nil && before.Reason == now.Reason || time.Since(state.warned[now.Reason]) < repeatAfter {
		return
	}
	if now.Inconclusive() && !r.mayReportOutage(on.GetNamespace()) {
		state.muted = state.muted || before == nil
		return
	}
	if state.warned == nil {
		state.warned = map[string]time.Time{}
	}
	state.warned[now.Reason], state.muted = time.Now(), false
	r.recorder.Event(on, corev1.EventTypeWarning, now.Reason, now.EventText())
}

// headline is the one reason that sums up an object's conditions.
func headline(object Object) string {
	if shown := Shown(object); shown != nil {
		return shown.Reason
	}
	if IsTrue(object, causeCondition(object)) {
		return string(api.ReadyCondition)
	}
	return conditions.GetReason(object, causeCondition(object))
}

// LogChange writes the one line about a new cause, or about readiness. why has the details, and may be nil.
func LogChange(ctx context.Context, before, after Object, why *cause.Cause, keysAndValues ...any) {
	LogHeadline(ctrl.LoggerFrom(ctx).WithValues(keysAndValues...), headline(before), headline(after), why)
}

// LogHeadline is LogChange for a condition of any type.
func LogHeadline(log logr.Logger, was, is string, why *cause.Cause) {
	log = log.WithValues("reason", is, "before", was)
	if why != nil {
		log = log.WithValues("message", why.EventText())
	}
	if was != is {
		log.Info("Cause changed")
	}
}

func (r *EventRecorder) mayReportOutage(namespace string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	limiter := rate.NewLimiter(rate.Every(outageEvery), outageBurst)
	if known, found := r.outages.Get(namespace); found {
		limiter = known.(*rate.Limiter)
	}
	r.outages.Set(namespace, limiter, outageBurst*outageEvery)
	return limiter.Allow()
}

// Warn emits and logs a Warning that is no change of cause, such as LeftBehind, which it also counts.
func (r *EventRecorder) Warn(ctx context.Context, on client.Object, reason, format string, args ...any) {
	message := strings.TrimSpace(fmt.Sprintf(format, args...))
	ctrl.LoggerFrom(ctx).Info("Warning", "reason", reason, "message", message)
	if reason == api.LeftBehindEvent {
		monitoring.CountLeftBehind(on)
	}
	r.recorder.Event(on, corev1.EventTypeWarning, reason, cause.Truncate(message, api.MaxMessageBytes))
}

// Note emits a Normal Event.
func (r *EventRecorder) Note(on client.Object, reason, format string, args ...any) {
	r.recorder.Eventf(on, corev1.EventTypeNormal, reason, format, args...)
}
