// Package world runs the controllers, with their real watches and default intervals, in virtual time:
// against the OpenStack simulator and package memkube, in one process and without a socket.
//
// A test is a script that MustPlay runs. It creates objects, adds faults, and lets time pass with Within or Await.
// Meanwhile every write is checked for false alarms. Converge and TearDown compare what each machine says with what is true in
// the simulator. A test that fails prints a timeline of requests and writes.
package world

import (
	"context"
	"fmt"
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
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const cloudLatency = 40 * time.Millisecond

// Setup is what differs among worlds before anything happens.
type Setup struct {
	Ingress Ingress
	Cloud   simulator.Settings
}

// BriskCloud is slow enough for the controllers to see each passing state.
var BriskCloud = simulator.Settings{
	BuildTime: 5 * time.Second, ScheduleTime: time.Second, DeleteTime: 3 * time.Second, ActionTime: time.Second,
	VolumeTime: 3 * time.Second, VolumeDeleteTime: time.Second, BalancerTime: time.Second,
}

// World is one cloud, one management cluster with one Cluster, and one manager at a time.
type World struct {
	Setup
	Ctx   context.Context
	began time.Time

	Simulator *simulator.Cloud
	Project   *tenant.Project
	Knobs     *simulator.Project
	// Injector carries the manager's requests, and no others.
	Injector *faults.Injector
	Kube     *memkube.API
	Recorder invariants.Recorder
	// APIAddress is the API floating IP's ID, if the cluster has one.
	APIAddress string
	// stranger is another project.
	stranger simulator.Account
	managers sync.WaitGroup
	// underStock is set while stock CAPO writes, which is not judged.
	underStock atomic.Bool
	// ReadsConsoles adds the guest controller to the managers that start from now on.
	ReadsConsoles atomic.Bool

	// mu guards the rest. It is not held during a call to anything that can wait or call back.
	mu sync.Mutex
	// leader is nil while no manager works.
	leader *process
	// restartsAlways is set by RestartAlways.
	restartsAlways bool
	// Tune, if set, changes the options of the managers that start from now on.
	Tune func(*controllers.Options)
	// repeatsBuilds is set while the Cluster has the annotation.
	repeatsBuilds bool
	KubeRules     []*KubeRule
	// OtherClouds are reached in place of the injector, by host.
	OtherClouds map[string]*faults.Injector
	// busyUntil is when the last thing that is scheduled, such as a late request, has happened.
	busyUntil time.Time
	Machines  []*Machine
	// deletedVMs are those that the test deleted.
	deletedVMs   []string
	KubeRequests []memkube.Request
	log          []byte
	notes        []note
	problems     []string
}

// Outcome is what came of a play.
type Outcome struct {
	Problems []string
	// Reasons are those that machines gave for not being ready.
	Reasons map[string]bool
	// trace is set if there are problems.
	trace string
}

// halt is the panic that ends a play early.
type halt struct{}

func init() {
	ctrl.SetLogger(logr.Discard())
	// Little lives long here, so the default would collect all the time. A test under a cap on memory sets its own, later.
	debug.SetGCPercent(800)
}

// Play runs a script in a new world, in virtual time.
func Play(t *testing.T, s Setup, script func(*World)) (result Outcome) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		w := &World{Setup: s, Ctx: ctx, began: time.Now()}
		defer func() {
			if r := recover(); r != nil && r != (halt{}) {
				// A crash would end the soak without the seed.
				w.Problemf("the test panicked: %v\n%s", r, debug.Stack())
			}
			w.mu.Lock()
			result.Problems = slices.Clone(w.problems)
			w.mu.Unlock()
			result.Reasons = w.Reasons()
			if len(result.Problems) > 0 {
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

// MustPlay fails the test if the play has problems.
func MustPlay(t *testing.T, s Setup, script func(*World)) {
	t.Helper()
	if result := Play(t, s, script); len(result.Problems) > 0 {
		t.Fatal(result)
	}
}

func (w *World) open() {
	w.Simulator = simulator.New(w.Cloud)
	cloud, err := tenant.Connect(w.Ctx, tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: simulator.AuthURL(simulator.InProcessURL), DomainName: simulator.Domain,
			Username: simulator.AdminUser, Password: simulator.AdminPassword, TenantName: simulator.AdminProject,
		},
		Endpoint:  gophercloud.EndpointOpts{Region: simulator.RegionOne},
		Transport: w.Simulator, DomainID: "default", Roles: []string{"member", "load-balancer_member"},
	})
	w.Must(err)
	w.Project, err = cloud.NewProject(w.Ctx, "soak")
	w.Must(err)
	w.Knobs, w.stranger = w.Simulator.Project(w.Project.ID), w.Simulator.NewAccount("stranger")
	w.Injector = faults.NewInjector(w.Simulator)
	w.Injector.SetLatency(cloudLatency)
	w.Kube = memkube.New(w.observe)
	w.createCluster()
	w.began = time.Now()
	w.startManager()
}

// After does something later, unless the world has ended.
func (w *World) After(d time.Duration, do func()) {
	w.Locked(func() {
		if at := time.Now().Add(d); at.After(w.busyUntil) {
			w.busyUntil = at
		}
	})
	time.AfterFunc(d, func() {
		if w.Ctx.Err() == nil {
			do()
		}
	})
}

// Locked runs do under the mutex that guards the later fields of World.
func (w *World) Locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// Problemf records a broken promise. Any goroutine may call it.
func (w *World) Problemf(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	w.Notef("PROBLEM: %s", problem)
	w.Locked(func() {
		if !slices.Contains(w.problems, problem) {
			w.problems = append(w.problems, problem)
		}
	})
}

// ok records an error of the test's own making.
func (w *World) ok(err error) bool {
	if err != nil {
		w.Problemf("the test itself failed: %v", err)
	}
	return err == nil
}

// Must is ok for the script's goroutine, which it stops.
func (w *World) Must(err error) {
	if !w.ok(err) {
		panic(halt{})
	}
}

// Await gives the controllers so long to leave no complaint, from when the last thing that is scheduled has happened.
func (w *World) Await(limit time.Duration, complaints func() []string) {
	start := time.Now()
	for pause := time.Second; ; pause = min(pause+time.Second, 10*time.Second) {
		time.Sleep(pause)
		synctest.Wait()
		w.Locked(func() {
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
				w.Problemf("after %s: %s", limit, complaint)
			}
			panic(halt{})
		}
	}
}
