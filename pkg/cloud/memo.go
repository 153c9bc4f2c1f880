package cloud

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/capo-candor/candor/pkg/cause"
)

// shared runs fetch once for all who ask at the same time. It outlives the caller who started it.
func shared[T any](ctx context.Context, group *singleflight.Group, key string, fetch func(context.Context) (T, error)) (T, error) {
	select {
	case result := <-group.DoChan(key, func() (any, error) { return fetch(detached(ctx)) }):
		value, _ := result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// detached is for work that others may wait for, so it neither ends with the caller nor reports to it.
func detached(ctx context.Context) context.Context { return WhenSlow(context.WithoutCancel(ctx), nil) }

// memo shares answers for a while. Callers must not change what it returns.
type memo[T any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	answers map[string]answer[T]
}

type answer[T any] struct {
	value   T
	err     error
	expires time.Time
}

func (m *memo[T]) get(ctx context.Context, options *Options, service cause.Service, key string, fetch func(context.Context) (T, error)) (T, error) {
	defer awaiting(ctx, service, options.SlowAfter)()
	return m.getFor(ctx, options.LookupTTL, key, fetch)
}

// getFor counts ttl from the answer, or a slow one would be out of date when it comes.
func (m *memo[T]) getFor(ctx context.Context, ttl time.Duration, key string, fetch func(context.Context) (T, error)) (T, error) {
	m.mu.Lock()
	known, found := m.answers[key]
	m.mu.Unlock()
	if found && time.Now().Before(known.expires) {
		return known.value, known.err
	}
	return shared(ctx, &m.flights, key, func(ctx context.Context) (T, error) {
		asked := time.Now()
		value, err := fetch(ctx)
		// What is too large to keep still reaches those who wait for it.
		if tooLargeToKeep(value) {
			return value, err
		}
		// A failure that was long in coming is shared too, or each who has queued meanwhile would wait as long again.
		if err != nil && time.Since(asked) < ttl {
			return value, err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.answers == nil {
			m.answers = map[string]answer[T]{}
		}
		maps.DeleteFunc(m.answers, func(_ string, old answer[T]) bool { return !time.Now().Before(old.expires) })
		m.answers[key] = answer[T]{value, err, time.Now().Add(ttl)}
		return value, err
	})
}
