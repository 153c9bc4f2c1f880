// Package survey lists each project's resources on a schedule, has package drift judge the lists for every
// object that is watched, and wakes those whose verdict has changed. It keeps the findings, and no list.
package survey

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
)

// Key names a watched object.
type Key = types.NamespacedName

// Survey runs one loop for each project and region that has something to watch.
type Survey struct {
	lifetime context.Context
	round    time.Duration

	// mu guards the projects and their subjects too. It is never held during a request.
	mu       sync.Mutex
	projects map[cloud.Route]*project
}

// New returns a Survey whose loops end with ctx. Its pace follows that of the lists of servers.
func New(ctx context.Context, pollInterval time.Duration) *Survey {
	return &Survey{lifetime: ctx, round: pollInterval * 7 / 3, projects: map[cloud.Route]*project{}}
}

// Watchlist holds the objects of one controller.
type Watchlist struct {
	survey   *Survey
	wake     func(Key)
	subjects map[Key]*subject
}

// NewWatchlist takes a wake that does not block.
func (s *Survey) NewWatchlist(wake func(Key)) *Watchlist {
	return &Watchlist{survey: s, wake: wake, subjects: map[Key]*subject{}}
}

// Target is an object to watch.
type Target struct {
	Key        Key
	Connection *cloud.Connection
	Wants      drift.Wants
	// Cluster is the name of its Cluster, for the metrics.
	Cluster string
	// ShowsTrouble is set if the object reports drift or an expiry, so that good news is worth a reconcile too.
	ShowsTrouble bool
}

// Watch begins or goes on to watch the object, and returns what is known of it. It makes no request.
func (w *Watchlist) Watch(target Target) Verdict {
	w.survey.mu.Lock()
	defer w.survey.mu.Unlock()
	s, route := w.subjects[target.Key], target.Connection.Route()
	if s == nil || s.Connection.Route() != route {
		w.forget(target.Key)
		s = &subject{wake: w.wake, inherited: target.ShowsTrouble}
		w.subjects[target.Key] = s
		w.survey.projectFor(route).subjects.Insert(s)
	}
	if !reflect.DeepEqual(s.Wants, target.Wants) {
		s.expect(target.Wants)
	}
	s.Target = target
	s.told = s.verdict()
	return s.told
}

// Reconciled says that a whole reconcile has just put back all that it can. changedCloud is set if there was anything to do.
func (w *Watchlist) Reconciled(key Key, changedCloud bool) {
	w.survey.mu.Lock()
	defer w.survey.mu.Unlock()
	if s := w.subjects[key]; s != nil {
		s.dropRestored(changedCloud)
	}
}

// Forget stops watching for a key.
func (w *Watchlist) Forget(key Key) {
	w.survey.mu.Lock()
	defer w.survey.mu.Unlock()
	w.forget(key)
}

func (w *Watchlist) forget(key Key) {
	s := w.subjects[key]
	if s == nil {
		return
	}
	delete(w.subjects, key)
	route := s.Connection.Route()
	if p := w.survey.projects[route]; p.subjects.Delete(s).Len() == 0 {
		p.stop()
		delete(w.survey.projects, route)
	}
}

// Expiries returns, for each Cluster, when the first of its application credentials runs out.
func (s *Survey) Expiries() map[Key]time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	earliest := map[Key]time.Time{}
	for _, p := range s.projects {
		for subject := range p.subjects {
			cluster := Key{Namespace: subject.Key.Namespace, Name: subject.Cluster}
			if at, _ := subject.Connection.Expiry(); !at.IsZero() && (earliest[cluster].IsZero() || at.Before(earliest[cluster])) {
				earliest[cluster] = at
			}
		}
	}
	return earliest
}
