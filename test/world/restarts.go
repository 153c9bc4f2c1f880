package world

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const restartTime = 300 * time.Millisecond

// RestartAlways lets no process reconcile an object twice, so that no reconcile has any memory of an earlier one.
// When a second is due, the process ends as soon as its other reconciles have, and another starts.
func (w *World) RestartAlways() { w.Locked(func() { w.restartsAlways = true }) }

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
	p.world.Locked(func() {
		admitted = p.alive.Err() == nil && (!p.world.restartsAlways || !p.reconciled[object])
		p.running++
		p.reconciled[object], p.restartDue = true, p.restartDue || !admitted
	})
	return admitted
}

func (p *process) end() {
	w, restart := p.world, false
	w.Locked(func() {
		p.running--
		restart = p.restartDue && p.running == 0 && w.leader == p
		if restart {
			w.leader = nil
		}
	})
	if restart {
		p.kill()
		// Not w.After, which would extend the time limit without end.
		time.AfterFunc(restartTime, func() {
			if w.Ctx.Err() == nil {
				w.startManager()
			}
		})
	}
}
