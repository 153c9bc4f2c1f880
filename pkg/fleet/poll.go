package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// margin covers whole-second times, slow commits and clocks that differ among Nova's hosts.
	margin = 10 * time.Second
	// recentChange is how long after its last change a busy server must still be in every list of changes.
	// One that is deleted before it is scheduled is never listed as deleted: it just drops out.
	recentChange = 2 * time.Minute
	// A full list of up to this many servers costs no more than a list of changes.
	smallList = 100
	// Longer full lists are spread so that they add one page in this many polls.
	pollsPerFullPage = 4
	// One duplicate is enough to wake its object, which then looks for itself.
	duplicatesPerOwner = 3
)

// listing is what a watcher has learnt about its lists.
type listing struct {
	// coveredUntil is when the last list that succeeded was asked for.
	coveredUntil, lastFull time.Time
	// rewindTo, if set, is an earlier time that the next list must cover.
	rewindTo            time.Time
	fullPages, fullSize int
	// crowded is set once the project has shown many servers that are not watched.
	crowded bool
	// pageAsked is when the page that is awaited was asked for.
	pageAsked time.Time
	// These are of the last list of changes and of the last full list.
	slowestPage, slowestFullPage time.Duration
}

// poll is one list of servers.
type poll struct {
	member   *member
	filter   cloud.ServerFilter
	asked    time.Time
	sequence uint64
	// unseen holds the IDs of the watched servers that no page has had.
	unseen map[string]bool
	// room has, for the token of each, how many more servers with that token are kept.
	room map[string]int
	// canNarrow is set if a prefix of the name would leave out foreign servers.
	canNarrow bool

	servers              []cloud.Server
	pages, size, foreign int
	slowestPage          time.Duration
}

// pollServers returns false if another list should follow without a pause: with other credentials, or a narrower one.
func (w *watcher) pollServers(ctx context.Context, m *member) bool {
	p := w.beginPoll(m)
	err := w.awaitLogin(ctx, m)
	if err == nil {
		err = m.connection.EachServerPage(ctx, p.filter, func(page []cloud.Server) bool {
			w.fleet.mu.Lock()
			defer w.fleet.mu.Unlock()
			p.slowestPage, w.listing.pageAsked = max(p.slowestPage, time.Since(w.listing.pageAsked)), time.Now()
			return p.add(page)
		})
	}
	if ctx.Err() != nil {
		return true
	}

	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	w.listing.crowded = w.listing.crowded || p.foreign > smallList
	if p.abandoned() {
		return false
	}
	if err == nil {
		w.apply(p)
	}
	w.noteOutcome(ctx, m, err)
	if err == nil {
		w.recheckCredentials()
	}
	for _, m := range w.members {
		m.startup.expire(w.fleet.options.Interval)
	}
	return !ofCredentials(err)
}

func (w *watcher) beginPoll(m *member) *poll {
	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	if rewind := w.listing.rewindTo; !rewind.IsZero() && rewind.Before(w.listing.coveredUntil) {
		w.listing.coveredUntil = rewind
	}
	w.listing.rewindTo = time.Time{}
	p := &poll{
		member: m, filter: w.nextFilter(m.connection.Now(cause.Nova)), asked: time.Now(), sequence: w.nextSequence(),
		unseen: make(map[string]bool, len(w.entries)), room: map[string]int{}, canNarrow: !w.listing.crowded && w.commonPrefix() != "",
	}
	for _, e := range w.entries {
		p.unseen[e.id] = true
		if e.owner != "" {
			p.room[e.owner] = duplicatesPerOwner
		}
	}
	return p
}

// awaitLogin gives up soon, so that the other credentials get their turn. The login goes on.
func (w *watcher) awaitLogin(ctx context.Context, m *member) error {
	limit := w.slowAfter / failuresToReport
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := m.connection.Client(ctx, cause.Nova)
	if errors.Is(err, context.DeadlineExceeded) {
		return cloud.Slow(cause.Keystone, w.slowAfter)
	}
	return err
}

