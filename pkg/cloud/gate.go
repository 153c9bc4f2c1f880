package cloud

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/capo-candor/candor/pkg/cause"
)

const (
	maxErrorBody = 1 << 20
	maxBody      = 128 << 20
	// After this many time-outs in a row, one request at a time finds out whether the service is back.
	timeoutsToTrip = 3
)

// gate bounds the requests to one site in rate, concurrency and time.
type gate struct {
	timeout time.Duration
	fence   Fence
	fastest rate.Limit
	limiter *rate.Limiter
	slots   chan struct{}

	mu       sync.Mutex
	circuits map[circuitKey]*circuit
	skew     map[cause.Service]time.Duration
	lastSlow time.Time
}

// Reads and writes fail apart: a full message queue hangs only the writes.
type circuitKey struct {
	service cause.Service
	write   bool
}

type circuit struct {
	timeouts int
	probing  bool
	// heldUntil comes from the Retry-After of a 429.
	heldUntil time.Time
	held      cause.Failure
}

func newGate(options Options) *gate {
	return &gate{
		timeout: options.RequestTimeout, fence: options.Fence, fastest: rate.Limit(options.QPS),
		limiter:  rate.NewLimiter(rate.Limit(options.QPS), max(int(options.QPS), 1)),
		slots:    make(chan struct{}, options.Concurrency),
		circuits: map[circuitKey]*circuit{}, skew: map[cause.Service]time.Duration{},
	}
}

// send makes one request and reads its whole answer, for which it waits up to limit.
func (g *gate) send(network http.RoundTripper, service cause.Service, req *http.Request, limit time.Duration) (*http.Response, error) {
	unsent := func(words string) error {
		return &cause.Failure{Call: cause.Call{Service: service}, Words: words, Unsent: true}
	}
	key := circuitKey{service, req.Method != http.MethodGet}
	probe, err := g.admit(key)
	if err != nil {
		return nil, err
	}
	if probe {
		defer g.endProbe(key)
	}
	queueing, cancel := context.WithTimeout(req.Context(), 2*g.timeout)
	defer cancel()
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-queueing.Done():
		return nil, unsent("the request timed out")
	}
	if g.limiter.Wait(queueing) != nil {
		return nil, unsent("the request timed out")
	}
	if key.write && g.fence != nil {
		if err := g.fence.Check(); err != nil {
			return nil, unsent(err.Error())
		}
	}

	ctx, cancel := context.WithTimeout(req.Context(), limit)
	defer cancel()
	resp, body, err := exchange(network, req.WithContext(ctx))
	g.learn(key, resp, body, err)
	return resp, err
}

func exchange(network http.RoundTripper, req *http.Request) (*http.Response, []byte, error) {
	resp, err := network.RoundTrip(req)
	if err != nil {
		return nil, nil, err
	}
	stream := resp.Body
	defer func() { _ = stream.Close() }()
	limit := int64(maxBody)
	if resp.StatusCode >= http.StatusMultipleChoices {
		limit = maxErrorBody
	}
	body, err := io.ReadAll(io.LimitReader(stream, limit))
	if err != nil && limit == maxBody {
		return nil, nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, body, nil
}

func (g *gate) admit(key circuitKey) (probe bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.circuits[key]
	if c == nil {
		c = &circuit{}
		g.circuits[key] = c
	}
	switch wait := time.Until(c.heldUntil); {
	case wait > 0:
		held := c.held
		held.RetryAfter = wait
		return false, &held
	case c.timeouts < timeoutsToTrip:
		return false, nil
	case c.probing:
		return false, &cause.Failure{Call: cause.Call{Service: key.service}, Words: "the request timed out", Unsent: true}
	default:
		c.probing = true
		return true, nil
	}
}

func (g *gate) endProbe(key circuitKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.circuits[key].probing = false
}

// learn halves the rate on a 429, and wins it back a little with every other answer.
func (g *gate) learn(key circuitKey, resp *http.Response, body []byte, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.circuits[key]
	var network net.Error
	if errors.Is(err, context.DeadlineExceeded) || errors.As(err, &network) && network.Timeout() {
		c.timeouts++
		return
	}
	c.timeouts = 0
	if err != nil {
		return
	}
	if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && resp.StatusCode < http.StatusMultipleChoices {
		g.skew[key.service] = time.Until(date)
	}
	if resp.StatusCode != http.StatusTooManyRequests {
		g.setRate(min(g.limiter.Limit()+g.fastest/100, g.fastest))
		return
	}
	c.held = *cause.Answered(cause.Call{Service: key.service}, resp.StatusCode, resp.Header, body)
	c.heldUntil = time.Now().Add(c.held.RetryAfter)
	if time.Since(g.lastSlow) >= time.Second {
		g.lastSlow = time.Now()
		g.setRate(max(g.limiter.Limit()/2, min(1, g.fastest)))
	}
}

func (g *gate) setRate(limit rate.Limit) {
	g.limiter.SetLimit(limit)
	g.limiter.SetBurst(max(int(limit), 1))
}

// now is the time on a service's clock, at most a second or so behind it.
func (g *gate) now(service cause.Service) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Add(g.skew[service]).Round(0)
}
