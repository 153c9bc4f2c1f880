package world

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/memkube"
)

// process is one run of the manager, with the default options unless the world tunes them.
type process struct {
	world *World
	alive context.Context
	kill  context.CancelFunc
	mgr   manager.Manager

	// The world's mutex guards the rest. Until thawsAt nothing is sent or received, and from leaseEnds, if set, nothing is written.
	thawsAt, leaseEnds time.Time
	// reconciled, running and restartDue serve RestartAlways.
	reconciled map[string]bool
	running    int
	restartDue bool
}

// startManager starts a process with empty memory.
func (w *World) startManager() {
	p := &process{world: w, reconciled: map[string]bool{}}
	p.alive, p.kill = context.WithCancel(w.Ctx)
	log := funcr.New(func(_, line string) {
		if p.alive.Err() == nil {
			w.Locked(func() { w.log = append(append(w.log, line...), '\n') })
		}
	}, funcr.Options{Verbosity: 2})
	ctx := logr.NewContext(p.alive, log)

	options := controllers.DefaultOptions()
	options.Transport, options.Fence = p, p
	w.Locked(func() {
		if w.Tune != nil {
			w.Tune(&options)
		}
		if w.restartsAlways {
			// Such a test has a few machines, and would spend most of its time on starting idle workers.
			options.MachineConcurrency, options.ClusterConcurrency = 4, 1
		}
	})
	p.mgr = watchedManager{w.Kube.NewManager(ctx, p.interceptKube), p}
	w.Locked(func() { w.leader = p })
	set, err := controllers.Setup(ctx, p.mgr, options)
	if err == nil && w.Ingress == RealControllers {
		err = set.AddInfrastructure(ctx)
	}
	if err == nil && w.ReadsConsoles.Load() {
		err = set.AddGuests()
	}
	if w.ok(err) {
		w.managers.Go(func() { w.ok(p.mgr.Start(ctx)) })
	}
}

// depose returns the leader, or nil if there is none, and starts another after the downtime.
func (w *World) depose(downtime time.Duration) (former *process) {
	w.Locked(func() { former, w.leader = w.leader, nil })
	if former != nil {
		w.After(downtime, func() {
			w.Notef("a manager starts")
			w.startManager()
		})
	}
	return former
}

// Restart kills the manager at once, if it runs, and starts another after the downtime.
func (w *World) Restart(downtime time.Duration) {
	if former := w.depose(downtime); former != nil {
		former.kill()
		w.Notef("the manager is killed")
	}
}

// Resync ends a sync period.
func (w *World) Resync() {
	var leader *process
	w.Locked(func() { leader = w.leader })
	memkube.Resync(leader.mgr.(watchedManager).Manager)
}

// FreezeLeader stops the manager for longer than its lease lasts. It then runs beside its successor, with
// caches that have yet to catch up, until it finds that out. Unless fenced, it writes as if nothing had happened.
func (w *World) FreezeLeader(spell time.Duration, fenced bool) {
	const leaseDuration, renewDeadline = 15 * time.Second, 10 * time.Second
	former := w.depose(leaseDuration)
	if former == nil {
		return
	}
	w.Locked(func() {
		if former.thawsAt = time.Now().Add(spell); fenced {
			former.leaseEnds = time.Now().Add(leaseDuration)
		}
	})
	memkube.HoldCache(former.mgr, time.Now().Add(spell+renewDeadline/2))
	w.After(spell+renewDeadline, former.kill)
}

// Check is the lease's.
func (p *process) Check() (err error) {
	p.world.Locked(func() {
		if !p.leaseEnds.IsZero() && time.Now().After(p.leaseEnds) {
			err = errors.New("the lease is lost")
		}
	})
	return err
}

// thaw waits while the process is frozen.
func (p *process) thaw() {
	var left time.Duration
	if p.world.Locked(func() { left = time.Until(p.thawsAt) }); left > 0 {
		select {
		case <-time.After(left):
		case <-p.alive.Done():
		}
	}
}

// RoundTrip carries the process's requests to the cloud, and none once it is dead.
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	p.thaw()
	defer p.thaw()
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	if p.alive.Err() != nil {
		cancel()
	}
	cloud := p.world.Injector
	p.world.Locked(func() { cloud = cmp.Or(p.world.OtherClouds[req.URL.Host], cloud) })
	return cloud.RoundTrip(req.WithContext(ctx))
}

func (p *process) interceptKube(ctx context.Context, request memkube.Request, send func() error) error {
	// Timers fire in a frozen process here, but what they do must wait, as it would in a real one.
	p.thaw()
	if err := p.Check(); err != nil && request.Verb != "get" {
		return err
	}
	defer p.thaw()
	return p.world.interceptKube(ctx, request, send)
}

// KubeRule is for the Kubernetes API what a faults.Rule is for the cloud.
type KubeRule struct {
	Matches func(memkube.Request) bool
	// Skip lets so many requests pass first, and times limits the hits unless it is 0.
	Skip, Times, Hits int
	// Until, if set, ends the rule.
	Until time.Time
	Do    memkube.Interceptor
}

func (w *World) AddKubeRule(rule *KubeRule) *KubeRule {
	w.Locked(func() { w.KubeRules = append(w.KubeRules, rule) })
	return rule
}

func (w *World) interceptKube(ctx context.Context, request memkube.Request, send func() error) error {
	var due *KubeRule
	w.Locked(func() {
		w.KubeRequests = append(w.KubeRequests, request)
		for _, rule := range w.KubeRules {
			if due != nil || !rule.Matches(request) || rule.Times > 0 && rule.Hits == rule.Times || !rule.Until.IsZero() && time.Now().After(rule.Until) {
				continue
			}
			if rule.Skip--; rule.Skip < 0 {
				rule.Hits++
				due = rule
			}
		}
	})
	if due == nil {
		return send()
	}
	w.Notef("fault on: %s", request)
	return due.Do(ctx, request, send)
}
