// Package fleet watches all servers of a project with one request, and wakes
// only the objects whose server changed.
package fleet

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/cloud"
)

// Key names the object that a server belongs to.
type Key = types.NamespacedName

// Options sets how often Nova is asked.
type Options struct {
	// Interval applies at rest, and BusyInterval while a server or volume is changing.
	Interval, BusyInterval time.Duration
}

// Fleet runs one watcher for each connection that has something to watch. Only
// reconciles start watchers, so only the leader has any.
type Fleet struct {
	lifetime context.Context
	options  Options
	wake     func(Key)

	// mu guards the watchers' state too. It is never held during a request.
	mu        sync.Mutex
	watchers  map[*cloud.Connection]*watcher
	watcherOf map[Key]*watcher
}

// New returns a Fleet whose watchers end with ctx. wake must not block.
func New(ctx context.Context, options Options, wake func(Key)) *Fleet {
	return &Fleet{lifetime: ctx, options: options, wake: wake, watchers: map[*cloud.Connection]*watcher{}, watcherOf: map[Key]*watcher{}}
}

// Target is a server to watch.
type Target struct {
	Key        Key
	Connection *cloud.Connection
	ID         string
	// Owner is the token by which a twin of the server is known.
	Owner string
	// Deleting is set for a server that is to go.
	Deleting bool
}

// Server returns the server's latest state, mostly without a request, and keeps
// watching it. It is nil if Nova says that there is no such server. Callers must not change it.
func (f *Fleet) Server(ctx context.Context, target Target) (*cloud.Server, error) {
	f.mu.Lock()
	w, e := f.entryFor(target)
	census := !e.known && w.failure == nil && w.wantsCensus()
	f.mu.Unlock()
	if census {
		if err := w.takeCensus(ctx); err != nil {
			return nil, err
		}
	}

	f.mu.Lock()
	if !e.known {
		w.fillFromCensus(e)
	}
	server, failure, current, busy := e.server, w.failure, e.known && !e.stale, e.busy() || target.Deleting
	ticket := w.nextTicket()
	f.mu.Unlock()
	switch {
	case failure != nil && !busy:
		return nil, failure
	case failure == nil && current:
		return server, nil
	}

	// Also while lists fail: a build or deletion must be able to finish without them.
	server, err := target.Connection.Server(ctx, target.ID)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	e.record(server, ticket)
	w.reschedule()
	return server, nil
}

// Created starts to watch a server that was asked for at the given time on Nova's clock.
func (f *Fleet) Created(target Target, name string, asked time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w, e := f.entryFor(target)
	e.record(&cloud.Server{ID: target.ID, Name: name, Status: cloud.StateBuild, Created: asked, Updated: asked}, w.nextTicket())
	w.reschedule()
}

// Deleting says that the key's server is about to go, so that it is watched closely.
func (f *Fleet) Deleting(key Key) {
	f.withEntry(key, func(w *watcher, e *entry) {
		e.deleting, e.busySince = true, time.Now()
		w.reschedule()
	})
}

// Refresh has the key's server read again. Nova does not count a new floating IP as a change.
func (f *Fleet) Refresh(key Key) {
	f.withEntry(key, func(_ *watcher, e *entry) {
		e.stale = true
		f.wake(key)
	})
}

// SawTwin reports whether another server with the key's owner token has been listed since the last call.
func (f *Fleet) SawTwin(key Key) (saw bool) {
	f.withEntry(key, func(_ *watcher, e *entry) { saw, e.twin = e.twin, false })
	return saw
}

// Forget stops watching for a key.
func (f *Fleet) Forget(key Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(key)
}

// Health describes every watcher.
func (f *Fleet) Health() []Health {
	f.mu.Lock()
	defer f.mu.Unlock()
	health := make([]Health, 0, len(f.watchers))
	for connection, w := range f.watchers {
		health = append(health, Health{
			Project: connection.ProjectID, Region: connection.Region,
			Servers: len(w.entries), LastSuccess: w.lastSuccess, Failing: w.failure != nil,
		})
	}
	return health
}

func (f *Fleet) withEntry(key Key, use func(*watcher, *entry)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w := f.watcherOf[key]; w != nil && w.entries[key] != nil {
		use(w, w.entries[key])
	}
}

func (f *Fleet) entryFor(target Target) (*watcher, *entry) {
	w := f.watcherFor(target.Key, target.Connection)
	e := w.entries[target.Key]
	if e == nil || e.id != target.ID {
		e = &entry{id: target.ID}
		w.entries[target.Key] = e
	}
	e.owner = target.Owner
	return w, e
}

// watcherFor moves a key to another watcher when its credentials change.
func (f *Fleet) watcherFor(key Key, connection *cloud.Connection) *watcher {
	if w := f.watcherOf[key]; w != nil && w.connection == connection {
		return w
	}
	f.forget(key)
	w := f.watchers[connection]
	if w == nil {
		w = startWatcher(f, connection)
		f.watchers[connection] = w
	}
	f.watcherOf[key] = w
	w.keys++
	return w
}

func (f *Fleet) forget(key Key) {
	w := f.watcherOf[key]
	if w == nil {
		return
	}
	delete(f.watcherOf, key)
	delete(w.entries, key)
	delete(w.volumes, key)
	if w.keys--; w.keys == 0 {
		w.stop()
		delete(f.watchers, w.connection)
	}
}
