package infra

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// fullPassEvery is how long a load balancer that is stuck in a change keeps upstream from the network and the security groups.
const fullPassEvery = 5 * time.Minute

// balancerWait is a wait for a pending load balancer. The zero value is none.
type balancerWait struct {
	id    string
	since time.Time
	// generation and annotations are the object's when the wait began. An edit of either ends it.
	generation  int64
	annotations map[string]string
}

func (p *pass) beginWait() {
	p.memory.balancerWait = balancerWait{p.balancer.state.ID, p.Clock.Now(), p.object.GetGeneration(), othersAnnotations(p.object)}
}

// judgeBalancer returns nil for one that is neither pending nor broken.
func (p *pass) judgeBalancer(balancer cloud.Resource) (why *cause.Cause) {
	name, status := cause.Clean(balancer.Name), cause.Clean(balancer.Status)
	changed := cloud.ParseTime(cmp.Or(balancer.Updated, balancer.Created))
	switch overdueAfter := p.options.BalancerOverdueAfter; {
	case status == octaviaError:
		why = cause.New(api.LoadBalancerErrorReason, "The API load balancer %s is in state ERROR", name)
	case !pending(status):
		return nil
	case !changed.IsZero() && p.cloud.Now(cause.Octavia).Sub(changed) >= overdueAfter:
		why = cause.New(api.LoadBalancerOverdueReason, "The API load balancer %s has been in state %s for more than %s", name, status, overdueAfter)
	default:
		why = cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is in state %s", status).RetryIn(p.options.PollInterval)
	}
	return why.WithDetail("load balancer %s", balancer.ID)
}

// awaitBalancer asks about a pending load balancer with one request, where upstream would first go through the whole network.
func (p *pass) awaitBalancer(ctx context.Context) *cause.Cause {
	wait := p.memory.balancerWait
	p.memory.balancerWait = balancerWait{}
	if wait.id == "" || wait.generation != p.object.GetGeneration() || !maps.Equal(wait.annotations, othersAnnotations(p.object)) {
		return nil
	}
	balancer, err := p.cloud.Resource(ctx, cloud.LoadBalancerKind, wait.id)
	if balancer == nil || !pending(balancer.Status) || balancer.Status == "PENDING_UPDATE" && p.Clock.Since(wait.since) >= fullPassEvery {
		return cause.Of(err)
	}
	p.memory.balancerWait = wait
	return p.judgeBalancer(*balancer)
}

// balancerCause explains a pass that the load balancer has ended.
func (p *pass) balancerCause() *cause.Cause {
	if pending(p.balancer.state.Status) {
		p.beginWait()
	}
	return cmp.Or(cause.FirstProblem(p.judgeBalancer(p.balancer.state), p.balancer.brokenPart),
		cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is busy with another change").RetryIn(p.options.PollInterval))
}