// add reports whether the next page is wanted.
func (p *poll) add(page []cloud.Server) bool {
	p.pages++
	for _, server := range page {
		room, ours := p.room[server.Stamp.Owner]
		switch {
		case p.unseen[server.ID]:
			p.servers = append(p.servers, server)
		case !ours && !server.Deleted():
			p.foreign++
		case room > 0 && mayBeDuplicate(&server):
			p.servers, p.room[server.Stamp.Owner] = append(p.servers, server), room-1
		}
		delete(p.unseen, server.ID)
	}
	p.size += len(page)
	return len(p.unseen) > 0 && !p.abandoned()
}

func mayBeDuplicate(server *cloud.Server) bool {
	return server.Stamp.Owner != "" && !server.Deleted() && server.TaskState != "deleting"
}

func (p *poll) abandoned() bool { return p.canNarrow && p.foreign > smallList && len(p.unseen) > 0 }

// shouldHold reports whether the server's absence from the list is worth a GET.
func (p *poll) shouldHold(e *entry, interval time.Duration) bool {
	if p.filter.ChangedSince.IsZero() {
		return true
	}
	// A server that queues on its host claims to have just changed, yet no list of changes has it.
	mayQueue := !e.deleting && p.asked.Sub(e.seenAt) < interval
	return e.busy() && e.server.Updated.After(p.filter.ChangedSince) && !mayQueue
}

// nextFilter asks for everything now and then, because a lost port or a new floating IP is no change to Nova.
func (w *watcher) nextFilter(now time.Time) cloud.ServerFilter {
	var filter cloud.ServerFilter
	if w.listing.crowded {
		filter.NamePrefix = w.commonPrefix()
	}
	every := w.fleet.options.Interval
	if max(w.listing.fullSize, len(w.entries)) > smallList || w.deleting() {
		every *= time.Duration(pollsPerFullPage * max(w.listing.fullPages, 1))
	}
	if time.Since(w.listing.lastFull) >= every {
		return filter
	}
	since := now.Add(-time.Since(w.listing.coveredUntil))
	for _, e := range w.entries {
		if e.busy() && e.server.Updated.Before(since) && now.Sub(e.server.Updated) < recentChange {
			since = e.server.Updated
		}
	}
	filter.ChangedSince = since.Add(-margin).Truncate(time.Second)
	return filter
}

// deleting makes a list of changes the cheaper kind: it shows DELETED, where a full list leaves a gap for a GET.
func (w *watcher) deleting() bool {
	for _, e := range w.entries {
		if e.deleting && e.live() {
			return true
		}
	}
	return false
}

func (w *watcher) commonPrefix() string {
	var prefix []rune
	first := true
	for _, e := range w.entries {
		if e.server == nil {
			continue
		}
		name := []rune(e.server.Name)
		if first {
			prefix, first = name, false
		}
		same := 0
		for same < min(len(prefix), len(name)) && prefix[same] == name[same] {
			same++
		}
		prefix = prefix[:same]
	}
	return string(prefix)
}

func (w *watcher) apply(p *poll) {
	servers, filter, sequence := p.servers, p.filter, p.sequence
	byID, liveByOwner := make(map[string]*cloud.Server, len(servers)), map[string][]string{}
	for i := range servers {
		server := &servers[i]
		byID[server.ID] = server
		if mayBeDuplicate(server) {
			liveByOwner[server.Stamp.Owner] = append(liveByOwner[server.Stamp.Owner], server.ID)
		}
	}
	for key, e := range w.entries {
		changed := false
		switch server := byID[e.id]; {
		case server != nil && e.member == p.member:
			changed = e.listed(*server, sequence)
		case server != nil:
			changed = e.hinted(*server, sequence)
		case p.unseen[e.id] && e.server != nil && p.shouldHold(e, w.fleet.options.Interval):
			changed = e.unlisted(sequence)
		}
		if byID[e.id] != nil && w.cells.listed(e.id, sequence) {
			changed = true
		}
		for _, id := range liveByOwner[e.owner] {
			if id != e.id {
				e.duplicate, changed = true, true
			}
		}
		if changed {
			w.fleet.wake(key)
		}
	}
	w.listing.coveredUntil = p.asked
	if filter.ChangedSince.IsZero() {
		w.listing.lastFull, w.listing.fullPages, w.listing.fullSize, w.listing.slowestFullPage = p.asked, p.pages, p.size, p.slowestPage
	} else {
		w.listing.slowestPage = p.slowestPage
	}
}
