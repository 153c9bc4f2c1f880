package soak

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/soak/memkube"
)

// sweepLimit allows for the late-create window and a few retries.
const sweepLimit = 4 * time.Minute

// life is one machine, cluster or pool from its creation to its deletion.
type life struct {
	name    string
	ingress ingress
	subject subject
	// restarts has the manager restarted before every reconcile.
	restarts bool
}

// subject is what lives.
type subject interface {
	// live has it end up ready and whole, and then gone without a trace.
	live(*world)
	delete(*world)
}

func (s shape) live(w *world) {
	w.createMachine(sweptMachine, s)
	w.converge(sweepLimit)
	w.tearDown(sweepLimit)
}

func (shape) delete(w *world) { w.deleteMachine(sweptMachine) }

var lives = []life{
	{"worker", noIngress, shape{}, false},
	{"rich", loadBalancer, shape{controlPlane: true, rich: true}, false},
	{"floating IP", floatingIP, shape{controlPlane: true}, false},
	{"pool", noIngress, shape{pooled: true}, false},
}

// withRestarts returns each life twice: under one manager, and under a new one for every reconcile.
func withRestarts(lives []life) []life {
	for _, l := range lives {
		lives = append(slices.Clip(lives), life{l.name + " with restarts", l.ingress, l.subject, true})
	}
	return lives
}

const sweptMachine = "node"

// run is given arm, which returns how often its fault has struck.
func (l life) run(t *testing.T, arm func(*world) (hits func() int)) (struck bool) {
	t.Helper()
	mustPlay(t, setup{l.ingress, briskCloud}, func(w *world) {
		if l.restarts {
			w.restartAlways()
		}
		hits := arm(w)
		l.subject.live(w)
		struck = hits() > 0
	})
	return struck
}

// sweep runs a life once for each fault.
type sweep struct {
	life
	runs, misses int
}

// try skips a fault that finds no request: two goroutines that wake at one instant can spare a look-up.
func (s *sweep) try(t *testing.T, name string, arm func(*world) (hits func() int)) {
	t.Run(name, func(t *testing.T) {
		if s.runs++; !s.run(t, arm) {
			s.misses++
			t.Skip("the request was not made this time")
		}
	})
}

func eachLife(t *testing.T, do func(*testing.T, *sweep)) {
	t.Parallel()
	for _, l := range slices.Concat(withRestarts(lives), rebuildLives, infrastructureLives) {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			s := &sweep{life: l}
			do(t, s)
			t.Logf("%d faults, of which %d found no request", s.runs, s.misses)
			if s.misses > s.runs/10 {
				t.Error("too many faults found no request")
			}
		})
	}
}

// record returns the requests of a life without faults.
func (l life) record(t *testing.T) (cloud faults.Requests, kube []memkube.Request) {
	t.Helper()
	l.run(t, func(w *world) func() int {
		return func() int {
			cloud = w.injector.Requests()
			w.locked(func() { kube = w.kubeRequests })
			return 1
		}
	})
	return cloud, kube
}

// deletionWays strike a request, and delete the subject at that moment.
func (l life) deletionWays() []cloudWay {
	deletion := func(name string, forWrites bool, way func(*world) faults.Action) cloudWay {
		return cloudWay{name, forWrites, func(w *world, _ faults.Rule) faults.Action {
			return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
				w.notef("it is deleted")
				l.subject.delete(w)
				return way(w)(ctx, forward)
			}
		}}
	}
	return []cloudWay{
		deletion("deleted", false, func(*world) faults.Action { return faults.Pass() }),
		deletion("deleted and lands late", true, func(w *world) faults.Action { return w.landAfter(20*time.Second, faults.Break()) }),
		deletion("deleted and restart and lands late", true, func(w *world) faults.Action { return w.landAfter(20*time.Second, w.dying()) }),
	}
}

// deletionFirst has the subject deleted between the read of a reconcile and one of its writes.
func (l life) deletionFirst() kubeWay {
	return kubeWay{"deleted first", true, func(w *world, _ memkube.Request, send func() error) error {
		w.notef("it is deleted")
		l.subject.delete(w)
		return send()
	}}
}

func TestSweepCloudRequests(t *testing.T) {
	eachLife(t, func(t *testing.T, s *sweep) {
		requests, _ := s.record(t)
		earlier := map[string]int{}
		for _, request := range requests {
			path := uuidPattern.ReplaceAllString(request.Path, "ID")
			name := fmt.Sprintf("%s %s %s", request.Service, request.Method, strings.ReplaceAll(path, "/", " "))
			same := faults.Rule{
				Service: request.Service, Method: request.Method, Skip: earlier[name], Times: 1,
				Path: "^" + strings.ReplaceAll(regexp.QuoteMeta(path), "ID", "[0-9a-f-]{32,36}") + "$",
			}
			earlier[name]++
			for _, way := range slices.Concat(cloudWays, s.deletionWays()) {
				if way.forWrites && len(faults.Requests{request}.Writes()) == 0 {
					continue
				}
				s.try(t, fmt.Sprintf("%s %d/%s", name, earlier[name], way.name), func(w *world) func() int {
					rule := same
					rule.Do = way.action(w, same)
					return w.injector.Add(rule).Hits
				})
			}
		}
	})
}

func TestSweepKubernetesRequests(t *testing.T) {
	eachLife(t, func(t *testing.T, s *sweep) {
		_, requests := s.record(t)
		earlier := map[memkube.Request]int{}
		for _, request := range requests {
			skip := earlier[request]
			earlier[request]++
			for _, way := range append(slices.Clip(kubeWays), s.deletionFirst()) {
				if way.forWrites && request.Verb == "get" {
					continue
				}
				s.try(t, fmt.Sprintf("%s %d/%s", request, skip+1, way.name), func(w *world) func() int {
					rule := w.addKubeRule(&kubeRule{matches: func(r memkube.Request) bool { return r == request }, skip: skip, times: 1, do: way.in(w)})
					return func() (hits int) {
						w.locked(func() { hits = rule.hits })
						return hits
					}
				})
			}
		}
	})
}
