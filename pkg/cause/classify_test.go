package cause

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/capo-candor/candor/api"
)

const id = "0b0e4f4c-6f0e-4d0a-9a53-5f4c1c1f7a11"

// errorBody wraps a message as the service does.
func errorBody(service Service, key, message string) []byte {
	text, _ := json.Marshal(message)
	shape := map[Service]string{
		Nova:     `{"%s": {"code": 400, "message": %s}}`,
		Cinder:   `{"%s": {"code": 400, "message": %s, "retryAfter": "0"}}`,
		Neutron:  `{"NeutronError": {"type": "%s", "message": %s, "detail": ""}}`,
		Octavia:  `{"faultcode": "%s", "faultstring": %s, "debuginfo": null}`,
		Keystone: `{"error":{"code":401,"title":"%s","message":%s}}`,
		Glance:   `{"title": "%s", "message": %s, "code": "404 Not Found"}`,
	}[service]
	return fmt.Appendf(nil, shape, key, text)
}

// The answers are those of OpenStack Zed.
func TestAnswersOfARealCloud(t *testing.T) {
	otherwise := map[Service]string{Nova: api.InstanceCreateFailedReason, Neutron: api.PortCreateFailedReason, Cinder: api.VolumeCreateFailedReason, Octavia: api.LoadBalancerMemberErrorReason}
	for _, tc := range []struct {
		service              Service
		status               int
		key, message, reason string
	}{
		{Nova, 403, "forbidden", "Quota exceeded for cores, instances, ram: Requested 1, 1, 512, but already used 1, 1, 512 of 1, 1, 512 cores, instances, ram", api.QuotaExceededReason},
		{Nova, 403, "forbidden", "Quota exceeded, too many servers in group", api.QuotaExceededReason},
		{Nova, 403, "forbidden", "Maximum number of metadata items exceeds 128", api.QuotaExceededReason},
		{Nova, 403, "forbidden", "Project p is over a limit for [Resource class:VCPU is over limit of 4 due to current usage 4 and delta 1]", api.QuotaExceededReason},
		{Cinder, 413, "overLimit", "VolumeSizeExceedsLimit: Requested volume size 20G is larger than maximum allowed limit 10G.", api.QuotaExceededReason},
		{Nova, 403, "forbidden", "Maximum number of ports exceeded", api.QuotaExceededReason},
		{Nova, 403, "forbidden", "Only volume-backed servers are allowed for flavors with zero disk.", api.ImageDoesNotFitReason},
		{Nova, 400, "badRequest", "Can not find requested image", api.ImageNotFoundReason},
		{Nova, 400, "badRequest", "Image " + id + " is not active.", api.ImageNotActiveReason},
		{Nova, 400, "badRequest", "Flavor's disk is smaller than the minimum size specified in image metadata. Flavor disk is 1073741824 bytes, minimum size is 21474836480 bytes.", api.ImageDoesNotFitReason},
		{Nova, 400, "badRequest", "Flavor's memory is too small for requested image.", api.ImageDoesNotFitReason},
		{Nova, 400, "badRequest", "Flavor nope could not be found.", api.FlavorNotFoundReason},
		{Nova, 400, "badRequest", "Invalid key_name provided.", api.KeyPairNotFoundReason},
		{Nova, 400, "badRequest", "The requested availability zone is not available", api.AvailabilityZoneNotFoundReason},
		{Nova, 400, "badRequest", "Instance group " + id + " could not be found.", api.ServerGroupNotFoundReason},
		{Nova, 400, "badRequest", "Unable to find security_group with name or id 'nope'", api.SecurityGroupNotFoundReason},
		{Nova, 400, "badRequest", "Port id " + id + " could not be found.", api.InstanceCreateFailedReason},
		{Nova, 409, "conflictingRequest", "Port " + id + " is still in use.", api.InstanceCreateFailedReason},
		{Nova, 400, "badRequest", "Block Device " + id + " is not bootable.", api.InstanceCreateFailedReason},
		{Nova, 409, "conflictingRequest", "Instance is locked", api.InstanceLockedReason},
		{Nova, 406, "computeFault", "Version 2.99 is not supported by the API. Minimum is 2.1 and maximum is 2.93.", api.UnsupportedByCloudReason},
		{Nova, 413, "overLimit", "Request is too large. Larger than max_request_body_size (114688).", api.BootstrapDataTooLargeReason},
		{Neutron, 409, "OverQuota", "Quota exceeded for resources: ['port'].", api.QuotaExceededReason},
		{Neutron, 409, "IpAddressGenerationFailure", "No more IP addresses available on network " + id + ".", api.AddressesExhaustedReason},
		{Neutron, 409, "IpAddressAlreadyAllocated", "IP address 10.10.0.2 already allocated in subnet " + id, api.AddressInUseReason},
		{Neutron, 400, "InvalidIpForSubnet", "IP address 10.11.0.2 is not a valid IP for the specified subnet.", api.PortCreateFailedReason},
		{Neutron, 404, "SecurityGroupNotFound", "Security group " + id + " does not exist", api.SecurityGroupNotFoundReason},
		{Neutron, 404, "NetworkNotFound", "Network " + id + " could not be found.", api.NetworkNotFoundReason},
		{Neutron, 403, "PolicyNotAuthorized", "(rule:create_port and rule:create_port:binding:host_id) is disallowed by policy", api.PolicyForbidsReason},
		{Cinder, 413, "overLimit", "VolumeLimitExceeded: Maximum number of volumes allowed (1) exceeded for quota 'volumes'.", api.QuotaExceededReason},
		{Cinder, 413, "overLimit", "VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota. Requested 10G, quota is 5G and 1G has been consumed.", api.QuotaExceededReason},
		{Cinder, 404, "itemNotFound", "Volume type with name nope could not be found.", api.VolumeTypeNotFoundReason},
		{Cinder, 400, "badRequest", "Availability zone 'nope' is invalid.", api.AvailabilityZoneNotFoundReason},
		{Cinder, 400, "badRequest", "Invalid image identifier or unable to access requested image.", api.ImageNotFoundReason},
		{Cinder, 400, "badRequest", "Invalid input received: Image " + id + " is not active.", api.ImageNotActiveReason},
		{Cinder, 400, "badRequest", "Invalid input received: Volume size 1GB cannot be smaller than the image minDisk size 20GB.", api.ImageDoesNotFitReason},
		{Octavia, 409, "Client", "Another member on this pool is already using ip 10.9.0.5 on protocol_port 6443", api.LoadBalancerMemberErrorReason},
		{Octavia, 403, "Client", "Quota has been met for resources: Member", api.LoadBalancerMemberErrorReason},
		{Octavia, 403, "Client", "Policy does not allow this request to be performed.", api.LoadBalancerMemberErrorReason},
		{Keystone, 401, "Unauthorized", "The request you have made requires authentication.", api.AuthenticationFailedReason},
		{Keystone, 404, "Not Found", "Could not find Application Credential: " + id + ".", api.AuthenticationFailedReason},
		{Keystone, 404, "Not Found", "Unable to validate token because project " + id + " is disabled", api.AuthenticationFailedReason},
	} {
		call := Call{Service: tc.service, What: "it", Otherwise: otherwise[tc.service]}
		got := Of(Answered(call, tc.status, http.Header{"X-Openstack-Request-Id": {"req-1"}}, errorBody(tc.service, tc.key, tc.message)))
		if got.Reason != tc.reason || !strings.Contains(got.Message, tc.message) || got.Detail != "request ID req-1" {
			t.Errorf("%s %d %q:\n got %+v\nwant reason %s, the cloud's words and the request ID", tc.service, tc.status, tc.message, got, tc.reason)
		}
	}
}

