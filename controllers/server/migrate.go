package server

import (
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/creates"
)

// migrate adds to a record what stock and format 1 may have asked for. Neither records its attempts.
func migrate(record plan.Record, hasCreates bool, server *infrav1alpha1.OpenStackServer, now time.Time, window time.Duration) plan.Record {
	unconfirmedSince := func(sent time.Time) plan.Record {
		targets := plan.Object{NamespacedName: client.ObjectKeyFromObject(server), Spec: &server.Spec}.Targets()
		record.Creates = record.Creates.With(creates.UnknownAttempt, sent, targets...)
		return record
	}

	// Format 1 noted until when a create whose answer was lost might land.
	if until, err := time.Parse(time.RFC3339, server.Annotations[api.SweepUntilAnnotation]); err == nil {
		return unconfirmedSince(until.Add(-window))
	}
	// Stock writes a state without an ID when it gives up, also during a rollback.
	stockGaveUp := server.Status.InstanceState != nil && server.Status.InstanceID == nil
	if record.ServerID != "" || !hasFinalizer(server) || hasCreates && !stockGaveUp {
		return record
	}
	// A refusal shows that their creates have ended, so one look-up settles them.
	shown := report.CauseIn(server, api.ReadyCondition)
	if stockGaveUp || shown != nil && shown.Entry().Kind == cause.Problem {
		return unconfirmedSince(now.Add(-window))
	}
	return unconfirmedSince(now)
}
