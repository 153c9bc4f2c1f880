package simulator

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// The first segment of each service's URLs, as package faults expects them.
const (
	keystone = "identity"
	nova     = "compute"
	glance   = "image"
	neutron  = "network"
	cinder   = "volume"
	octavia  = "load-balancer"
)

const maxRequestSize = 114688

type handler func(*call) *reply

// routes maps patterns of http.ServeMux, relative to a service's root, to handlers.
type routes map[string]handler

type callKey struct{}

var muxes = sync.OnceValue(func() map[string]*http.ServeMux {
	return map[string]*http.ServeMux{
		keystone: newMux(tokenRoutes(), identityRoutes(), credentialRoutes()),
		nova: newMux(serverRoutes(), serverPartRoutes(), flavorRoutes(), keypairRoutes(), serverGroupRoutes(),
			computeQuotaRoutes()),
		glance: newMux(imageRoutes()),
		neutron: newMux(extensionRoutes(), networkRoutes(), subnetRoutes(), portRoutes(), securityGroupRoutes(), trunkRoutes(),
			ofExtension("router", routerRoutes()), ofExtension("router", floatingIPRoutes()), networkQuotaRoutes()),
		cinder:  newMux(volumeRoutes(), snapshotRoutes(), attachmentRoutes(), volumeQuotaRoutes()),
		octavia: newMux(balancerRoutes(), listenerRoutes(), poolRoutes(), memberRoutes(), monitorRoutes(), balancerQuotaRoutes()),
	}
})

func newMux(groups ...routes) *http.ServeMux {
	mux := http.NewServeMux()
	for _, group := range groups {
		for pattern, handle := range group {
			mux.HandleFunc(pattern, func(_ http.ResponseWriter, req *http.Request) {
				c := req.Context().Value(callKey{}).(*call)
				c.req = req
				c.reply = handle(c)
			})
		}
	}
	return mux
}

// ServeHTTP implements http.Handler.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, err := c.RoundTrip(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	defer func() { _ = resp.Body.Close() }()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // The client may be gone.
}

// RoundTrip implements http.RoundTripper. It answers for any host.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("reading the request's body: %w", err)
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}

	call, answer := c.serve(req, body)
	if call.delay > 0 {
		select {
		case <-time.After(call.delay):
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	return &http.Response{
		StatusCode: answer.status, Status: fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: req, Header: call.header,
		Body: io.NopCloser(bytes.NewReader(answer.body)), ContentLength: int64(len(answer.body)),
	}, nil
}

func (c *Cloud) serve(req *http.Request, body []byte) (*call, *reply) {
	c.enter()
	defer c.leave()
	call := c.newCall(req, body)
	answer := call.dispatch()
	call.addHeaders(answer)
	return call, answer
}

func (c *Cloud) newCall(req *http.Request, body []byte) *call {
	scheme := cmp.Or(req.URL.Scheme, "http")
	if req.TLS != nil {
		scheme = "https"
	}
	mount, path, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	service, regionName, _ := strings.Cut(mount, "~")
	call := &call{
		Cloud: c, req: req, body: body, query: req.URL.Query(), header: http.Header{},
		service: service, path: "/" + strings.TrimSuffix(path, "/"),
		origin: scheme + "://" + cmp.Or(req.Host, req.URL.Host), requestID: "req-" + uuid.NewString(),
		token: c.tokens[req.Header.Get("X-Auth-Token")],
	}
	call.root = call.origin + "/" + mount
	if i := slices.IndexFunc(c.regions, func(r *region) bool { return r.name == regionName }); i >= 0 {
		call.region = c.regions[i]
	}
	if call.token != nil {
		call.project = call.token.project
	}
	return call
}

func (c *call) dispatch() *reply {
	mux := muxes()[c.service]
	if mux == nil || (c.region == nil) != (c.service == keystone) {
		return &reply{status: http.StatusNotFound, body: []byte("<html><body><h1>404 Not Found</h1></body></html>\n"), contentType: "text/html"}
	}
	if document := c.versionDocument(); document != nil {
		return document
	}
	if len(c.body) > maxRequestSize && c.service != glance {
		return plainError(http.StatusRequestEntityTooLarge, "Request is too large. Larger than max_request_body_size (%d).", maxRequestSize)
	}
	for _, check := range []func() *reply{c.authenticate, c.negotiateMicroversion, c.checkBalancerRole} {
		if refusal := check(); refusal != nil {
			return refusal
		}
	}
	path, refusal := c.routedPath()
	if refusal != nil {
		return refusal
	}
	routed := c.req.WithContext(context.WithValue(c.req.Context(), callKey{}, c))
	target := *routed.URL
	target.Path, target.RawPath = path, ""
	routed.URL = &target
	mux.ServeHTTP(httptest.NewRecorder(), routed)
	if c.reply == nil {
		return c.noSuchRoute()
	}
	return c.reply
}

var projectInPath = regexp.MustCompile(`^(/v3|/v2\.1)/([0-9a-f]{32})(/.*)$`)

// routedPath drops what a service treats as optional or as an alias.
func (c *call) routedPath() (string, *reply) {
	if c.service == octavia {
		return strings.Replace(c.path, "/v2.0/", "/v2/", 1), nil
	}
	parts := projectInPath.FindStringSubmatch(c.path)
	switch {
	case parts == nil:
		return c.path, nil
	case parts[2] != c.project.ID:
		return "", badRequest("Malformed request url")
	}
	return parts[1] + parts[3], nil
}

func (c *call) addHeaders(answer *reply) {
	c.header.Set("Date", c.now.Add(c.settings().ClockSkew).UTC().Format(http.TimeFormat))
	if len(answer.body) > 0 {
		c.header.Set("Content-Type", cmp.Or(answer.contentType, "application/json"))
		c.header.Set("Content-Length", strconv.Itoa(len(answer.body)))
	}
	if answer.status == http.StatusUnauthorized && (c.service == glance || c.service == octavia) {
		return
	}
	id := c.requestID
	if c.service == glance {
		id = cmp.Or(c.req.Header.Get("X-Openstack-Request-Id"), id)
	}
	c.header.Set("X-Openstack-Request-Id", id)
	if c.service == nova || c.service == cinder {
		c.header.Set("X-Compute-Request-Id", id)
	}
}
