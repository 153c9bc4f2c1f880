package cause

import (
	"cmp"

	"github.com/capo-candor/candor/api"
)

var (
	noHost      = saying(`no valid host`)
	hostsFailed = saying(`exceeded maximum number of retries`)
	// usage differs among machines that fail together.
	usage = saying(`: Requested [\d, ]+, but already used .*| due to current usage \d+ and delta \d+`)
)

// OfFault explains a server in state ERROR by Nova's fault message, which may be empty.
func OfFault(fault string) *Cause {
	words := Clean(fault)
	switch {
	case words == "":
		return New(api.InstanceStateErrorReason, "The server is in state ERROR, and Nova gives no fault")
	case noHost.MatchString(words):
		return New(api.NoValidHostReason, "The server is in state ERROR: %s", words)
	default:
		return New(api.InstanceStateErrorReason, "The server is in state ERROR: %s", words)
	}
}

// OfFaultWithVNICType is OfFault for a server with a special kind of port. Nothing that a tenant can read names a failed binding.
func OfFaultWithVNICType(fault string) *Cause {
	if !hostsFailed.MatchString(fault) {
		return OfFault(fault)
	}
	return OfFault(sentence(Clean(fault)) + " A port that no host can bind (vnicType) ends this way")
}

// IsQuotaFault reports whether Nova accepted a server and then found no room for it in a quota.
func IsQuotaFault(fault string) bool {
	return overQuota.MatchString(fault) && !hostsFailed.MatchString(fault)
}

// OfRepeatedBuild is the cause of a machine whose build has failed and is tried again.
func OfRepeatedBuild(fault string) *Cause {
	words := cmp.Or(Clean(fault), "Nova gives no fault")
	if IsQuotaFault(fault) {
		return New(api.QuotaExceededReason, "Nova accepted the server and then refused it: %s", usage.ReplaceAllString(words, ""))
	}
	repeated := &Cause{Reason: OfFault(fault).Reason, Repeated: true}
	repeated.Message = compose(repeated.Reason, "The last build failed: "+words, repeated.Entry().Next).Message
	return repeated
}
