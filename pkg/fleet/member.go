package fleet

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// One failed list is no news: reporting it would write to every machine twice.
	failuresToReport = 2
	// Credentials that nothing has used for this many polls are tried with a GET. So is a server at rest while lists fail.
	pollsPerRecheck = 20
)

// member is one set of credentials among those that share a watcher.
type member struct {
	connection *cloud.Connection
	keys       int
	// usedAt is when Nova was last asked with them.
	usedAt time.Time
	// outage is that of these credentials alone.
	outage   outage
	startup  startupList
	startups singleflight.Group
}

// outage is a run of lists that failed. The zero value means none.
type outage struct {
	failures int
	retryAt  time.Time
	// reported is what the machines are told, once that is worth it.
	reported error
}

// add reports whether the machines must be told something new.
func (o *outage) add(err error, options Options) bool {
	o.failures++
	o.retryAt = time.Now().Add(min(options.BusyInterval<<min(2*o.failures-1, 16), options.Interval))
	if o.reported == nil && o.failures < failuresToReport || o.reported != nil && cause.Of(o.reported).Reason == cause.Of(err).Reason {
		return false
	}
	o.reported = err
	return true
}

// end reports whether the machines had been told.
func (o *outage) end() bool {
	told := o.reported != nil
	*o = outage{}
	return told
}

// ofCredentials reports whether other credentials might fare better. A Cause comes from the login or the catalog.
func ofCredentials(err error) bool {
	var why *cause.Cause
	return errors.As(err, &why) || cause.HasStatus(err, http.StatusUnauthorized) || cause.HasStatus(err, http.StatusForbidden)
}

// noteOutcome takes in the result of a list, and wakes the servers for which the ability to see them changes.
func (w *watcher) noteOutcome(ctx context.Context, m *member, err error) {
	m.usedAt = time.Now()
	var wakeAll, wakeOwn bool
	switch {
	case err == nil:
		w.lastSuccess = time.Now()
		wakeAll, wakeOwn = w.outage.end(), m.outage.end()
	case ofCredentials(err):
		wakeOwn = m.outage.add(err, w.fleet.options)
	default:
		wakeAll, wakeOwn = w.outage.add(err, w.fleet.options), m.outage.end()
	}
	if !wakeAll && !wakeOwn {
		return
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list servers", "project", w.project, "region", w.region)
	}
	for key, e := range w.entries {
		if wakeAll || e.member == m {
			w.fleet.wake(key)
		}
	}
}

// failure is why the member's servers cannot be watched, or nil.
func (w *watcher) failure(m *member) error {
	if m.outage.reported != nil {
		return m.outage.reported
	}
	return w.outage.reported
}

// recheckCredentials has one machine of each member ask for itself, unless some service has lately accepted the credentials.
func (w *watcher) recheckCredentials() {
	for key, e := range w.entries {
		idle := min(time.Since(e.member.usedAt), time.Since(e.member.connection.LastAccepted()))
		if idle >= pollsPerRecheck*w.fleet.options.Interval {
			e.member.usedAt, e.stale = time.Now(), true
			w.fleet.wake(key)
		}
	}
}
