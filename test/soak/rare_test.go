package soak

import (
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
)

// TestRareHistories keeps the coincidences that a few hundred random histories would miss.
func TestRareHistories(t *testing.T) {
	t.Parallel()
	once := func(w *world, path string, do faults.Action) {
		w.injector.Add(faults.Rule{Method: http.MethodPost, Path: path, Times: 1, Do: do})
	}
	// The credentials stay wrong for longer than a create can be late.
	deleteInAnotherProject := func(w *world) {
		w.useStrangersCredentials()
		time.Sleep(3 * time.Minute)
		w.deleteMachine("a")
		time.Sleep(time.Minute)
	}
	loseStatusAtTheQuota := func(w *world, s shape) {
		w.must(w.project.SetQuota(w.ctx, tenant.Instances, 0))
		w.createMachine("a", s)
		time.Sleep(time.Minute)
		w.restart(downtime)
		w.dropServerStatus("a")
	}
	for name, script := range map[string]func(*world){
		"a port is not recorded, and the credentials change project": func(w *world) {
			once(w, "/ports$", faults.LoseAnswer(w.dying()))
			w.createMachine("a", shape{})
			time.Sleep(time.Second)
			deleteInAnotherProject(w)
		},
		"status is lost while the server waits for quota, and the credentials change project": func(w *world) {
			loseStatusAtTheQuota(w, shape{rich: true})
			deleteInAnotherProject(w)
		},
		"status is lost with the manager while a server with a pool address waits for quota": func(w *world) {
			loseStatusAtTheQuota(w, shape{pooled: true})
			time.Sleep(time.Minute)
		},
		"a port lands late, after two restarts and the deletion": func(w *world) {
			once(w, "/ports$", w.landAfter(veryLate, w.dying()))
			w.createMachine("a", shape{})
			time.Sleep(30 * time.Second)
			w.restart(downtime)
			w.deleteMachine("a")
		},
		"a port lands late, and status is lost just before the last sweep": func(w *world) {
			once(w, "/ports$", w.landAfter(veryLate+5*time.Second, faults.Break()))
			w.createMachine("a", shape{})
			time.Sleep(veryLate)
			w.setPaused(true)
			time.Sleep(time.Minute)
			w.dropServerStatus("a")
		},
		"a member lands late, after a restart and the deletion": func(w *world) {
			once(w, "/members$", w.landAfter(veryLate, faults.Break()))
			w.createMachine("a", shape{controlPlane: true})
			time.Sleep(30 * time.Second)
			w.restart(downtime)
			w.deleteMachine("a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
				script(w)
				w.finish()
			})
		})
	}
}

func TestAPIAddressMovesWhenItsPortIsDeleted(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{floatingIP, briskCloud}, func(w *world) {
		for _, name := range []string{"a", "b"} {
			w.createMachine(name, shape{controlPlane: true})
			w.converge(time.Minute)
		}
		w.deletePort("a")
		w.converge(time.Minute)
	})
}
