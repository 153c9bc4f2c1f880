package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"
)

// Rule says which requests to fail, and how. Empty fields match everything.
type Rule struct {
	Service Service
	Region  string
	// Project is the ID of the token's project. It is known for tokens that were issued through the Injector.
	Project string
	Method  string
	// Path, Query and Body are unanchored regular expressions. Query sees the
	// encoded query and Body the request's body.
	Path, Query, Body string
	// Skip lets this many matching requests pass first.
	Skip int
	// Times limits how often the rule applies. With 0 it applies until removed.
	Times int
	// Do handles the request.
	Do Action
}

// ActiveRule is a rule that was added to an Injector.
type ActiveRule struct {
	injector          *Injector
	rule              Rule
	path, query, body *regexp.Regexp
	seen, hits        int
}

// Hits returns how many requests the rule was applied to.
func (a *ActiveRule) Hits() int {
	a.injector.mu.Lock()
	defer a.injector.mu.Unlock()
	return a.hits
}

// Remove stops the rule from applying to later requests.
func (a *ActiveRule) Remove() {
	a.injector.mu.Lock()
	defer a.injector.mu.Unlock()
	a.injector.rules = slices.DeleteFunc(a.injector.rules, func(other *ActiveRule) bool { return other == a })
}

// due counts a matching request and reports whether the rule wants it.
func (a *ActiveRule) due(r Request, body []byte) bool {
	if !r.matches(a.rule.Service, a.rule.Method, a.path) || (a.rule.Region != "" && a.rule.Region != r.Region) ||
		(a.rule.Project != "" && a.rule.Project != r.Project) || !a.query.MatchString(r.Query) || !a.body.Match(body) {
		return false
	}
	a.seen++
	return a.seen > a.rule.Skip && (a.rule.Times == 0 || a.hits < a.rule.Times)
}

// Injector is an http.RoundTripper that records requests, delays them and
// applies rules to them. It is safe for concurrent use.
type Injector struct {
	next http.RoundTripper

	mu      sync.Mutex
	latency time.Duration
	rules   []*ActiveRule
	log     []*Request
	// projects maps tokens to project IDs.
	projects sync.Map
}

// NewInjector returns an Injector that forwards to next.
func NewInjector(next http.RoundTripper) *Injector {
	return &Injector{next: next}
}

// Add activates a rule. Where several want a request, the oldest gets it. Add
// panics on a rule without an action or with an invalid regular expression.
func (in *Injector) Add(rule Rule) *ActiveRule {
	if rule.Do == nil {
		panic("faults: the rule has no action in Do")
	}
	active := &ActiveRule{
		injector: in, rule: rule,
		path: regexp.MustCompile(rule.Path), query: regexp.MustCompile(rule.Query), body: regexp.MustCompile(rule.Body),
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rules = append(in.rules, active)
	return active
}

// RemoveRules removes every rule.
func (in *Injector) RemoveRules() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rules = nil
}

// SetLatency delays every later request by d before it is handled.
func (in *Injector) SetLatency(d time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.latency = d
}

// Requests returns the requests since the last ResetRequests, including those
// still in flight.
func (in *Injector) Requests() Requests {
	in.mu.Lock()
	defer in.mu.Unlock()
	requests := make(Requests, len(in.log))
	for i, r := range in.log {
		requests[i] = *r
	}
	return requests
}

// ResetRequests forgets the requests recorded so far.
func (in *Injector) ResetRequests() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.log = nil
}

// RoundTrip implements http.RoundTripper.
func (in *Injector) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readAndClose(req.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the request's body: %w", err)
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	record := describe(req, body)
	if project, known := in.projects.Load(req.Header.Get("X-Auth-Token")); known {
		record.Project = project.(string)
	}
	action, latency := in.admit(&record, body)

	forward := func(ctx context.Context) (*http.Response, error) {
		out := req.Clone(ctx)
		out.Body, out.ContentLength, out.TransferEncoding = http.NoBody, int64(len(body)), nil
		if len(body) > 0 {
			out.Body = io.NopCloser(bytes.NewReader(body))
		}
		resp, err := in.next.RoundTrip(out)
		if err != nil {
			return nil, err
		}
		return resp, in.noteToken(resp)
	}
	var resp *http.Response
	if err = sleep(req.Context(), latency); err == nil {
		resp, err = action(req.Context(), forward)
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	record.Done = time.Now()
	if err != nil {
		return nil, err
	}
	record.Status, resp.Request = resp.StatusCode, req
	return resp, nil
}

// noteToken remembers the project of a token that an answer issues.
func (in *Injector) noteToken(resp *http.Response) error {
	token := resp.Header.Get("X-Subject-Token")
	if token == "" {
		return nil
	}
	body, err := readAndClose(resp.Body)
	setBody(resp, body)
	var issued struct {
		Token struct{ Project struct{ ID string } }
	}
	if json.Unmarshal(body, &issued) == nil {
		in.projects.Store(token, issued.Token.Project.ID)
	}
	return err
}

// admit records a request and chooses what happens to it.
func (in *Injector) admit(record *Request, body []byte) (Action, time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.log = append(in.log, record)
	action := Pass()
	for _, active := range in.rules {
		if active.due(*record, body) && !record.Faulted {
			active.hits++
			action, record.Faulted = active.rule.Do, true
		}
	}
	return action, in.latency
}

func readAndClose(body io.ReadCloser) ([]byte, error) {
	if body == nil {
		return nil, nil
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(body)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
