package soak

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/gophercloud/gophercloud/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/soak/memkube"
	"github.com/capo-candor/candor/test/tenant"
)

const cloudLatency = 40 * time.Millisecond

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	// Little lives long here, so the default would collect all the time.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

// setup is what differs among worlds before anything happens.
type setup struct {
	ingress ingress
	cloud   simulator.Settings
}

// briskCloud is slow enough for the controllers to see each passing state.
var briskCloud = simulator.Settings{
	BuildTime: 5 * time.Second, ScheduleTime: time.Second, DeleteTime: 3 * time.Second, ActionTime: time.Second,
	VolumeTime: 3 * time.Second, VolumeDeleteTime: time.Second, BalancerTime: time.Second,
}

// world is one cloud, one management cluster with one Cluster, and one manager at a time.
type world struct {
	setup
	ctx   context.Context
	began time.Time

	simulator *simulator.Cloud
	project   *tenant.Project
	knobs     *simulator.Project
	// injector carries the manager's requests, and no others.
	injector *faults.Injector
	kube     *memkube.API
	recorder invariants.Recorder
	// apiAddress is the API floating IP's ID, if the cluster has one.
	apiAddress string
	// stranger is another project.
	stranger simulator.Account
	managers sync.WaitGroup
	// underStock is set while stock CAPO writes, which is not judged.
	underStock atomic.Bool
	// readsConsoles adds the guest controller to the managers that start from now on.
	readsConsoles atomic.Bool

	// mu guards the rest. It is not held during a call to anything that can wait or call back.
	mu sync.Mutex
	// leader is nil while no manager works.
	leader *process
	// restartsAlways is set by restartAlways.
	restartsAlways bool
	// tune, if set, changes the options of the managers that start from now on.
	tune func(*controllers.Options)
	// repeatsBuilds is set while the Cluster has the annotation.
	repeatsBuilds bool
	kubeRules     []*kubeRule
	// otherClouds are reached in place of the injector, by host.
	otherClouds map[string]*faults.Injector
	// busyUntil is when the last thing that is scheduled, such as a late request, has happened.
	busyUntil time.Time
	machines  []*machine
	// deletedVMs are those that the test deleted.
	deletedVMs   []string
	kubeRequests []memkube.Request
	log          []byte
	notes        []note
	problems     []string
}

// outcome is what came of a play.
type outcome struct {
	problems []string
	// reasons are those that machines gave for not being ready.
	reasons map[string]bool
	// trace is set if there are problems.
	trace string
}

// halt is the panic that ends a play early.
type halt struct{}

// play runs a script in a new world, in virtual time.
func play(t *testing.T, s setup, script func(*world)) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		w := &world{setup: s, ctx: ctx, began: time.Now()}
		defer func() {
			if r := recover(); r != nil && r != (halt{}) {
				panic(r)
			}
			w.mu.Lock()
			result.problems = slices.Clone(w.problems)
			w.mu.Unlock()
			result.reasons = w.reasons()
			if len(result.problems) > 0 {
				result.trace = w.trace()
			}
			end()
			w.managers.Wait()
		}()
		w.open()
		script(w)
	})
	return result
}

// mustPlay fails the test if the play has problems.
func mustPlay(t *testing.T, s setup, script func(*world)) {
	t.Helper()
	if result := play(t, s, script); len(result.problems) > 0 {
		t.Fatal(result)
	}
}

func (w *world) open() {
	w.simulator = simulator.New(w.cloud)
	cloud, err := tenant.Connect(w.ctx, tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: simulator.AuthURL(simulator.InProcessURL), DomainName: simulator.Domain,
			Username: simulator.AdminUser, Password: simulator.AdminPassword, TenantName: simulator.AdminProject,
		},
		Endpoint:  gophercloud.EndpointOpts{Region: simulator.RegionOne},
		Transport: w.simulator, DomainID: "default", Roles: []string{"member", "load-balancer_member"},
	})
	w.must(err)
	w.project, err = cloud.NewProject(w.ctx, "soak")
	w.must(err)
	w.knobs, w.stranger = w.simulator.Project(w.project.ID), w.simulator.NewAccount("stranger")
	w.injector = faults.NewInjector(w.simulator)
	w.injector.SetLatency(cloudLatency)
	w.kube = memkube.New(w.observe)
	w.createCluster()
	w.began = time.Now()
	w.startManager()
}

// after does something later, unless the world has ended.
func (w *world) after(d time.Duration, do func()) {
	w.locked(func() {
		if at := time.Now().Add(d); at.After(w.busyUntil) {
			w.busyUntil = at
		}
	})
	time.AfterFunc(d, func() {
		if w.ctx.Err() == nil {
			do()
		}
	})
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// problemf records a broken promise. Any goroutine may call it.
func (w *world) problemf(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	w.notef("PROBLEM: %s", problem)
	w.locked(func() {
		if !slices.Contains(w.problems, problem) {
			w.problems = append(w.problems, problem)
		}
	})
}

// ok records an error of the test's own making.
func (w *world) ok(err error) bool {
	if err != nil {
		w.problemf("the test itself failed: %v", err)
	}
	return err == nil
}

// must is ok for the script's goroutine, which it stops.
func (w *world) must(err error) {
	if !w.ok(err) {
		panic(halt{})
	}
}

// await gives the controllers so long to leave no complaint, from when the last thing that is scheduled has happened.
func (w *world) await(limit time.Duration, complaints func() []string) {
	start := time.Now()
	for pause := time.Second; ; pause = min(pause+time.Second, 10*time.Second) {
		time.Sleep(pause)
		synctest.Wait()
		w.locked(func() {
			if w.busyUntil.After(start) {
				start = w.busyUntil
			}
		})
		if start.After(time.Now()) {
			continue
		}
		found := complaints()
		if len(found) == 0 {
			return
		}
		if time.Since(start) > limit {
			for _, complaint := range found {
				w.problemf("after %s: %s", limit, complaint)
			}
			panic(halt{})
		}
	}
}
