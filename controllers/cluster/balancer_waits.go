package cluster

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/verdict"
)

// balancerWait is a wait for a pending load balancer. The zero value is none.
type balancerWait struct {
	id    string
	since time.Time
	// generation and annotations are the object's when the wait began. An edit of either ends it.
	generation  int64
	annotations map[string]string
}

func (s *subject) beginWait() {
	s.memory.balancerWait = balancerWait{s.balancer.state.ID, s.Clock.Now(), s.infra.Generation, wrapper.OthersAnnotations(s.infra)}
}

// judgeBalancer returns nil for one that is neither pending nor broken.
func (s *subject) judgeBalancer(balancer cloud.Resource) *cause.Cause {
	why := verdict.Balancer(balancer, s.Cloud.Now(cause.Octavia), s.Timers.LoadBalancerOverdueAfter)
	if why.IsWait() {
		return why.RetryIn(s.Timers.BusyPollInterval)
	}
	return why
}

// awaitBalancer asks about a pending load balancer with one request, where upstream would first go through the whole network.
func (s *subject) awaitBalancer(ctx context.Context) *cause.Cause {
	wait := s.memory.balancerWait
	s.memory.balancerWait = balancerWait{}
	if wait.id == "" || wait.generation != s.infra.Generation || !maps.Equal(wait.annotations, wrapper.OthersAnnotations(s.infra)) {
		return nil
	}
	balancer, err := s.Cloud.Resource(ctx, cloud.LoadBalancerKind, wait.id)
	if balancer == nil || !pending(balancer.Status) || balancer.Status == "PENDING_UPDATE" && s.Clock.Since(wait.since) >= wrapper.WholeReconcileEvery {
		return cause.Of(err)
	}
	s.memory.balancerWait = wait
	why := s.judgeBalancer(*balancer)
	// The pause grows more slowly than stock's.
	return why.RetryIn(max(why.After, min(s.Clock.Since(wait.since)/10, wrapper.MaxBackoff(s.Environment))))
}

// balancerCause explains a reconcile that the load balancer has ended.
func (s *subject) balancerCause() *cause.Cause {
	if pending(s.balancer.state.Status) {
		s.beginWait()
	}
	if id := s.balancer.state.ID; s.balancer.state.Status == octaviaError {
		s.Probe = func(ctx context.Context, later *wrapper.Wrapper) bool {
			balancer, _ := later.Cloud.Resource(ctx, cloud.LoadBalancerKind, id) // A whole reconcile meets a failure again.
			return balancer != nil && balancer.Status == octaviaError
		}
	}
	return cmp.Or(cause.FirstProblem(s.judgeBalancer(s.balancer.state), s.balancer.brokenPart),
		cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is busy with another change").RetryIn(s.Timers.BusyPollInterval))
}
