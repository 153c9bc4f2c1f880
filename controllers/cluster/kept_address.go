package cluster

import (
	"context"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// Whoever takes the API's address off the load balancer may mean to keep it. Under stock they have until the next resync
// to delete the cluster. Candor takes the address back sooner, so this file has a deletion leave it for as long.

// stockResync is the default of --sync-period.
const stockResync = 10 * time.Minute

// keepDetachedAddress comes before the load balancer takes its address back.
func (s *subject) keepDetachedAddress(ctx context.Context) *cause.Cause {
	address, stored := s.balancerAddress(), s.infra.Status.APIServerLoadBalancer
	hadIt := stored != nil && stored.IP == address && stored.ID == s.balancer.state.ID && report.IsTrue(s.infra, api.ReadyCondition)
	if !hadIt || s.endpointLost || s.Supplied(address) {
		return nil
	}
	s.memory.keptSince = time.Now()
	return s.ExplainWrite("update the OpenStackCluster", s.Patch(ctx, func() { kube.Annotate(s.infra, map[string]string{api.KeptAddressAnnotation: address}) }))
}

// stopKeepingAddress follows a reconcile that has found the way to the API whole. A restart begins the time anew.
func (s *subject) stopKeepingAddress(ctx context.Context) *cause.Cause {
	if s.infra.Annotations[api.KeptAddressAnnotation] == "" || !s.infra.Spec.APIServerLoadBalancer.IsEnabled() {
		return nil
	}
	if s.memory.keptSince.IsZero() {
		s.memory.keptSince = time.Now()
	}
	if left := stockResync - time.Since(s.memory.keptSince); left > 0 {
		s.Recheck(left)
		return nil
	}
	return s.ExplainWrite("update the OpenStackCluster", s.Patch(ctx, func() { delete(s.infra.Annotations, api.KeptAddressAnnotation) }))
}
