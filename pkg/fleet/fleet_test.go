package fleet_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// rig is a Fleet with the manager's intervals, in virtual time. Keys are named after their server's ID.
type rig struct {
	*cloudtest.Cloud
	t     *testing.T
	fleet *fleet.Fleet
	mu    sync.Mutex
	woken map[string]int
}

func withFleet(t *testing.T, settings simulator.Settings, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cloud: cloudtest.New(t, settings), t: t, woken: map[string]int{}}
		r.fleet = fleet.New(t.Context(), fleet.Options{Interval: 30 * time.Second, BusyInterval: 2 * time.Second}, func(key fleet.Key) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.woken[key.Name]++
		})
		test(t, r)
	})
}

func (r *rig) target(id string) fleet.Target {
	return fleet.Target{Key: fleet.Key{Name: id}, Connection: r.Connect(), ID: id}
}

func (r *rig) state(id string) string {
	server, err := r.fleet.Server(r.t.Context(), r.target(id))
	switch {
	case err != nil:
		return cause.Of(err).Reason
	case server == nil || server.Deleted():
		return "gone"
	default:
		return server.Status
	}
}

func (r *rig) watch(count int) []string {
	ids := r.Project.SeedServers(count, "ours")
	time.Sleep(time.Hour)
	for _, id := range ids {
		r.want(id, cloud.StateActive)
	}
	return ids
}

func (r *rig) want(id, state string) {
	r.t.Helper()
	if got := r.state(id); got != state {
		r.t.Fatalf("the server is %s, want %s", got, state)
	}
}

// pass lets time go by, and checks who was woken meanwhile.
func (r *rig) pass(d time.Duration, woken ...string) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range woken {
		if r.woken[id] == 0 {
			r.t.Errorf("%s was not woken within %s", id, d)
		}
	}
	if len(r.woken) > len(woken) {
		r.t.Errorf("%d keys were woken, want %d", len(r.woken), len(woken))
	}
	clear(r.woken)
}

func (r *rig) wantAtMost(limit int) {
	r.t.Helper()
	if got := r.Requests().Where(faults.Compute, "", ""); len(got) > limit {
		r.t.Errorf("%d requests to Nova, want at most %d:\n%s", len(got), limit, got)
	}
	r.ResetRequests()
}

func (r *rig) delete(id string) { cloudtest.Must(r.Connect().DeleteServer(r.t.Context(), id))(r.t) }

func TestCostAndDelayDoNotGrowWithTheFleet(t *testing.T) {
	for _, tc := range []struct {
		servers, strangers, start, rest int
		skew                            time.Duration
	}{
		{servers: 2, start: 2, rest: 20},
		{servers: 50, start: 4, rest: 20, skew: -time.Hour},
		{servers: 1000, start: 5, rest: 20, skew: time.Hour},
		{servers: 50, strangers: 3000, start: 7, rest: 23},
	} {
		t.Run(fmt.Sprintf("%+v", tc), func(t *testing.T) {
			withFleet(t, simulator.Settings{ClockSkew: tc.skew}, func(t *testing.T, r *rig) {
				r.Project.SeedServers(tc.strangers, "theirs")
				ids := r.watch(tc.servers)
				r.wantAtMost(tc.start)
				r.pass(10 * time.Minute)
				r.wantAtMost(tc.rest)

				// Five rounds, so that both kinds of list have to show a change.
				for round := range 5 {
					state := []string{"SHUTOFF", cloud.StateActive}[round%2]
					if err := r.Project.SetServerStatus(ids[0], state); err != nil {
						t.Fatal(err)
					}
					r.pass(30*time.Second, ids[0])
					r.want(ids[0], state)
				}
				r.delete(ids[1])
				r.pass(30*time.Second, ids[1])
				r.want(ids[1], "gone")
				r.pass(10 * time.Minute)
			})
		})
	}
}

