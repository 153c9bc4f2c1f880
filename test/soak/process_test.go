package soak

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
	"github.com/capo-candor/candor/test/soak/memkube"
)

// process is one run of the manager, with the default options unless the world tunes them.
type process struct {
	world *world
	alive context.Context
	kill  context.CancelFunc
	mgr   manager.Manager

	// The world's mutex guards the rest. Until thawsAt nothing is sent or received, and from leaseEnds, if set, nothing is written.
	thawsAt, leaseEnds time.Time
	// reconciled, running and restartDue serve restartAlways.
	reconciled map[string]bool
	running    int
	restartDue bool
}

// startManager starts a process with empty memory.
func (w *world) startManager() {
	p := &process{world: w, reconciled: map[string]bool{}}
	p.alive, p.kill = context.WithCancel(w.ctx)
	log := funcr.New(func(_, line string) {
		if p.alive.Err() == nil {
			w.locked(func() { w.log = append(append(w.log, line...), '\n') })
		}
	}, funcr.Options{Verbosity: 2})
	ctx := logr.NewContext(p.alive, log)

	options := controllers.DefaultOptions()
	options.Transport, options.Fence = p, p
	w.locked(func() {
		if w.tune != nil {
			w.tune(&options)
		}
		if w.restartsAlways {
			// Such a test has a few machines, and would spend most of its time on starting idle workers.
			options.MachineConcurrency, options.ClusterConcurrency = 4, 1
		}
	})
	p.mgr = watchedManager{w.kube.NewManager(ctx, p.interceptKube), p}
	w.locked(func() { w.leader = p })
	set, err := controllers.Setup(ctx, p.mgr, options)
	if err == nil && w.ingress == realControllers {
		err = set.AddInfrastructure(ctx)
	}
	if err == nil && w.readsConsoles.Load() {
		err = set.AddGuests()
	}
	if w.ok(err) {
		w.managers.Go(func() { w.ok(p.mgr.Start(ctx)) })
	}
}

// depose returns the leader, or nil if there is none, and starts another after the downtime.
func (w *world) depose(downtime time.Duration) (former *process) {
	w.locked(func() { former, w.leader = w.leader, nil })
	if former != nil {
		w.after(downtime, func() {
			w.notef("a manager starts")
			w.startManager()
		})
	}
	return former
}

// restart kills the manager at once, if it runs, and starts another after the downtime.
func (w *world) restart(downtime time.Duration) {
	if former := w.depose(downtime); former != nil {
		former.kill()
		w.notef("the manager is killed")
	}
}

// freezeLeader stops the manager for longer than its lease lasts. It then runs beside its successor, with
// caches that have yet to catch up, until it finds that out. Unless fenced, it writes as if nothing had happened.
func (w *world) freezeLeader(spell time.Duration, fenced bool) {
	const leaseDuration, renewDeadline = 15 * time.Second, 10 * time.Second
	former := w.depose(leaseDuration)
	if former == nil {
		return
	}
	w.locked(func() {
		if former.thawsAt = time.Now().Add(spell); fenced {
			former.leaseEnds = time.Now().Add(leaseDuration)
		}
	})
	memkube.HoldCache(former.mgr, time.Now().Add(spell+renewDeadline/2))
	w.after(spell+renewDeadline, former.kill)
}

// Check is the lease's.
func (p *process) Check() (err error) {
	p.world.locked(func() {
		if !p.leaseEnds.IsZero() && time.Now().After(p.leaseEnds) {
			err = errors.New("the lease is lost")
		}
	})
	return err
}

// thaw waits while the process is frozen.
func (p *process) thaw() {
	var left time.Duration
	if p.world.locked(func() { left = time.Until(p.thawsAt) }); left > 0 {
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
	cloud := p.world.injector
	p.world.locked(func() { cloud = cmp.Or(p.world.otherClouds[req.URL.Host], cloud) })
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

// kubeRule is for the Kubernetes API what a faults.Rule is for the cloud.
type kubeRule struct {
	matches func(memkube.Request) bool
	// skip lets so many requests pass first, and times limits the hits unless it is 0.
	skip, times, hits int
	// until, if set, ends the rule.
	until time.Time
	do    memkube.Interceptor
}

func (w *world) addKubeRule(rule *kubeRule) *kubeRule {
	w.locked(func() { w.kubeRules = append(w.kubeRules, rule) })
	return rule
}

func (w *world) interceptKube(ctx context.Context, request memkube.Request, send func() error) error {
	var due *kubeRule
	w.locked(func() {
		w.kubeRequests = append(w.kubeRequests, request)
		for _, rule := range w.kubeRules {
			if due != nil || !rule.matches(request) || rule.times > 0 && rule.hits == rule.times || !rule.until.IsZero() && time.Now().After(rule.until) {
				continue
			}
			if rule.skip--; rule.skip < 0 {
				rule.hits++
				due = rule
			}
		}
	})
	if due == nil {
		return send()
	}
	w.notef("fault on: %s", request)
	return due.do(ctx, request, send)
}
