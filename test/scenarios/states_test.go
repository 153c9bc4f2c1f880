package scenarios

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/attachinterfaces"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// seenInState waits until the manager has recorded a state of Nova's.
func seenInState(s *harness.Scenario, m *harness.Machine, state string) {
	s.T.Helper()
	s.Eventually(m.Name+" is seen in state "+state, func() error {
		return harness.Differs(string(ptr.Deref(m.OpenStackMachine().Status.InstanceState, "")), state)
	})
}

func TestStoppedServers(t *testing.T) {
	s := harness.New(t)
	cases := []struct{ machine, halt, state, resume string }{
		{"stopped", "os-stop", "SHUTOFF", "os-start"},
		{"paused", "pause", "PAUSED", "unpause"},
		{"suspended", "suspend", "SUSPENDED", "resume"},
		{"shelved", "shelve", "SHELVED_OFFLOADED", "unshelve"},
	}
	for _, c := range cases {
		s.Machine(c.machine)
	}
	for _, c := range cases {
		act(s, s.Existing(c.machine).Ready().InstanceID(), c.halt)
	}
	for _, c := range cases {
		m := s.Existing(c.machine).Says(api.InstanceStoppedReason, c.state)
		act(s, m.InstanceID(), c.resume)
	}
	for _, c := range cases {
		s.Existing(c.machine).Ready().NeverFailed()
	}
}

func TestPassingStates(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real server does not stay in these states"))
	m := s.Machine("worker").Ready()

	for _, c := range []struct{ state, reason string }{
		{"HARD_REBOOT", api.InstanceNotReadyReason}, {"REBUILD", api.InstanceNotReadyReason},
		{"RESIZE", api.InstanceNotReadyReason}, {"RESCUE", api.InstanceStoppedReason},
	} {
		s.Must(s.Simulated().SetServerStatus(m.InstanceID(), c.state))
		m.Says(c.reason, c.state)
	}

	s.Must(s.Simulated().SetServerStatus(m.InstanceID(), "ACTIVE"))
	m.Ready().NeverFailed()
}

func TestStatesInWhichTheGuestRuns(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real server does not stay in these states"))
	m := s.Machine("worker").Ready()

	for _, state := range []string{"MIGRATING", "PASSWORD", "ACTIVE"} {
		s.Must(s.Simulated().SetServerStatus(m.InstanceID(), state))
		seenInState(s, m, state)
	}
	s.Must(s.Simulated().SetServerStatus(m.InstanceID(), "UNKNOWN"))
	m.Has(api.CloudReachableCondition, corev1.ConditionFalse, "")
	s.Must(s.Simulated().SetServerStatus(m.InstanceID(), "ACTIVE"))
	m.Has(api.CloudReachableCondition, corev1.ConditionTrue, "")

	neverLapsed(s, m)
}

func TestLiveMigration(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	s.Must(servers.LiveMigrate(s.Ctx, s.Project.Admin.Compute, m.InstanceID(), autoMigration{}).ExtractErr())

	m.StaysReady()
	s.Eventually("the migration is over", func() error { return harness.Differs(m.VM().Status, "ACTIVE") })
	seenInState(s, m, "ACTIVE")
	neverLapsed(s, m)
}

// autoMigration leaves the host and the method to Nova. gophercloud's options lack the form of microversion 2.25.
type autoMigration struct{}

func (autoMigration) ToLiveMigrateMap() (map[string]any, error) {
	return map[string]any{"os-migrateLive": map[string]*string{"host": nil, "block_migration": ptr.To("auto")}}, nil
}

func TestRunningServerInErrorIsNotFailed(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	s.Must(servers.ResetState(s.Ctx, s.Project.Admin.Compute, m.InstanceID(), servers.StateError).ExtractErr())
	m.Says(api.InstanceStateErrorReason, "ERROR")

	s.Must(servers.Reboot(s.Ctx, s.Project.Compute, m.InstanceID(), servers.RebootOpts{Type: servers.HardReboot}).ExtractErr())
	m.Ready().NeverFailed()
}

