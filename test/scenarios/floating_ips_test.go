package scenarios

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

var fromPool = harness.AddressFrom("public-addresses")

// fromPoolWithoutGroup leaves out the apiGroup, which the schema allows.
var fromPoolWithoutGroup = harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
	spec.FloatingIPPoolRef = &corev1.TypedLocalObjectReference{Kind: "OpenStackFloatingIPPool", Name: "public-addresses"}
})

func createPoolOfOne(s *harness.Scenario) {
	s.T.Helper()
	pool := s.NewPool("public-addresses", infrav1alpha1.ReclaimDelete)
	pool.Spec.MaxIPs = ptr.To(1)
	s.Create(pool)
}

func claimOf(s *harness.Scenario, m *harness.Machine) *ipamv1.IPAddressClaim {
	return &ipamv1.IPAddressClaim{ObjectMeta: s.Meta(m.Name + "-floating-ip-address")}
}

func TestPoolRunsEmpty(t *testing.T) {
	s := harness.New(t, harness.Routed())
	createPoolOfOne(s)
	first := s.Machine("first", fromPoolWithoutGroup).Ready()
	harness.Equal(s, "external addresses", len(addressesOf(first, corev1.NodeExternalIP)), 1)

	m := s.Machine("second", fromPool).Says(api.WaitingForIPAMProviderReason, "public-addresses")

	m.NeverFailed().Delete().Gone()
	s.Gone(claimOf(s, m))
	neverLapsed(s, first)
}

func poolAddressIsOverdue(s *harness.Scenario) {
	m := s.Machine("worker", fromPool).Says(api.FloatingIPErrorReason, "public-addresses", "overdue")

	createPoolOfOne(s)

	m.Ready().NeverFailed()
}

func TestBuildFailsBeforeItsAddressIsAttached(t *testing.T) {
	s := harness.New(t, harness.Routed())
	m := s.Machine("worker", fromPool, harness.Flavor(tenant.ImpossibleFlavor)).Says(api.WaitingForIPAMProviderReason)

	createPoolOfOne(s)

	m.Says(api.NoValidHostReason, "No valid host").Failed()
	m.Delete().Gone()
	s.Gone(claimOf(s, m))
}

func TestPoolAddressHasNoRoute(t *testing.T) {
	s := harness.New(t)
	createPoolOfOne(s)
	m := s.Machine("worker", fromPool).Says(api.FloatingIPErrorReason, "not reachable from subnet").
		Has(api.FloatingAddressFromPoolReadyCondition, corev1.ConditionFalse, "")

	s.Must(s.Project.Route(s.Ctx, s.Project.Net))
	m.Ready().NeverFailed()
}

func TestPolicyForbidsDeletingFloatingIPs(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	m := s.Machine("control-plane", harness.ControlPlane()).Ready()
	s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodDelete, Path: "/floatingips/",
		Do: faults.Answer(http.StatusForbidden, `{"NeutronError": {"type": "PolicyNotAuthorized", `+
			`"message": "rule:delete_floatingip is disallowed by policy", "detail": ""}}`)})

	cluster := s.Cluster()
	s.Delete(cluster)

	m.Gone()
	s.Gone(cluster)
	projectHolds(s, held{tenant.FloatingIPKind: 1})
	address := harness.Only(s, "floating IPs", s.Inventory().FloatingIPs)
	harness.Equal(s, "the address's port", address.PortID, "")
	s.HasEvent(harness.ClusterName, api.LeftBehindEvent, address.FloatingIP, "disallowed by policy")
}

func TestPoolAddressOutlivesAPausedCluster(t *testing.T) {
	s := harness.New(t, harness.Routed())
	createPoolOfOne(s)
	m := s.Machine("worker", fromPool).Ready()
	claim := claimOf(s, m)
	pause(s, m)

	force(s, s.Cluster(), s.OpenStackCluster(), m.Machine())

	m.Gone()
	s.Must(s.Get(claim))
	harness.Equal(s, "the owners through which the claim would be collected", claim.OwnerReferences, nil)
	harness.Equal(s, "the claim's deletion", claim.DeletionTimestamp, nil)
	harness.Equal(s, "the address's port", harness.Only(s, "floating IPs", s.Inventory().FloatingIPs).PortID, portNamed(s, "worker-0").ID)
	s.HasEvent(m.Name, api.LeftBehindEvent, claim.Name)
	s.Delete(claim)
}

func TestControlPlaneOnAnotherRoutedNetwork(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	elsewhere, err := s.Project.CreateNetwork(s.Ctx, "elsewhere", "10.7.0.0/24")
	s.Must(err)
	m := s.Machine("control-plane", harness.ControlPlane(), withPorts(portOn(elsewhere))).Says(api.FloatingIPErrorReason, "not reachable from subnet")
	neverReady(s, m)

	s.Must(s.Project.Route(s.Ctx, elsewhere))

	m.Ready().NeverFailed()
	harness.Equal(s, "the address's port", harness.Only(s, "floating IPs", s.Inventory().FloatingIPs).PortID, portNamed(s, "control-plane-0").ID)
}

func TestGatewayForbidsAnAssociation(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	gateway := s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodPut, Path: "/floatingips/", Do: faults.GatewayError(http.StatusForbidden)})

	m := s.Machine("control-plane", harness.ControlPlane())

	m.Says(api.CloudUnavailableReason, "HTTP 403 when asked to attach the floating IP "+s.Cluster().Spec.ControlPlaneEndpoint.Host+": Forbidden")
	gateway.Remove()
	m.Ready()
}
