package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Forward sends the request on to the cloud. It may be called at any time, and
// more than once.
type Forward func(ctx context.Context) (*http.Response, error)

// Action decides what the caller of a request gets. ctx is the request's.
type Action func(ctx context.Context, forward Forward) (*http.Response, error)

// Pass forwards the request unchanged. A rule with it only counts.
func Pass() Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) { return forward(ctx) }
}

// Answer replies without forwarding. The content type is JSON if the body is,
// and HTML otherwise.
func Answer(status int, body string) Action {
	contentType := "text/html"
	if json.Valid([]byte(body)) {
		contentType = "application/json"
	}
	return func(context.Context, Forward) (*http.Response, error) {
		resp := &http.Response{
			StatusCode: status, Status: fmt.Sprintf("%d %s", status, http.StatusText(status)),
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
			Header: http.Header{"Content-Type": {contentType}},
		}
		setBody(resp, []byte(body))
		return resp, nil
	}
}

// GatewayError replies with the HTML page of a load balancer in front of the
// cloud, without forwarding.
func GatewayError(status int) Action {
	return Answer(status, fmt.Sprintf("<html><body><h1>%d %s</h1>\nThe gateway could not serve this request.\n</body></html>\n",
		status, http.StatusText(status)))
}

// WithHeader sets a header on the action's answer.
func (a Action) WithHeader(name, value string) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		resp, err := a(ctx, forward)
		if err == nil {
			resp.Header.Set(name, value)
		}
		return resp, err
	}
}

// Break resets the connection without forwarding.
func Break() Action {
	return func(context.Context, Forward) (*http.Response, error) {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
}

// Hang neither forwards nor answers. It returns when the caller gives up.
func Hang() Action {
	return func(ctx context.Context, _ Forward) (*http.Response, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
}

// Delay forwards the request after d.
func Delay(d time.Duration) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		if err := sleep(ctx, d); err != nil {
			return nil, err
		}
		return forward(ctx)
	}
}

// LoseAnswer lets the cloud carry out the request, even if the caller gives up
// meanwhile, and drops the answer. The caller gets instead, such as
// GatewayError(504), Break() or Hang().
func LoseAnswer(instead Action) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		if _, err := land(context.WithoutCancel(ctx), forward); err != nil {
			return nil, err
		}
		return instead(ctx, forward)
	}
}

// EditBody forwards the request and replaces the body of the answer.
func EditBody(edit func(body []byte) []byte) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		resp, err := forward(ctx)
		if err != nil {
			return nil, err
		}
		body, err := readAndClose(resp.Body)
		if err != nil {
			return nil, err
		}
		setBody(resp, edit(body))
		return resp, nil
	}
}

// Before calls hook and then forwards the request.
func Before(hook func()) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		hook()
		return forward(ctx)
	}
}

// After calls hook once the cloud has answered and before the caller knows.
func After(hook func()) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		defer hook()
		return forward(ctx)
	}
}

// Held keeps requests that reach the cloud late. The zero value is ready to use.
type Held struct {
	mu      sync.Mutex
	waiting []Forward
}

// Hold keeps the request until Release. The caller gets instead at once.
func (h *Held) Hold(instead Action) Action {
	return func(ctx context.Context, forward Forward) (*http.Response, error) {
		h.mu.Lock()
		h.waiting = append(h.waiting, forward)
		h.mu.Unlock()
		return instead(ctx, forward)
	}
}

// Len returns how many requests wait.
func (h *Held) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.waiting)
}

// Release sends the waiting requests in order and returns the cloud's statuses.
func (h *Held) Release(ctx context.Context) ([]int, error) {
	h.mu.Lock()
	waiting := h.waiting
	h.waiting = nil
	h.mu.Unlock()

	statuses, errs := make([]int, len(waiting)), make([]error, len(waiting))
	for i, forward := range waiting {
		statuses[i], errs[i] = land(ctx, forward)
	}
	return statuses, errors.Join(errs...)
}

func land(ctx context.Context, forward Forward) (int, error) {
	resp, err := forward(ctx) //nolint:bodyclose // readAndClose closes it.
	if err != nil {
		return 0, err
	}
	_, err = readAndClose(resp.Body)
	return resp.StatusCode, err
}

func setBody(resp *http.Response, body []byte) {
	resp.Body = io.NopCloser(bytes.NewReader(body))
	resp.ContentLength = int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
}
