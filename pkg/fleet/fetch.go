package fleet

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// FetchError is the failure of a request about one server. Any other error of Fleet.Server has cost no request.
type FetchError struct{ error }

// Unwrap returns the failure itself.
func (e FetchError) Unwrap() error { return e.error }

// fetch asks about one server, with its machine's own credentials.
func (w *watcher) fetch(ctx context.Context, e *entry) (*cloud.Server, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.fleet.mu.Lock()
	sequence, wasStale := w.nextSequence(), e.stale
	e.stale, e.cancelFetch = false, cancel
	w.fleet.mu.Unlock()

	asked := time.Now()
	server, err := w.get(ctx, e)

	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	defer w.reschedule()
	e.cancelFetch, e.askedAt, w.answerTime = nil, time.Now(), time.Since(asked)
	if err == nil {
		e.member.usedAt = e.askedAt
		e.record(server, sequence)
		return server, nil
	}
	e.stale = e.stale || wasStale
	switch {
	case w.cells.down.Has(e.id):
		return nil, cellIsDown()
	case cause.HasStatus(err, http.StatusInternalServerError):
		w.suspectCells(e.member.connection)
	case errors.Is(err, errNoSlot):
		err = cmp.Or[error](w.failure(e.member), cloud.Slow(cause.Nova, w.slowAfter))
	case ofCredentials(err) && e.member.outage.failures == 0:
		// A list with these credentials follows, whose failure reaches their other machines.
		e.member.outage.add(err, w.fleet.options)
	}
	return nil, FetchError{err}
}

var errNoSlot = errors.New("too many requests about servers hang")

func (w *watcher) get(ctx context.Context, e *entry) (*cloud.Server, error) {
	if err := w.takeSlot(ctx); err != nil {
		return nil, err
	}
	defer func() { <-w.slots }()
	late := time.AfterFunc(w.fleet.options.BusyInterval, func() {
		w.fleet.mu.Lock()
		defer w.fleet.mu.Unlock()
		w.suspectCells(e.member.connection)
	})
	defer late.Stop()
	return e.member.connection.Server(ctx, e.id)
}

// takeSlot gives up once all who hold one have hung for long. Else the waiting reconciles would keep the project's others out.
func (w *watcher) takeSlot(ctx context.Context) error {
	select {
	case w.slots <- struct{}{}:
	default:
		select {
		case w.slots <- struct{}{}:
		case <-time.After(time.Until(w.slotTakenAt.Load().Add(w.slowAfter))):
			return errNoSlot
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	w.slotTakenAt.Store(ptr.To(time.Now()))
	return nil
}