func TestWholeMessages(t *testing.T) {
	create := Call{Service: Nova, What: "the server", Otherwise: api.InstanceCreateFailedReason}
	answer := func(status int, body string) *Cause {
		return Explain(Answered(create, status, http.Header{}, []byte(body)), Inputs{KeyPair: "ops"})
	}
	refusal := func(message string) *Cause { return answer(400, string(errorBody(Nova, "badRequest", message))) }
	failure := func(err error) *Cause {
		return Of(Unanswered(create, &url.Error{Op: "Post", URL: "https://nova.test/v2.1", Err: err}))
	}
	userData := base64.StdEncoding.EncodeToString([]byte("#cloud-config"))
	for _, tc := range []struct {
		got             *Cause
		reason, message string
	}{
		{refusal("Invalid key_name provided."), api.KeyPairNotFoundReason,
			`Keypair "ops" was not found. Nova refused the server: Invalid key_name provided. Retrying until it exists.`},
		{refusal("Invalid input for field/attribute user_data. Value: " + userData + ". '" + userData + "' is too long"), api.BootstrapDataTooLargeReason,
			"The bootstrap data is too long. Nova refused the server: Invalid input for field/attribute user_data. Value: [redacted]. Retrying as soon as the Secret changes."},
		{refusal("Invalid volume: it is in error  (HTTP 400) (Request-ID: req-" + id + ")"), api.InstanceCreateFailedReason,
			"Nova refused the server: Invalid volume: it is in error. Retrying."},
		{answer(502, "<html><head><title>502</title></head><body><h1>Bad Gateway</h1>\r\n<p>nginx &amp; co</p></body></html>"), api.CloudUnavailableReason,
			"Nova answered with HTTP 502 when asked for the server: Bad Gateway nginx & co. Retrying."},
		{answer(404, ""), api.CloudUnavailableReason, "Nova answered with HTTP 404 when asked for the server: Not Found. Retrying."},
		{answer(429, "slow down"), api.RateLimitedReason, "Nova answered with HTTP 429 when asked for the server: slow down. Retrying more slowly."},
		{answer(500, "Traceback (most recent call last):\n  File \"api.py\", line 1\nKeyError: 'cell'\n"), api.CloudUnavailableReason,
			"Nova answered with HTTP 500 when asked for the server: KeyError: 'cell'. Retrying."},
		{failure(context.DeadlineExceeded), api.CloudUnreachableReason, "Nova cannot be reached: the request timed out. Retrying."},
		{failure(&net.DNSError{Name: "nova.test", Err: "no such host"}), api.CloudUnreachableReason,
			"Nova cannot be reached: the name nova.test does not resolve: no such host. Retrying."},
		{failure(&tls.CertificateVerificationError{Err: x509.UnknownAuthorityError{}}), api.CloudUnreachableReason,
			"Nova cannot be reached: its TLS certificate is not trusted: x509: certificate signed by unknown authority. Retrying."},
		{OfFault("No valid host was found. "), api.NoValidHostReason,
			"The server is in state ERROR: No valid host was found. Replace this Machine once there is capacity."},
		{OfRepeatedBuild("No valid host was found. "), api.NoValidHostReason,
			"The last build failed: No valid host was found. Building it again, with a back-off."},
		{OfRepeatedBuild("Quota exceeded for cores, ram: Requested 1, 512, but already used 3, 1536 of 2, 1024 cores, ram"), api.QuotaExceededReason,
			"Nova accepted the server and then refused it: Quota exceeded for cores, ram. Retrying until there is room."},
		{OfRepeatedBuild("Project p is over a limit for [Resource class:VCPU is over limit of 4 due to current usage 5 and delta 0]"), api.QuotaExceededReason,
			"Nova accepted the server and then refused it: Project p is over a limit for [Resource class:VCPU is over limit of 4]. Retrying until there is room."},
		{OfFault("Build of instance " + id + " aborted: no space"), api.InstanceStateErrorReason,
			"The server is in state ERROR: Build of instance aborted: no space. Replace this Machine, or have the cloud's operator repair the server."},
	} {
		if tc.got.Reason != tc.reason || tc.got.Message != tc.message {
			t.Errorf("\n got %s: %s\nwant %s: %s", tc.got.Reason, tc.got.Message, tc.reason, tc.message)
		}
	}
}

