// Package budget bounds the memory that answers take while they are read and decoded.
//
// A small answer never waits. Each tenant reads one large answer at a time, and all large
// answers share one budget. When that is full, whoever has held the most for longest gives way.
package budget

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// These are sizes as a scale measures them.
const (
	small   = 1 << 20
	largest = 128 << 20
	total   = 256 << 20
)

const (
	// patience is how long an answer waits for room before it makes some.
	patience = time.Second
	// cutSpacing lets the room of one claim be taken up before the next must give way.
	cutSpacing = patience / 10
	// grudge is how long after giving way a tenant's next claim counts as old as the last. Else asking again would win.
	grudge = time.Minute
)

// Limit is the error for something beyond a limit. It quotes nothing of a tenant's.
type Limit string

func (l Limit) Error() string { return string(l) }

var (
	errTooLarge = Limit(fmt.Sprintf("the answer would take more than %d MiB of memory, which is the limit", largest>>20))
	errCrowded  = Limit(fmt.Sprintf("the answer was large and slow, and gave way to others at the limit of %d MiB for all", total>>20))
)

// Budget is shared by all tenants.
type Budget struct {
	room *semaphore.Weighted

	mu      sync.Mutex
	holders map[*Claim]holding
	lastCut time.Time
}

type holding struct {
	bytes int64
	since time.Time
}

func (h holding) burden() float64 { return float64(h.bytes) * time.Since(h.since).Seconds() }

// New returns an unused Budget.
func New() *Budget {
	return &Budget{room: semaphore.NewWeighted(total), holders: map[*Claim]holding{}}
}

// take waits until the claim holds so many bytes in all.
func (b *Budget) take(ctx context.Context, c *Claim, bytes int64) error {
	more := bytes - b.holdingOf(c).bytes
	if more <= 0 {
		return nil
	}
	for !b.room.TryAcquire(more) {
		wait, cancel := context.WithTimeout(ctx, patience)
		err := b.room.Acquire(wait, more)
		cancel()
		if err == nil {
			break
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		b.makeRoom(c)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holders[c] = holding{bytes, b.holders[c].since}
	return nil
}

// holdingOf enters the claim among the holders if it is new.
func (b *Budget) holdingOf(c *Claim) holding {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.holders[c]; !known {
		if time.Since(c.tenant.gaveWayAt) > grudge {
			c.tenant.holdsSince = time.Now()
		}
		b.holders[c] = holding{since: c.tenant.holdsSince}
	}
	return b.holders[c]
}

// makeRoom ends the claim with the greatest burden, unless that is the one that waits.
func (b *Budget) makeRoom(waiting *Claim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	worst := waiting
	for c, held := range b.holders {
		if c.ctx.Err() == nil && held.burden() > b.holders[worst].burden() {
			worst = c
		}
	}
	if worst != waiting && time.Since(b.lastCut) >= cutSpacing {
		b.lastCut, worst.tenant.gaveWayAt = time.Now(), time.Now()
		worst.cancel(errCrowded)
	}
}

func (b *Budget) release(c *Claim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room.Release(b.holders[c].bytes)
	delete(b.holders, c)
}
