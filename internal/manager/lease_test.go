package manager

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

// slowLock takes two seconds over each write.
type slowLock struct {
	resourcelock.Interface
	clock *clocktesting.FakeClock
	err   error
}

func (l *slowLock) Identity() string { return "me" }

func (l *slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	l.clock.Step(2 * time.Second)
	return l.err
}

var errSent = errors.New("sent")

type network struct{}

func (network) RoundTrip(*http.Request) (*http.Response, error) { return nil, errSent }

func TestOnlyTheHolderOfAFreshLeaseWrites(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	lock := &slowLock{clock: clock}
	held := &lease{Interface: lock, clock: clock, duration: 15 * time.Second}
	renew := func(holder string, err error) func() {
		return func() {
			lock.err = err
			if got := held.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder}); !errors.Is(got, err) {
				t.Errorf("the renewal gave %v", got)
			}
		}
	}
	for _, step := range []struct {
		name   string
		do     func()
		writes bool
	}{
		{"a standby", func() {}, false},
		{"elected", renew("me", nil), true},
		{"a renewal fails", renew("me", errors.New("conflict")), true},
		{"14 s after the good one was sent", func() { clock.Step(10 * time.Second) }, true},
		{"15 s after", func() { clock.Step(time.Second) }, false},
		{"renewed after all", renew("me", nil), true},
		{"released", renew("", nil), false},
	} {
		step.do()
		for request, want := range map[[2]string]bool{
			{http.MethodPatch, "/apis/infrastructure.cluster.x-k8s.io/v1beta1/namespaces/a/openstackmachines/reviews"}: step.writes,
			{http.MethodGet, "/api/v1/secrets"}:                              true,
			{http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews"}: true,
		} {
			_, err := held.fence(network{}).RoundTrip(httptest.NewRequest(request[0], request[1], nil)) //nolint:bodyclose // There is never an answer.
			if errors.Is(err, errSent) != want {
				t.Errorf("%s: %s gave %v", step.name, request, err)
			}
		}
	}
}
