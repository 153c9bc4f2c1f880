package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/go-logr/logr"
	"github.com/gophercloud/gophercloud/v2"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/metrics"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// request is one call to a service.
type request struct {
	cause.Call
	// resource and verb label the call in stock's metrics.
	resource, verb string
	method, path   string
	microversion   string
	// class is left zero where the method tells it.
	class class
	body  map[string]any
	// answersDelete is set for the one DELETE that is answered with a 200 and a body.
	answersDelete bool
	// secrets are cut out of an error that repeats them.
	secrets []string
}

// creating turns the request into a POST of the body that gophercloud builds.
func (r request) creating(build func() (map[string]any, error)) (request, error) {
	body, err := build()
	r.method, r.verb, r.body = http.MethodPost, "create", body
	return r, invalid(err)
}

func (r request) updating(body map[string]any) request {
	r.method, r.verb, r.body = http.MethodPut, "update", body
	return r
}

func (r request) deleting() request {
	r.method, r.verb = http.MethodDelete, "delete"
	return r
}

// envelope is an answer's outermost object.
type envelope map[string]json.RawMessage

// do sends the request. The envelope is nil for a DELETE.
func (c *Connection) do(ctx context.Context, r request) (envelope, error) {
	client, err := c.client(ctx, r.Service, r.class)
	if err != nil {
		return nil, err
	}
	client.Microversion = r.microversion
	if r.Service == cause.Nova && r.microversion == "" {
		client.Microversion = baseMicroversion
	}
	var answer envelope
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}}
	if r.method != http.MethodDelete || r.answersDelete {
		options.JSONResponse = &answer
	} else {
		// To any other DELETE, a 200 is a gateway's maintenance page.
		options.OkCodes = []int{202, 204}
	}
	if r.body != nil {
		options.JSONBody = r.body
	}
	timer := metrics.NewMetricPrometheusContext(r.resource, r.verb)
	resp, err := client.Request(ctx, r.method, client.ResourceBaseURL()+r.path, options) //nolint:bodyclose // gophercloud closes it.
	r.Read = r.method == http.MethodGet || r.class == classConsole
	err = translate(r.Call, timer.ObserveRequestIgnoreNotFound(err), r.secrets...)
	if !r.Read {
		r.log(ctx, resp, answer, err)
	}
	if err != nil {
		return nil, err
	}
	return answer, nil
}

// log writes the one line about a write, with the IDs that the cloud's operator will ask for.
func (r request) log(ctx context.Context, resp *http.Response, answer envelope, err error) {
	log := logr.FromContextOrDiscard(ctx).WithValues("service", r.Service, "request", r.method+" "+r.path)
	if resp != nil {
		log = log.WithValues("status", resp.StatusCode, "requestID", cause.Truncate(resp.Header.Get("X-Openstack-Request-Id"), 64))
	}
	if err != nil {
		log.Info("Cloud write failed", "answer", cause.Words(err))
		return
	}
	for _, member := range answer {
		if made := (struct{ ID string }{}); json.Unmarshal(member, &made) == nil && made.ID != "" {
			log = log.WithValues("id", cause.Truncate(made.ID, 64))
		}
	}
	log.Info("Cloud write")
}

// one returns the resource under key, or the whole answer for no key. An
// answer without it is an error, never an empty resource.
func one[T any](ctx context.Context, c *Connection, r request, key string) (*T, error) {
	ctx, claim := c.gate.memory.Begin(ctx)
	defer claim.End()
	answer, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	if key == "" && answer != nil {
		answer[key], _ = json.Marshal(answer) // It was decoded a moment ago.
	}
	var identified struct{ ID string }
	resource := new(T)
	if json.Unmarshal(answer[key], &identified) != nil || identified.ID == "" || json.Unmarshal(answer[key], resource) != nil {
		return nil, malformed(r.Call)
	}
	if err := checkKept(r.Call, resource); err != nil {
		return nil, err
	}
	return resource, nil
}

// optional turns the service's own "not found" into a nil resource.
func optional[T any](resource *T, err error) (*T, error) {
	if cause.IsNotFound(err) {
		return nil, nil
	}
	return resource, err
}

// remove deletes a resource, and counts it as done if the service says that it does not exist.
func (c *Connection) remove(ctx context.Context, r request) error {
	if _, err := c.do(ctx, r.deleting()); !cause.IsNotFound(err) {
		return err
	}
	return nil
}

// filtered appends the query that gophercloud builds from its list options.
func filtered(path string, build func() (string, error)) (string, error) {
	query, err := build()
	return path + query, invalid(err)
}

func pathOf(collection, id string) string { return collection + "/" + url.PathEscape(id) }

// invalid explains why gophercloud would not build a request.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return cause.New(api.InvalidMachineSpecReason, "The spec cannot be turned into a request: %s", cause.Clean(err.Error()))
}

func malformed(call cause.Call) *cause.Failure {
	return &cause.Failure{Call: call, Status: http.StatusOK, Words: "the answer is not in OpenStack's format"}
}

// Translate turns the error of a call made with Connection.Client into one that pkg/cause explains.
func Translate(call cause.Call, err error) error { return translate(call, err) }

func translate(call cause.Call, err error, secrets ...string) error {
	var (
		known    *cause.Cause
		failure  *cause.Failure
		answered gophercloud.ErrUnexpectedResponseCode
		network  *url.Error
	)
	switch {
	case err == nil:
		return nil
	case errors.As(err, &known):
		return known
	case errors.As(err, &failure):
		named := *failure
		named.Call = call
		return &named
	case errors.As(err, &answered):
		body := answered.Body
		for _, secret := range secrets {
			// Anything shorter would match ordinary words.
			if len(secret) >= 6 {
				body = bytes.ReplaceAll(body, []byte(secret), []byte("[redacted]"))
			}
		}
		return cause.Answered(call, answered.Actual, answered.ResponseHeader, body)
	case errors.As(err, &network):
		return cause.Unanswered(call, err)
	default:
		return malformed(call)
	}
}
