package fleet

import (
	"context"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// margin covers whole-second times, slow commits and clocks that differ among Nova's hosts.
	margin = 10 * time.Second
	// youth is how long after its last change a busy server must still be in every list of changes.
	// One that is deleted before it is scheduled is never listed as deleted: it just drops out.
	youth = 2 * time.Minute
	// A full list of up to this many servers costs no more than a list of changes.
	smallList = 100
	// Longer full lists are spread so that they add one page in this many polls.
	pollsPerFullPage = 4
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
}

func (w *watcher) pollServers(ctx context.Context) {
	w.fleet.mu.Lock()
	if rewind := w.listing.rewindTo; !rewind.IsZero() && rewind.Before(w.listing.coveredUntil) {
		w.listing.coveredUntil = rewind
	}
	w.listing.rewindTo = time.Time{}
	asked, ticket, filter := time.Now(), w.nextTicket(), w.nextFilter()
	w.lastPoll = asked
	full := filter.ChangedSince.IsZero()
	unseen, owners := make(map[string]bool, len(w.entries)), map[string]bool{}
	for _, e := range w.entries {
		unseen[e.id], owners[e.owner] = true, e.owner != ""
	}
	if len(unseen) == 0 {
		w.listing.coveredUntil = asked
		w.fleet.mu.Unlock()
		return
	}
	w.fleet.mu.Unlock()

	var servers []cloud.Server
	pages, strangers := 0, 0
	err := w.connection.EachServerPage(ctx, filter, func(page []cloud.Server) bool {
		pages++
		for _, server := range page {
			if !unseen[server.ID] && !owners[server.Stamp.Owner] && !server.Deleted() {
				strangers++
			}
			delete(unseen, server.ID)
		}
		servers = append(servers, page...)
		return len(unseen) > 0
	})
	if ctx.Err() != nil {
		return
	}

	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	if err == nil {
		w.apply(servers, filter, ticket)
		w.listing.coveredUntil = asked
		w.listing.crowded = w.listing.crowded || strangers > smallList
		if full {
			w.listing.lastFull, w.listing.fullPages, w.listing.fullSize = asked, pages, len(servers)
		}
	}
	w.noteOutcome(ctx, err)
}

// nextFilter asks for everything now and then, because a lost port or a new floating IP is no change to Nova.
func (w *watcher) nextFilter() cloud.ServerFilter {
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
	now := w.connection.Now(cause.Nova)
	since := now.Add(-time.Since(w.listing.coveredUntil))
	for _, e := range w.entries {
		if e.busy() && e.server.Updated.Before(since) && now.Sub(e.server.Updated) < youth {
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

func (w *watcher) apply(servers []cloud.Server, filter cloud.ServerFilter, ticket uint64) {
	byID, liveByOwner := make(map[string]*cloud.Server, len(servers)), map[string][]string{}
	for i := range servers {
		server := &servers[i]
		byID[server.ID] = server
		if server.Stamp.Owner != "" && !server.Deleted() && server.TaskState != "deleting" {
			liveByOwner[server.Stamp.Owner] = append(liveByOwner[server.Stamp.Owner], server.ID)
		}
	}
	for key, e := range w.entries {
		changed := false
		if server := byID[e.id]; server != nil {
			changed = e.listed(*server, ticket)
		} else if e.server != nil && (filter.ChangedSince.IsZero() || e.busy() && e.server.Updated.After(filter.ChangedSince)) {
			changed = e.unlisted(ticket)
		}
		for _, id := range liveByOwner[e.owner] {
			if id != e.id {
				e.twin, changed = true, true
			}
		}
		if changed {
			w.fleet.wake(key)
		}
	}
	w.census.expire(w.fleet.options.Interval)
}
