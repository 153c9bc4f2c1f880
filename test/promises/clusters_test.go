//go:build promises

package promises

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// managedCluster has all that a provider can make.
var managedCluster = []harness.Option{
	harness.ManagedNetwork(), harness.ManagedSecurityGroups(), harness.APIFloatingIP(), harness.LoadBalancer(), harness.Bastion(),
}

var clusterStories = []story{
	{"ClusterIsLeftAlone", clusterIsLeftAlone, managedCluster},
	{"ClusterIsEditedAndDeleted", clusterIsEditedAndDeleted, managedCluster},
	{"ClusterWaits", waitingClusterRecovers, []harness.Option{harness.NoCluster(), harness.ManagedNetwork(), harness.APIFloatingIP(), harness.LoadBalancer()}},
	{"UnusedAPIAddress", unusedAPIAddressIsReleased, []harness.Option{harness.APIFloatingIP()}},
	{"APIAddressLandedBeforeTheUpgrade", lostAPIAddressIsFound, []harness.Option{harness.NoCluster(), harness.APIFloatingIP()}},
	{"Pools", poolsKeepTheirAddresses, []harness.Option{harness.Routed()}},
}

func (r *run) createPool(name string, policy infrav1alpha1.ReclaimPolicy) *infrav1alpha1.OpenStackFloatingIPPool {
	pool := r.NewPool(name, policy)
	r.Create(pool)
	return pool
}

func deleteCluster(s *harness.Scenario) {
	s.T.Helper()
	cluster := s.Cluster()
	s.Delete(cluster)
	s.Gone(cluster)
}

// managed lists the networks, routers and security groups that a provider made, which an Inventory lacks.
func (r *run) managed() []simulator.Resource {
	cloud := r.Simulated().Snapshot()
	return slices.DeleteFunc(slices.Concat(cloud.Networks, cloud.Routers, cloud.SecurityGroups), func(found simulator.Resource) bool {
		return !strings.HasPrefix(found.Name, "k8s-")
	})
}

func (r *run) bastionHasAddress() {
	r.T.Helper()
	r.Eventually("the bastion has its address", func() error {
		return harness.Differs(ptr.Deref(r.OpenStackCluster().Status.Bastion, infrav1.BastionStatus{}).FloatingIP != "", true)
	})
}

func (r *run) clusterNeverLapsed() {
	wasReady := false
	for _, version := range r.History().Clusters {
		ready := conditions.IsTrue(version.Object, api.ReadyCondition)
		if wasReady && !ready {
			r.T.Errorf("the cluster stopped being Ready: %s", conditions.GetMessage(version.Object, api.ReadyCondition))
		}
		wasReady = ready
	}
}

func clusterIsLeftAlone(r *run) {
	r.Machine("control-plane", harness.ControlPlane()).Ready()
	r.bastionHasAddress()
	before, settled := r.OpenStackCluster(), time.Now()

	r.upgrade()

	r.Consistently("the cloud sees no write", func() error {
		return harness.Differs(r.Proxy.Requests().Since(settled).Writes().String(), "")
	}, before)
	r.Has(r.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionTrue, "")
	r.clusterNeverLapsed()
	after := r.OpenStackCluster()
	before.Status.Conditions, after.Status.Conditions = nil, nil
	harness.Equal(r.Scenario, "the cluster's status", after.Status, before.Status)
}

func clusterIsEditedAndDeleted(r *run) {
	r.bastionHasAddress()

	r.upgrade()

	infra := r.OpenStackCluster()
	r.Patch(infra, func() { infra.Spec.Bastion.Enabled = ptr.To(false) })
	r.holds(tenant.LoadBalancerKind, tenant.FloatingIPKind)
	r.clusterNeverLapsed()
	deleteCluster(r.Scenario)
	r.holds()
	harness.Equal(r.Scenario, "networks, routers and groups that are left", r.managed(), nil)
}

func waitingClusterRecovers(r *run) {
	r.Must(r.Project.SetQuota(r.Ctx, tenant.FloatingIPs, 0))
	r.CreateCluster()
	r.Has(r.OpenStackCluster(), infrav1.APIEndpointReadyCondition, corev1.ConditionFalse, "", "Quota exceeded")
	made, balancer := r.managed(), harness.Only(r.Scenario, "load balancers", r.Inventory().LoadBalancers).ID

	r.upgrade()

	r.Has(r.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionFalse, api.QuotaExceededReason)
	r.Must(r.Project.SetQuota(r.Ctx, tenant.FloatingIPs, tenant.Unlimited))
	r.ClusterReady()
	r.holds(tenant.LoadBalancerKind, tenant.FloatingIPKind)
	harness.Equal(r.Scenario, "the network and the router", r.managed(), made)
	harness.Equal(r.Scenario, "the load balancer", r.Inventory().LoadBalancers[0].ID, balancer)
}

// Stock would leave it, as there has been no control plane.
func unusedAPIAddressIsReleased(r *run) {
	r.holds(tenant.FloatingIPKind)

	r.upgrade()

	deleteCluster(r.Scenario)
	r.holds()
}

func lostAPIAddressIsFound(r *run) {
	if !r.wrapsClusters {
		r.t.Skip("this release keeps no record of a cluster's creates")
	}
	timeOut, began := faults.GatewayError(http.StatusGatewayTimeout), make(chan *faults.ActiveRule, 1)
	r.Proxy.Add(faults.Rule{Method: http.MethodPost, Path: "/floatingips$", Times: 1,
		Do: faults.LoseAnswer(func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
			began <- r.Proxy.Add(faults.Rule{Service: faults.Network, Do: timeOut})
			return timeOut(ctx, forward)
		})})
	r.CreateCluster()
	r.Has(r.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionFalse, api.CloudUnavailableReason, "504")
	r.holds(tenant.FloatingIPKind)
	address := r.Inventory().FloatingIPs[0].FloatingIP

	r.upgrade()

	(<-began).Remove()
	r.ClusterReady()
	r.holds(tenant.FloatingIPKind)
	harness.Equal(r.Scenario, "the endpoint", r.OpenStackCluster().Spec.ControlPlaneEndpoint.Host, address)
	deleteCluster(r.Scenario)
	r.holds()
}

func poolsKeepTheirAddresses(r *run) {
	releasing, retaining := r.createPool("releasing", infrav1alpha1.ReclaimDelete), r.createPool("retaining", infrav1alpha1.ReclaimRetain)
	running := r.Machine("running", harness.AddressFrom(releasing.Name)).Ready()
	r.Machine("former", harness.AddressFrom(retaining.Name)).Ready().Delete().Gone()
	r.Eventually("the pool has retained the address", func() error {
		r.Must(r.Get(retaining))
		return harness.Differs(len(retaining.Status.AvailableIPs), 1)
	})
	settled := time.Now()

	r.upgrade()

	r.Consistently("the cloud sees no write", func() error {
		return harness.Differs(r.Proxy.Requests().Since(settled).Writes().String(), "")
	}, releasing, retaining)
	next := r.Machine("next", harness.AddressFrom(retaining.Name)).Ready()
	harness.Equal(r.Scenario, "new addresses", r.Proxy.Requests().Since(settled).Where("", http.MethodPost, "/floatingips$").String(), "")

	running.NeverLapsed().Delete().Gone()
	next.Delete().Gone()
	r.holds(tenant.FloatingIPKind)
	r.Delete(retaining)
	r.Gone(retaining)
	r.holds()
}
