package infra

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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// requests is what a pass has seen of upstream's.
type requests struct {
	last exchange
	// halt, once set, answers every further request. Upstream would carry on after some failures, with half of the facts.
	halt error
	// created is set once a create has succeeded.
	created bool
	// deleted has the IDs of what upstream has deleted.
	deleted []string
}

// exchange is one request and its outcome.
type exchange struct {
	method string
	// kind is empty for a request that is not about a cloud.Kind. action is what follows the ID in the path.
	kind       cloud.Kind
	id, action string
	query      url.Values
	// found is the length of a list.
	found int
	err   error
}

func exchangeOf(req *http.Request) exchange {
	e, path := exchange{method: req.Method, query: req.URL.Query()}, strings.Split(req.URL.Path, "/")
	if i := slices.IndexFunc(path, func(part string) bool { return cloud.Kind(part).Noun() != "" }); i >= 0 {
		path = append(path[i:], "", "")
		e.kind, e.id, e.action = cloud.Kind(path[0]), path[1], path[2]
	}
	return e
}

var (
	verbs   = map[string]string{http.MethodGet: "look up", http.MethodPost: "create", http.MethodPut: "update", http.MethodDelete: "delete"}
	actions = map[string]string{"tags": "tag", "add_router_interface": "attach the subnet to", "remove_router_interface": "detach the subnet from"}
)

func (e exchange) call(service cause.Service) cause.Call {
	call := cause.Call{Service: service, What: "a look-up", Otherwise: api.InfrastructureFailedReason, Read: e.method == http.MethodGet}
	if e.kind != "" {
		call.What = "to " + cmp.Or(actions[e.action], verbs[e.method]) + " the " + e.kind.Noun()
	}
	return call
}

// stopAt ends upstream's requests at the first error that it is given, and returns each.
func (r *requests) stopAt(err error) error {
	r.halt = cmp.Or(r.halt, err)
	return err
}

func (p *pass) intercept(service cause.Service, req *http.Request, next http.RoundTripper) (*http.Response, error) {
	if p.halt != nil {
		return nil, p.halt
	}
	e := exchangeOf(req)
	answered, why := p.recordCreate(req, e)
	if why != nil {
		return nil, p.stopAt(why)
	}
	resp, err := next.RoundTrip(req)
	if err != nil {
		e.err = cloud.Translate(e.call(service), &url.Error{Err: err})
	} else {
		e.read(service, resp)
	}
	if p.last = e; e.method != http.MethodGet {
		e.log(req, service, resp)
	}
	if e.method == http.MethodDelete && e.err == nil {
		p.deleted = append(p.deleted, e.id)
	}
	p.noteCrowd(e)
	if why := answered(e.err); why != nil {
		return nil, p.stopAt(why)
	}
	if e.err != nil && !e.isForUpstream() {
		return nil, p.stopAt(e.err)
	}
	return resp, nil
}

// isForUpstream reports whether upstream can judge the failure itself. It takes every 404, a gateway's too, for "deleted".
func (e exchange) isForUpstream() bool {
	var failure *cause.Failure
	refusedWrite := e.method != http.MethodGet && errors.As(e.err, &failure) && failure.Status >= http.StatusBadRequest && failure.Key != ""
	return refusedWrite || cause.IsNotFound(e.err)
}

// read takes in the answer, and leaves it to be read again.
func (e *exchange) read(service cause.Service, resp *http.Response) {
	body, _ := io.ReadAll(resp.Body) // It is in memory.
	resp.Body = io.NopCloser(bytes.NewReader(body))
	var members map[string]json.RawMessage
	maintenancePage := resp.StatusCode == http.StatusOK && json.Unmarshal(body, &members) != nil
	if resp.StatusCode >= http.StatusBadRequest || maintenancePage {
		e.err = cause.Answered(e.call(service), resp.StatusCode, resp.Header, body)
	}
	var items []struct{}
	if json.Unmarshal(members[strings.ReplaceAll(string(e.kind), "-", "_")], &items) == nil {
		e.found = len(items)
	}
}

// log writes the one line about a write.
func (e exchange) log(req *http.Request, service cause.Service, resp *http.Response) {
	path := strings.TrimRight(strings.Join([]string{string(e.kind), e.id, e.action}, "/"), "/")
	log := ctrl.LoggerFrom(req.Context()).WithValues("service", service, "request", e.method+" "+path)
	if resp != nil {
		log = log.WithValues("status", resp.StatusCode, "requestID", cause.Truncate(resp.Header.Get("X-Openstack-Request-Id"), 64))
	}
	if e.err != nil {
		log.Info("Cloud write failed", "answer", cause.Words(e.err))
	} else {
		log.Info("Cloud write")
	}
}
