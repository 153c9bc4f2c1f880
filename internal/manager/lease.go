package manager

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
)

var errNotLeader = errors.New("this manager does not hold the lease")

// lease knows whether the process may still write. A leader that was frozen runs on
// until its next renewal has failed for a while, and another may have taken over long before.
type lease struct {
	resourcelock.Interface
	clock    clock.PassiveClock
	duration time.Duration
	// renewed is when the last renewal that succeeded was sent.
	renewed atomic.Pointer[time.Time]
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, func() error { return l.Interface.Create(ctx, record) })
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, func() error { return l.Interface.Update(ctx, record) })
}

func (l *lease) note(record resourcelock.LeaderElectionRecord, write func() error) error {
	sent := l.clock.Now()
	err := write()
	switch {
	case record.HolderIdentity != l.Identity():
		l.renewed.Store(nil)
	case err == nil:
		l.renewed.Store(&sent)
	}
	return err
}

// Check reads both clocks: the monotonic one stands still while the host is suspended.
func (l *lease) Check() error {
	renewed := l.renewed.Load()
	if renewed == nil || max(l.clock.Since(*renewed), l.clock.Since(renewed.Round(0))) >= l.duration {
		return errNotLeader
	}
	return nil
}

// fence refuses writes to Kubernetes without the lease. The reviews that guard a standby's metrics change nothing.
func (l *lease) fence(next http.RoundTripper) http.RoundTripper { return fenced{next, l} }

type fenced struct {
	http.RoundTripper
	lease *lease
}

func (f fenced) RoundTrip(req *http.Request) (*http.Response, error) {
	review := strings.HasSuffix(req.URL.Path, "/v1/tokenreviews") || strings.HasSuffix(req.URL.Path, "/v1/subjectaccessreviews")
	if err := f.lease.Check(); err != nil && req.Method != http.MethodGet && !review {
		return nil, err
	}
	return f.RoundTripper.RoundTrip(req)
}
