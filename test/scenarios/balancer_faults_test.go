package scenarios

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

var octaviaOnDemand = harness.SimulatorOnly("a real Octavia does not break and mend on demand")

func neverReady(s *harness.Scenario, m *harness.Machine) {
	s.T.Helper()
	for _, version := range s.History().Machines.Named(m.Name) {
		if version.Object.Status.Ready || version.Object.Spec.ProviderID != nil {
			s.T.Fatalf("%s was ready too soon", m.Name)
		}
	}
}

func memberIsOverdue(s *harness.Scenario) {
	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckMembers = true })

	m := s.Machine("control-plane", harness.ControlPlane()).Says(api.LoadBalancerMemberErrorReason, "PENDING_CREATE").
		Has(api.APIServerIngressReadyCondition, corev1.ConditionFalse, api.LoadBalancerMemberErrorReason)
	neverReady(s, m)

	s.Simulated().Configure(func(c *simulator.Settings) { c.StuckMembers = false })
	m.Ready().NeverFailed()
}

func TestMemberInError(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(), octaviaOnDemand)
	s.Simulated().Configure(func(c *simulator.Settings) { c.FailMembers = true })

	m := s.Machine("control-plane", harness.ControlPlane()).Says(api.LoadBalancerMemberErrorReason, "ERROR")
	neverReady(s, m)

	s.Simulated().Configure(func(c *simulator.Settings) { c.FailMembers = false })
	m.Ready().NeverFailed()
	harness.Equal(s, "the member's state", harness.Only(s, "members", s.Inventory().Members).ProvisioningStatus, "ACTIVE")
}

// This needs the whole grace period: a short one would excuse a member that is left.
func controlPlanesAreDeletedAtOnce(s *harness.Scenario) {
	first, second := s.Machine("first", harness.ControlPlane()), s.Machine("second", harness.ControlPlane())
	first.Ready()
	second.Ready()
	if !s.Env.Cloud.Real() {
		s.Simulated().Configure(func(c *simulator.Settings) { c.BalancerTime = time.Second })
	}
	// Octavia says this while it works on the other's member. The rule makes sure that it is heard.
	busy := s.Proxy.Add(faults.Rule{Service: faults.LoadBalancer, Method: http.MethodDelete, Path: "/members/", Skip: 1, Times: 1,
		Do: faults.Answer(http.StatusConflict, `{"faultcode": "Client", "faultstring": "Pool 1 is immutable and cannot be updated.", "debuginfo": null}`)})

	first.Delete()
	second.Delete().Gone()
	first.Gone()

	harness.Equal(s, "conflicts", busy.Hits(), 1)
	projectHolds(s, held{tenant.LoadBalancerKind: 1})
	harness.Equal(s, "Warnings of leftovers", timesTold(s, first, api.LeftBehindEvent)+timesTold(s, second, api.LeftBehindEvent), 0)
}

func TestLoadBalancerInErrorDuringADeletion(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(), octaviaOnDemand)
	port := portOn(s.Project.Net)
	port.FixedIPs = []infrav1.FixedIP{{IPAddress: ptr.To("10.6.9.9")}}
	old := s.Machine("old", harness.ControlPlane(), withPorts(port)).Ready()
	inventory := s.Inventory()
	balancer, member := harness.Only(s, "load balancers", inventory.LoadBalancers), harness.Only(s, "members", inventory.Members)
	s.Must(s.Simulated().SetLoadBalancerStatus(balancer.ID, "ERROR"))

	old.Delete().Gone()

	s.HasEvent(old.Name, api.LeftBehindEvent, member.Name, "ERROR")
	projectHolds(s, held{tenant.LoadBalancerKind: 1, tenant.MemberKind: 1})

	// Octavia takes an address only once, so the stale member has to give way.
	next := s.Machine("next", harness.ControlPlane(), withPorts(port)).Says(api.LoadBalancerMemberErrorReason, "ERROR")
	s.Must(s.Simulated().SetLoadBalancerStatus(balancer.ID, "ACTIVE"))
	next.Ready()
	harness.Equal(s, "members", membersByName(s), map[string]string{strings.TrimSuffix(member.Name, old.Name) + next.Name: "10.6.9.9:6443"})
}

func TestOctaviaIsDownUnderARunningControlPlane(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer())
	running := s.Machine("running", harness.ControlPlane()).Ready()
	outage := s.Proxy.Add(faults.Rule{Service: faults.LoadBalancer, Do: faults.GatewayError(http.StatusBadGateway)})

	m := s.Machine("new", harness.ControlPlane()).Says(api.CloudUnavailableReason, "Octavia", "502")
	running.StaysReady()
	neverReady(s, m)

	outage.Remove()
	m.Ready()
	neverLapsed(s, running)
}

func TestMemberOffTheClusterNetwork(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer())
	elsewhere, err := s.Project.CreateNetwork(s.Ctx, "elsewhere", "10.7.0.0/24")
	s.Must(err)

	m := s.Machine("control-plane", harness.ControlPlane(), withPorts(portOn(elsewhere)))

	m.Says(api.LoadBalancerMemberErrorReason, "no address", s.Project.Net.Name).NeverFailed()
	neverReady(s, m)
	harness.Equal(s, "members", len(s.Inventory().Members), 0)
}
