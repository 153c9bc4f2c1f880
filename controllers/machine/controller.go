// Package machine reconciles OpenStackMachines: it gives each an OpenStackServer,
// mirrors what that says, and puts control planes behind the API endpoint.
package machine

import (
	"cmp"
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/stock"
)

// controller holds what outlives a reconcile.
type controller struct {
	fleet    *fleet.Fleet
	memories kube.Memories[memory]
}

// memory spares requests and Events, and decides nothing.
type memory struct {
	// ingressIsGone is set once a deletion has seen to the members or the API floating IP.
	ingressIsGone bool
	// warnedOf holds the members in ERROR that a Warning has named.
	warnedOf []string
	// problem is the last of the machine's own. The server controller announces the server's.
	problem *cause.Cause
	// lostMember is set from when a control plane that has served finds a member missing, until all of them work.
	lostMember *cause.Cause
}

// subject is one OpenStackMachine during one reconcile.
type subject struct {
	*reconcile.Run
	fleet   *fleet.Fleet
	memory  *memory
	machine *infrav1.OpenStackMachine
	record  record
	found   findings

	// Each of these may be nil.
	owner            *clusterv1.Machine
	cluster          *clusterv1.Cluster
	openStackCluster *infrav1.OpenStackCluster
	server           *infrav1alpha1.OpenStackServer
}

// findings is what the work leaves for the status, beside its cause.
type findings struct {
	// hasServer is set once the machine has its finalizer and its OpenStackServer.
	hasServer bool
	// ingressChecked is set once a control plane's way in has been looked at, and ingress is then its cause or nil.
	ingressChecked bool
	ingress        *cause.Cause
	// members are the control plane's, in the pools that it has looked at.
	members []drift.Member
	// retryGroup is set if other control planes may have that cause too.
	retryGroup *pace.Group
	// awaitsTurn is set if others are to replace their members in ERROR first.
	awaitsTurn bool
}

func (c *controller) gather(ctx context.Context, run *reconcile.Run) (_ reconcile.Subject, err error) {
	machine := run.Object.(*infrav1.OpenStackMachine)
	if !kube.Watched(machine, run.WatchFilter) {
		return nil, nil
	}
	s := &subject{Run: run, fleet: c.fleet, memory: c.memories.Of(machine), machine: machine, record: loadRecord(machine)}
	namespace := machine.Namespace
	if s.owner, err = kube.Find[clusterv1.Machine](ctx, run.Client, namespace, kube.OwnerName(machine, "Machine")); err != nil {
		return nil, err
	}
	if s.cluster, s.openStackCluster, err = kube.FindClusters(ctx, run.Client, namespace, s.clusterName()); err != nil {
		return nil, err
	}
	if s.server, err = kube.Find[infrav1alpha1.OpenStackServer](ctx, run.Client, namespace, machine.Name); err != nil {
		return nil, err
	}
	if needsFreshServer(machine, s.server) {
		if s.server, err = kube.Find[infrav1alpha1.OpenStackServer](ctx, run.Live, namespace, machine.Name); err != nil {
			return nil, err
		}
	}
	run.Pause = report.PauseOf(s.cluster, machine)
	return s, nil
}

// Work implements reconcile.Subject. Its cause is what holds the machine up on this controller's side. A wait for the server is not that.
func (s *subject) Work(ctx context.Context) reconcile.Result {
	if s.Deleting() {
		why := s.remove(ctx)
		return reconcile.Result{Cause: why, Released: why == nil && s.server == nil}
	}
	return reconcile.Result{Cause: s.ensure(ctx)}
}

func (s *subject) ensure(ctx context.Context) *cause.Cause {
	if why := s.ensureServer(ctx); why != nil {
		return why
	}
	s.found.hasServer = true
	if left := s.firstReportDueIn(); left > 0 {
		s.Interrupt(left)
		return nil
	}
	// The status is only tried out here. ShowResult sets it, whether or not the server is ready.
	if serverIsReady := reconcileMachineState(s.machine.DeepCopy(), s.server); !serverIsReady {
		return s.storeOwnership(ctx, false)
	}
	why := s.ensureIngress(ctx)
	return cmp.Or(why, s.storeOwnership(ctx, why == nil))
}

func (s *subject) clusterName() string {
	if s.owner != nil {
		return cmp.Or(s.owner.Spec.ClusterName, kube.ClusterName(s.machine))
	}
	return kube.ClusterName(s.machine)
}

func (s *subject) controlPlane() bool {
	return isControlPlane(s.machine) || s.owner != nil && isControlPlane(s.owner)
}

func isControlPlane(object client.Object) bool {
	_, labelled := object.GetLabels()[clusterv1.MachineControlPlaneLabel]
	return labelled
}

// hasServed reports whether the machine has ever been ready.
func hasServed(machine *infrav1.OpenStackMachine) bool { return stock.ProvidedID(machine) != "" }
