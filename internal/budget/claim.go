package budget

import (
	"context"
	"io"
	"time"
)

// decodedPerSecond is several times less than one core decodes.
const decodedPerSecond = 16 << 20

// Tenant is one who shares the budget.
type Tenant struct {
	budget *Budget
	// turn is full while one of the tenant's claims is large.
	turn chan struct{}
	// The budget's mutex guards these.
	holdsSince, gaveWayAt time.Time
}

// NewTenant returns a Tenant that holds nothing.
func (b *Budget) NewTenant() *Tenant { return &Tenant{budget: b, turn: make(chan struct{}, 1)} }

// Claim is the memory of one answer, or of all pages of one list. It is for one goroutine.
type Claim struct {
	tenant *Tenant
	ctx    context.Context
	cancel context.CancelCauseFunc
	// open counts the calls of Begin that have not ended.
	open    int
	size    int64
	hasTurn bool
}

// Begin returns a claim that the caller must end. Within the context of another of the tenant's, it joins that one.
// The context ends if the claim must give way, and its cause is then a Limit.
func (t *Tenant) Begin(ctx context.Context) (context.Context, *Claim) {
	if c, within := ctx.Value(t).(*Claim); within {
		c.open++
		return ctx, c
	}
	c := &Claim{tenant: t, open: 1}
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(ctx, t, c))
	return c.ctx, c
}

// Size is the memory that what was read takes to decode.
func (c *Claim) Size() int64 { return c.size }

// Read returns all of an answer in JSON, or an error that may be a Limit.
func (c *Claim) Read(ctx context.Context, answer io.Reader) ([]byte, error) {
	var weighed scale
	return io.ReadAll(readerFunc(func(p []byte) (int, error) {
		n, err := answer.Read(p[:min(len(p), 64<<10)])
		if refusal := c.grow(ctx, weighed.add(p[:n])); refusal != nil {
			return 0, refusal
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (c *Claim) grow(ctx context.Context, by int64) error {
	c.size += by
	switch {
	case c.size <= small:
		return nil
	case c.size > largest:
		return errTooLarge
	case !c.hasTurn:
		select {
		case c.tenant.turn <- struct{}{}:
			c.hasTurn = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.tenant.budget.take(ctx, c, c.size)
}

// End gives the memory back.
func (c *Claim) End() { c.end(0) }

// HandOver is End for an answer that other code has yet to decode. The memory is given back when that has had the time.
func (c *Claim) HandOver() { c.end(time.Duration(c.size) * time.Second / decodedPerSecond) }

func (c *Claim) end(delay time.Duration) {
	if c.open--; c.open > 0 {
		return
	}
	c.cancel(nil)
	release := func() {
		c.tenant.budget.release(c)
		<-c.tenant.turn
	}
	switch {
	case !c.hasTurn:
	case delay == 0:
		release()
	default:
		time.AfterFunc(delay, release)
	}
}
