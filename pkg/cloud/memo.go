package cloud

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// shared runs fetch once for all who ask at the same time. It outlives the caller who started it.
func shared[T any](ctx context.Context, group *singleflight.Group, key string, fetch func(context.Context) (T, error)) (T, error) {
	select {
	case result := <-group.DoChan(key, func() (any, error) { return fetch(context.WithoutCancel(ctx)) }):
		value, _ := result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// memo shares answers for a while. Callers must not change what it returns.
type memo[T any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	answers map[string]answer[T]
}

type answer[T any] struct {
	value T
	asked time.Time
}

func (m *memo[T]) get(ctx context.Context, key string, ttl time.Duration, fetch func(context.Context) (T, error)) (T, error) {
	m.mu.Lock()
	known, found := m.answers[key]
	m.mu.Unlock()
	if found && time.Since(known.asked) < ttl {
		return known.value, nil
	}
	return shared(ctx, &m.flights, key, func(ctx context.Context) (T, error) {
		asked := time.Now()
		value, err := fetch(ctx)
		if err != nil {
			return value, err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.answers == nil {
			m.answers = map[string]answer[T]{}
		}
		maps.DeleteFunc(m.answers, func(_ string, old answer[T]) bool { return time.Since(old.asked) >= ttl })
		m.answers[key] = answer[T]{value, asked}
		return value, nil
	})
}