func TestABuildIsWatchedCloselyAndThenLessSo(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		ids := r.Project.SeedServers(2, "ours")
		for _, id := range ids {
			_ = r.Project.SetServerStatus(id, cloud.StateBuild)
			r.want(id, cloud.StateBuild)
		}
		r.pass(time.Minute + time.Second)
		_ = r.Project.SetServerStatus(ids[0], cloud.StateActive)
		r.pass(2*time.Second, ids[0])
		r.pass(30 * time.Minute)
		r.ResetRequests()
		r.pass(10 * time.Minute)
		r.wantAtMost(20)
	})
}

func TestAServerThatDropsOutUnscheduledIsMissed(t *testing.T) {
	for name, c := range map[string]struct {
		others   int
		deleting bool
		within   time.Duration
	}{
		"from a small fleet":             {within: 32 * time.Second},
		"from one whose lists are rare":  {others: 1000, within: 32 * time.Second},
		"after its machine's own delete": {deleting: true, within: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
				r.watch(c.others)
				target := r.target("never-listed")
				r.fleet.Created(target, "vm", r.Connect().Now(cause.Nova))
				r.want("never-listed", cloud.StateBuild)
				if c.deleting {
					r.fleet.Deleting(target.Key)
				}
				r.pass(c.within, "never-listed")
				r.want("never-listed", "gone")
			})
		})
	}
}

func TestAbsenceFromAListProvesNothing(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		id := r.watch(1)[0]
		r.Add(faults.Rule{Service: faults.Compute, Path: "detail$", Do: faults.Answer(200, `{"servers": []}`)})
		r.pass(30*time.Second, id)
		r.want(id, cloud.StateActive)
	})
}

func TestAnOutageIsReportedOnceAndCostsLittle(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		ids := r.watch(20)
		r.Add(faults.Rule{Service: faults.Compute, Times: 1, Do: faults.GatewayError(503)})
		r.pass(time.Minute)
		r.ResetRequests()

		outage := r.Add(faults.Rule{Service: faults.Compute, Do: faults.GatewayError(503)})
		r.pass(35*time.Second, ids...)
		for _, id := range ids {
			r.want(id, "CloudUnavailable")
		}
		r.pass(5 * time.Minute)
		r.wantAtMost(13)
		if health := r.fleet.Health(); len(health) != 1 || !health[0].Failing || health[0].Servers != 20 {
			t.Errorf("health is %+v", health)
		}

		outage.Remove()
		r.pass(30*time.Second, ids...)
		r.want(ids[0], cloud.StateActive)
	})
}

func TestVolumesAreAwaitedWithOneList(t *testing.T) {
	withFleet(t, simulator.Settings{VolumeTime: 29 * time.Second}, func(t *testing.T, r *rig) {
		var ids []string
		for i := range 20 {
			volume := cloudtest.Must(r.Connect().CreateVolume(t.Context(), volumes.CreateOpts{Name: fmt.Sprint(i), Size: 1}))(t)
			r.fleet.AwaitVolumes(fleet.Key{Name: volume.ID}, r.Connect(), []cloud.Volume{*volume})
			ids = append(ids, volume.ID)
		}
		r.pass(28 * time.Second)
		r.pass(2*time.Second, ids...)
		r.pass(time.Hour)
		if lists := r.Requests().Where(faults.Volume, "GET", ""); len(lists) > 15 {
			t.Errorf("%d lists in 30 s", len(lists))
		}
	})
}

func TestAWatcherEndsWithItsLastServer(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		r.fleet.Forget(fleet.Key{Name: r.watch(1)[0]})
		r.ResetRequests()
		r.pass(time.Hour)
		r.wantAtMost(0)
		if health := r.fleet.Health(); len(health) != 0 {
			t.Errorf("health is %+v", health)
		}
	})
}

func TestADeletionNeedsNoList(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		target := r.target(r.watch(1)[0])
		r.Add(faults.Rule{Service: faults.Compute, Path: "detail$", Do: faults.GatewayError(500)})
		r.pass(time.Minute, target.ID)
		target.Deleting = true
		if server, err := r.fleet.Server(t.Context(), target); server == nil {
			t.Errorf("got %v", err)
		}
	})
}
