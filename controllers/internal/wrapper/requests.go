package wrapper

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Requests is what the wrapper has seen of upstream's.
type Requests struct {
	Last Exchange
	// Halt, once set, answers every further request. Upstream would carry on after some failures, with half of the facts.
	Halt error
	// Writes are those that the cloud has accepted.
	Writes []Exchange
	// NameCollisions are the targets of which a look-up by name has found several.
	NameCollisions []string

	// lookupFailed is set if the cause is that the last request found nothing, or too much.
	lookupFailed bool
}

// Made is a resource that a create has made.
type Made struct {
	Kind     cloud.Kind `json:"-"`
	ID, Name string
}

// HasCreated reports whether this reconcile has made a resource of the kind that has this ID or name.
func (r *Requests) HasCreated(kind cloud.Kind, idOrName string) bool {
	return idOrName != "" && slices.ContainsFunc(r.Writes, func(e Exchange) bool {
		return e.Made.Kind == kind && (e.Made.ID == idOrName || e.Made.Name == idOrName)
	})
}

// HasDeleted reports whether this reconcile has deleted the resource.
func (r *Requests) HasDeleted(id string) bool {
	return slices.ContainsFunc(r.Writes, func(e Exchange) bool { return e.Method == http.MethodDelete && e.ID == id })
}

// Exchange is one request and its outcome.
type Exchange struct {
	cloud.Operation
	Query url.Values
	Err   error
	// Made is zero unless the request has made one resource.
	Made Made
	// found is the length of a list.
	found int
	// These are what it takes to repeat the request. The body has no stamp.
	service cause.Service
	url     string
	body    json.RawMessage
}

func exchangeOf(service cause.Service, req *http.Request) Exchange {
	e := Exchange{Operation: cloud.OperationOf(req.Method, req.URL.Path), Query: req.URL.Query(), service: service, url: req.URL.String()}
	if req.Method == http.MethodPost {
		e.body, _ = io.ReadAll(req.Body) // It is in memory.
		req.Body = io.NopCloser(bytes.NewReader(e.body))
	}
	return e
}

// StopAt ends upstream's requests at the first error that it is given, and returns each.
func (r *Requests) StopAt(err error) error {
	r.Halt = cmp.Or(r.Halt, err)
	return err
}

func (w *Wrapper) intercept(service cause.Service, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	if w.Halt != nil {
		return nil, w.Halt
	}
	e := exchangeOf(service, req)
	isCreate := e.Method == http.MethodPost && slices.Contains(repeatable, e.Kind)
	var create pendingCreate
	if isCreate {
		var why *cause.Cause
		if create, why = w.beginCreate(req, e.Kind); why != nil {
			return nil, w.StopAt(why)
		}
	}

	resp, err := next.RoundTrip(req)
	if err != nil {
		e.Err = cloud.Translate(e.Call(service), &url.Error{Err: err})
	} else {
		e.read(service, resp)
	}
	if e.Method != http.MethodGet {
		e.log(req, service, resp)
	}
	w.note(e)

	if isCreate {
		if why := w.endCreate(req.Context(), create, e.Err); why != nil {
			return nil, w.StopAt(why)
		}
	}
	if e.Err != nil && !e.isForUpstream() {
		return nil, w.StopAt(e.Err)
	}
	return resp, nil
}

func (r *Requests) note(e Exchange) {
	r.Last = e
	if e.Method != http.MethodGet && e.Err == nil {
		r.Writes = append(r.Writes, e)
	}
	if names := e.Query["name"]; e.found > 1 && len(names) == 1 && slices.Contains(repeatable, e.Kind) {
		r.NameCollisions = append(r.NameCollisions, targetOf(e.Kind, names[0]))
	}
}

// isForUpstream reports whether upstream can judge the failure itself. It takes every 404, a gateway's too, for "deleted".
func (e Exchange) isForUpstream() bool {
	var failure *cause.Failure
	refusedWrite := e.Method != http.MethodGet && errors.As(e.Err, &failure) && failure.Status >= http.StatusBadRequest && failure.Key != ""
	return refusedWrite || cause.IsNotFound(e.Err)
}

// read takes in the answer, and leaves it to be read again.
func (e *Exchange) read(service cause.Service, resp *http.Response) {
	body, _ := io.ReadAll(resp.Body) // It is in memory.
	resp.Body = io.NopCloser(bytes.NewReader(body))
	var members map[string]json.RawMessage
	notJSON := json.Unmarshal(body, &members) != nil
	maintenancePage := resp.StatusCode == http.StatusOK && notJSON
	if resp.StatusCode >= http.StatusBadRequest || maintenancePage {
		e.Err = cause.Answered(e.Call(service), resp.StatusCode, resp.Header, body)
	}
	var items []struct{}
	plural := strings.ReplaceAll(string(e.Kind), "-", "_")
	if json.Unmarshal(members[plural], &items) == nil {
		e.found = len(items)
	}
	if e.Method == http.MethodPost && json.Unmarshal(members[strings.TrimSuffix(plural, "s")], &e.Made) == nil {
		e.Made.Kind = e.Kind
	}
}

// log writes the one line about a write.
func (e Exchange) log(req *http.Request, service cause.Service, resp *http.Response) {
	path := strings.TrimRight(strings.Join([]string{string(e.Kind), e.ID, e.Action}, "/"), "/")
	log := ctrl.LoggerFrom(req.Context()).WithValues("service", service, "request", e.Method+" "+path)
	if resp != nil {
		log = log.WithValues("status", resp.StatusCode, "requestID", cause.Truncate(resp.Header.Get("X-Openstack-Request-Id"), 64))
	}
	if e.Err != nil {
		log.Info("Cloud write failed", "answer", cause.Words(e.Err))
	} else {
		log.Info("Cloud write")
	}
}
