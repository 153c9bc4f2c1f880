package world

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
)

const NoHost = "No valid host was found. There are not enough hosts available."

// FailBuilds has every build end in ERROR with this fault, or none for "".
func (w *World) FailBuilds(fault string) {
	w.Knobs.Configure(func(s *simulator.Settings) { s.BuildFault = fault })
}

// RepeatBuilds opts the Cluster in to repeated builds.
func (w *World) RepeatBuilds() {
	cluster := &clusterv1.Cluster{ObjectMeta: Named(ClusterName)}
	w.Locked(func() { w.repeatsBuilds = true })
	w.Must(w.Kube.Edit(cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, api.RetryFailedBuildsAnnotation, "true") }))
}

func (w *World) RollBackAfter(delay time.Duration) {
	if delay > 0 {
		time.Sleep(delay)
		w.RollBack()
	}
}

// RollBack runs stock's own server reconciler. It leaves out the machines on which that is known to leak or to hang.
func (w *World) RollBack() {
	var servers infrav1alpha1.OpenStackServerList
	w.Kube.List(&servers)
	candidates := Where(servers.Items, func(s infrav1alpha1.OpenStackServer) bool {
		plain := func(m *Machine) bool { return m.Name == s.Name && !m.gone && !m.Rich && !m.Pooled && !m.lostPort }
		settled := !strings.Contains(s.Annotations[api.CreatesAnnotation], "unconfirmed") && !strings.Contains(s.Annotations[api.CreatesAnnotation], "floor")
		return s.Annotations[api.FailedBuildAnnotation] != "" && s.DeletionTimestamp == nil && settled && w.anyMachine(plain)
	})
	if len(candidates) == 0 || !w.isAlone() {
		return
	}
	w.Restart(Downtime)
	w.Notef("stock takes over")
	direct, options := w.Kube.Direct(w.Ctx), cloud.DefaultOptions()
	options.Transport = w.Simulator
	stock := capo.OpenStackServerReconciler{
		Client: direct, Recorder: &record.FakeRecorder{}, ScopeFactory: cloudtest.ScopeFactory{Identities: cloud.NewIdentities(direct, direct, nil), Pool: cloud.NewPool(options)},
	}
	for _, server := range candidates {
		w.underStock.Store(true)
		_, _ = stock.Reconcile(context.WithoutCancel(w.Ctx), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&server)}) // Its errors are part of the history.
		w.Must(w.Kube.Edit(&server, func() { passOffAsCandors(&server.Status) }))
		w.underStock.Store(false)
		if live := Where(w.Knobs.Snapshot().Servers, func(s simulator.Server) bool { return s.Name == server.Name && !w.isStocksOrphan(s) }); len(live) > 1 {
			w.Problemf("stock has made a second server for %s", server.Name)
		}
	}
}

// isAlone reports whether the leader is the only writer, with nothing of a fault's or of a former leader's under way.
func (w *World) isAlone() (alone bool) {
	w.Locked(func() { alone = w.leader != nil })
	return alone && !slices.ContainsFunc(w.Injector.Requests().Writes(), func(r faults.Request) bool { return r.Faulted || r.Done.IsZero() })
}

// passOffAsCandors takes out of stock's status what the checker would hold against Candor's next write.
func passOffAsCandors(status *infrav1alpha1.OpenStackServerStatus) {
	for i := range status.Conditions {
		status.Conditions[i].Message = cause.Clean(status.Conditions[i].Message) + " Said stock."
	}
	if status.InstanceID == nil {
		status.InstanceState = nil
	}
	status.Resolved, status.Resources = cmp.Or(status.Resolved, &infrav1alpha1.ResolvedServerSpec{}), cmp.Or(status.Resources, &infrav1alpha1.ServerResources{})
}

// checkRebuilds holds Candor to the simulator's truth: a replaced server never ran, and was gone before the next was asked for.
func (w *World) checkRebuilds(evidence invariants.Evidence) {
	failed := evidence.FailedBuilds()
	for _, vm := range Where(w.Knobs.Snapshot().ServerHistory, func(s simulator.Server) bool { return failed[s.ID] }) {
		if !vm.Active.IsZero() {
			w.Problemf("server %s had run, and was to be built again", vm.ID)
		}
		known := slices.IndexFunc(evidence.Servers, func(v invariants.Version[*infrav1alpha1.OpenStackServer]) bool {
			return v.Object.Annotations[api.InstanceIDAnnotation] == vm.ID || strings.Contains(v.Object.Annotations[api.FailedBuildAnnotation], vm.ID)
		})
		if known < 0 {
			// Stock built it, and Candor never saw it.
			continue
		}
		for _, create := range evidence.Creates {
			if create.Name == vm.Name && create.Sent.After(evidence.Servers[known].Seen) && (vm.Deleted.IsZero() || create.Sent.Before(vm.Deleted)) {
				w.Problemf("a second server was requested for %s while %s was there", vm.Name, vm.ID)
			}
		}
	}
}
