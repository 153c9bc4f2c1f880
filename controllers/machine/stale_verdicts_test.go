package machine_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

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
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestMembersInErrorThatServeAreLeftAlone(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateFleet("plane", 3, world.Shape{ControlPlane: true})
		w.Converge(time.Minute)
		members := w.Knobs.Snapshot().Members
		for _, member := range members {
			w.Must(w.Knobs.SetMemberOnline(member.ID))
			w.Must(w.Knobs.SetMemberStatus(member.ID, "ERROR"))
		}

		w.Restart(world.Downtime)

		w.Within(10*time.Minute, w.Expect("plane", world.IsReady))
		for _, member := range members {
			if !slices.ContainsFunc(w.Knobs.Snapshot().Members, func(now simulator.Member) bool { return now.ID == member.ID }) {
				w.Problemf("member %s was deleted", member.Name)
			}
			if len(w.Warnings(api.LoadBalancerMemberErrorReason, member.ID)) != 1 {
				w.Problemf("no single Warning names member %s", member.Name)
			}
		}
	})
}

// The lease would stop these writes. Without it, the former leader's stale caches must still lower no verdict.
func TestStaleCachesLowerNoVerdict(t *testing.T) {
	t.Parallel()
	for _, frozenAfter := range []time.Duration{2, 5, 8, 100, 200, 250, 300, 3000} {
		t.Run(fmt.Sprint(frozenAfter*time.Millisecond), func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				w.CreateFleet("node", 10, world.Shape{})
				time.Sleep(frozenAfter * time.Millisecond)
				w.FreezeLeader(100*time.Second, false)
				w.Within(99*time.Second, w.Expect("node", world.IsReady))
				settled := time.Now()

				w.Within(time.Minute, w.Expect("node", world.IsReady))

				if deletions := w.Injector.Requests().Since(settled).Where(faults.Compute, http.MethodDelete, ""); len(deletions) > 0 {
					w.Problemf("servers were deleted:\n%s", deletions)
				}
			})
		})
	}
}

func isUnknown(m *infrav1.OpenStackMachine) bool {
	ready := conditions.Get(m, api.ReadyCondition)
	return ready != nil && ready.Status == corev1.ConditionUnknown && !conditions.IsFalse(m, api.InstanceReadyCondition)
}

func TestOldFalseBecomesUnknownInAnOutage(t *testing.T) {
	t.Parallel()
	act := func(action string) func(*world.World) {
		return func(w *world.World) { w.ActOnServer(w.Machine("a"), w.Knobs.Snapshot().Servers[0], action) }
	}
	loseStatus := func(w *world.World) {
		w.Restart(world.Downtime)
		w.DropServerStatus("a")
		w.DropMachineStatus("a")
	}
	down, nothing := faults.GatewayError(http.StatusServiceUnavailable), func(*world.World) {}
	for name, c := range map[string]struct {
		before, meanwhile func(*world.World)
		outage            faults.Action
		holds             func(*infrav1.OpenStackMachine) bool
	}{
		"stopped, and started":         {act("stop"), act("start"), down, isUnknown},
		"stopped, and Nova hangs":      {act("stop"), nothing, faults.Hang(), isUnknown},
		"a port is lost":               {func(w *world.World) { w.DeletePort("a") }, nothing, down, isUnknown},
		"moved":                        {nothing, loseStatus, down, isUnknown},
		"moved, and Nova hangs":        {nothing, loseStatus, faults.Hang(), isUnknown},
		"gone, which no outage undoes": {act("delete"), nothing, down, world.HasReason(api.InstanceDeletedReason)},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				w.CreateMachine("a", world.Shape{})
				w.Converge(time.Minute)
				c.before(w)
				time.Sleep(time.Minute)
				w.Converge(time.Minute)

				outage := w.Injector.Add(faults.Rule{Service: faults.Compute, Do: c.outage})
				c.meanwhile(w)

				w.Within(10*time.Minute, w.Expect("a", c.holds))
				w.Within(time.Hour, w.Expect("a", c.holds))
				outage.Remove()
				w.Converge(10 * time.Minute)
			})
		})
	}
}

func TestMemberDeletedByHandIsPutBack(t *testing.T) {
	t.Parallel()
	nudge := labels.Set{"example.com/look": "again"}
	for name, touch := range map[string]func(*world.World){
		"a label": func(w *world.World) {
			m := &infrav1.OpenStackMachine{ObjectMeta: world.Named("a")}
			w.Must(w.Kube.Edit(m, func() { m.Labels = labels.Merge(m.Labels, nudge) }))
		},
		"an annotation":                func(w *world.World) { annotate(w, &infrav1.OpenStackMachine{ObjectMeta: world.Named("a")}, nudge) },
		"an annotation of the Machine": func(w *world.World) { annotate(w, &clusterv1.Machine{ObjectMeta: world.Named("a")}, nudge) },
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
				w.CreateMachine("a", world.Shape{ControlPlane: true})
				w.Converge(time.Minute)
				w.AllowDrift("a")
				member := w.Knobs.Snapshot().Members[0]
				w.Must(pools.DeleteMember(w.Ctx, w.Project.LoadBalancer, member.PoolID, member.ID).Err)
				time.Sleep(5 * time.Second)

				touch(w)

				// The world also fails a machine that stops being ready meanwhile.
				w.Within(10*time.Second, w.Untruths)
			})
		})
	}
}

func TestControlPlaneStaysReadyWhileItsLoadBalancerIsMadeAgain(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{ControlPlane: true})
		w.Converge(time.Minute)
		w.AllowDrift("a")
		w.Must(loadbalancers.Delete(w.Ctx, w.Project.LoadBalancer, w.Knobs.Snapshot().LoadBalancers[0].ID, loadbalancers.DeleteOpts{Cascade: true}).Err)
		w.Restart(world.Downtime)
		w.Within(10*time.Minute, w.Expect("a", world.IsReady))

		again := w.CreateLoadBalancer()
		editInfra(w, func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer.ID = again.ID })

		w.Within(10*time.Second, w.Untruths)
	})
}

func annotate(w *world.World, object client.Object, annotations labels.Set) {
	w.Must(w.Kube.Edit(object, func() { object.SetAnnotations(labels.Merge(object.GetAnnotations(), annotations)) }))
}
