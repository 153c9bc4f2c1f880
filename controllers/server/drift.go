package server

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/survey"
)

// This file tells what a running server, its ports and its volumes lack. That only informs, so it is no part of the plan.

// historyMemory keeps Nova from being asked twice about one change.
type historyMemory struct {
	drift.History
	// about is the state for which the history was read, or was found needless. It is zero in this process's first look.
	about serverState
}

// serverState changes with a resize, a rebuild or a detachment.
type serverState struct {
	launchedAt, flavorID, imageID string
	volumeFindings                int
}

// findDrift returns nil unless the server serves. It asks the cloud only who has made a change.
func (s *subject) findDrift(ctx context.Context, why *cause.Cause) *survey.Verdict {
	if s.plan.StopWatching || why != nil && why.Reason == api.InstanceDeletedReason {
		s.Watchlist.Forget(s.Key)
	}
	if why != nil || s.Deleting() || s.Interrupted() || s.facts.Server == nil {
		return nil
	}
	object := new(*s.server) // A shallow copy does for one field.
	object.Status.Resolved = s.plan.Status.Resolved
	verdict := s.Watchlist.Watch(survey.Target{
		Key: s.Key, Connection: s.held.cloud, Cluster: s.owners.clusterName, ShowsTrouble: report.HasNotice(s.server),
		Wants: drift.OfMachine(object, s.facts.Server.ID, s.plan.Status.PortIDs, s.owners.openStackCluster),
	})
	if s.clusterTellsOfExpiry() {
		verdict.Expires, verdict.ExpiryKnown = time.Time{}, true
	}

	server := drift.Server{Object: object, Actual: s.facts.Server}
	history, known := s.historyOf(ctx, server, verdict.Findings)
	verdict.Findings = history.Attribute(verdict.Findings)
	if !known {
		s.Recheck(s.Timers.RetryMaxDelay)
		verdict.Partial = true
		return &verdict
	}
	verdict.Findings = append(verdict.Findings, server.Compare(history)...)
	return &verdict
}

// clusterTellsOfExpiry spares each of a cluster's machines the same Warning.
func (s *subject) clusterTellsOfExpiry() bool {
	infra := s.owners.openStackCluster
	return infra != nil && !annotations.IsExternallyManaged(infra) && infra.Spec.IdentityRef == s.owners.identity(s.server)
}

// historyOf asks Nova if something hints at a change. known is false if Nova cannot answer now.
func (s *subject) historyOf(ctx context.Context, server drift.Server, found []drift.Finding) (history drift.History, known bool) {
	memory := &s.controller.memories.Of(s.server).history
	state := serverState{launchedAt: server.Actual.LaunchedAt, flavorID: server.Actual.FlavorID, imageID: server.Actual.ImageID}
	state.volumeFindings = len(slices.DeleteFunc(slices.Clone(found), func(f drift.Finding) bool { return f.Reason != api.VolumeDriftedReason }))
	if state == memory.about {
		return memory.History, true
	}
	if memory.about != (serverState{}) || s.mayHaveBeenAltered(server) {
		var err error
		if history, err = drift.ReadHistory(ctx, s.held.cloud, server.Actual.ID); cause.Of(err).Inconclusive() && !cause.IsRefusal(err) {
			return history, false
		}
	}
	*memory = historyMemory{history, state}
	return history, true
}

// mayHaveBeenAltered is for the first look. A rebuild from the same image shows only in a later launch.
func (s *subject) mayHaveBeenAltered(server drift.Server) bool {
	builtBy := server.Actual.Created.Add(s.Timers.BuildOverdueAfter)
	if since := conditions.GetLastTransitionTime(s.server, api.InSyncCondition); since != nil && since.Time.Before(builtBy) {
		builtBy = since.Add(timers.ClockAllowance)
	}
	return cloud.ParseTime(server.Actual.LaunchedAt).After(builtBy) || server.SeemsAltered() || report.CauseIn(s.server, api.InSyncCondition) != nil
}