func TestOnlyTheServiceItselfProvesAbsence(t *testing.T) {
	for _, tc := range []struct {
		service Service
		body    []byte
		want    bool
	}{
		{Nova, errorBody(Nova, "itemNotFound", "Instance "+id+" could not be found."), true},
		{Nova, errorBody(Nova, "itemNotFound", "The resource could not be found."), false},
		{Nova, errorBody(Glance, "Not Found", "The resource could not be found."), false},
		{Nova, []byte("<h1>404 Not Found</h1>"), false},
		{Nova, []byte(`{"message": "no Route matched with those values"}`), false},
		{Neutron, errorBody(Neutron, "PortNotFound", "Port "+id+" could not be found."), true},
		{Neutron, errorBody(Neutron, "HTTPNotFound", "The resource could not be found."), false},
		{Glance, errorBody(Glance, "Not Found", "No image found with ID "+id+"<br /><br />"), true},
		{Octavia, errorBody(Octavia, "Client", "Member "+id+" not found."), true},
		{Octavia, []byte(`{"code": 404, "title": "Bad Request", "description": "Pool ` + id + ` not found."}`), true},
		{Octavia, nil, false},
	} {
		if got := IsNotFound(Answered(Call{Service: tc.service}, 404, http.Header{}, tc.body)); got != tc.want {
			t.Errorf("%s %s: IsNotFound = %t", tc.service, tc.body, got)
		}
	}
}

