package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

const (
	askedTheCloud = "Its provider is not Candor, so the plugin asked the cloud."
	stockGivesUp  = "no: stock CAPO will not retry"
)

var whyAlone = []string{"why"}

// `make test-why-under-stock` puts the causes of all other scenarios to the plugin.
func TestWhyUnderStock(t *testing.T) {
	env := harness.OwnBed(t, bed.Options{ORC: bed.CRDsOnly, ProviderLaunch: bed.Launch{Binary: harness.Stock}})
	var running sync.WaitGroup
	for _, c := range []ownScenario{
		scenario("FailedBuilds", stockFailsBuilds),
		scenario("SharedHost", stockPutsControlPlanesOnOneHost),
		scenario("ChangesByHand", stockMissesChangesByHand, harness.ManagedNetwork()),
		scenario("FailedBoot", stockMissesAFailedBoot, harness.Hypervisor()),
		scenario("ClusterOverQuota", stockClusterIsOverQuota, harness.NoCluster(), harness.ManagedNetwork()),
		scenario("Pools", stockWaitsForPools, harness.Routed()),
		scenario("NoRoute", stockFindsNoRouteToAnAddress),
		scenario("GatewaysNotFound", stockMeetsAGatewayError(http.StatusNotFound, infrav1.InstanceNotFoundReason)),
		scenario("Outage", stockMeetsAGatewayError(http.StatusServiceUnavailable, infrav1.OpenStackErrorReason)),
		scenario("Namesake", stockTakesANamesakesServer),
		scenario("OutOfReach", whyCannotReachTheCloud),
		scenario("AnotherProject", stockClusterGetsAnotherProject, harness.ManagedNetwork(), harness.ManagedSecurityGroups()),
		scenario("NoAccessToSecrets", whyMayNotReadSecrets),
	} {
		running.Go(func() { t.Run(c.name, func(t *testing.T) { c.run(env.New(t, c.options...)) }) })
	}
	running.Wait()
}

func stockFailsBuilds(s *harness.Scenario) {
	s.Machine("no-image", harness.Image("flatcar-nope"))
	pluginPrints(s, 1, whyAlone, askedTheCloud, api.ImageNotFoundReason, `Image "flatcar-nope" matches no image`)
	s.Machine("no-host", harness.Flavor(tenant.ImpossibleFlavor))
	pluginPrints(s, 1, whyAlone, api.NoValidHostReason, "No valid host was found", "trait:HW_CPU_X86_AVX512F=required", stockGivesUp)

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	s.Machine("no-room")
	pluginPrints(s, 1, whyAlone, api.QuotaExceededReason, "Quota exceeded for instances", "Stock CAPO will not retry")
	pluginPrints(s, 1, []string{"why", "-o", "json"}, `"askedCloud": true`)

	unasked := pluginPrints(s, 1, []string{"why", "--ask-cloud=false"}, "3 of 3 machines are not ready")
	harness.Equal(s, "whether it has asked", strings.Contains(unasked, askedTheCloud) || strings.Contains(unasked, api.ImageNotFoundReason), false)
}

func stockPutsControlPlanesOnOneHost(s *harness.Scenario) {
	s.Machine("a", harness.ControlPlane(), harness.Zone("az1")).Join()
	s.Machine("b", harness.ControlPlane(), harness.Zone("az1")).Join()
	pluginPrints(s, 0, whyAlone, askedTheCloud, "2 of its 2 machines share a host (a, b)")
}

func stockMissesChangesByHand(s *harness.Scenario) {
	s.Machine("control-plane", harness.ControlPlane()).Join()
	deleted, stopped := s.Machine("deleted").Join(), s.Machine("stopped").Join()
	pluginPrints(s, 0, whyAlone, "All 3 machines are ready", askedTheCloud)

	byHand(s, s.Project.Compute, http.MethodDelete, "servers/"+deleted.InstanceID(), "")
	byHand(s, s.Project.Compute, http.MethodPost, "servers/"+stopped.InstanceID()+"/action", `{"os-stop": null}`)
	byHand(s, s.Project.Network, http.MethodPut, "routers/"+s.OpenStackCluster().Status.Router.ID, `{"router": {"external_gateway_info": {}}}`)
	pluginPrints(s, 1, whyAlone, "2 of 3 machines are not ready", api.InstanceDeletedReason, "Action:     delete at",
		api.InstanceStoppedReason, "SHUTOFF", "Action:     stop at", api.RouterDriftedReason, "lacks its gateway")
}

