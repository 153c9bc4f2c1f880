package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestLossShowsWithin35Seconds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                          string
		machines, strangers, pageSize int
		skew                          time.Duration
	}{
		{name: "few machines", machines: 12},
		{name: "1000 machines", machines: 1000, pageSize: 100},
		{name: "small pages", machines: 30, pageSize: 2},
		{name: "the cloud's clock is ahead", machines: 120, skew: time.Hour},
		{name: "the cloud's clock is behind", machines: 120, skew: -time.Hour},
		{name: "strangers' servers", machines: 12, strangers: 2000, pageSize: 100},
	} {
		t.Run(c.name, func(t *testing.T) {
			if testing.Short() && c.machines >= 1000 {
				t.Skip("building so many takes seconds")
			}
			t.Parallel()
			cloud := world.BriskCloud
			cloud.PageSize, cloud.ClockSkew = c.pageSize, c.skew
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: cloud}, func(w *world.World) {
				w.Knobs.SeedServers(c.strangers/2, "older")
				w.CreateFleet("node", c.machines, world.Shape{})
				w.Await(10*time.Minute, w.Expect("node", world.IsReady))
				w.Knobs.SeedServers(c.strangers/2, "newer")
				time.Sleep(3 * time.Minute)

				// Each round starts 5 s later in the cycle of polls, so one starts just after a poll.
				for round := range 6 {
					deleted, stopped := w.Machine(fmt.Sprint("node", 2*round)), w.Machine(fmt.Sprint("node", 2*round+1))
					for _, vm := range w.Knobs.Snapshot().Servers {
						switch vm.Name {
						case deleted.Name:
							w.ActOnServer(deleted, vm, "delete")
						case stopped.Name:
							w.ActOnServer(stopped, vm, "stop")
						}
					}
					w.Within(35*time.Second, func() []string {
						return slices.Concat(expectOf(w, deleted, api.InstanceDeletedReason), expectOf(w, stopped, api.InstanceStoppedReason))
					})
				}
			})
		})
	}
}

func expectOf(w *world.World, m *world.Machine, reason string) (complaints []string) {
	w.Locked(func() {
		if !world.HasReason(reason)(m.Latest) {
			complaints = []string{fmt.Sprintf("%s says %s, not %s", m.Name, world.Says(m.Latest), reason)}
		}
	})
	return complaints
}

func TestRejectedCredentialsBackOffOncePerCredential(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateFleet("old", 10, world.Shape{})
		w.CreateFleet("oldplane", 2, world.Shape{ControlPlane: true})
		w.Await(time.Minute, w.Expect("old", world.IsReady))
		w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = world.WrongPassword }))
		w.CreateFleet("new", 10, world.Shape{})
		w.Within(10*time.Minute, w.Expect("new", world.HasReason(api.AuthenticationFailedReason)))

		settled := time.Now()
		w.Within(30*time.Minute, w.Expect("old", world.IsReady))
		logins := w.Injector.Requests().Since(settled).Where(faults.Identity, http.MethodPost, "")
		if len(logins) < 5 {
			w.Problemf("only %d logins in 30 minutes: an account that is unlocked would go unnoticed", len(logins))
		}
		for i := 1; i < len(logins); i++ {
			if gap := logins[i].Time.Sub(logins[i-1].Time); gap < 5*time.Minute {
				w.Problemf("two logins with a wrong password were only %s apart", gap)
			}
		}

		w.RestoreCredentials()
		w.Within(w.Cloud.BuildTime+5*time.Second, w.Expect("", world.IsReady))
	})
}

func TestHangingCloudDelaysNoOther(t *testing.T) {
	t.Parallel()
	// No request leaves the process. The host only tells the two clouds apart.
	const otherHost = "127.0.0.1:2"
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		other := faults.NewInjector(w.Simulator)
		hanging := other.Add(faults.Rule{Service: faults.Network, Do: faults.Hang()})
		w.Locked(func() { w.OtherClouds = map[string]*faults.Injector{otherHost: other} })
		w.SetSecret("other", w.CloudsYAML(func(auth *clientconfig.AuthInfo) { auth.AuthURL = simulator.AuthURL("http://" + otherHost) }))

		// More machines than the controller has workers.
		w.CreateFleet("stuck", 250, world.Shape{Secret: "other"})
		time.Sleep(time.Second)
		if hanging.Hits() == 0 {
			w.Problemf("no request hangs")
		}
		w.CreateFleet("free", 5, world.Shape{})
		w.Within(w.Cloud.BuildTime+3*time.Second, w.Expect("free", world.IsReady))
		w.Within(30*time.Second, w.Expect("stuck", world.HasReason(api.CloudSlowReason)))
		w.Within(5*time.Minute, w.Expect("stuck", world.HasReason(api.CloudUnreachableReason)))

		hanging.Remove()
		w.Within(150*time.Second, w.Expect("stuck", world.IsReady))
	})
}