func TestFailedBuildTurnsUpActive(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("a real cloud cannot repair a build on demand"))
	s.Simulated().Configure(func(c *simulator.Settings) { c.BuildFault = "Image download timed out on the hypervisor" })
	m := s.Machine("worker").Says(api.InstanceStateErrorReason, "ERROR", "Image download timed out").Failed()
	id := m.InstanceID()

	// A build that fails gives its ports back, so whoever repairs it attaches them again.
	s.Must(s.Simulated().SetServerStatus(id, "ACTIVE"))
	if port := portNamed(s, "worker-0"); port.DeviceID == "" {
		s.Must(attachinterfaces.Create(s.Ctx, s.Project.Compute, id, attachinterfaces.CreateOpts{PortID: port.ID}).Err)
	}

	harness.Equal(s, "providerID", m.Ready().Machine().Spec.ProviderID, "openstack:///"+id)
	harness.Equal(s, "failureMessage", m.OpenStackMachine().Status.FailureMessage, nil)
}

func TestSoftDeletedServerIsRestored(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("soft deletion is a setting of the whole cloud"))
	s.Simulated().Configure(func(c *simulator.Settings) { c.SoftDelete = true })
	m := s.Machine("worker").Ready()

	s.Must(s.Project.DeleteServer(s.Ctx, m.InstanceID()))
	m.Says(api.InstanceDeletedReason).Failed()

	act(s, m.InstanceID(), "restore")
	m.Ready()
}

func TestRunningServersPortIsDeleted(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	s.Must(s.Project.DeletePort(s.Ctx, portNamed(s, "worker-0").ID))

	m.Says(api.PortDeletedReason, "port")
	s.Consistently("no port is requested", func() error { return harness.Differs(len(aPort.requests(s)), 1) })
	m.NeverFailed()
	projectHolds(s, held{tenant.ServerKind: 1})
}

func TestRestoredAfterItsImageWasDeleted(t *testing.T) {
	s := harness.New(t)
	image, err := s.Project.UploadImage(s.Ctx, "retired")
	s.Must(err)
	m := s.Machine("worker", harness.Image("retired"), harness.RootVolume(1)).Ready()
	id, addresses := m.InstanceID(), m.OpenStackMachine().Status.Addresses

	whilePaused(s, m, func() {
		s.Must(s.Project.DeleteImage(s.Ctx, image))
		m.DropStatus()
	})

	harness.Equal(s, "the server", m.Ready().NeverFailed().InstanceID(), id)
	harness.Equal(s, "the addresses", m.OpenStackMachine().Status.Addresses, addresses)
	projectHolds(s, bootedFromVolumes(1))
}

func TestOpenStackServerIsDeletedUnderAMachine(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	s.Delete(m.OpenStackServer())

	m.Says(api.InstanceDeletedReason).Failed()
	s.Consistently("nothing is built again", func() error {
		return harness.Differs([]int{len(aServer.requests(s)), len(aPort.requests(s))}, []int{1, 1})
	})
	projectHolds(s, nil)
}

func TestOpenStackServerIsLostUnderAMachine(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	id := m.InstanceID()

	// A backup that leaves out the kind ends this way. Only providerID remembers the server.
	whilePaused(s, m, func() { force(s, m.DropStatus().OpenStackServer()) })

	harness.Equal(s, "the server", m.Ready().NeverFailed().InstanceID(), id)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
}

func buildIsOverdue(s *harness.Scenario) {
	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckBuilds = true })
	m := s.Machine("worker").Says(api.BuildOverdueReason, "overdue", "BUILD")
	s.HasEvent(m.Name, api.BuildOverdueReason, m.InstanceID())

	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckBuilds = false })
	m.Ready().NeverFailed()
}

func TestPortGoesThoughItsOpenStackServerWasLost(t *testing.T) {
	t.Parallel()
	for name, deleteWhilePaused := range map[string]bool{"ThenDeleted": false, "AndDeleted": true} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t)
			m := s.Machine("worker").Ready()

			whilePaused(s, m, func() {
				s.Must(s.Project.DeleteServer(s.Ctx, m.InstanceID()))
				force(s, m.OpenStackServer())
				if deleteWhilePaused {
					s.Delete(m.OpenStackMachine())
				}
			})
			if !deleteWhilePaused {
				m.Says(api.InstanceDeletedReason)
			}

			m.Delete().Gone()
			projectHolds(s, nil)
		})
	}
}
