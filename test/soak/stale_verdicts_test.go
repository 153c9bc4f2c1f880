package soak

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
)

func isUnknown(m *infrav1.OpenStackMachine) bool {
	ready := conditions.Get(m, api.ReadyCondition)
	return ready != nil && ready.Status == corev1.ConditionUnknown && !conditions.IsFalse(m, api.InstanceReadyCondition)
}

func TestOldFalseBecomesUnknownInAnOutage(t *testing.T) {
	t.Parallel()
	act := func(action string) func(*world) {
		return func(w *world) { w.actOnServer(w.machine("a"), w.knobs.Snapshot().Servers[0], action) }
	}
	loseStatus := func(w *world) {
		w.restart(downtime)
		w.dropServerStatus("a")
		w.dropMachineStatus("a")
	}
	down, nothing := faults.GatewayError(http.StatusServiceUnavailable), func(*world) {}
	for name, c := range map[string]struct {
		before, meanwhile func(*world)
		outage            faults.Action
		holds             func(*infrav1.OpenStackMachine) bool
	}{
		"stopped, and started":         {act("stop"), act("start"), down, isUnknown},
		"stopped, and Nova hangs":      {act("stop"), nothing, faults.Hang(), isUnknown},
		"a port is lost":               {func(w *world) { w.deletePort("a") }, nothing, down, isUnknown},
		"moved":                        {nothing, loseStatus, down, isUnknown},
		"moved, and Nova hangs":        {nothing, loseStatus, faults.Hang(), isUnknown},
		"gone, which no outage undoes": {act("delete"), nothing, down, hasReason(api.InstanceDeletedReason)},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				w.createMachine("a", shape{})
				w.converge(time.Minute)
				c.before(w)
				time.Sleep(time.Minute)
				w.converge(time.Minute)

				outage := w.injector.Add(faults.Rule{Service: faults.Compute, Do: c.outage})
				c.meanwhile(w)

				w.within(10*time.Minute, w.expect("a", c.holds))
				w.within(time.Hour, w.expect("a", c.holds))
				outage.Remove()
				w.converge(10 * time.Minute)
			})
		})
	}
}

func TestMemberDeletedByHandIsPutBack(t *testing.T) {
	t.Parallel()
	nudge := labels.Set{"example.com/look": "again"}
	for name, touch := range map[string]func(*world){
		"a label": func(w *world) {
			m := &infrav1.OpenStackMachine{ObjectMeta: named("a")}
			w.must(w.kube.Edit(m, func() { m.Labels = labels.Merge(m.Labels, nudge) }))
		},
		"an annotation":                func(w *world) { w.annotate(&infrav1.OpenStackMachine{ObjectMeta: named("a")}, nudge) },
		"an annotation of the Machine": func(w *world) { w.annotate(&clusterv1.Machine{ObjectMeta: named("a")}, nudge) },
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
				w.createMachine("a", shape{controlPlane: true})
				w.converge(time.Minute)
				member := w.knobs.Snapshot().Members[0]
				w.must(pools.DeleteMember(w.ctx, w.project.LoadBalancer, member.PoolID, member.ID).Err)
				time.Sleep(5 * time.Second)

				touch(w)

				// The world also fails a machine that stops being ready meanwhile.
				w.within(10*time.Second, w.untruths)
			})
		})
	}
}

func TestControlPlaneStaysReadyWhileItsLoadBalancerIsMadeAgain(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
		w.createMachine("a", shape{controlPlane: true})
		w.converge(time.Minute)
		w.must(loadbalancers.Delete(w.ctx, w.project.LoadBalancer, w.knobs.Snapshot().LoadBalancers[0].ID, loadbalancers.DeleteOpts{Cascade: true}).Err)
		w.restart(downtime)
		w.within(10*time.Minute, w.expect("a", isReady))

		again := w.createLoadBalancer()
		w.editInfra(func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer.ID = again.ID })

		w.within(10*time.Second, w.untruths)
	})
}

func (w *world) annotate(object client.Object, annotations labels.Set) {
	w.must(w.kube.Edit(object, func() { object.SetAnnotations(labels.Merge(object.GetAnnotations(), annotations)) }))
}

func TestMigratedServerIsReadyOnlyIfItRuns(t *testing.T) {
	t.Parallel()
	for action, holds := range map[string]func(*infrav1.OpenStackMachine) bool{"start": isReady, "stop": saysThat(api.InstanceStoppedReason, "VERIFY_RESIZE")} {
		t.Run(action, func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				w.createMachine("a", shape{})
				w.converge(time.Minute)
				m, vm := w.machine("a"), w.knobs.Snapshot().Servers[0]
				w.locked(func() { m.harmed = true })
				w.actOnServer(m, vm, action)
				time.Sleep(time.Minute)

				w.must(servers.Migrate(w.ctx, w.project.Admin.Compute, vm.ID).Err)

				w.within(time.Minute, w.expect("a", holds))
			})
		})
	}
}
