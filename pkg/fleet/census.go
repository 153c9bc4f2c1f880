package fleet

import (
	"context"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// A few unknown servers are fetched one by one. More than this means a restart, which one list serves better.
	getsBeforeCensus = 3
	// Servers beyond this many pages are fetched one by one.
	maxCensusPages = 50
)

// census is one list of the whole project, kept briefly for objects that have yet to ask about their server.
type census struct {
	servers map[string]*cloud.Server
	asked   time.Time
	ticket  uint64
	gets    int
}

func (c *census) expire(after time.Duration) {
	if time.Since(c.asked) >= 2*after {
		*c = census{}
	}
}

func (w *watcher) wantsCensus() bool {
	w.census.gets++
	return w.census.gets > getsBeforeCensus && w.census.servers == nil
}

func (w *watcher) takeCensus(ctx context.Context) error {
	_, err, _ := w.censuses.Do("", func() (any, error) {
		w.fleet.mu.Lock()
		taken := w.census.servers != nil
		fresh := census{servers: map[string]*cloud.Server{}, asked: time.Now(), ticket: w.nextTicket()}
		w.fleet.mu.Unlock()
		if taken {
			return nil, nil
		}
		pages := 0
		err := w.connection.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
			for i := range page {
				fresh.servers[page[i].ID] = &page[i]
			}
			pages++
			return pages < maxCensusPages
		})
		w.fleet.mu.Lock()
		defer w.fleet.mu.Unlock()
		if err == nil {
			w.census, w.listing.fullSize, w.listing.fullPages = fresh, len(fresh.servers), pages
		}
		w.noteOutcome(ctx, err)
		w.reschedule()
		return nil, err
	})
	return err
}

// fillFromCensus also winds the list of changes back to the census, since polls in between passed this server by.
func (w *watcher) fillFromCensus(e *entry) {
	server := w.census.servers[e.id]
	if server == nil {
		return
	}
	e.listed(*server, w.census.ticket)
	w.listing.rewindTo = w.census.asked
	if e.busy() {
		w.reschedule()
	}
}
