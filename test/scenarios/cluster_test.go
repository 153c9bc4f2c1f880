package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func infrastructureEventShows(s *harness.Scenario, parts ...string) {
	s.T.Helper()
	s.Eventually("Magnum's query finds the OpenStackCluster's Event", func() error {
		text, err := lastEvent(s, infrav1.SchemeGroupVersion.String(), "OpenStackCluster")
		return errors.Join(err, lacksAny(text, parts...))
	})
}

// clusterSays waits until a cause is in every place where people look, and finds no raw answer in any.
func clusterSays(s *harness.Scenario, reason string, texts ...string) {
	s.T.Helper()
	s.Has(s.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionFalse, reason, texts...)
	s.Eventually("the Cluster's InfrastructureReady gives the cause", func() error {
		mirror := meta.FindStatusCondition(s.Cluster().Status.Conditions, clusterv1.InfrastructureReadyCondition)
		return lacksAny(ptr.Deref(mirror, metav1.Condition{}).Message, texts...)
	})
	both := append([]string{reason + ": "}, texts...)
	magnumShows(s, both...)
	infrastructureEventShows(s, both...)
	shown := pluginPrints(s, 1, []string{"why", "-o", "json"}, append([]string{`"reason": "` + reason, `"advice"`}, escaped(texts)...)...)
	scrapeMatches(s, true, fmt.Sprintf(`^candor_cluster_infrastructure\{cluster_name="cluster",cluster_namespace=%q,reason=%q,state="blocked"\} 1$`, s.Namespace, reason))

	for _, event := range s.Events(harness.ClusterName) {
		shown += event.Message
	}
	shown += fmt.Sprint(s.OpenStackCluster().Status.Conditions, ptr.Deref(s.OpenStackCluster().Status.FailureMessage, ""))
	for _, raw := range []string{"://", "NeutronError", "faultstring", "Expected HTTP"} {
		harness.Equal(s, "whether anything shows "+raw, strings.Contains(shown, raw), false)
	}
}

func escaped(texts []string) (inJSON []string) {
	for _, text := range texts {
		inJSON = append(inJSON, strings.ReplaceAll(text, `"`, `\"`))
	}
	return inJSON
}

func clusterRecovers(s *harness.Scenario) {
	s.T.Helper()
	s.ClusterReady()
	s.Has(s.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionTrue, "")
	s.HasEvent(harness.ClusterName, api.InfrastructureReadyEvent)
	infrastructureEventShows(s, "is ready")
}

func deleteCluster(s *harness.Scenario) {
	s.T.Helper()
	cluster := s.Cluster()
	s.Delete(cluster)
	s.Gone(cluster)
}

var balancedCluster = []harness.Option{harness.ManagedNetwork(), harness.LoadBalancer(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
	spec.DisableAPIServerFloatingIP = nil
})}

func TestClusterWithoutItsSecretOrPassword(t *testing.T) {
	s := harness.New(t, harness.NoCluster())
	secret := s.CredentialsSecret(fixture.CredentialsName, s.CloudsYAML())
	s.Delete(secret)
	s.CreateCluster()
	clusterSays(s, api.CredentialsNotFoundReason, "does not exist")

	wrong := s.CredentialsSecret(fixture.CredentialsName, []byte(strings.ReplaceAll(string(s.CloudsYAML()), s.Project.Password, "not-the-password")))
	s.Create(wrong)
	clusterSays(s, api.AuthenticationFailedReason, "Keystone rejected the credentials")

	s.Patch(wrong, func() { wrong.Data = secret.Data })
	clusterRecovers(s)
}

func TestClusterMeetsEachQuotaInTurn(t *testing.T) {
	s := harness.New(t, append([]harness.Option{harness.NoCluster(), harness.ManagedSecurityGroups()}, balancedCluster...)...)
	quotas := []struct {
		tenant.Quota
		noun  string
		limit int
	}{
		{tenant.Networks, "network", 1}, {tenant.Routers, "router", 0}, {tenant.SecurityGroupRules, "security group rule", 9},
		{tenant.LoadBalancers, "load balancer", 0}, {tenant.FloatingIPs, "floating IP", 0},
	}
	for _, q := range quotas {
		s.Must(s.Project.SetQuota(s.Ctx, q.Quota, q.limit))
	}
	s.CreateCluster()
	for _, q := range quotas {
		clusterSays(s, api.QuotaExceededReason, "refused to create the "+q.noun+":")
		s.Has(s.OpenStackCluster(), api.ReadyCondition, corev1.ConditionFalse, infrav1.OpenStackErrorReason, q.noun)
		s.Must(s.Project.SetQuota(s.Ctx, q.Quota, tenant.Unlimited))
	}
	clusterRecovers(s)
}

