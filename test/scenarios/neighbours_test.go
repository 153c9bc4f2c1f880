package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func resourcesByID(s *harness.Scenario) []tenant.Resource {
	return slices.SortedFunc(slices.Values(s.Inventory().Leftovers()), func(a, b tenant.Resource) int { return strings.Compare(a.ID, b.ID) })
}

func TestNamesakeInAnotherNamespace(t *testing.T) {
	owner := harness.New(t)
	s := owner.Env.New(t, harness.InProjectOf(owner))
	first := owner.Machine("worker", harness.RootVolume(1)).Ready()
	firsts := resourcesByID(owner)
	ownPort := portOn(s.Project.Net)
	ownPort.NameSuffix = ptr.To("other")

	s.Machine("worker", harness.RootVolume(1)).Says(api.NameConflictReason, "worker-0").Delete().Gone()
	s.Machine("worker", harness.RootVolume(1), withPorts(ownPort)).Says(api.NameConflictReason, "worker-root").Delete().Gone()
	// Only the server's name is the same now, and Nova allows that.
	second := s.Machine("worker", withPorts(ownPort)).Ready()
	if second.InstanceID() == first.InstanceID() {
		t.Errorf("both machines have server %s", first.InstanceID())
	}
	second.Delete().Gone()

	harness.Equal(s, "what the project holds", resourcesByID(owner), firsts)
	neverLapsed(owner, first)
}

// Idle ports and volumes look most like leftovers that may be taken.
func TestNamesakeOfAMachineThatWaits(t *testing.T) {
	owner := harness.New(t)
	s := owner.Env.New(t, harness.InProjectOf(owner))
	first := owner.Machine("worker", harness.RootVolume(1), keyPair("late-key")).Says(api.KeyPairNotFoundReason)
	firsts := resourcesByID(owner)

	s.Machine("worker", harness.RootVolume(1)).Says(api.NameConflictReason, "worker-0").Delete().Gone()
	harness.Equal(s, "what the project holds", resourcesByID(owner), firsts)

	second := s.Machine("worker", harness.RootVolume(1)).Says(api.NameConflictReason)
	first.Delete().Gone()
	second.Ready().NeverFailed()
	projectHolds(s, bootedFromVolumes(1))
}

// Both look, find nothing and create. Either may then give way, but not both, and neither takes what is the other's.
func TestNamesakesStartTogether(t *testing.T) {
	a := harness.New(t)
	b := a.Env.New(t, harness.InProjectOf(a))
	together := make(chan struct{})
	meet := faults.Before(func() {
		select {
		case together <- struct{}{}:
		case <-together:
		case <-t.Context().Done():
		}
	})
	a.Proxy.Add(aPort.nthCreate(1, meet))
	b.Proxy.Add(aPort.nthCreate(1, meet))

	winner, loser := a.Machine("worker", harness.RootVolume(1)), b.Machine("worker", harness.RootVolume(1))
	home := a
	a.Eventually("one is ready, and the other is too or names the conflict", func() error {
		if winner.IsReady() != nil {
			winner, loser = loser, winner
			home = map[*harness.Scenario]*harness.Scenario{a: b, b: a}[home]
		}
		if loser.IsReady() == nil {
			return winner.IsReady()
		}
		return errors.Join(winner.IsReady(), loser.IsSaying(api.NameConflictReason))
	})

	loser.Delete().Gone()
	projectHolds(home, bootedFromVolumes(1))
	harness.Equal(home, "the port's server", portNamed(home, "worker-0").DeviceID, winner.InstanceID())
	neverLapsed(home, winner)
}

func TestStrangersServerHasTheName(t *testing.T) {
	s := harness.New(t)
	image := fmt.Sprint(s.Machine("other").Ready().VM().Image["id"])
	stranger := strangersServer(s, servers.CreateOpts{Name: "worker", ImageRef: image})
	// A lost answer makes the manager look for its server by name.
	s.Proxy.Add(aServer.nthCreate(1, gatewayTimeout))

	m := s.Machine("worker").Ready()
	if m.InstanceID() == stranger {
		t.Error("the machine took the stranger's server")
	}
	m.Delete().Gone()

	left, err := s.Project.Server(s.Ctx, stranger)
	s.Must(err)
	harness.Equal(s, "the state of the stranger's server", left.Status, "ACTIVE")
}

func TestTwoRegionsShareOneEntry(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real cloud may have one region"))
	two, err := s.Project.InRegion(s.Ctx, simulator.RegionTwo)
	s.Must(err)
	identity := fixture.Identity(fixture.CredentialsName)
	identity.Region = simulator.RegionTwo

	here, there := s.Machine("here"), s.Machine("there", harness.Credentials(identity), withPorts(portOn(two.Net)))

	want := map[string]string{here.Ready().InstanceID(): simulator.RegionOne, there.Ready().InstanceID(): simulator.RegionTwo}
	got := map[string]string{}
	for _, server := range s.Simulated().Snapshot().Servers {
		got[server.ID] = server.Region
	}
	harness.Equal(s, "the servers' regions", got, want)

	s.Must(two.StopServer(s.Ctx, there.InstanceID()))
	there.Says(api.InstanceStoppedReason).NeverFailed()
	neverLapsed(s, here)
}
