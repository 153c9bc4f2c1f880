package cloud

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/capo-candor/candor/internal/budget"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	// sharedSlotTime is how long a request keeps its place among all projects' requests, so that a hang takes none for long.
	sharedSlotTime = time.Second
	// maxCircuits is more than a catalog needs. A cloud's redirects can name new hosts without end.
	maxCircuits = 256
	// modestRate stands in for a higher --cloud-qps after a 429, since halving that would at first slow nothing.
	modestRate rate.Limit = 50
)

// throttle bounds requests in rate and concurrency.
type throttle struct {
	limiter *rate.Limiter
	slots   chan struct{}
}

func newThrottle(options Options) *throttle {
	return &throttle{rate.NewLimiter(rate.Limit(options.QPS), max(int(options.QPS), 1)), make(chan struct{}, options.Concurrency)}
}

// enter returns the function that frees the slot, or nil if ctx ends first.
func (t *throttle) enter(ctx context.Context) (leave func()) {
	if t.limiter.Wait(ctx) != nil {
		return nil
	}
	select {
	case t.slots <- struct{}{}:
		return sync.OnceFunc(func() { <-t.slots })
	case <-ctx.Done():
		return nil
	}
}

// gate carries one project's requests to one region, or one account's logins. What it learns stays with them.
type gate struct {
	options *Options
	// shared is that of the region, or of Keystone, and learns nothing.
	own, shared *throttle
	memory      *budget.Tenant
	// offers has what the cloud told upstream about itself.
	offers memo[offer]

	mu          sync.Mutex
	circuits    map[circuitKey]*circuit
	skew        map[cause.Service]time.Duration
	pageSizes   map[cause.Service]pageSize
	lastHalving time.Time
}

func newGate(options *Options, shared *throttle, memory *budget.Budget) *gate {
	return &gate{
		options: options, own: newThrottle(*options), shared: shared, memory: memory.NewTenant(),
		circuits: map[circuitKey]*circuit{}, skew: map[cause.Service]time.Duration{}, pageSizes: map[cause.Service]pageSize{},
	}
}

// send makes one request and reads its whole answer.
func (g *gate) send(network http.RoundTripper, service cause.Service, kind class, req *http.Request) (*http.Response, error) {
	ctx, claim := g.memory.Begin(req.Context())
	resp, err := g.exchange(network, service, kind, req.WithContext(ctx), claim)
	if err == nil {
		claim.HandOver()
		return resp, nil
	}
	defer claim.End()
	var limit budget.Limit
	if errors.As(err, &limit) || errors.As(context.Cause(ctx), &limit) {
		return nil, beyond(cause.Call{Service: service}, limit)
	}
	return nil, err
}

func (g *gate) exchange(network http.RoundTripper, service cause.Service, kind class, req *http.Request, claim *budget.Claim) (*http.Response, error) {
	c, probe, err := g.admit(circuitKey{service, req.URL.Host, kind})
	if err != nil {
		return nil, err
	}
	if probe {
		defer g.endProbe(c)
	}
	defer awaiting(req.Context(), service, g.options.SlowAfter)()
	limit, setting := g.options.timeLimit(kind)
	failure := &cause.Failure{Call: cause.Call{Service: service}, Unsent: true}
	leave := g.queue(req.Context(), 2*limit)
	if leave == nil {
		failure.Words = "the request timed out behind others (--cloud-concurrency, --cloud-qps)"
		return nil, failure
	}
	defer leave()
	if kind.writes() && g.options.Fence != nil {
		if err := g.options.Fence.Check(); err != nil {
			failure.Words = err.Error()
			return nil, failure
		}
	}

	ctx, cancel := context.WithTimeout(req.Context(), limit)
	defer cancel()
	resp, err := network.RoundTrip(req.WithContext(ctx))
	// A large answer may wait for a list of the same project, whose next page needs a place.
	leave()
	var body []byte
	if err == nil {
		body, err = readAnswer(ctx, claim, kind, resp)
	}
	switch {
	case err != nil && req.Context().Err() != nil:
		return nil, err
	case err != nil && ctx.Err() != nil:
		failure.Words, failure.Unsent = fmt.Sprintf("the request timed out after %s (%s)", limit, setting), false
		g.learnTimeout(c, failure)
		return nil, failure
	case isTimeout(err):
		g.learnTimeout(c, cause.Unanswered(failure.Call, err))
	default:
		g.learn(c, service, resp, body)
	}
	return resp, err
}

func isTimeout(err error) bool {
	var network net.Error
	return errors.As(err, &network) && network.Timeout()
}

// queue returns the function that ends the request, or nil if its turn does not come in time.
func (g *gate) queue(ctx context.Context, limit time.Duration) (leave func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	leaveOwn := g.own.enter(ctx)
	if leaveOwn == nil {
		return nil
	}
	leaveShared := g.shared.enter(ctx)
	if leaveShared == nil {
		leaveOwn()
		return nil
	}
	timer := time.AfterFunc(sharedSlotTime, leaveShared)
	return func() {
		timer.Stop()
		leaveShared()
		leaveOwn()
	}
}

func (g *gate) admit(key circuitKey) (c *circuit, probe bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.circuits[key] == nil {
		if len(g.circuits) == maxCircuits {
			clear(g.circuits)
		}
		g.circuits[key] = &circuit{}
	}
	c = g.circuits[key]
	probe, err = c.admit(g.options.SlowAfter)
	return c, probe, err
}

func (g *gate) endProbe(c *circuit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.probedAt = time.Time{}
}

func (g *gate) learnTimeout(c *circuit, failure *cause.Failure) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.timeouts++
	c.timedOut = *failure
}

// learn halves the rate on a 429, and wins it back a little with every other answer. resp is nil if there was none.
func (g *gate) learn(c *circuit, service cause.Service, resp *http.Response, body []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fastest := rate.Limit(g.options.QPS)
	c.timeouts = 0
	if resp == nil {
		return
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && resp.StatusCode < http.StatusMultipleChoices {
		g.skew[service] = time.Until(date)
	}
	if resp.StatusCode != http.StatusTooManyRequests {
		g.setRate(min(g.own.limiter.Limit()+min(fastest, modestRate)/100, fastest))
		return
	}
	c.held = *cause.Answered(cause.Call{Service: service}, resp.StatusCode, resp.Header, body)
	c.heldUntil = time.Now().Add(c.held.RetryAfter)
	if time.Since(g.lastHalving) >= time.Second {
		g.lastHalving = time.Now()
		g.setRate(max(min(g.own.limiter.Limit(), modestRate)/2, min(1, fastest)))
	}
}

func (g *gate) setRate(limit rate.Limit) {
	g.own.limiter.SetLimit(limit)
	g.own.limiter.SetBurst(max(int(limit), 1))
}

// now is the time on a service's clock, at most a second or so behind it.
func (g *gate) now(service cause.Service) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Add(g.skew[service]).Round(0)
}
