package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// A few unknown servers are fetched one by one. More than this means a restart, which one list serves better.
	getsBeforeList = 3
	// Servers that the list has not shown within these limits are fetched one by one after all.
	maxStartupPages = 50
	maxStartupTime  = 20 * time.Second
)

// startupList is one list of the whole project, kept briefly for objects that have yet to ask about their server.
type startupList struct {
	servers  map[string]*cloud.Server
	asked    time.Time
	sequence uint64
	gets     int
}

func (l *startupList) expire(interval time.Duration) {
	if time.Since(l.asked) >= 2*interval {
		*l = startupList{}
	}
}

func (l *startupList) wanted() bool {
	l.gets++
	return l.gets > getsBeforeList && l.servers == nil
}

// listAtStartup is made once for all who ask at the same time. Without it they only make more requests.
func (w *watcher) listAtStartup(ctx context.Context, m *member) {
	_, _, _ = m.startups.Do("", func() (any, error) {
		w.fleet.mu.Lock()
		taken := m.startup.servers != nil
		fresh := startupList{servers: map[string]*cloud.Server{}, sequence: w.nextSequence(), asked: time.Now()}
		w.fleet.mu.Unlock()
		if taken {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(ctx, maxStartupTime)
		defer cancel()
		pages := 0
		err := m.connection.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
			for i := range page {
				fresh.servers[page[i].ID] = &page[i]
			}
			pages++
			return pages < maxStartupPages
		})
		w.fleet.mu.Lock()
		defer w.fleet.mu.Unlock()
		m.startup = fresh
		w.listing.fullSize, w.listing.fullPages = max(w.listing.fullSize, len(fresh.servers)), max(w.listing.fullPages, pages)
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			w.noteOutcome(ctx, m, err)
		}
		w.reschedule()
		return nil, nil
	})
}

// fillFromStartup also winds the list of changes back, since polls in between passed this server by.
func (w *watcher) fillFromStartup(e *entry) {
	list := &e.member.startup
	server := list.servers[e.id]
	if server == nil {
		return
	}
	e.listed(*server, list.sequence)
	if w.listing.rewindTo.IsZero() || list.asked.Before(w.listing.rewindTo) {
		w.listing.rewindTo = list.asked
	}
	if e.busy() {
		w.reschedule()
	}
}
