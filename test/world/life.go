package world

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
)

// SweepLimit allows for the late-create window and a few retries.
const SweepLimit = 4 * time.Minute

// Life is one machine, cluster or pool from its creation to its deletion.
type Life struct {
	Name    string
	Ingress Ingress
	Subject subject
	// Restarts has the manager restarted before every reconcile.
	Restarts bool
}

// subject is what lives.
type subject interface {
	// Live has it end up ready and whole, and then gone without a trace.
	Live(*World)
	Delete(*World)
}

func (s Shape) Live(w *World) {
	w.CreateMachine(SweptMachine, s)
	w.Converge(SweepLimit)
	w.TearDown(SweepLimit)
}

func (Shape) Delete(w *World) { w.DeleteMachine(SweptMachine) }

const SweptMachine = "node"

// Run is given arm, which returns how often its fault has struck.
func (l Life) Run(t *testing.T, arm func(*World) (hits func() int)) (struck bool) {
	t.Helper()
	MustPlay(t, Setup{l.Ingress, BriskCloud}, func(w *World) {
		if l.Restarts {
			w.RestartAlways()
		}
		hits := arm(w)
		l.Subject.Live(w)
		struck = hits() > 0
	})
	return struck
}

// Record returns the requests of a life without faults.
func (l Life) Record(t *testing.T) (cloud faults.Requests, kube []memkube.Request) {
	t.Helper()
	l.Run(t, func(w *World) func() int {
		return func() int {
			cloud = w.Injector.Requests()
			w.Locked(func() { kube = w.KubeRequests })
			return 1
		}
	})
	return cloud, kube
}

// DeletionWays strike a request, and delete the subject at that moment.
func (l Life) DeletionWays() []CloudWay {
	deletion := func(name string, forWrites bool, way func(*World) faults.Action) CloudWay {
		return CloudWay{name, forWrites, func(w *World, _ faults.Rule) faults.Action {
			return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
				w.Notef("it is deleted")
				l.Subject.Delete(w)
				return way(w)(ctx, forward)
			}
		}}
	}
	return []CloudWay{
		deletion("deleted", false, func(*World) faults.Action { return faults.Pass() }),
		deletion("deleted and lands late", true, func(w *World) faults.Action { return w.LandAfter(20*time.Second, faults.Break()) }),
		deletion("deleted and restart and lands late", true, func(w *World) faults.Action { return w.LandAfter(20*time.Second, w.Dying()) }),
	}
}

// DeletionFirst has the subject deleted between the read of a reconcile and one of its writes.
func (l Life) DeletionFirst() KubeWay {
	return KubeWay{"deleted first", true, func(w *World, _ memkube.Request, send func() error) error {
		w.Notef("it is deleted")
		l.Subject.Delete(w)
		return send()
	}}
}
