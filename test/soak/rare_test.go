package soak

import (
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// TestRareHistories keeps the coincidences that a few hundred random histories would miss.
func TestRareHistories(t *testing.T) {
	t.Parallel()
	once := func(w *world.World, path string, do faults.Action) {
		w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: path, Times: 1, Do: do})
	}
	// The credentials stay wrong for longer than a create can be late.
	deleteInAnotherProject := func(w *world.World) {
		w.UseStrangersCredentials()
		time.Sleep(3 * time.Minute)
		w.DeleteMachine("a")
		time.Sleep(time.Minute)
	}
	loseStatusAtTheQuota := func(w *world.World, s world.Shape) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 0))
		w.CreateMachine("a", s)
		time.Sleep(time.Minute)
		w.Restart(world.Downtime)
		w.DropServerStatus("a")
	}
	for name, script := range map[string]func(*world.World){
		"a port is not recorded, and the credentials change project": func(w *world.World) {
			once(w, "/ports$", faults.LoseAnswer(w.Dying()))
			w.CreateMachine("a", world.Shape{})
			time.Sleep(time.Second)
			deleteInAnotherProject(w)
		},
		"status is lost while the server waits for quota, and the credentials change project": func(w *world.World) {
			loseStatusAtTheQuota(w, world.Shape{Rich: true})
			deleteInAnotherProject(w)
		},
		"status is lost with the manager while a server with a pool address waits for quota": func(w *world.World) {
			loseStatusAtTheQuota(w, world.Shape{Pooled: true})
			time.Sleep(time.Minute)
		},
		"a port lands late, after two restarts and the deletion": func(w *world.World) {
			once(w, "/ports$", w.LandAfter(world.VeryLate, w.Dying()))
			w.CreateMachine("a", world.Shape{})
			time.Sleep(30 * time.Second)
			w.Restart(world.Downtime)
			w.DeleteMachine("a")
		},
		"a port lands late, and status is lost just before the last sweep": func(w *world.World) {
			once(w, "/ports$", w.LandAfter(world.VeryLate+5*time.Second, faults.Break()))
			w.CreateMachine("a", world.Shape{})
			time.Sleep(world.VeryLate)
			w.SetPaused(true)
			time.Sleep(time.Minute)
			w.DropServerStatus("a")
		},
		"a member lands late, after a restart and the deletion": func(w *world.World) {
			once(w, "/members$", w.LandAfter(world.VeryLate, faults.Break()))
			w.CreateMachine("a", world.Shape{ControlPlane: true})
			time.Sleep(30 * time.Second)
			w.Restart(world.Downtime)
			w.DeleteMachine("a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
				script(w)
				finish(w)
			})
		})
	}
}