func TestClusterLoadBalancerGoesToError(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(), harness.SimulatorOnly("a real Octavia cannot be told to fail"))
	id := s.OpenStackCluster().Status.APIServerLoadBalancer.ID
	s.Must(s.Simulated().SetLoadBalancerStatus(id, "ERROR"))

	m := s.Machine("control-plane", harness.ControlPlane())

	clusterSays(s, api.LoadBalancerErrorReason, "-kubeapi is in state ERROR")
	s.Must(s.Simulated().SetLoadBalancerStatus(id, "ACTIVE"))
	clusterRecovers(s)
	m.Ready()
}

func TestClusterWithoutAnEndpoint(t *testing.T) {
	s := harness.New(t, harness.NoCluster(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.ControlPlaneEndpoint = nil }))
	s.CreateCluster()
	clusterSays(s, api.ControlPlaneEndpointMissingReason, "controlPlaneEndpoint is not set")

	infra := s.OpenStackCluster()
	s.Patch(infra, func() { infra.Spec.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: "127.0.0.1", Port: 6443} })
	clusterRecovers(s)
}

func TestClusterAddressIsMadeOnceDespiteLostAnswers(t *testing.T) {
	s := harness.New(t, append([]harness.Option{harness.NoCluster()}, balancedCluster...)...)
	lose := faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout))
	create := s.Proxy.Add(faults.Rule{Method: http.MethodPost, Path: "/floatingips$", Times: 1, Do: lose})
	attach := s.Proxy.Add(faults.Rule{Method: http.MethodPut, Path: "/floatingips/", Times: 1, Do: lose})

	s.CreateCluster()

	clusterRecovers(s)
	harness.Equal(s, "lost answers", create.Hits()+attach.Hits(), 2)
	harness.Equal(s, "creates", len(s.Proxy.Requests().Where(faults.Network, http.MethodPost, "/floatingips$")), 1)
	harness.Equal(s, "the endpoint", s.Cluster().Spec.ControlPlaneEndpoint.Host, harness.Only(s, "floating IPs", s.Inventory().FloatingIPs).FloatingIP)
}

func TestClusterAddressGoesWithoutAControlPlane(t *testing.T) {
	for name, hadOne := range map[string]bool{"NeverHadOne": false, "LostItFirst": true} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t, harness.APIFloatingIP())
			if hadOne {
				s.Machine("control-plane", harness.ControlPlane()).Ready().Delete().Gone()
			}
			projectHolds(s, held{tenant.FloatingIPKind: 1})

			deleteCluster(s)

			projectHolds(s, held{})
		})
	}
}

func TestClusterDeletionNamesWhatHoldsItsNetwork(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork())
	const name = "kube_service_c_default_shop"
	subnet := s.OpenStackCluster().Status.Network.Subnets[0].ID
	shop, err := loadbalancers.Create(s.Ctx, s.Project.LoadBalancer, loadbalancers.CreateOpts{Name: name, VipSubnetID: subnet}).Extract()
	s.Must(err)
	cluster := s.Cluster()

	s.Delete(cluster)

	clusterSays(s, api.DeletionBlockedReason, "load balancer "+name+" has a port on the network")
	harness.Equal(s, "whether it was left alone", slices.ContainsFunc(s.Inventory().LoadBalancers, func(b loadbalancers.LoadBalancer) bool { return b.ID == shop.ID }), true)
	s.Eventually("the Service's load balancer is deleted", func() error { return loadbalancers.Delete(s.Ctx, s.Project.LoadBalancer, shop.ID, nil).Err })
	s.Gone(cluster)
}

func TestClusterPoolMeetsTheQuota(t *testing.T) {
	s := harness.New(t, harness.Routed())
	s.Must(s.Project.SetQuota(s.Ctx, tenant.FloatingIPs, 0))
	createPoolOfOne(s)

	m := s.Machine("worker", fromPool).Says(api.FloatingIPErrorReason, "public-addresses", "Quota exceeded")

	clusterSays(s, api.FloatingIPErrorReason, "public-addresses", "Quota exceeded")
	s.Has(s.OpenStackCluster(), api.ReadyCondition, corev1.ConditionTrue, "")
	s.HasEvent("public-addresses", api.QuotaExceededReason, "to create the floating IP")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.FloatingIPs, tenant.Unlimited))
	m.Ready().NeverFailed()
	clusterRecovers(s)
}
