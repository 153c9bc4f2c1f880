package cause

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/capo-candor/candor/api"
)

// Inputs names what the user asked for, as the user wrote it, for answers that
// do not: Nova says "Invalid key_name provided" and not which name.
type Inputs struct {
	Image, Flavor, KeyPair, Zone, ServerGroup, VolumeType string
	// Size is the flavor or the volume that the image has to fit.
	Size string
}

// rule matches an answer by service, status and body together. An empty field matches anything.
type rule struct {
	services []Service
	statuses []int
	// body is matched against the key and the words.
	body   *regexp.Regexp
	reason string
}

func on(services ...Service) []Service     { return services }
func status(statuses ...int) []int         { return statuses }
func saying(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

// overQuota includes unified limits, whose refusal lacks the word.
var overQuota = saying(`OverQuota|quota (exceeded|has been met)|exceeds? .*quota|LimitExceeded|ExceedsLimit|maximum number of .*exceed|is over a limit`)

var (
	zeroDisk = saying(`flavors with zero disk`)
	// unsupportedByProvider tells Octavia's own 501 from a gateway's.
	unsupportedByProvider = saying(`provider \S+ (does not support|was not found)`)
)

// rules is ordered: the first match wins.
var rules = []rule{
	{nil, status(0), nil, api.CloudUnreachableReason},
	{nil, status(429), nil, api.RateLimitedReason},
	{nil, status(401), nil, api.AuthenticationFailedReason},
	{on(Keystone), status(404), saying(`application credential|token|project|user|trust`), api.AuthenticationFailedReason},
	{on(Keystone), status(400, 403), saying(`^(Bad Request|Forbidden)`), api.AuthenticationFailedReason},

	{nil, status(400, 403, 409, 413), overQuota, api.QuotaExceededReason},
	// Octavia answers 500 for whatever its provider reports, Neutron's refusal of the load balancer's port included.
	{on(Octavia), status(500), overQuota, api.QuotaExceededReason},
	{on(Octavia), status(500), saying(`reports error.*already allocated`), api.AddressInUseReason},
	{on(Octavia), status(501), unsupportedByProvider, api.UnsupportedByCloudReason},
	{nil, status(413), saying(`rate.?limit`), api.RateLimitedReason},
	{on(Nova), status(400), saying(`user_data.*(too long|redacted)|user data too large`), api.BootstrapDataTooLargeReason},
	{on(Nova), status(413), nil, api.BootstrapDataTooLargeReason},
	{on(Nova, Cinder), status(406), nil, api.UnsupportedByCloudReason},

	{on(Nova, Cinder), status(400, 404), saying(`find requested image|invalid image identifier|image \S+ could not be found|invalid imageRef`), api.ImageNotFoundReason},
	{on(Nova, Cinder), status(400), saying(`image \S+ is not active`), api.ImageNotActiveReason},
	{on(Nova, Cinder), status(400), saying(`flavor's (disk|memory) is (smaller|too small)|smaller than the (image|minimum size)|image .*larger than (the )?volume size`), api.ImageDoesNotFitReason},
	{on(Nova), status(403), zeroDisk, api.ImageDoesNotFitReason},
	{on(Nova), status(400, 404), saying(`flavor \S+ could not be found|invalid flavorRef`), api.FlavorNotFoundReason},
	{on(Nova), status(400, 404), saying(`invalid key_name|keypair .*not found`), api.KeyPairNotFoundReason},
	{on(Nova, Cinder), status(400), saying(`availability zone .*(not available|invalid)`), api.AvailabilityZoneNotFoundReason},
	{on(Nova), status(400, 404), saying(`(instance|server) group \S+ could not be found`), api.ServerGroupNotFoundReason},
	{on(Nova, Neutron), status(400, 404), saying(`SecurityGroupNotFound|unable to find security_group`), api.SecurityGroupNotFoundReason},
	{on(Cinder), status(400, 404), saying(`volume type .*could not be found`), api.VolumeTypeNotFoundReason},
	{on(Neutron), status(404), saying(`^NetworkNotFound`), api.NetworkNotFoundReason},
	{on(Neutron, Octavia), status(400, 404), saying(`^SubnetNotFound|subnet \S+ not found`), api.SubnetNotFoundReason},

	{nil, status(400, 409, 500), saying(`IpAddressGenerationFailure|no more IP addresses`), api.AddressesExhaustedReason},
	{on(Neutron), status(409), saying(`^(IpAddressAlreadyAllocated|IpAddressInUse|MacAddressInUse)`), api.AddressInUseReason},
	{on(Nova), status(409), saying(`is locked`), api.InstanceLockedReason},
	{nil, status(403), saying(`policy|not authorized`), api.PolicyForbidsReason},
}

func (r rule) matches(f *Failure) bool {
	return (r.services == nil || slices.Contains(r.services, f.Service)) &&
		(r.statuses == nil || slices.Contains(r.statuses, f.Status)) &&
		(r.body == nil || r.body.MatchString(f.Key+" "+f.Words))
}

// Of returns the cause behind an error from pkg/cloud, or nil for nil.
func Of(err error) *Cause { return Explain(err, Inputs{}) }

// Explain is Of for a request that was made from the user's inputs.
func Explain(err error, inputs Inputs) *Cause {
	var (
		known   *Cause
		failure *Failure
	)
	switch {
	case err == nil:
		return nil
	case errors.As(err, &known):
		return known
	case !errors.As(err, &failure):
		return New(api.OpenStackErrorReason, "A request to OpenStack failed: %s", Clean(err.Error()))
	}
	reason := reasonFor(failure)
	switch entry, _ := Describe(reason); {
	case rejectsTheSpec(failure):
		reason = api.LookupRejectedReason
	case failure.Read && !entry.Inconclusive():
		reason = api.OpenStackErrorReason
	}
	entry, _ := Describe(reason)
	c := compose(reason, inputs.Lead(reason)+describe(failure, reason), entry.Next)
	if advice := adviceFor(failure); advice != "" {
		// Like the next step, it is never cut.
		c = compose(reason, c.Text(), advice+" "+entry.Next)
	}
	c.After = failure.RetryAfter
	if failure.RequestID != "" {
		c = c.WithDetail("request ID %s", failure.RequestID)
	}
	return c
}

// rejectsTheSpec reports whether the service calls a look-up invalid that was made from the spec.
// Any other refused read must not count against a machine, which may be serving.
func rejectsTheSpec(f *Failure) bool {
	fromSpec := f.Otherwise == api.LookupRejectedReason || f.Otherwise == api.InfrastructureFailedReason
	return f.Read && fromSpec && f.Status == http.StatusBadRequest && f.Key != ""
}

// refusal reports whether an answer is a known refusal, as even a 5xx can be.
func (f *Failure) refusal() bool {
	entry, _ := Describe(reasonFor(f))
	return !entry.Inconclusive()
}

func reasonFor(f *Failure) string {
	for _, r := range rules {
		if !r.matches(f) {
			continue
		}
		// Stock's reasons for ingress are specific already, and alerts match on them.
		entry, _ := Describe(r.reason)
		if isIngress(f.Otherwise) && !entry.Inconclusive() {
			return f.Otherwise
		}
		return r.reason
	}
	fromGateway := f.Key == "" && f.Status != http.StatusBadRequest && f.Status != http.StatusConflict
	if f.Status >= 500 || f.Status < 400 || fromGateway {
		return api.CloudUnavailableReason
	}
	return cmp.Or(f.Otherwise, api.OpenStackErrorReason)
}

func isIngress(reason string) bool {
	return reason == api.FloatingIPErrorReason || reason == api.LoadBalancerMemberErrorReason
}

func describe(f *Failure, reason string) string {
	words := cmp.Or(f.Words, http.StatusText(f.Status), "no explanation")
	switch reason {
	case api.CloudUnreachableReason:
		return fmt.Sprintf("%s cannot be reached: %s", f.Service, words)
	case api.CloudUnavailableReason, api.RateLimitedReason:
		// A gateway's page tends to repeat the status.
		words = cmp.Or(strings.TrimLeft(strings.TrimPrefix(words, strconv.Itoa(f.Status)), " :-"), http.StatusText(f.Status))
		return fmt.Sprintf("%s answered with HTTP %d%s: %s", f.Service, f.Status, f.occasion(), words)
	case api.AuthenticationFailedReason:
		return fmt.Sprintf("%s rejected the credentials: %s", f.Service, words)
	default:
		return fmt.Sprintf("%s refused %s: %s", f.Service, f.What, words)
	}
}

// occasion names a write that a gateway's words would leave unnamed. A failed read gives one message, whichever it was.
func (c Call) occasion() string {
	switch {
	case c.Read || c.What == "":
		return ""
	case strings.HasPrefix(c.What, "to "):
		return " when asked " + c.What
	default:
		return " when asked for " + c.What
	}
}

// Lead is the sentence that names the input at fault.
func (in Inputs) Lead(reason string) string {
	name := func(format, input string) string {
		if input == "" {
			return ""
		}
		return fmt.Sprintf(format, input) + ". "
	}
	switch reason {
	case api.ImageNotFoundReason:
		return name("Image %s was not found", in.Image)
	case api.ImageNotActiveReason:
		return name("Image %s is not active", in.Image)
	case api.ImageDoesNotFitReason:
		return name("Image %s", strings.TrimPrefix(in.Image+" does not fit "+in.Size, " does not fit "))
	case api.FlavorNotFoundReason:
		return name("Flavor %q was not found", in.Flavor)
	case api.KeyPairNotFoundReason:
		return name("Keypair %q was not found", in.KeyPair)
	case api.AvailabilityZoneNotFoundReason:
		return name("Availability zone %q was not found", in.Zone)
	case api.ServerGroupNotFoundReason:
		return name("Server group %q was not found", in.ServerGroup)
	case api.BootstrapDataTooLargeReason:
		return "The bootstrap data is too long. "
	case api.VolumeTypeNotFoundReason:
		return name("Volume type %q was not found", in.VolumeType)
	default:
		return ""
	}
}

// OfKubernetes explains a failed request to the management cluster; what completes "Cannot …".
func OfKubernetes(what string, err error) *Cause {
	if err == nil {
		return nil
	}
	return New(api.KubernetesErrorReason, "Cannot %s: %s", what, Clean(err.Error()))
}
