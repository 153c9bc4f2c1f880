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
