package cloud

import (
	"context"
	"sync"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

type slowKey struct{}

// WhenSlow returns a context whose calls tell report of each answer that takes longer than Options.SlowAfter.
// The call goes on, and does not return while report runs, so report may use whatever the caller may.
func WhenSlow(ctx context.Context, report func(*cause.Cause)) context.Context {
	return context.WithValue(ctx, slowKey{}, report)
}

// Slow is the cause for a service that has not answered within d.
func Slow(service cause.Service, d time.Duration) *cause.Cause {
	return cause.New(api.CloudSlowReason, "%s is slow: it has not answered within %s", service, d)
}

// awaiting marks the start of a wait for a service, and returns the function that ends it.
func awaiting(ctx context.Context, service cause.Service, slowAfter time.Duration) (end func()) {
	report, _ := ctx.Value(slowKey{}).(func(*cause.Cause))
	if report == nil {
		return func() {}
	}
	var reporting sync.WaitGroup
	reporting.Add(1)
	timer := time.AfterFunc(slowAfter, func() {
		defer reporting.Done()
		report(Slow(service, slowAfter))
	})
	return func() {
		if !timer.Stop() {
			reporting.Wait()
		}
	}
}
