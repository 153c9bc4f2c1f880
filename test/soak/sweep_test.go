package soak

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/world"
)

var rebuildLives = []world.Life{
	{Name: "quota after the 202 with restarts", Ingress: world.NoIngress, Subject: secondTry{world.Shape{}, "Quota exceeded for instances: Requested 1, but already used 3 of 2 instances"}, Restarts: true},
	{Name: "failed build", Ingress: world.NoIngress, Subject: secondTry{world.Shape{}, world.BuildFault}, Restarts: false},
}

var lives = []world.Life{
	{Name: "worker", Ingress: world.NoIngress, Subject: world.Shape{}, Restarts: false},
	{Name: "rich", Ingress: world.LoadBalancer, Subject: world.Shape{ControlPlane: true, Rich: true}, Restarts: false},
	{Name: "floating IP", Ingress: world.FloatingIP, Subject: world.Shape{ControlPlane: true}, Restarts: false},
	{Name: "pool", Ingress: world.NoIngress, Subject: world.Shape{Pooled: true}, Restarts: false},
	{Name: "server group", Ingress: world.NoIngress, Subject: world.Shape{AntiAffinity: api.HardAntiAffinity}, Restarts: false},
}

// withRestarts returns each life twice: under one manager, and under a new one for every reconcile.
func withRestarts(lives []world.Life) []world.Life {
	for _, l := range lives {
		lives = append(slices.Clip(lives), world.Life{Name: l.Name + " with restarts", Ingress: l.Ingress, Subject: l.Subject, Restarts: true})
	}
	return lives
}

// sweep runs a life once for each fault.
type sweep struct {
	world.Life
	runs, misses int
}

// try skips a fault that finds no request: two goroutines that wake at one instant can spare a look-up.
func (s *sweep) try(t *testing.T, name string, arm func(*world.World) (hits func() int)) {
	t.Run(name, func(t *testing.T) {
		if s.runs++; !s.Run(t, arm) {
			s.misses++
			t.Skip("the request was not made this time")
		}
	})
}

func eachLife(t *testing.T, do func(*testing.T, *sweep)) {
	t.Parallel()
	for _, l := range slices.Concat(withRestarts(lives), rebuildLives, world.InfrastructureLives) {
		t.Run(l.Name, func(t *testing.T) {
			t.Parallel()
			s := &sweep{Life: l}
			do(t, s)
			t.Logf("%d faults, of which %d found no request", s.runs, s.misses)
			if s.misses > s.runs/10 {
				t.Error("too many faults found no request")
			}
		})
	}
}

func TestSweepCloudRequests(t *testing.T) {
	eachLife(t, func(t *testing.T, s *sweep) {
		requests, _ := s.Record(t)
		earlier := map[string]int{}
		for _, request := range requests {
			path := world.UuidPattern.ReplaceAllString(request.Path, "ID")
			name := fmt.Sprintf("%s %s %s", request.Service, request.Method, strings.ReplaceAll(path, "/", " "))
			same := faults.Rule{
				Service: request.Service, Method: request.Method, Skip: earlier[name], Times: 1,
				Path: "^" + strings.ReplaceAll(regexp.QuoteMeta(path), "ID", "[0-9a-f-]{32,36}") + "$",
			}
			earlier[name]++
			for _, way := range slices.Concat(cloudWays, s.DeletionWays()) {
				if way.ForWrites && len(faults.Requests{request}.Writes()) == 0 {
					continue
				}
				s.try(t, fmt.Sprintf("%s %d/%s", name, earlier[name], way.Name), func(w *world.World) func() int {
					rule := same
					rule.Do = way.Action(w, same)
					return w.Injector.Add(rule).Hits
				})
			}
		}
	})
}

func TestSweepKubernetesRequests(t *testing.T) {
	eachLife(t, func(t *testing.T, s *sweep) {
		_, requests := s.Record(t)
		earlier := map[memkube.Request]int{}
		for _, request := range requests {
			skip := earlier[request]
			earlier[request]++
			for _, way := range append(slices.Clip(kubeWays), s.DeletionFirst()) {
				if way.ForWrites && request.Verb == "get" {
					continue
				}
				s.try(t, fmt.Sprintf("%s %d/%s", request, skip+1, way.Name), func(w *world.World) func() int {
					rule := w.AddKubeRule(&world.KubeRule{Matches: func(r memkube.Request) bool { return r == request }, Skip: skip, Times: 1, Do: way.In(w)})
					return func() (hits int) {
						w.Locked(func() { hits = rule.Hits })
						return hits
					}
				})
			}
		}
	})
}
