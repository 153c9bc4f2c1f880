package scenarios

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

var gatewayTimeout = faults.GatewayError(http.StatusGatewayTimeout)

func TestCreatesLandButTheAnswersAreLost(t *testing.T) {
	s := harness.New(t)
	kinds := []creatable{aPort, aVolume, aServer}
	for _, kind := range kinds {
		s.Proxy.Add(kind.nthCreate(1, faults.LoseAnswer(gatewayTimeout)))
	}

	s.Machine("worker", harness.RootVolume(1)).Ready().NeverFailed()

	projectHolds(s, bootedFromVolumes(1))
	for _, kind := range kinds {
		harness.Equal(s, "the answer to the one request for a "+kind.name,
			harness.Only(s, "requests for a "+kind.name, kind.requests(s)).Status, http.StatusGatewayTimeout)
	}
}

// landing returns a hook that lets late requests reach the cloud.
func landing(s *harness.Scenario, late *faults.Held) func() {
	return func() {
		if _, err := late.Release(s.Ctx); err != nil {
			s.T.Errorf("sending the late requests: %v", err)
		}
	}
}

// slowScheduler has Nova take a server's ports some time after it accepts the server, as a real one does.
func slowScheduler(s *harness.Scenario) {
	if !s.Env.Cloud.Real() {
		s.Simulated().Configure(func(c *simulator.Settings) { c.ScheduleTime, c.BuildTime = time.Second, 2*time.Second })
	}
}

// The first create gets a 504 and lands only after the look-up that found nothing, around the second create.
func TestCreateLandsAfterTheNextLookUp(t *testing.T) {
	t.Parallel()
	for _, kind := range []creatable{aPort, aVolume, aServer} {
		for order, around := range map[string]func(func()) faults.Action{"First": faults.Before, "Second": faults.After} {
			t.Run(kind.name+order, func(t *testing.T) {
				s := harness.New(t)
				slowScheduler(s)
				var late faults.Held
				s.Proxy.Add(kind.nthCreate(1, late.Hold(gatewayTimeout)))
				second := s.Proxy.Add(kind.nthCreate(2, around(landing(s, &late))))
				var options []harness.MachineOption
				want := bootedFromVolumes(1)
				if kind == aVolume {
					options = append(options, harness.RootVolume(1))
				} else {
					// Nova would refuse a second server for a root volume at once, and there would be no twin.
					delete(want, tenant.VolumeKind)
				}

				m := s.Machine("worker", options...)

				s.Eventually("the second create is sent", func() error { return harness.Differs(second.Hits(), 1) })
				m.Ready()
				projectHolds(s, want)
				m.Ready().NeverFailed()
				harness.Equal(s, "the port's server", portNamed(s, "worker-0").DeviceID, m.InstanceID())
				if kind != aServer {
					s.HasEvent(m.Name, api.DuplicateRemovedEvent)
				}
			})
		}
	}
}

// Nova accepts the first create at the last moment at which it still can, so there are two servers.
func TestServerLandsAsItsPortIsReplaced(t *testing.T) {
	s := harness.New(t)
	slowScheduler(s)
	var late faults.Held
	s.Proxy.Add(aServer.nthCreate(1, late.Hold(gatewayTimeout)))
	s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodDelete, Times: 1, Do: faults.Before(landing(s, &late))})

	m := s.Machine("worker").Ready()

	s.HasEvent(m.Name, api.DuplicateRemovedEvent)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
	harness.Equal(s, "the port's server", portNamed(s, "worker-0").DeviceID, m.InstanceID())
	neverLapsed(s, m)
}

func TestCreateLandsDuringTheDeletion(t *testing.T) {
	t.Parallel()
	for _, kind := range []creatable{aPort, aVolume, aServer} {
		t.Run(kind.name, func(t *testing.T) {
			s := harness.New(t)
			var late faults.Held
			s.Proxy.Add(kind.nthCreate(1, late.Hold(gatewayTimeout)))
			s.Proxy.Add(kind.creates(gatewayTimeout))
			m := s.Machine("worker", harness.RootVolume(1)).Says(api.CloudUnavailableReason, "504")

			m.Delete()
			s.Eventually("the OpenStackServer is being deleted", func() error {
				if m.OpenStackServer().DeletionTimestamp == nil {
					return errors.New("it is not")
				}
				return nil
			})
			s.Proxy.Add(faults.Rule{Service: kind.service, Method: http.MethodGet, Do: faults.After(landing(s, &late))})

			m.Gone()
			harness.Equal(s, "requests that are still on their way", late.Len(), 0)
			projectHolds(s, nil)
		})
	}
}

// Nova takes the first create just before its port goes, and the answer to the second is lost as well.
func TestServerOfAnAbandonedAttemptIsNeverAdopted(t *testing.T) {
	s := harness.New(t)
	slowScheduler(s)
	var late faults.Held
	s.Proxy.Add(aServer.nthCreate(1, late.Hold(gatewayTimeout)))
	s.Proxy.Add(aServer.nthCreate(2, gatewayTimeout))
	s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodDelete, Times: 1, Do: faults.Before(landing(s, &late))})

	m := s.Machine("worker").Ready().NeverFailed()

	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
	harness.Equal(s, "the port's server", portNamed(s, "worker-0").DeviceID, m.InstanceID())
}

// This manager would wait for days if it had any doubt left.
func deletionEndsOnceLostCreatesAreFound(s *harness.Scenario) {
	for _, kind := range []creatable{aPort, aVolume, aServer} {
		s.Proxy.Add(kind.nthCreate(1, faults.LoseAnswer(gatewayTimeout)))
	}

	s.Machine("worker", harness.RootVolume(1)).Ready().Delete().Gone()

	projectHolds(s, nil)
}
