// Package server reconciles OpenStackServers: it makes, watches and deletes a
// server with its ports and volumes, and says in status why it is not ready.
//
// Package plan makes every decision. This package reads the record (record.go), carries out
// the plan's actions (actions.go, and a file for each service or topic), and shows the result (status.go).
package server

import (
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/survey"
)

// controller holds what outlives a reconcile.
type controller struct {
	fleet  *fleet.Fleet
	images *kube.ORCImages
	// retryFailedBuilds applies where no annotation says.
	retryFailedBuilds bool
	memories          kube.Memories[memory]
}

// memory spares requests, and decides nothing.
type memory struct {
	// hasAskedForTurn is false in this process's first try for the object.
	hasAskedForTurn bool
	// unreadable is set from when a GET of the server fails until the watcher answers without one, or one works.
	unreadable bool
	history    historyMemory
}

// subject is one OpenStackServer during one reconcile.
type subject struct {
	*reconcile.Run
	controller *controller
	server     *infrav1alpha1.OpenStackServer
	owners     owners
	facts      plan.Facts
	// plan is the last one, which has no actions.
	plan plan.Plan
	held held
	// drift is nil unless the server serves.
	drift *survey.Verdict
	// awaitsVolumeTurn is set if other machines are to replace their failed volumes first.
	awaitsVolumeTurn bool
	// previousCause is the one that Ready showed when the reconcile began, or nil. It serves only the wording of the next.
	previousCause *cause.Cause
}

func (c *controller) gather(ctx context.Context, run *reconcile.Run) (reconcile.Subject, error) {
	server := run.Object.(*infrav1alpha1.OpenStackServer)
	owners, err := findOwners(ctx, run.Tools, server)
	if err != nil || !owners.watched(server, run.WatchFilter) || owners.machineIsBeingMoved() {
		return nil, err
	}
	run.Pause = owners.pause(server)
	if run.Paused() {
		c.fleet.Forget(run.Key)
	}

	now := run.Clock.Now()
	record := loadRecord(server, owners.machine, now, run.Timers.LateCreateWindow)
	status := loadStatus(server)
	facts := plan.Facts{
		Object:   describe(server, owners, run.Pause),
		Timers:   run.Timers,
		Began:    now,
		Now:      now,
		Loaded:   record,
		Record:   record,
		Status:   status,
		Resolved: status.Resolved,
	}
	if record.Token == "" {
		facts.NewToken = creates.NewToken(server.Name)
	}
	previous := report.CauseIn(server, api.ReadyCondition)
	return &subject{Run: run, controller: c, server: server, owners: owners, facts: facts, previousCause: previous}, nil
}

// describe tells the plan what it may know of the object and its owners.
func describe(server *infrav1alpha1.OpenStackServer, o owners, pause report.Pause) plan.Object {
	status := server.Status
	return plan.Object{
		NamespacedName:   client.ObjectKeyFromObject(server),
		Spec:             &server.Spec,
		Created:          server.CreationTimestamp.Time,
		Claimant:         claimant(server),
		ClusterName:      o.clusterName,
		ClusterIsMissing: o.clusterName != "" && o.cluster == nil,
		Served:           status.Ready || o.machine != nil && stock.ProvidedID(o.machine) != "",
		HasFinalizer:     hasFinalizer(server),
		StatusIsPartial:  len(status.Conditions) > 0 && (status.Resolved == nil || status.Resources == nil),
		Deleting:         !server.DeletionTimestamp.IsZero(),
		Abandoned:        kube.Abandoned(server) || o.machine != nil && kube.Abandoned(o.machine),
		Orphaned:         pause == report.Orphaned,
	}
}

// Work implements reconcile.Subject.
func (s *subject) Work(ctx context.Context) reconcile.Result {
	defer s.disconnect()
	s.plan = s.followPlans(ctx)
	if s.plan.Released {
		return reconcile.Result{Released: true}
	}
	if s.plan.StopWatching {
		s.controller.fleet.Forget(s.Key)
	}
	if why := s.plan.Postponed; why != nil {
		ctrl.LoggerFrom(ctx).Info("Cannot remove duplicates yet", "message", why.EventText())
	}

	why, lastAction := s.attribute(ctx, s.withDemands(ctx, s.causeToShow()))
	if s.HasFinalizer() {
		annotations := recordAnnotations(s.plan.Record, s.server)
		annotations[api.LastActionAnnotation] = encode(lastAction)
		annotations[api.HostAnnotation] = s.hostToRecord(ctx, why)
		if failed := s.ExplainWrite("update the OpenStackServer", s.StoreRecord(ctx, annotations)); failed != nil {
			return reconcile.Result{Cause: cause.FirstProblem(why, failed)}
		}
	}
	s.drift = s.findDrift(ctx, why)
	if !s.Interrupted() {
		s.Recheck(s.plan.Recheck)
	}
	return reconcile.Result{Cause: why, RequeueNow: s.plan.RequeueNow}
}

// followPlans carries out actions until a plan has none, and returns that plan.
func (s *subject) followPlans(ctx context.Context) plan.Plan {
	for {
		next := plan.Next(s.facts)
		s.facts.Record = next.Record
		if len(next.Actions) == 0 {
			return next
		}
		for _, action := range next.Actions {
			s.carryOut(ctx, action)
		}
	}
}

func (c *controller) forget(key client.ObjectKey) {
	c.fleet.Forget(key)
	c.memories.Forget(key)
}
