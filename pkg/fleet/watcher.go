package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// One failed list is no news: reporting it would write to every machine twice.
const failuresToReport = 2

// watcher polls one project in one region. Fleet.mu guards its fields.
type watcher struct {
	fleet      *Fleet
	connection *cloud.Connection
	stop       context.CancelFunc
	nudge      chan struct{}
	censuses   singleflight.Group

	keys    int
	entries map[Key]*entry
	volumes map[Key]awaitedVolumes
	tickets uint64
	census  census
	listing listing

	lastPoll, lastVolumePoll, lastSuccess time.Time
	failures                              int
	failure                               error
}

func startWatcher(f *Fleet, connection *cloud.Connection) *watcher {
	ctx, stop := context.WithCancel(f.lifetime)
	now := time.Now()
	w := &watcher{
		fleet: f, connection: connection, stop: stop, nudge: make(chan struct{}, 1),
		entries: map[Key]*entry{}, volumes: map[Key]awaitedVolumes{},
		listing: listing{coveredUntil: now, lastFull: now}, lastPoll: now, lastVolumePoll: now,
	}
	go w.run(ctx)
	return w
}

func (w *watcher) nextTicket() uint64 {
	w.tickets++
	return w.tickets
}

// reschedule has the next poll's time worked out again.
func (w *watcher) reschedule() {
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}

func (w *watcher) run(ctx context.Context) {
	// A Cinder that hangs must not hold up the servers.
	volumesDone := make(chan struct{}, 1)
	pollingVolumes := false
	for ctx.Err() == nil {
		w.fleet.mu.Lock()
		untilServers, untilVolumes := w.untilServerPoll(), w.untilVolumePoll()
		w.fleet.mu.Unlock()
		if pollingVolumes {
			untilVolumes = w.fleet.options.Interval
		}
		switch {
		case untilVolumes <= 0:
			pollingVolumes = true
			go func() {
				w.pollVolumes(ctx)
				volumesDone <- struct{}{}
			}()
		case untilServers <= 0:
			w.pollServers(ctx)
		default:
			select {
			case <-ctx.Done():
			case <-w.nudge:
			case <-volumesDone:
				pollingVolumes = false
			case <-time.After(min(untilServers, untilVolumes)):
			}
		}
	}
}

// pace is the interval for something that has been changing since the given time. It grows for slow builds.
func (w *watcher) pace(since time.Time) time.Duration {
	options := w.fleet.options
	return min(max(options.BusyInterval, w.lastPoll.Sub(since)/60), options.Interval)
}

func (w *watcher) untilServerPoll() time.Duration {
	options := w.fleet.options
	interval := options.Interval
	if w.failures > 0 {
		return time.Until(w.lastPoll.Add(min(options.BusyInterval<<min(2*w.failures-1, 16), interval)))
	}
	var latest time.Time
	for _, e := range w.entries {
		if e.busy() && e.busySince.After(latest) {
			latest = e.busySince
		}
	}
	if !latest.IsZero() {
		interval = w.pace(latest)
	}
	return time.Until(w.lastPoll.Add(interval))
}

// noteOutcome wakes every server when the ability to see them changes.
func (w *watcher) noteOutcome(ctx context.Context, err error) {
	before := w.failure
	if err == nil {
		w.failures, w.failure, w.lastSuccess = 0, nil, time.Now()
	} else if w.failures++; w.failures >= failuresToReport && (before == nil || cause.Of(before).Reason != cause.Of(err).Reason) {
		w.failure = err
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list servers", "project", w.connection.ProjectID, "region", w.connection.Region)
	}
	if w.failure != before { //nolint:errorlint // The same value, not the same kind.
		for key := range w.entries {
			w.fleet.wake(key)
		}
	}
}
