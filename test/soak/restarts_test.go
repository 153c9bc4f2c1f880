package soak

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/soak/memkube"
)

const restartTime = 300 * time.Millisecond

// restartAlways lets no process reconcile an object twice, so that no reconcile has any memory of an earlier one.
// When a second is due, the process ends as soon as its other reconciles have, and another starts.
func (w *world) restartAlways() { w.locked(func() { w.restartsAlways = true }) }

// watchedManager has its process see every reconcile.
type watchedManager struct {
	manager.Manager
	process *process
}

// Add reaches into controller-runtime's controller, whose type is internal, for the reconciler.
func (m watchedManager) Add(controller manager.Runnable) error {
	do := reflect.ValueOf(controller).Elem().FieldByName("Do")
	inner := do.Interface().(reconcile.Reconciler)
	do.Set(reflect.ValueOf(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		admitted := m.process.begin(fmt.Sprintf("%T %s", inner, request))
		defer m.process.end()
		if !admitted {
			return reconcile.Result{}, nil
		}
		return inner.Reconcile(ctx, request)
	})))
	return m.Manager.Add(controller)
}

func (p *process) begin(object string) (admitted bool) {
	p.world.locked(func() {
		admitted = p.alive.Err() == nil && (!p.world.restartsAlways || !p.reconciled[object])
		p.running++
		p.reconciled[object], p.restartDue = true, p.restartDue || !admitted
	})
	return admitted
}

func (p *process) end() {
	w, restart := p.world, false
	w.locked(func() {
		p.running--
		if restart = p.restartDue && p.running == 0 && w.leader == p; restart {
			w.leader = nil
		}
	})
	if restart {
		p.kill()
		// Not w.after, which would extend the time limit without end.
		time.AfterFunc(restartTime, func() {
			if w.ctx.Err() == nil {
				w.startManager()
			}
		})
	}
}

func TestRestartsChangeNoWrite(t *testing.T) {
	t.Parallel()
	writesOf := func(requests faults.Requests) (writes []string) {
		for _, r := range requests.Writes() {
			writes = append(writes, fmt.Sprint(r.Method, " ", uuidPattern.ReplaceAllString(r.Path, "ID"), " ", r.Name, " ", r.Status))
		}
		// Ports of one second come in the order of their IDs.
		return slices.Sorted(slices.Values(writes))
	}
	for _, l := range lives {
		t.Run(l.name, func(t *testing.T) {
			steady, _ := l.record(t)
			restarted, _ := life{l.name, l.ingress, l.subject, true}.record(t)

			if diff := cmp.Diff(writesOf(steady), writesOf(restarted)); diff != "" {
				t.Errorf("cloud writes (-one manager +restarted before every reconcile):\n%s", diff)
			}
			isLogin := func(r faults.Request) bool { return r.Service == faults.Identity }
			if logins := len(where(restarted, isLogin)); logins < 4 || len(where(steady, isLogin)) != 1 {
				t.Errorf("only %d managers logged in", logins)
			}
		})
	}
}

// With stock's two Events for the port and the server, that makes the 11 writes that stock needs at the least.
func TestAMachineTakesNineKubernetesWrites(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachine(sweptMachine, shape{})
		w.converge(sweepLimit)
		var writes []memkube.Request
		w.locked(func() {
			writes = where(w.kubeRequests, func(r memkube.Request) bool { return r.Verb != "get" && strings.HasPrefix(r.Name, sweptMachine) })
		})
		if len(writes) != 9 {
			w.problemf("%d writes: %v", len(writes), writes)
		}
	})
}
