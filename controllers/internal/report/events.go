package report

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	// repeatAfter keeps two causes that alternate from filling the Event log.
	repeatAfter = 10 * time.Minute
	// An outage hits every machine at once. Its first few Events in a namespace tell the story.
	outageBurst = 10
	outageEvery = 10 * time.Second
)

// Announcer turns changes of cause into Events.
type Announcer struct {
	recorder record.EventRecorder
	mu       sync.Mutex
	outages  *cache.Expiring
}

// NewAnnouncer returns an Announcer that writes to recorder.
func NewAnnouncer(recorder record.EventRecorder) *Announcer {
	return &Announcer{recorder: recorder, outages: cache.NewExpiring()}
}

// Told is what has been announced for one object since it last recovered. The zero value is ready.
type Told struct {
	warned map[string]time.Time
	// deleting is set once the object's deletion has been seen.
	deleting bool
	// muted is set while the only problem is an outage that was not announced.
	muted bool
}

// Deleting returns before, except the first time: a deletion ends a problem without mending it.
func (t *Told) Deleting(before *cause.Cause) *cause.Cause {
	if t.deleting {
		return before
	}
	t.deleting = true
	return nil
}

// Change emits one Warning for a new problem and one Normal for recovery.
// before is the problem that was stored, and now what holds the object up, if anything.
func (a *Announcer) Change(ctx context.Context, on client.Object, told *Told, before, now *cause.Cause) {
	if now == nil || now.Entry().Kind == cause.Progress {
		if before != nil && !told.muted {
			ctrl.LoggerFrom(ctx).Info("Recovered", "reason", before.Reason)
			a.recorder.Event(on, corev1.EventTypeNormal, api.RecoveredEvent, fmt.Sprintf("%s no longer applies.", before.Reason))
		}
		*told = Told{deleting: told.deleting}
		return
	}
	if before != nil && before.Reason == now.Reason || time.Since(told.warned[now.Reason]) < repeatAfter {
		return
	}
	if now.Blind() && !a.mayReportOutage(on.GetNamespace()) {
		told.muted = told.muted || before == nil
		return
	}
	if told.warned == nil {
		told.warned = map[string]time.Time{}
	}
	told.warned[now.Reason], told.muted = time.Now(), false
	ctrl.LoggerFrom(ctx).Info("Held up", "reason", now.Reason, "message", now.EventText())
	a.recorder.Event(on, corev1.EventTypeWarning, now.Reason, now.EventText())
}

func (a *Announcer) mayReportOutage(namespace string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter := rate.NewLimiter(rate.Every(outageEvery), outageBurst)
	if known, found := a.outages.Get(namespace); found {
		limiter = known.(*rate.Limiter)
	}
	a.outages.Set(namespace, limiter, outageBurst*outageEvery)
	return limiter.Allow()
}

// Warn emits a Warning that is no change of cause, such as LeftBehind.
func (a *Announcer) Warn(on client.Object, reason, format string, args ...any) {
	a.recorder.Event(on, corev1.EventTypeWarning, reason, cause.Truncate(fmt.Sprintf(format, args...), api.MaxMessageBytes))
}

// Note emits a Normal Event.
func (a *Announcer) Note(on client.Object, reason, format string, args ...any) {
	a.recorder.Eventf(on, corev1.EventTypeNormal, reason, format, args...)
}
