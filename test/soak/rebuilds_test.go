package soak

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	"pgregory.net/rapid"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const noHost = "No valid host was found. There are not enough hosts available."

// rebuildKinds are the deeds that have a build repeated, or hand it to stock meanwhile.
var rebuildKinds = []func(*rapid.T) deed{drawQuotaRace, drawRepeatedFailure, drawRollback}

func drawQuotaRace(t *rapid.T) deed {
	s, rollback := shape{rich: pick(t, false, false, true)}, drawRollbackDelay(t)
	return deedf(func(w *world) {
		_ = w.project.SetQuota(w.ctx, tenant.Instances, len(w.knobs.Snapshot().Servers)+1) // Nova refuses a limit below what is in use.
		for _, name := range machineNames {
			w.createMachine(name, s)
		}
		w.rollBackAfter(rollback)
	}, "all machines, each a %s, race for one instance; rollback after %s", s, rollback)
}

func drawRepeatedFailure(t *rapid.T) deed {
	name, spell, rollback := pick(t, machineNames...), drawSpell(t), drawRollbackDelay(t)
	return deedf(func(w *world) {
		w.repeatBuilds()
		w.failBuilds(buildFault)
		w.after(spell, func() { w.failBuilds("") })
		w.createMachine(name, shape{})
		w.rollBackAfter(rollback)
	}, "builds are repeated, and fail for %s while %s is made; rollback after %s", spell, name, rollback)
}

// drawRollbackDelay aims at the failure, the deletion and the pause that follows. 0 means never.
func drawRollbackDelay(t *rapid.T) time.Duration {
	return pick[time.Duration](t, 0, 0, 2500, 4500, 6500, 8500, 12000, 25000) * time.Millisecond
}

func drawRollback(*rapid.T) deed {
	return deed{"stock takes over for one reconcile of each machine that is being built again", (*world).rollBack}
}

func (w *world) failBuilds(fault string) {
	w.knobs.Configure(func(s *simulator.Settings) { s.BuildFault = fault })
}

func (w *world) repeatBuilds() {
	cluster := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	w.locked(func() { w.repeatsBuilds = true })
	w.must(w.kube.Edit(cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, api.RetryFailedBuildsAnnotation, "true") }))
}

func (w *world) rollBackAfter(delay time.Duration) {
	if delay > 0 {
		time.Sleep(delay)
		w.rollBack()
	}
}

// rollBack runs stock's own server reconciler. It leaves out the machines on which that is known to leak or to hang.
func (w *world) rollBack() {
	var servers infrav1alpha1.OpenStackServerList
	w.kube.List(&servers)
	candidates := where(servers.Items, func(s infrav1alpha1.OpenStackServer) bool {
		plain := func(m *machine) bool { return m.name == s.Name && !m.gone && !m.rich && !m.pooled && !m.lostPort }
		settled := !strings.Contains(s.Annotations[api.CreatesAnnotation], "unconfirmed") && !strings.Contains(s.Annotations[api.CreatesAnnotation], "floor")
		return s.Annotations[api.FailedBuildAnnotation] != "" && s.DeletionTimestamp == nil && settled && w.anyMachine(plain)
	})
	if len(candidates) == 0 || !w.isAlone() {
		return
	}
	w.restart(downtime)
	w.notef("stock takes over")
	direct, options := w.kube.Direct(w.ctx), cloud.DefaultOptions()
	options.Transport = w.simulator
	stock := capo.OpenStackServerReconciler{
		Client: direct, Recorder: &record.FakeRecorder{}, ScopeFactory: cloud.ScopeFactory{Identities: cloud.NewIdentities(direct, direct, nil), Pool: cloud.NewPool(options)},
	}
	for _, server := range candidates {
		w.underStock.Store(true)
		_, _ = stock.Reconcile(context.WithoutCancel(w.ctx), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&server)}) // Its errors are part of the history.
		w.must(w.kube.Edit(&server, func() { passOffAsCandors(&server.Status) }))
		w.underStock.Store(false)
		if live := where(w.knobs.Snapshot().Servers, func(s simulator.Server) bool { return s.Name == server.Name && !w.isStocksOrphan(s) }); len(live) > 1 {
			w.problemf("stock has made a second server for %s", server.Name)
		}
	}
}

