package scenarios

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func TestLockedServer(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	id := m.InstanceID()
	s.Must(s.Project.LockServer(s.Ctx, id))

	m.Delete().Says(api.InstanceLockedReason, "locked")
	projectHolds(s, bootedFromVolumes(1))

	s.Must(s.Project.UnlockServer(s.Ctx, id))
	m.Gone()
	projectHolds(s, nil)
}

func TestAbandonALockedServer(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	id := m.InstanceID()
	s.Must(s.Project.LockServer(s.Ctx, id))
	m.Delete().Says(api.InstanceLockedReason)

	annotate(s, m.OpenStackMachine(), api.AbandonAnnotation, "true")

	m.Gone()
	s.HasEvent(m.Name, api.LeftBehindEvent, id, "worker-0", "worker-root")
	projectHolds(s, bootedFromVolumes(1))
}

func TestAbandonWithoutCredentials(t *testing.T) {
	s := harness.New(t)
	secret := s.CredentialsSecret("own", s.CloudsYAML())
	s.Create(secret)
	m := s.Machine("worker", harness.Credentials(fixture.Identity("own"))).Ready()
	id := m.InstanceID()
	s.Delete(secret)
	m.Delete().Says(api.CredentialsNotFoundReason, `"own"`)

	annotate(s, m.OpenStackServer(), api.AbandonAnnotation, "true")

	m.Gone()
	s.HasEvent(m.Name, api.LeftBehindEvent, id)
}

func TestSoftDeletingCloud(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("soft deletion is a setting of the whole cloud"))
	s.Simulated().Configure(func(c *simulator.Settings) { c.SoftDelete = true })
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	id := m.InstanceID()

	m.Delete().Gone()

	s.HasEvent(m.Name, api.LeftBehindEvent, "worker-root")
	projectHolds(s, held{tenant.VolumeKind: 1})
	act(s, id, "forceDelete")
	projectHolds(s, nil)
}

func deletionIsOverdue(s *harness.Scenario) {
	m := s.Machine("worker").Ready()
	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckDeletes = true })

	m.Delete().Says(api.InstanceDeleteFailedReason, "deletion")

	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckDeletes = false })
	m.Gone()
}

func TestOwnersGoBeforeTheirMachine(t *testing.T) {
	t.Parallel()
	for name, owners := range map[string]func(*harness.Scenario) []client.Object{
		"OpenStackCluster": func(s *harness.Scenario) []client.Object { return []client.Object{s.OpenStackCluster()} },
		"Cluster":          func(s *harness.Scenario) []client.Object { return []client.Object{s.Cluster(), s.OpenStackCluster()} },
	} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t)
			m := s.Machine("control-plane", harness.ControlPlane(), harness.RootVolume(1)).Ready()
			id, machine := m.InstanceID(), m.Machine()
			// Cluster API may start on the machines at once. The lock keeps the server until its owners are gone.
			s.Must(s.Project.LockServer(s.Ctx, id))

			force(s, append(owners(s), machine)...)
			s.Must(s.Project.UnlockServer(s.Ctx, id))

			m.Gone()
			projectHolds(s, nil)
		})
	}
}

// This is how the source of a restore is cleared away. Its servers belong to another management cluster by then.
func TestPausedClusterGoesBeforeItsMachine(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	id := m.InstanceID()
	pause(s, m)
	untouched := noWrites(s)

	force(s, s.Cluster(), s.OpenStackCluster(), m.Machine())

	m.Gone()
	s.HasEvent(m.Name, api.LeftBehindEvent, id, "paused")
	s.Must(untouched())
	projectHolds(s, bootedFromVolumes(1))
}

// clusterctl pauses the Cluster as well, but the annotation has to be enough.
func TestDeleteForMove(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready().Has(api.PausedCondition, corev1.ConditionFalse, "")
	s.Project.Keep(m.InstanceID(), portNamed(s, "worker-0").ID)
	objects := []client.Object{m.OpenStackServer(), m.OpenStackMachine()}
	for _, object := range objects {
		annotate(s, object, clusterctlv1.DeleteForMoveAnnotation, "")
	}
	untouched := noWrites(s)

	s.Delete(objects...)
	s.Consistently("the cloud is left alone while the finalizers last", untouched)
	force(s, objects...)
	m.Delete().Gone()

	s.Must(untouched())
	harness.Equal(s, "the server's state", harness.Only(s, "servers", s.Inventory().Servers).Status, "ACTIVE")
}