func TestMayStillLand(t *testing.T) {
	for status, want := range map[int]bool{200: true, 400: false, 403: false, 408: true, 429: false, 500: true, 502: true, 503: true, 504: true} {
		if got := MayStillLand(Answered(Call{}, status, http.Header{}, nil)); got != want {
			t.Errorf("HTTP %d: got %t", status, got)
		}
	}
	if MayStillLand(Unanswered(Call{}, &net.OpError{Op: "dial", Err: errors.New("connection refused")})) {
		t.Error("a request that was never sent may still land")
	}
	if !MayStillLand(Unanswered(Call{}, &net.OpError{Op: "read", Err: errors.New("connection reset")})) {
		t.Error("a request whose answer was cut off cannot land")
	}
}

func TestRetryAfter(t *testing.T) {
	const now = "Fri, 25 Dec 2026 10:00:00 GMT"
	for value, want := range map[string]time.Duration{"": 0, "7": 7 * time.Second, "-1": 0, "86400": 15 * time.Minute, "Fri, 25 Dec 2026 10:01:00 GMT": time.Minute} {
		if got := RetryAfter(http.Header{"Retry-After": {value}, "Date": {now}}); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}

// validReason is what the Machine's CRD demands of a reason.
var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)

func FuzzClassifier(f *testing.F) {
	services := []Service{Keystone, Nova, Neutron, Glance, Cinder, Octavia}
	for i, service := range services {
		f.Add(uint8(i), 403, "req-1", errorBody(service, "forbidden", "Quota exceeded"))
	}
	f.Add(uint8(1), 502, "\xff\x1b[2J", []byte("<html>\xff\xfe\x00"))
	f.Add(uint8(1), 400, "", []byte(strings.Repeat("é世 ", 40_000)))
	f.Add(uint8(2), -1, "", []byte(`{"a": {"message": "{\"b\": {\"message\": \"%s %!\"}}"}}`))
	f.Fuzz(func(t *testing.T, service uint8, status int, text string, body []byte) {
		call := Call{Service: services[int(service)%len(services)], What: "it"}
		failure := Answered(call, status, http.Header{"X-Openstack-Request-Id": {text}, "Retry-After": {text}}, body)
		for _, got := range []*Cause{Explain(failure, Inputs{Image: text, KeyPair: text}), OfFault(string(body)), Of(errors.New(string(body)))} {
			if _, known := Describe(got.Reason); !known || !validReason.MatchString(got.Reason) {
				t.Errorf("reason %q is not in the catalogue, or not valid", got.Reason)
			}
			for _, message := range []string{got.Message, got.EventText()} {
				if message == "" || len(message) > api.MaxMessageBytes || !utf8.ValidString(message) || strings.ContainsAny(message, "\n\r\x00\x1b") {
					t.Errorf("message of %d bytes is not one valid line within the limit: %q", len(message), message)
				}
			}
		}
	})
}
