package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func TestBuildsRaceForAQuota(t *testing.T) {
	for name, options := range map[string][]harness.MachineOption{"Plain": nil, "RootVolume": {harness.RootVolume(1)}} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t)
			const room, wanted = 2, 8
			s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, room))
			s.HoldServerCreates(wanted)

			var machines []*harness.Machine
			for i := range wanted {
				machines = append(machines, s.Machine(fmt.Sprint("worker-", i), options...))
			}

			s.Eventually("two are ready, and the others wait without a server", func() error {
				ready, waiting := 0, 0
				for _, m := range machines {
					if m.IsReady() == nil {
						ready++
					} else if m.IsSaying(api.QuotaExceededReason) == nil {
						waiting++
					}
				}
				return harness.Differs([]int{ready, waiting, len(s.Inventory().Servers)}, []int{room, wanted - room, room})
			})
			t.Logf("Nova failed %d servers that it had accepted", len(s.History().FailedBuilds()))
			s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, wanted))
			for _, m := range machines {
				m.Ready().NeverFailed()
			}
		})
	}
}

func optIn(meta *metav1.ObjectMeta, value string) func() {
	return func() { metav1.SetMetaDataAnnotation(meta, api.RetryFailedBuildsAnnotation, value) }
}

func TestBuildIsRepeatedOnceTheClusterOptsIn(t *testing.T) {
	s := harness.New(t, harness.Hypervisor())
	name := s.Unique("worker")
	mend := s.FailBuilds(name, "The disk is full.")
	m := s.Machine(name, harness.RootVolume(1)).Says(api.InstanceStateErrorReason, "The disk is full.").Failed()
	first, cluster := m.InstanceID(), s.Cluster()
	mend()

	s.Patch(cluster, optIn(&cluster.ObjectMeta, "sure"))
	m.Says(api.InstanceStateErrorReason, `is "sure", which is neither true nor false`).Failed()
	s.Patch(cluster, optIn(&cluster.ObjectMeta, "true"))

	m.Ready()
	harness.Equal(s, "whether the server is another", m.InstanceID() != first, true)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1, tenant.VolumeKind: 1})
}

func TestBuildsOfAGroupComeUpWhenItsZoneIsBack(t *testing.T) {
	s := harness.Serial(t, nil, harness.Hypervisor())
	mend := s.FailZone("az2", "The hosts are down.")
	deployment := s.Deployment("group", 0, harness.Zone("az2"))
	template := &infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("group")}
	s.Patch(template, optIn(&template.ObjectMeta, "true"))
	s.Patch(deployment, func() { *deployment.Spec.Replicas = 4 })
	machines := s.MachinesOf("group", 4)
	for _, m := range machines {
		m.Says(api.InstanceStateErrorReason, "The last build failed", "The hosts are down.", "Building it again")
	}
	pluginPrints(s, 1, []string{"why"}, "yes, by itself")

	mend()

	for _, m := range machines {
		m.Ready().NeverFailed()
	}
}

func TestWhoDidIt(t *testing.T) {
	for action, c := range map[string]struct {
		reason string
		do     func(s *harness.Scenario, m *harness.Machine) error
	}{
		"stop": {api.InstanceStoppedReason, func(s *harness.Scenario, m *harness.Machine) error {
			return servers.Stop(s.Ctx, s.Project.Compute, m.InstanceID()).Err
		}},
		"shelve": {api.InstanceStoppedReason, func(s *harness.Scenario, m *harness.Machine) error {
			return servers.Shelve(s.Ctx, s.Project.Compute, m.InstanceID()).Err
		}},
		"delete": {api.InstanceDeletedReason, func(s *harness.Scenario, m *harness.Machine) error {
			return s.Project.DeleteServer(s.Ctx, m.InstanceID())
		}},
		"lock": {api.InstanceLockedReason, func(s *harness.Scenario, m *harness.Machine) error {
			defer m.Delete()
			return servers.Lock(s.Ctx, s.Project.Compute, m.InstanceID()).Err
		}},
	} {
		t.Run(action, func(t *testing.T) {
			s := harness.New(t)
			m := s.Machine("worker").Ready()

			s.Must(c.do(s, m))

			event := s.HasEvent(m.Says(c.reason).Name, c.reason, action, " at 20", "by user "+s.Project.UserID, "request ID req-")
			pluginPrints(s, 1, []string{"why"}, "Action:     "+action, "by user "+s.Project.UserID, "Request ID: req-")
			harness.Equal(s, "request IDs in the Event", strings.Count(event.Message, "req-"), 1)
			if action == "lock" {
				s.Must(s.Project.UnlockServer(s.Ctx, m.InstanceID()))
			}
		})
	}
}
