// Package fleet watches all servers of a project with one request, and wakes
// only the objects whose server changed.
package fleet

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Key names the object that a server belongs to.
type Key = types.NamespacedName

// Options sets how often Nova is asked.
type Options struct {
	// Interval applies at rest, and BusyInterval while a server or volume is changing.
	Interval, BusyInterval time.Duration
}

// Fleet runs one watcher for each project and region that has something to watch. Only
// reconciles start watchers, so only the leader has any.
type Fleet struct {
	lifetime context.Context
	options  Options
	wake     func(Key)

	// mu guards the watchers' state too. It is never held during a request.
	mu           sync.Mutex
	watchers     map[cloud.Route]*watcher
	connectionOf map[Key]*cloud.Connection
}

// New returns a Fleet whose watchers end with ctx. wake must not block.
func New(ctx context.Context, options Options, wake func(Key)) *Fleet {
	return &Fleet{lifetime: ctx, options: options, wake: wake, watchers: map[cloud.Route]*watcher{}, connectionOf: map[Key]*cloud.Connection{}}
}

// Target is a server to watch.
type Target struct {
	Key        Key
	Connection *cloud.Connection
	ID         string
	// Owner is the token by which a duplicate of the server is known.
	Owner string
	// Deleting is set for a server that is to go.
	Deleting bool
	// Changing is set for a server whose machine is not ready. It is fetched by ID while lists fail.
	Changing bool
}

// Server returns the server's latest state, mostly without a request, and keeps
// watching it. It is nil if Nova says that there is no such server. Callers must not change it.
func (f *Fleet) Server(ctx context.Context, target Target) (*cloud.Server, error) {
	f.mu.Lock()
	w, e := f.entryFor(target)
	starting := !e.known && w.failure(e.member) == nil && e.member.startup.wanted()
	f.mu.Unlock()
	if starting {
		w.listAtStartup(ctx, e.member)
	}

	f.mu.Lock()
	if !e.known {
		w.fillFromStartup(e)
	}
	before, failure, current := e.server, w.failure(e.member), e.known && !e.stale
	// Lists are an economy: a build or deletion must finish without them, and a loss must show in the end.
	urgent := e.stale || e.busy() || e.known && !active(before) || target.Deleting || target.Changing
	overdue := time.Since(w.lastAsked(e)) >= pollsPerRecheck*f.options.Interval
	inDownCell := w.cells.down.Has(e.id)
	f.mu.Unlock()
	switch {
	case inDownCell:
		return nil, cellIsDown()
	case failure == nil && current:
		return before, nil
	case failure != nil && !urgent && !overdue:
		return nil, failure
	}
	server, err := w.fetch(ctx, e)
	if failure != nil && !urgent && (err != nil || before != nil && active(server)) {
		return nil, failure
	}
	return server, err
}

func active(server *cloud.Server) bool { return server != nil && server.Status == cloud.StateActive }

// Created starts to watch a server that was asked for at the given time on Nova's clock.
func (f *Fleet) Created(target Target, name string, asked time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w, e := f.entryFor(target)
	e.record(&cloud.Server{ID: target.ID, Name: name, Status: cloud.StateBuild, Created: asked, Updated: asked}, w.nextSequence())
	e.askedAt, w.answerTime = time.Now(), target.Connection.Now(cause.Nova).Sub(asked)
	w.reschedule()
}

// Deleting says that the key's server is about to go, so that it is watched closely.
func (f *Fleet) Deleting(key Key) {
	f.withEntry(key, func(w *watcher, e *entry) {
		e.deleting, e.busySince, e.askedAt = true, time.Now(), time.Now()
		w.reschedule()
	})
}

// Refresh has the next call of Server make a GET. Nova does not count a new floating IP as a change.
func (f *Fleet) Refresh(key Key) {
	f.withEntry(key, func(_ *watcher, e *entry) {
		e.stale = true
		f.wake(key)
	})
}

// SawDuplicate reports whether another server with the key's owner token has been listed since the last call.
func (f *Fleet) SawDuplicate(key Key) (saw bool) {
	f.withEntry(key, func(_ *watcher, e *entry) { saw, e.duplicate = e.duplicate, false })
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
	for _, w := range f.watchers {
		h := Health{Project: w.project, Region: w.region, Servers: len(w.entries), LastSuccess: w.lastSuccess}
		for _, m := range w.members {
			h.Failing = h.Failing || w.failure(m) != nil
		}
		health = append(health, h)
	}
	return health
}

func (f *Fleet) withEntry(key Key, use func(*watcher, *entry)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if connection := f.connectionOf[key]; connection != nil {
		if w := f.watchers[connection.Route()]; w.entries[key] != nil {
			use(w, w.entries[key])
		}
	}
}

func (f *Fleet) entryFor(target Target) (*watcher, *entry) {
	w := f.watcherFor(target.Key, target.Connection)
	e := w.entries[target.Key]
	if e == nil || e.id != target.ID {
		e = &entry{id: target.ID, member: w.members[target.Connection]}
		w.entries[target.Key] = e
	}
	e.owner = target.Owner
	return w, e
}

// watcherFor forgets what is known about a key when its credentials change.
func (f *Fleet) watcherFor(key Key, connection *cloud.Connection) *watcher {
	route := connection.Route()
	if f.connectionOf[key] == connection {
		return f.watchers[route]
	}
	f.forget(key)
	if f.watchers[route] == nil {
		f.watchers[route] = startWatcher(f, connection)
	}
	w := f.watchers[route]
	if w.members[connection] == nil {
		w.members[connection] = &member{connection: connection, usedAt: time.Now()}
	}
	w.members[connection].keys++
	f.connectionOf[key] = connection
	return w
}

func (f *Fleet) forget(key Key) {
	connection := f.connectionOf[key]
	if connection == nil {
		return
	}
	w := f.watchers[connection.Route()]
	delete(f.connectionOf, key)
	delete(w.entries, key)
	delete(w.volumes, key)
	if w.members[connection].keys--; w.members[connection].keys == 0 {
		delete(w.members, connection)
	}
	if len(w.members) == 0 {
		w.stop()
		delete(f.watchers, connection.Route())
	}
}
