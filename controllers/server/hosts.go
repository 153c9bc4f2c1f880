package server

import (
	"context"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file tells which host a server has, or why it may have got none. That only informs, so it is no part of the plan.

// hostToRecord is "" for a worker, which is spared the write.
func (s *subject) hostToRecord(ctx context.Context, why *cause.Cause) string {
	if why != nil || s.facts.Server == nil || !s.nodeGroup(ctx).ControlPlane {
		return s.server.Annotations[api.HostAnnotation]
	}
	return cause.Truncate(s.facts.Server.HostID, 64)
}

// withDemands adds to NoValidHost what the server asks of a host. The cloud is asked once for each failed build.
func (s *subject) withDemands(ctx context.Context, why *cause.Cause) *cause.Cause {
	if why == nil || why.Reason != api.NoValidHostReason {
		return why
	}
	server, shown := s.facts.Server, s.facts.Status
	hasFailed := server != nil && server.Status == cloud.StateError
	isNews := hasFailed && (shown.InstanceID != server.ID || shown.InstanceState != cloud.StateError)
	if previous := s.previousCause; previous != nil && strings.HasPrefix(previous.Message, why.Text()) && !isNews {
		asBefore := *why
		asBefore.Message = previous.Message
		return &asBefore
	}
	if !hasFailed {
		return why
	}

	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	groups, _ := s.held.cloud.ServerGroupsNow(ctx) // The cause stands without them.
	return resolve.Resolver{Cloud: s.held.cloud}.WithDemands(ctx, why, resolve.Homeless{
		Object: s.server, Actual: server, Groups: groups,
		ReadServer: func(id string) *cloud.Server {
			other, _ := s.held.cloud.Server(ctx, id) // Nor does it need every member.
			return other
		},
	})
}
