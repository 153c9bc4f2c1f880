package soak

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/soak/memkube"
)

// startManager starts a process with empty memory and the default options.
func (w *world) startManager() {
	alive, kill := context.WithCancel(w.ctx)
	log := funcr.New(func(_, line string) {
		if alive.Err() == nil {
			w.locked(func() { w.log = append(append(w.log, line...), '\n') })
		}
	}, funcr.Options{Verbosity: 2})
	ctx := logr.NewContext(alive, log)
	w.locked(func() { w.kill = kill })

	options := controllers.DefaultOptions()
	options.Cloud.Transport = processNetwork{w, alive}
	mgr := w.kube.NewManager(ctx, w.interceptKube)
	if _, err := controllers.Setup(ctx, mgr, options); w.ok(err) {
		w.managers.Go(func() { w.ok(mgr.Start(ctx)) })
	}
}

// restart kills the manager at once, if it runs, and starts another after the downtime.
func (w *world) restart(downtime time.Duration) {
	var kill context.CancelFunc
	w.locked(func() { kill, w.kill = w.kill, nil })
	if kill == nil {
		return
	}
	kill()
	w.notef("the manager is killed")
	w.after(downtime, func() {
		w.notef("a manager starts")
		w.startManager()
	})
}

// processNetwork carries one process's requests, and none once it is dead.
type processNetwork struct {
	world *world
	alive context.Context
}

func (n processNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(n.alive, cancel)()
	if n.alive.Err() != nil {
		cancel()
	}
	cloud := n.world.injector
	n.world.locked(func() { cloud = cmp.Or(n.world.otherClouds[req.URL.Host], cloud) })
	return cloud.RoundTrip(req.WithContext(ctx))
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
