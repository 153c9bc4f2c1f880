package verdict

import (
	"cmp"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Balancer judges the API load balancer at Octavia's time. It returns nil for one that is neither pending nor broken.
func Balancer(balancer cloud.Resource, now time.Time, overdueAfter time.Duration) (why *cause.Cause) {
	name, status := cause.Clean(balancer.Name), cause.Clean(balancer.Status)
	switch changed := cloud.ParseTime(cmp.Or(balancer.Updated, balancer.Created)); {
	case status == "ERROR":
		why = cause.New(api.LoadBalancerErrorReason, "The API load balancer %s is in state ERROR", name)
	case !strings.HasPrefix(status, "PENDING_"):
		return nil
	case !changed.IsZero() && now.Sub(changed) >= overdueAfter:
		why = cause.New(api.LoadBalancerOverdueReason, "The API load balancer %s has been in state %s for more than %s", name, status, overdueAfter)
	default:
		why = cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is in state %s", status)
	}
	return why.WithDetail("load balancer %s", balancer.ID)
}

// OffNetwork is for a control plane that can be no member.
func OffNetwork(network string) *cause.Cause {
	return cause.New(api.LoadBalancerMemberErrorReason, "The control plane has no address on the cluster's network %q; it needs a port there", network)
}

// MemberRefused is for a load balancer in ERROR. It takes Octavia's words, if it has been asked.
func MemberRefused(words string) *cause.Cause {
	return cause.New(api.LoadBalancerMemberErrorReason, "%s", strings.TrimSuffix("The load balancer is in state ERROR, and Octavia refuses changes to it: "+words, ": "))
}

// MemberFailed is for a member in ERROR.
func MemberFailed(member cloud.Member, port int) *cause.Cause {
	return cause.New(api.LoadBalancerMemberErrorReason, "The control plane's load balancer member for port %d is in state ERROR", port).WithDetail("member %s", member.ID)
}

// MemberOverdue takes what Octavia is still at.
func MemberOverdue(after time.Duration, state string) *cause.Cause {
	return cause.New(api.LoadBalancerMemberErrorReason, "Octavia has not added the control plane to the API load balancer after %s: %s", after, state)
}
