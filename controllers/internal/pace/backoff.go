package pace

import (
	"math/rand/v2"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/pkg/cause"
)

// Backoff spaces out one object's tries. The zero value is ready.
type Backoff struct {
	tries int
}

// Next returns the time until the next try, or 0 if only a change is worth one.
func (b *Backoff) Next(why *cause.Cause, limit time.Duration) time.Duration {
	if why == nil {
		b.tries = 0
		return 0
	}
	entry := why.Entry()
	if entry.Kind == cause.Progress || entry.Retry != cause.Backoff {
		b.tries = 0
		if why.After == 0 && entry.Retry == cause.Backoff {
			return limit
		}
		return why.After
	}
	delay := min(max(limit/32, 50*time.Millisecond)<<min(b.tries, 16), limit)
	b.tries++
	return max(delay-rand.N(delay/5+1), why.After)
}

// ErrorLimiter paces the reconciles that fail on the Kubernetes API. The default would wait up to 17 minutes.
func ErrorLimiter(limit time.Duration) workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](min(100*time.Millisecond, limit), limit)
}
