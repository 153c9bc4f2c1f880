package fleet

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// A changing server is fetched by ID once its list is late by this many busy intervals, and by this many of Nova's other answers.
const intervalsBeforeGet, answersBeforeGet = 5, 4

// The pause between lists is at least this part of the time for which something has been changing.
const pausesInAge = 60

// watcher polls one project in one region, for all its credentials. Fleet.mu guards its fields.
type watcher struct {
	fleet           *Fleet
	project, region string
	slowAfter       time.Duration
	stop            context.CancelFunc
	nudge           chan struct{}
	// slots keeps GETs, which may hang, to half of the requests that the project may have in flight.
	slots       chan struct{}
	slotTakenAt atomic.Pointer[time.Time]

	members  map[*cloud.Connection]*member
	entries  map[Key]*entry
	volumes  map[Key]awaitedVolumes
	sequence uint64
	listing  listing
	cells    cells
	// outage is one that no credentials would get past.
	outage      outage
	lastSuccess time.Time
	// answerTime is how long the latest create or GET took.
	answerTime time.Duration

	serverPolls, volumePolls polls
}

// polls paces one kind of list from its end, so that a slow cloud gets pauses too.
type polls struct {
	running bool
	ended   time.Time
	took    time.Duration
}

func startWatcher(f *Fleet, connection *cloud.Connection) *watcher {
	ctx, stop := context.WithCancel(f.lifetime)
	now := time.Now()
	w := &watcher{
		fleet: f, project: connection.ProjectID, region: connection.Region, slowAfter: connection.SlowAfter(),
		stop: stop, nudge: make(chan struct{}, 1), slots: make(chan struct{}, max(connection.Concurrency()/2, 1)),
		members: map[*cloud.Connection]*member{}, entries: map[Key]*entry{}, volumes: map[Key]awaitedVolumes{},
		listing: listing{coveredUntil: now, lastFull: now}, serverPolls: polls{ended: now}, volumePolls: polls{ended: now},
	}
	w.slotTakenAt.Store(&now)
	go w.run(ctx)
	return w
}

func (w *watcher) nextSequence() uint64 {
	w.sequence++
	return w.sequence
}

// reschedule has the next poll's time worked out again.
func (w *watcher) reschedule() {
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}

// run makes no request itself, so a list that hangs holds up nothing else.
func (w *watcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.fleet.mu.Lock()
		idle := min(w.scheduleServers(ctx), w.scheduleVolumes(ctx), w.scheduleCells(ctx), w.followByID(), w.reportSlowList())
		w.fleet.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-w.nudge:
		case <-time.After(idle):
		}
	}
}

// start runs a poll. One that returns false has told nothing, and does not count.
func (w *watcher) start(kind *polls, poll func() bool) {
	kind.running = true
	go func() {
		began := time.Now()
		counts := poll()
		w.fleet.mu.Lock()
		defer w.fleet.mu.Unlock()
		if kind.running = false; counts {
			kind.ended, kind.took = time.Now(), time.Since(began)
		}
		w.reschedule()
	}()
}

// pause follows a poll, for something that has been changing since the given time. It grows for slow builds and slow lists.
func (w *watcher) pause(kind polls, since time.Time) time.Duration {
	options := w.fleet.options
	return min(max(options.BusyInterval, kind.ended.Sub(since)/pausesInAge, kind.took), options.Interval)
}

// scheduleServers starts the next list if it is due. Like run's other steps, it returns how long it can wait.
func (w *watcher) scheduleServers(ctx context.Context) time.Duration {
	m, at := w.nextList()
	if w.serverPolls.running || m == nil {
		return w.fleet.options.Interval
	}
	if time.Until(at) > 0 {
		return time.Until(at)
	}
	w.listing.pageAsked = time.Now()
	w.start(&w.serverPolls, func() bool { return w.pollServers(ctx, m) })
	return w.fleet.options.Interval
}

// nextList uses the credentials of the latest change, which then need no GET to learn its end. At rest they take turns.
func (w *watcher) nextList() (m *member, at time.Time) {
	var latest *entry
	var retried *member
	for _, e := range w.entries {
		switch {
		case e.member.outage.failures > 0:
			if retried == nil || e.member.outage.retryAt.Before(retried.outage.retryAt) {
				retried = e.member
			}
		case e.busy() && (latest == nil || e.busySince.After(latest.busySince)):
			latest = e
		case m == nil || e.member.usedAt.Before(m.usedAt):
			m = e.member
		}
	}
	at = w.serverPolls.ended.Add(w.fleet.options.Interval)
	if latest != nil {
		m, at = latest.member, w.serverPolls.ended.Add(w.pause(w.serverPolls, latest.busySince))
	}
	if w.outage.failures > 0 {
		at = w.outage.retryAt
	}
	if retried != nil && (m == nil || retried.outage.retryAt.Before(at)) {
		return retried, retried.outage.retryAt
	}
	return m, at
}

// followByID has each changing server fetched that the lists, being slow or failing, have not covered in time.
func (w *watcher) followByID() time.Duration {
	options := w.fleet.options
	// Where all of Nova is slow, GETs would be no quicker, and would slow it further.
	idle, patience := options.Interval, max(intervalsBeforeGet*options.BusyInterval, min(answersBeforeGet*w.answerTime, 2*options.Interval))
	for key, e := range w.entries {
		if !e.busy() || e.stale || e.cancelFetch != nil {
			continue
		}
		seen := w.lastAsked(e)
		if left := time.Until(seen.Add(w.pause(polls{ended: seen}, e.busySince) + patience)); left > 0 {
			idle = min(idle, left)
		} else {
			e.stale = true
			w.fleet.wake(key)
		}
	}
	return idle
}

// lastAsked is when a GET last asked about the server, or a list last covered it.
func (w *watcher) lastAsked(e *entry) time.Time {
	if e.known && w.lastSuccess.After(e.askedAt) {
		return w.lastSuccess
	}
	return e.askedAt
}

// reportSlowList is silent about lists that are as slow as before, or every list would write to every machine.
func (w *watcher) reportSlowList() time.Duration {
	if !w.serverPolls.running || w.outage.reported != nil {
		return w.fleet.options.Interval
	}
	limit := max(w.slowAfter, 2*w.listing.slowestFullPage, 2*w.listing.slowestPage)
	if left := time.Until(w.listing.pageAsked.Add(limit)); left > 0 {
		return left
	}
	w.outage.reported = cloud.Slow(cause.Nova, w.slowAfter)
	for key := range w.entries {
		w.fleet.wake(key)
	}
	return w.fleet.options.Interval
}
