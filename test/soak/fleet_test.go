package soak

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
)

// The times in this file are virtual, so they do not depend on the machine that runs the test.

func (w *world) createFleet(prefix string, size int, s shape) {
	for i := range size {
		w.createMachine(fmt.Sprintf("%s%d", prefix, i), s)
	}
}

// expect names a machine with a prefix of which something does not hold.
func (w *world) expect(prefix string, holds func(*infrav1.OpenStackMachine) bool) func() []string {
	return func() []string {
		live := where(w.liveMachines(), func(m machine) bool { return strings.HasPrefix(m.name, prefix) })
		if i := slices.IndexFunc(live, func(m machine) bool { return !holds(m.latest) }); i >= 0 {
			return []string{live[i].name + " says " + says(live[i].latest)}
		}
		return nil
	}
}

// within is await without any slack.
func (w *world) within(limit time.Duration, complaints func() []string) {
	time.Sleep(limit)
	for _, complaint := range complaints() {
		w.problemf("after %s: %s", limit, complaint)
	}
}

func hasReason(reason string) func(*infrav1.OpenStackMachine) bool {
	return func(m *infrav1.OpenStackMachine) bool { return conditions.GetReason(m, api.ReadyCondition) == reason }
}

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
			t.Parallel()
			cloud := briskCloud
			cloud.PageSize, cloud.ClockSkew = c.pageSize, c.skew
			mustPlay(t, setup{noIngress, cloud}, func(w *world) {
				w.knobs.SeedServers(c.strangers/2, "older")
				w.createFleet("node", c.machines, shape{})
				w.await(10*time.Minute, w.expect("node", isReady))
				w.knobs.SeedServers(c.strangers/2, "newer")
				time.Sleep(3 * time.Minute)

				// Each round starts 5 s later in the cycle of polls, so one starts just after a poll.
				for round := range 6 {
					deleted, stopped := w.machine(fmt.Sprint("node", 2*round)), w.machine(fmt.Sprint("node", 2*round+1))
					for _, vm := range w.knobs.Snapshot().Servers {
						switch vm.Name {
						case deleted.name:
							w.actOnServer(deleted, vm, "delete")
						case stopped.name:
							w.actOnServer(stopped, vm, "stop")
						}
					}
					w.within(35*time.Second, func() []string {
						return slices.Concat(w.expectOf(deleted, api.InstanceDeletedReason), w.expectOf(stopped, api.InstanceStoppedReason))
					})
				}
			})
		})
	}
}

func (w *world) expectOf(m *machine, reason string) (complaints []string) {
	w.locked(func() {
		if !hasReason(reason)(m.latest) {
			complaints = []string{fmt.Sprintf("%s says %s, not %s", m.name, says(m.latest), reason)}
		}
	})
	return complaints
}

func TestRejectedCredentialsBackOffOncePerCredential(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
		w.createFleet("old", 10, shape{})
		w.createFleet("oldplane", 2, shape{controlPlane: true})
		w.await(time.Minute, w.expect("old", isReady))
		w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = wrongPassword }))
		w.createFleet("new", 10, shape{})
		w.within(10*time.Minute, w.expect("new", hasReason(api.AuthenticationFailedReason)))

		settled := time.Now()
		w.within(30*time.Minute, w.expect("old", isReady))
		logins := w.injector.Requests().Since(settled).Where(faults.Identity, http.MethodPost, "")
		if len(logins) < 5 {
			w.problemf("only %d logins in 30 minutes: an account that is unlocked would go unnoticed", len(logins))
		}
		for i := 1; i < len(logins); i++ {
			if gap := logins[i].Time.Sub(logins[i-1].Time); gap < 5*time.Minute {
				w.problemf("two logins with a wrong password were only %s apart", gap)
			}
		}

		w.restoreCredentials()
		w.within(w.cloud.BuildTime+5*time.Second, w.expect("", isReady))
	})
}

func TestHangingCloudDelaysNoOther(t *testing.T) {
	t.Parallel()
	// No request leaves the process. The host only tells the two clouds apart.
	const otherHost = "127.0.0.1:2"
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		other := faults.NewInjector(w.simulator)
		hanging := other.Add(faults.Rule{Service: faults.Network, Do: faults.Hang()})
		w.locked(func() { w.otherClouds = map[string]*faults.Injector{otherHost: other} })
		w.setSecret("other", w.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.AuthURL = simulator.AuthURL("http://" + otherHost) }))

		// More machines than the controller has workers.
		w.createFleet("stuck", 250, shape{secret: "other"})
		time.Sleep(time.Second)
		if hanging.Hits() == 0 {
			w.problemf("no request hangs")
		}
		w.createFleet("free", 5, shape{})
		w.within(w.cloud.BuildTime+3*time.Second, w.expect("free", isReady))
		w.within(30*time.Second, w.expect("stuck", hasReason(api.CloudSlowReason)))
		w.within(5*time.Minute, w.expect("stuck", hasReason(api.CloudUnreachableReason)))

		hanging.Remove()
		w.within(150*time.Second, w.expect("stuck", isReady))
	})
}
