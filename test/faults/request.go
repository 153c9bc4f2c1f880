package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// Service names one OpenStack API.
type Service string

// The services that Candor and CAPO talk to.
const (
	Identity     Service = "identity"
	Compute      Service = "compute"
	Image        Service = "image"
	Network      Service = "network"
	Volume       Service = "volume"
	LoadBalancer Service = "load-balancer"
)

// Request is the record of one request. It holds no body and no header, so it
// is safe to print.
type Request struct {
	Service Service
	// Region is empty for Keystone.
	Region string
	// Project is the ID of the token's project, if the login passed the same Injector.
	Project string
	Method  string
	// Path is relative to the service's root, such as /v2.1/servers.
	Path  string
	Query string
	// Name is the name that a POST gives its new server, port or the like.
	Name string
	// Console is set for a request for a console log, which is a POST that only reads.
	Console bool
	// Status is what the caller got: 0 while it waits, and if it got no answer.
	Status int
	// Time is when the request arrived.
	Time time.Time
	// Done is when the caller got its answer or error, and zero until then.
	Done time.Time
	// Faulted reports whether a rule was applied.
	Faulted bool
}

// String formats the request as a line of a log.
func (r Request) String() string {
	target := r.Path
	if r.Query != "" {
		target += "?" + r.Query
	}
	return fmt.Sprintf("%s %s %s -> %d", r.Service, r.Method, target, r.Status)
}

// Requests is a list of records in order of arrival.
type Requests []Request

// Where returns the requests to a service with a method and a path that matches
// a regular expression. An empty argument matches everything.
func (rs Requests) Where(service Service, method, path string) Requests {
	pattern := regexp.MustCompile(path)
	return rs.filter(func(r Request) bool { return r.matches(service, method, pattern) })
}

// Since returns the requests that arrived at or after t.
func (rs Requests) Since(t time.Time) Requests {
	return rs.filter(func(r Request) bool { return !r.Time.Before(t) })
}

// Writes returns the requests that can change a resource, which leaves out
// reads and Keystone.
func (rs Requests) Writes() Requests {
	return rs.filter(func(r Request) bool {
		return r.Method != http.MethodGet && r.Method != http.MethodHead && r.Service != Identity && !r.Console
	})
}

// String formats the requests one to a line.
func (rs Requests) String() string {
	lines := make([]string, len(rs))
	for i, r := range rs {
		lines[i] = r.String()
	}
	return strings.Join(lines, "\n")
}

func (rs Requests) filter(keep func(Request) bool) Requests {
	var kept Requests
	for _, r := range rs {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func (r Request) matches(service Service, method string, path *regexp.Regexp) bool {
	return (service == "" || service == r.Service) && (method == "" || method == r.Method) && path.MatchString(r.Path)
}

// splitMount cuts /compute~RegionOne/v2.1 into compute~RegionOne and /v2.1.
func splitMount(path string) (mount, rest string) {
	mount, rest, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return mount, "/" + rest
}

func describe(req *http.Request, body []byte) Request {
	mount, path := splitMount(req.URL.Path)
	service, region, _ := strings.Cut(mount, "~")
	region, _, _ = strings.Cut(region, "~")
	return Request{
		Service: Service(service), Region: region, Method: req.Method,
		Path: path, Query: req.URL.RawQuery, Name: createdName(req.Method, body), Time: time.Now(),
		Console: bytes.Contains(body, []byte(`"os-getConsoleOutput"`)),
	}
}

func createdName(method string, body []byte) string {
	var members map[string]struct{ Name string }
	if method != http.MethodPost || json.Unmarshal(body, &members) != nil {
		return ""
	}
	for key, member := range members {
		if member.Name != "" && !strings.Contains(key, "scheduler_hints") {
			return member.Name
		}
	}
	return ""
}
