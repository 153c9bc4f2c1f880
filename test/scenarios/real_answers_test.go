package scenarios

import (
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func TestRootVolumeInAFullServerGroup(t *testing.T) {
	s := harness.New(t)
	group, err := s.Project.CreateServerGroup(s.Ctx, "spread", "soft-anti-affinity")
	s.Must(err)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.ServerGroupMembers, 1))
	inGroup := inServerGroup(infrav1.ServerGroupParam{ID: &group})
	s.Machine("first", inGroup).Ready()

	s.Machine("deleted", inGroup, harness.RootVolume(1)).Says(api.QuotaExceededReason, "serverGroup").Delete().Gone()
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})

	m := s.Machine("waiting", inGroup, harness.RootVolume(1)).Says(api.QuotaExceededReason, "serverGroup")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.ServerGroupMembers, 2))
	m.Ready().NeverFailed()
}

func TestFlavorWithoutADisk(t *testing.T) {
	s := harness.New(t)
	flavor, err := flavors.Create(s.Ctx, s.Project.Admin.Compute, flavors.CreateOpts{Name: s.Unique("diskless"), VCPUs: 1, RAM: 512, Disk: ptr.To(0)}).Extract()
	s.Must(err)
	defer func() { s.Must(flavors.Delete(s.Ctx, s.Project.Admin.Compute, flavor.ID).Err) }()

	cannotCreate(s.Machine("local", harness.Flavor(flavor.Name)), api.ImageDoesNotFitReason, "Set rootVolume")
	s.Machine("volume", harness.Flavor(flavor.Name), harness.RootVolume(1)).Ready()
}

func TestSubnetFilterWithABadCIDR(t *testing.T) {
	s := harness.New(t)
	port := portOn(s.Project.Net)
	port.FixedIPs = []infrav1.FixedIP{{Subnet: &infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{CIDR: "10.9.0.0/33"}}}}

	cannotCreate(s.Machine("worker", withPorts(port)), api.LookupRejectedReason, "cidr: 10.9.0.0/33")
}

func TestStoppedServerIsMigrated(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	s.Must(s.Project.StopServer(s.Ctx, m.InstanceID()))
	m.Says(api.InstanceStoppedReason, "SHUTOFF")

	s.Must(servers.Migrate(s.Ctx, s.Project.Admin.Compute, m.InstanceID()).Err)

	m.Says(api.InstanceStoppedReason, "VERIFY_RESIZE")
	s.Must(servers.ConfirmResize(s.Ctx, s.Project.Compute, m.InstanceID()).Err)
	m.Says(api.InstanceStoppedReason, "SHUTOFF")
}

func TestStoppedServerIsStartedDuringAnOutage(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	s.Must(s.Project.StopServer(s.Ctx, m.InstanceID()))
	m.Says(api.InstanceStoppedReason)

	outage := s.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.GatewayError(http.StatusServiceUnavailable)})
	s.Must(s.Project.StartServer(s.Ctx, m.InstanceID()))

	m.Has(api.ReadyCondition, corev1.ConditionUnknown, api.CloudUnavailableReason).Says(api.CloudUnavailableReason)
	outage.Remove()
	m.Ready()
}

func TestMemberDeletedByHandComesBack(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer())
	m := s.Machine("control-plane", harness.ControlPlane()).Ready()
	lost := harness.Only(s, "members", s.Inventory().Members)
	pages, err := pools.List(s.Project.LoadBalancer, nil).AllPages(s.Ctx)
	s.Must(err)
	all, err := pools.ExtractPools(pages)
	s.Must(err)
	pool := harness.Only(s, "pools", all)
	s.Eventually("Octavia takes the deletion", func() error { return pools.DeleteMember(s.Ctx, s.Project.LoadBalancer, pool.ID, lost.ID).Err })

	machine := m.OpenStackMachine()
	s.Patch(machine, func() { metav1.SetMetaDataAnnotation(&machine.ObjectMeta, "example.com/look", "again") })

	s.Eventually("there is a new member", func() error {
		members := s.Inventory().Members
		return harness.Differs(len(members) == 1 && members[0].ID != lost.ID, true)
	})
	m.NeverLapsed()
}