func stockMissesAFailedBoot(s *harness.Scenario) {
	s.Secret(joinToken)
	m := s.Machine(s.Unique("plane"), harness.ControlPlane())
	pluginPrints(s, 1, whyAlone, "running for", "no Node yet")
	s.SetConsole(m.Name, tooSmall)
	printed := pluginPrints(s, 1, whyAlone, api.PreflightFailedReason, "CPU")
	harness.Equal(s, "whether it shows the token", strings.Contains(printed, joinToken), false)
	m.Join()
	pluginPrints(s, 0, whyAlone, "The only machine is ready")
}

func stockClusterIsOverQuota(s *harness.Scenario) {
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Routers, 0))
	s.CreateCluster()
	pluginPrints(s, 1, whyAlone, askedTheCloud, api.QuotaExceededReason, "router")
}

func stockWaitsForPools(s *harness.Scenario) {
	s.Must(s.Project.SetQuota(s.Ctx, tenant.FloatingIPs, 0))
	// Stock panics on such a reference.
	s.Waive(invariants.NoPanics)
	s.Machine("no-group", fromPoolWithoutGroup)
	s.Machine("worker", fromPool)
	pluginPrints(s, 1, whyAlone, "floatingIPPoolRef has no apiGroup", api.WaitingForIPAMProviderReason)

	createPoolOfOne(s)
	pluginPrints(s, 1, whyAlone, api.FloatingIPErrorReason, "can give no address", "Quota exceeded")
}

func stockFindsNoRouteToAnAddress(s *harness.Scenario) {
	createPoolOfOne(s)
	s.Machine("worker", fromPool)
	pluginPrints(s, 1, whyAlone, api.FloatingIPErrorReason, "a router must join")
}

func stockMeetsAGatewayError(status int, stocksReason string) func(*harness.Scenario) {
	return func(s *harness.Scenario) {
		m := s.Machine("worker").Join()
		gateway := s.Proxy.Add(faults.Rule{Service: faults.Compute, Path: "/servers", Do: faults.GatewayError(status)})
		server := m.OpenStackServer()
		s.Patch(server, func() { metav1.SetMetaDataAnnotation(&server.ObjectMeta, "example.com/look-again", "now") })
		m.ServerHas(api.InstanceReadyCondition, corev1.ConditionFalse, stocksReason)
		pluginPrints(s, 1, whyAlone, api.CloudUnavailableReason, fmt.Sprint("HTTP ", status))
		gateway.Remove()
	}
}

func stockTakesANamesakesServer(owner *harness.Scenario) {
	s := owner.Env.New(owner.T, harness.InProjectOf(owner))
	owner.Machine("worker").Join()
	s.Machine("worker")
	pluginPrints(s, 1, whyAlone, api.NameConflictReason, "belongs to a machine in another namespace")
}

func whyCannotReachTheCloud(s *harness.Scenario) {
	s.Machine("good", harness.ControlPlane()).Join()
	pluginPrints(s, 0, whyAlone, "The only machine is ready")
	outage := s.Proxy.Add(faults.Rule{Do: faults.Break()})
	pluginPrints(s, 2, whyAlone, api.CloudUnreachableReason, "the provider may get through", "warning: could not read")
	outage.Remove()
}

func stockClusterGetsAnotherProject(s *harness.Scenario) {
	// Else stock may build the cluster a second time.
	s.SetPaused(true)
	s.SetCredentials(anotherProject(s))
	pluginPrints(s, 1, whyAlone, api.WrongProjectReason, "has none of the resources")
	s.SetCredentials(s.CloudsYAML())
	s.SetPaused(false)
}

func whyMayNotReadSecrets(s *harness.Scenario) {
	s.Create(
		&corev1.ServiceAccount{ObjectMeta: s.Meta("viewer")},
		&rbacv1.Role{ObjectMeta: s.Meta("viewer"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"cluster.x-k8s.io", "infrastructure.cluster.x-k8s.io"}, Resources: []string{"*"}, Verbs: []string{"list"}},
			{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"list"}},
		}},
		&rbacv1.RoleBinding{ObjectMeta: s.Meta("viewer"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "viewer"}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "viewer"}}},
	)
	as := "--as=system:serviceaccount:" + s.Namespace + ":viewer"
	s.Machine("good", harness.ControlPlane()).Join()
	pluginPrints(s, 0, []string{"why", as, "--ask-cloud=false"}, "The only machine is ready")
	printed := pluginPrints(s, 2, []string{"why", as}, "The only machine is ready", "warning: could not read")
	harness.Equal(s, "whether it claims to have asked", strings.Contains(printed, askedTheCloud), false)
}
