package summary

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/fixture"
)

var scheme = bed.NewScheme()

// world is a Cluster whose machines a test sets, with a clock that it moves.
type world struct {
	*testing.T
	cluster           *clusterv1.Cluster
	store             client.WithWatch
	clock             *clocktesting.FakeClock
	reconciler        *Reconciler
	writes            int
	listErr, writeErr error
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, cluster: fixture.Cluster(), store: fake.NewClientBuilder().WithScheme(scheme).Build(), clock: clocktesting.NewFakeClock(fixture.Start)}
	w.restart()
	return w
}

func (w *world) restart() {
	w.reconciler = &Reconciler{JoinGrace: diagnosis.DefaultJoinGrace, events: w.store, clock: w.clock}
}

func (w *world) try(after time.Duration, machines ...*fixture.Machine) (time.Duration, error) {
	w.clock.Step(after)
	builder := fake.NewClientBuilder().WithScheme(scheme).WithLists(fixture.Lists(machines...)...)
	if w.cluster != nil {
		builder.WithObjects(w.cluster.DeepCopy())
	}
	w.reconciler.Client = builder.WithInterceptorFuncs(interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			return errors.Join(w.listErr, c.List(ctx, list, options...))
		},
		Update: func(ctx context.Context, _ client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			if w.writeErr != nil {
				return w.writeErr
			}
			w.writes++
			return w.store.Update(ctx, object)
		},
	}).Build()
	result, err := w.reconciler.Reconcile(w.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(fixture.Cluster())})
	return result.RequeueAfter, err
}

// see reconciles after some time has passed, and returns when the reconciler wants to run again.
func (w *world) see(after time.Duration, machines ...*fixture.Machine) time.Duration {
	w.Helper()
	next, err := w.try(after, machines...)
	if err != nil {
		w.Fatal(err)
	}
	return next
}

func (w *world) expect(writes int, text string) {
	w.Helper()
	var event corev1.Event
	if err := w.store.Get(w.Context(), types.NamespacedName{Namespace: fixture.Namespace, Name: "prod.zz-machines"}, &event); client.IgnoreNotFound(err) != nil {
		w.Fatal(err)
	}
	if got := event.Type + " " + event.Reason + ": " + event.Message; !strings.Contains(got, text) || w.writes != writes {
		w.Fatalf("after %d writes: %s\nwant after %d writes: %s", w.writes, got, writes, text)
	}
}

func noRoom() *fixture.Machine { return fixture.NotReady("a", api.QuotaExceededReason, "No room.") }

func TestAtRestItOnlyRefreshes(t *testing.T) {
	w := newWorld(t)
	if next := w.see(0, noRoom()); next != report.EventRefresh {
		t.Errorf("next run in %s", next)
	}
	w.see(time.Minute, noRoom())
	w.restart()
	next := w.see(time.Minute, noRoom())
	w.expect(1, "Warning QuotaExceeded: 1 of 1 machine is not ready. a: No room.")
	w.see(next, noRoom())
	w.expect(2, "No room.")
	if elapsed := w.clock.Since(fixture.Start); elapsed != report.EventRefresh {
		t.Errorf("refreshed after %s", elapsed)
	}
}

func TestNewsWaitsLessThanProgress(t *testing.T) {
	w := newWorld(t)
	machines := make([]*fixture.Machine, 50)
	for i := range machines {
		machines[i] = fixture.NotReady(fmt.Sprint("m", i), api.InstanceBuildingReason, "Building.")
	}
	for i := range machines {
		w.see(time.Second, machines...)
		machines[i] = fixture.Ready(fmt.Sprint("m", i))
	}
	w.expect(4, "Normal MachinesPending")
	w.see(0, machines...)
	w.expect(5, "Normal MachinesReady: All 50 machines are ready.")

	next := w.see(0, noRoom())
	w.expect(5, "MachinesReady")
	if next > 4*time.Second {
		t.Errorf("a problem waits %s", next)
	}
	w.see(next, noRoom())
	w.expect(6, "Warning QuotaExceeded")
}

func TestFailuresKeepTheLastSummary(t *testing.T) {
	w := newWorld(t)
	w.see(0, noRoom())
	for _, fault := range []*error{&w.listErr, &w.writeErr} {
		*fault = errors.New("away")
		if _, err := w.try(time.Minute, fixture.Ready("a")); !errors.Is(err, *fault) {
			t.Errorf("got %v, which would not be retried", err)
		}
		w.expect(1, "No room.")
		*fault = nil
	}
	w.see(0, fixture.Ready("a"))
	w.expect(2, "Normal MachinesReady")
}

func TestCasualtySurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.see(0, fixture.NotReady("old", api.NoValidHostReason, "No host."))
	replacement := fixture.NotReady("new", api.InstanceBuildingReason, "Building.").CreatedAt(fixture.Start.Add(time.Minute))
	w.see(time.Minute, replacement)
	w.restart()
	w.see(time.Minute, replacement)
	w.expect(2, "Warning NoValidHost: 1 of 1 machine is not ready. Before its removal, old: No host. new: Building.")
}

func TestItWakesWhenTheGracePeriodEnds(t *testing.T) {
	w := newWorld(t)
	machine := fixture.Ready("a").With(clusterv1.MachineNodeHealthyCondition, "False", "NodeNotHealthy", "no CNI")
	next := w.see(0, machine)
	w.expect(1, "MachinesReady")
	if next != diagnosis.DefaultJoinGrace {
		t.Errorf("next run in %s", next)
	}
	w.see(next, machine)
	w.expect(2, "Warning NodeNotHealthy")
}

func TestItLeavesAlone(t *testing.T) {
	w := newWorld(t)
	if next := w.see(0); next != 0 {
		t.Errorf("a Cluster without OpenStack machines is looked at again in %s", next)
	}
	w.reconciler.WatchFilter = "another"
	w.see(0, noRoom())
	w.restart()
	w.cluster.Spec.Paused = ptr.To(true)
	w.see(0, noRoom())
	w.expect(0, "")
}

func TestWarningEndsWithItsCluster(t *testing.T) {
	w := newWorld(t)
	w.see(0, noRoom())
	w.cluster = nil
	w.see(0)
	w.expect(2, "Normal NoMachines")
	if len(w.reconciler.records) > 0 {
		t.Error("the Cluster is still remembered")
	}

	w = newWorld(t)
	w.see(0, noRoom())
	w.cluster.UID = "made-again"
	w.see(time.Minute)
	w.expect(2, "Normal NoMachines")
}

func TestLargerClustersAreLookedAtLessOften(t *testing.T) {
	for size, want := range map[int]time.Duration{1: 250 * time.Millisecond, 50: time.Second, 200: 3 * time.Second} {
		machines := make([]*fixture.Machine, size)
		for i := range machines {
			machines[i] = fixture.Ready(fmt.Sprint("m", i))
		}
		w := newWorld(t)
		w.see(0, machines...)
		if got := w.reconciler.batchDelay(client.ObjectKeyFromObject(w.cluster)); got != want {
			t.Errorf("%d machines: changes are gathered for %s, want %s", size, got, want)
		}
	}
}
