package cause

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
)

// Service is an OpenStack service, by the name that people know it by.
type Service string

// The services that Candor calls.
const (
	Keystone Service = "Keystone"
	Nova     Service = "Nova"
	Neutron  Service = "Neutron"
	Glance   Service = "Glance"
	Cinder   Service = "Cinder"
	Octavia  Service = "Octavia"
)

// Call describes a request to the cloud.
type Call struct {
	Service Service
	// What completes "Nova refused …": "the server", or "to delete the server".
	What string
	// Otherwise is the reason for a refusal that no rule explains. It defaults to OpenStackError.
	Otherwise string
	// Read is set for a request that only asks. Its refusal says nothing about the machine.
	Read bool
}

// Failure is a request that did not succeed. It holds only cleaned text, so it is safe to log.
type Failure struct {
	Call
	// Status is the HTTP status, or 0 if there was no answer.
	Status int
	// Key is the service's name for the error. It is empty if a gateway answered.
	Key string
	// Words is what the cloud or the network said.
	Words      string
	RequestID  string
	RetryAfter time.Duration
	// Unsent is set when the request is known not to have left this process.
	Unsent bool
}

// Answered describes an answer with a status that is not a success.
func Answered(call Call, status int, header http.Header, body []byte) *Failure {
	key, words, ok := parseEnvelope(body)
	if !ok {
		words = string(body)
	}
	return &Failure{
		Call: call, Status: status, Key: Truncate(key, 128), Words: Clean(words),
		RequestID:  Truncate(oneLine(header.Get("X-Openstack-Request-Id")), 64),
		RetryAfter: RetryAfter(header),
	}
}

// RetryAfter reads the header of that name, as seconds or as a date, up to 15 minutes.
func RetryAfter(header http.Header) time.Duration {
	const longest = 15 * time.Minute
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), longest)
}

// Unanswered describes a request that failed on the way. The words leave out
// addresses and ports, which differ from try to try.
func Unanswered(call Call, err error) *Failure {
	failure := &Failure{Call: call}
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		invalid     x509.CertificateInvalidError
		network     *net.OpError
		wrapper     *url.Error
	)
	if errors.As(err, &wrapper) {
		err = wrapper.Err
	}
	switch {
	case errors.As(err, &dns):
		failure.Words, failure.Unsent = fmt.Sprintf("the name %s does not resolve: %s", dns.Name, dns.Err), true
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		failure.Words, failure.Unsent = "its TLS certificate has expired or is not yet valid", true
	case errors.As(err, &certificate):
		failure.Words, failure.Unsent = "its TLS certificate is not trusted: "+certificate.Err.Error(), true
	case errors.As(err, &network):
		failure.Words, failure.Unsent = network.Err.Error(), network.Op == "dial" || network.Op == "proxyconnect"
	case errors.Is(err, context.DeadlineExceeded):
		failure.Words = "the request timed out"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		failure.Words = "the connection was closed before the answer was complete"
	default:
		failure.Words = err.Error()
	}
	failure.Words = Clean(failure.Words)
	return failure
}

// Error describes the failure in one line.
func (f *Failure) Error() string { return Of(f).EventText() }

// IsNotFound reports whether the service itself says that the resource does
// not exist. A gateway's 404, or a 404 for an unknown path, does not count.
func IsNotFound(err error) bool {
	var f *Failure
	if !errors.As(err, &f) || f.Status != http.StatusNotFound {
		return false
	}
	switch f.Service {
	case Nova, Cinder:
		return f.Key == "itemNotFound" && !strings.HasPrefix(f.Words, "The resource could not be found")
	case Neutron:
		return strings.HasSuffix(f.Key, "NotFound") && f.Key != "HTTPNotFound"
	case Glance:
		return strings.Contains(f.Words, "No image found")
	default:
		return f.Key != ""
	}
}

// HasStatus reports whether err is an answer with this HTTP status.
func HasStatus(err error, status int) bool {
	var f *Failure
	return errors.As(err, &f) && f.Status == status
}

// IsImmutable reports whether Octavia refuses a change because the load balancer is busy or broken.
func IsImmutable(err error) bool {
	return HasStatus(err, http.StatusConflict) && strings.Contains(Words(err), "immutable")
}

// MayStillLand reports whether the cloud may yet carry out a request that failed with err.
func MayStillLand(err error) bool {
	var f *Failure
	if !errors.As(err, &f) || f.Unsent {
		return false
	}
	// Any 5xx may: some gateways answer 503 when the service hangs up on a request that it has taken.
	return f.Status < 400 || f.Status >= 500 && !f.refusal() || f.Status == http.StatusRequestTimeout
}

// Words returns what the cloud said in a failed request, without a frame around it.
func Words(err error) string {
	var f *Failure
	if errors.As(err, &f) {
		return f.Words
	}
	return Clean(err.Error())
}

// IsRefusal tells a read that a policy or an access rule forbids, or that the cloud does not offer, from an outage.
func IsRefusal(err error) bool {
	var why *Cause
	if errors.As(err, &why) {
		// It comes from the login or the catalog.
		return why.Reason == api.AccessRuleMissingReason || why.Reason == api.EndpointNotFoundReason
	}
	return HasStatus(err, http.StatusForbidden) || IsNotFound(err)
}