// isAlone reports whether the leader is the only writer, with nothing of a fault's or of a former leader's under way.
func (w *world) isAlone() (alone bool) {
	w.locked(func() { alone = w.leader != nil })
	return alone && !slices.ContainsFunc(w.injector.Requests().Writes(), func(r faults.Request) bool { return r.Faulted || r.Done.IsZero() })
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
func (w *world) checkRebuilds(evidence invariants.Evidence) {
	failed := evidence.FailedBuilds()
	for _, vm := range where(w.knobs.Snapshot().ServerHistory, func(s simulator.Server) bool { return failed[s.ID] }) {
		if !vm.Active.IsZero() {
			w.problemf("server %s had run, and was to be built again", vm.ID)
		}
		known := slices.IndexFunc(evidence.Servers, func(v invariants.Version[*infrav1alpha1.OpenStackServer]) bool {
			return v.Object.Annotations[api.InstanceIDAnnotation] == vm.ID || strings.Contains(v.Object.Annotations[api.FailedBuildAnnotation], vm.ID)
		})
		for _, create := range evidence.Creates {
			if create.Name == vm.Name && create.Sent.After(evidence.Servers[known].Seen) && (vm.Deleted.IsZero() || create.Sent.Before(vm.Deleted)) {
				w.problemf("a second server was requested for %s while %s was there", vm.Name, vm.ID)
			}
		}
	}
}

// secondTry is a machine whose first build fails.
type secondTry struct {
	shape
	fault string
}

var rebuildLives = []life{
	{"quota after the 202 with restarts", noIngress, secondTry{shape{}, "Quota exceeded for instances: Requested 1, but already used 3 of 2 instances"}, true},
	{"failed build", noIngress, secondTry{shape{}, buildFault}, false},
}

func (s secondTry) live(w *world) {
	if s.fault == buildFault {
		w.repeatBuilds()
	}
	w.failBuilds(s.fault)
	w.createMachine(sweptMachine, s.shape)
	w.await(2*sweepLimit, func() []string {
		if w.machine(sweptMachine) != nil && !slices.ContainsFunc(w.knobs.Snapshot().ServerHistory, func(s simulator.Server) bool { return s.Fault != "" }) {
			return []string{"no build has failed"}
		}
		return nil
	})
	w.failBuilds("")
	w.converge(sweepLimit)
	w.tearDown(sweepLimit)
}

func (w *world) count(holds func(*infrav1.OpenStackMachine) bool) int {
	return len(where(w.liveMachines(), func(m machine) bool { return holds(m.latest) }))
}

func (w *world) serverCreates() faults.Requests {
	return w.injector.Requests().Where(faults.Compute, http.MethodPost, "/servers$")
}

func TestFiftyMachinesWithQuotaForThree(t *testing.T) {
	t.Parallel()
	for _, s := range []shape{{}, {rich: true}} {
		t.Run(s.String(), func(t *testing.T) {
			slowScheduler := briskCloud
			slowScheduler.ScheduleTime = 4 * time.Second
			mustPlay(t, setup{noIngress, slowScheduler}, func(w *world) {
				w.must(w.project.SetQuota(w.ctx, tenant.Instances, 3))
				w.createFleet("node", 50, s)
				time.Sleep(2 * time.Minute)
				cloud, settled := w.knobs.Snapshot(), time.Now()
				if accepted := len(cloud.ServerHistory); accepted < 10 {
					w.problemf("Nova accepted only %d servers, so there was no race", accepted)
				}
				time.Sleep(10 * time.Minute)
				if ready, waiting := w.count(isReady), w.count(hasReason(api.QuotaExceededReason)); ready != 3 || waiting != 47 || len(cloud.Servers) != 3 {
					w.problemf("%d are ready and %d wait for quota, with %d servers", ready, waiting, len(cloud.Servers))
				}
				w.expectAtMost("creates in 10 minutes of waiting", len(w.serverCreates().Since(settled)), 100)

				w.must(w.project.SetQuota(w.ctx, tenant.Instances, 50))

				w.within(100*time.Second, w.expect("node", isReady))
				w.expectAtMost("builds that failed after the raise", len(w.knobs.Snapshot().ServerHistory)-len(cloud.ServerHistory)-47, 0)
				w.tearDown(sweepLimit)
			})
		})
	}
}

func TestAFewMachinesProbeForCapacity(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.repeatBuilds()
		w.failBuilds(noHost)
		w.createFleet("node", 30, shape{})
		w.within(30*time.Second, w.expect("node", hasReason(api.NoValidHostReason)))
		since := len(w.recorder.History().Machines)
		time.Sleep(time.Hour)

		tries := map[string][]time.Time{}
		for _, create := range w.serverCreates() {
			tries[create.Name] = append(tries[create.Name], create.Time)
		}
		var pauses []string
		for _, times := range tries {
			if len(times) > 1 {
				var each []time.Duration
				for i := range 7 {
					// Each pause begins when the build has failed.
					each = append(each, times[i+1].Sub(times[i]).Truncate(30*time.Second))
				}
				pauses = append(pauses, fmt.Sprint(each))
			}
		}
		if want := slices.Repeat([]string{"[30s 1m0s 2m0s 4m0s 8m0s 10m0s 10m0s]"}, 3); !slices.Equal(pauses, want) {
			w.problemf("the pauses are %v, not %v", pauses, want)
		}
		for _, v := range w.recorder.History().Machines[since:] {
			if !hasReason(api.NoValidHostReason)(v.Object) {
				w.problemf("%s said %s meanwhile", v.Object.Name, says(v.Object))
			}
		}
		w.expectAtMost("Warnings", len(w.warnings(api.NoValidHostReason, "")), 30)

		w.failBuilds("")

		w.within(11*time.Minute, w.expect("node", isReady))
		w.tearDown(sweepLimit)
	})
}

func TestServerThatRanOrVanishedIsNeverBuiltAgain(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachine("ran", shape{})
		w.converge(time.Minute)
		w.failBuilds(buildFault)
		w.createMachine("vanished", shape{})
		w.converge(time.Minute)
		vms := w.knobs.Snapshot().Servers
		w.locked(func() { w.machines[0].harmed = true })
		w.must(w.knobs.SetServerStatus(vms[0].ID, "ERROR"))
		w.actOnServer(w.machine("vanished"), vms[1], "delete")
		time.Sleep(time.Minute)

		w.repeatBuilds()

		w.within(time.Hour, w.expect("ran", hasReason(api.InstanceStateErrorReason)))
		w.within(0, w.expect("vanished", hasReason(api.InstanceDeletedReason)))
		w.expectAtMost("creates", len(w.serverCreates()), 2)
		w.expectAtMost("deletions", len(w.injector.Requests().Where(faults.Compute, http.MethodDelete, "")), 0)
	})
}
