//go:build promises

package promises

import (
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

var (
	withTrunk      = harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.Trunk = true })
	withDataVolume = harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{
			{Name: "data", SizeGiB: 1, Storage: infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice}},
		}
	})
)

// holds waits until the project has so many resources of each kind, and no others.
func (r *run) holds(kinds ...tenant.Kind) {
	r.T.Helper()
	r.Eventually("the project holds what it should", func() error {
		var held []tenant.Kind
		for _, resource := range r.Inventory().Leftovers() {
			held = append(held, resource.Kind)
		}
		return harness.Differs(slices.Sorted(slices.Values(held)), slices.Sorted(slices.Values(kinds)))
	})
}

// stored waits until the released manager has written an annotation, which the next one then has to understand.
func (r *run) stored(m *harness.Machine, annotation string) {
	r.T.Helper()
	r.Eventually(m.Name+" has the annotation "+annotation, func() error {
		return harness.Differs(m.OpenStackServer().Annotations[annotation] != "", true)
	})
}

func readyMachinesAreLeftAlone(r *run) {
	pool := r.createPool("pool", infrav1alpha1.ReclaimDelete)
	machines := []*harness.Machine{
		r.Machine("worker"),
		r.Machine("on-volumes", harness.RootVolume(1), withDataVolume, withTrunk),
		r.Machine("control-plane", harness.ControlPlane()),
		r.Machine("with-address", harness.AddressFrom(pool.Name)),
	}
	statuses := map[string]infrav1.OpenStackMachineStatus{}
	for _, m := range machines {
		statuses[m.Name] = m.Ready().OpenStackMachine().Status
	}
	r.holds(append(slices.Repeat([]tenant.Kind{tenant.ServerKind, tenant.PortKind}, len(machines)),
		tenant.VolumeKind, tenant.VolumeKind, tenant.TrunkKind, tenant.LoadBalancerKind, tenant.MemberKind, tenant.FloatingIPKind)...)
	settled := time.Now()

	r.upgrade()

	r.Consistently("the cloud sees no write", func() error { return harness.Differs(r.Proxy.Requests().Since(settled).Writes().String(), "") })
	for _, m := range machines {
		harness.Equal(r.Scenario, "the server of "+m.Name, m.NeverLapsed().OpenStackMachine().Status.InstanceID, statuses[m.Name].InstanceID)
	}
}

func waitingMachinesRecover(r *run) {
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 0))
	overQuota, noImage := r.Machine("over-quota", harness.RootVolume(1)), r.Machine("no-image", harness.Image("late"))
	overQuota.Says(api.QuotaExceededReason)
	noImage.Says(api.ImageNotFoundReason)
	r.holds(tenant.PortKind, tenant.VolumeKind)
	made := r.Inventory().Leftovers()

	r.upgrade()

	r.Consistently("the port and the volume are kept", func() error { return harness.Differs(r.Inventory().Leftovers(), made) })
	overQuota.Says(api.QuotaExceededReason)
	noImage.Says(api.ImageNotFoundReason)

	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, tenant.Unlimited))
	_, err := r.Project.UploadImage(r.Ctx, "late")
	r.Must(err)
	overQuota.NeverLapsed()
	noImage.NeverLapsed()
	r.holds(tenant.ServerKind, tenant.PortKind, tenant.VolumeKind, tenant.ServerKind, tenant.PortKind)
	harness.Equal(r.Scenario, "deletions", r.Proxy.Requests().Where("", http.MethodDelete, "").String(), "")
}

// Without a volume, only the port keeps Nova from building a second server, which tempts a new manager to replace it.
func waitingMachineKeepsItsPort(r *run) {
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 0))
	m := r.Machine("over-quota").Says(api.QuotaExceededReason)
	port := harness.Only(r.Scenario, "ports", r.Inventory().Ports).ID

	r.upgrade()

	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, tenant.Unlimited))
	m.NeverLapsed()
	r.holds(tenant.ServerKind, tenant.PortKind)
	harness.Equal(r.Scenario, "the machine's port", r.Inventory().Ports[0].ID, port)
}

func lockedServerIsDeleted(r *run) {
	m := r.Machine("locked", harness.RootVolume(1), withDataVolume, withTrunk).Ready()
	id := m.InstanceID()
	r.Must(r.Project.LockServer(r.Ctx, id))
	whole := r.Inventory().Leftovers()
	m.Delete().Says(api.InstanceLockedReason)

	r.upgrade()

	r.Consistently("the lock protects the server and its parts", func() error { return harness.Differs(r.Inventory().Leftovers(), whole) })
	m.Says(api.InstanceLockedReason)
	r.Must(r.Project.UnlockServer(r.Ctx, id))
	m.Gone()
	r.holds()
}

// With the trunk gone, only an annotation tells that the port was a sub-port of this machine.
func subportIsDeletedAfterItsTrunk(r *run) {
	m := r.Machine("trunked", withTrunk).Ready()
	subport, err := ports.Create(r.Ctx, r.Project.Network, ports.CreateOpts{NetworkID: r.Project.Net.ID}).Extract()
	r.Must(err)
	added := trunks.AddSubportsOpts{Subports: []trunks.Subport{{SegmentationType: "vlan", SegmentationID: 100, PortID: subport.ID}}}
	r.Must(trunks.AddSubports(r.Ctx, r.Project.Network, harness.Only(r.Scenario, "trunks", r.Inventory().Trunks).ID, added).Err)
	refusal := r.Proxy.Add(faults.Rule{Method: http.MethodDelete, Path: subport.ID, Do: faults.GatewayError(http.StatusServiceUnavailable)})
	m.Delete()
	r.holds(tenant.PortKind)
	r.stored(m, api.SubportsAnnotation)

	r.upgrade()

	refusal.Remove()
	m.Gone()
	r.holds()
}
