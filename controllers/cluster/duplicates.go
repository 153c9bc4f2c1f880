package cluster

import (
	"context"
	"net/url"
	"slices"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
)

// removeDuplicates looks for the results of unconfirmed creates, and at names of which upstream has found several.
// Floating IPs have no name, and are the wrapper's.
func (s *subject) removeDuplicates(ctx context.Context) (why *cause.Cause) {
	targets := s.memory.nameCollisions
	s.memory.nameCollisions = nil
	for _, c := range s.Record.Creates.Unconfirmed {
		targets = append(targets, c.Target)
	}
	slices.Sort(targets)
	for _, target := range slices.Compact(targets) {
		kind, name := wrapper.SplitTarget(target)
		if kind == cloud.FloatingIPKind {
			continue
		}
		asked := s.Clock.Now()
		found, err := s.Cloud.Resources(ctx, kind, url.Values{"name": {name}, "project_id": {s.Cloud.ProjectID}})
		if err != nil {
			return cause.Of(err)
		}
		spares := s.sparesAmong(found)
		var results []wrapper.Result
		for _, r := range found {
			results = append(results, wrapper.Result{Stamp: r.Stamp(), Unused: slices.Contains(spares, r)})
		}
		s.NoteResults(target, asked, results)
		for _, spare := range spares {
			why = cause.FirstProblem(why, s.deleteSpare(ctx, kind, spare))
		}
	}
	return why
}

// sparesAmong is given resources of one name, oldest first. Until upstream is done with the cluster it needs one
// of them: that whose create it saw succeed, or else the first to appear.
func (s *subject) sparesAmong(found []cloud.Resource) (spares []cloud.Resource) {
	used := max(slices.IndexFunc(found, func(r cloud.Resource) bool { return !s.IsUnconfirmed(r.Stamp()) }), 0)
	for i, r := range found {
		needed := i == used && !s.UpstreamIsDone()
		evidence := ownership.Evidence{Maker: ownership.MakerOf(r.Stamp(), s.Record.Token, false), OtherProject: s.IsElsewhere(r)}
		if !needed && evidence.Allows(ownership.Delete) {
			spares = append(spares, r)
		}
	}
	return spares
}

// deleteSpare returns nil once upstream cannot see the resource any more.
func (s *subject) deleteSpare(ctx context.Context, kind cloud.Kind, spare cloud.Resource) *cause.Cause {
	if !pending(spare.Status) {
		if why := s.DeleteDuplicate(ctx, kind, spare.ID); why != nil {
			return why
		}
	}
	if kind != cloud.LoadBalancerKind {
		return nil
	}
	if why := s.judgeBalancer(spare); why != nil && why.Reason == api.LoadBalancerOverdueReason {
		return why
	}
	wait := cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia to delete a duplicate of the API load balancer")
	return wait.RetryIn(s.Timers.BusyPollInterval)
}
