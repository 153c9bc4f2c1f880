package scenarios

import (
	"testing"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
)

func TestMachinesOwnCredentials(t *testing.T) {
	s := harness.New(t)
	own, err := faults.NewProxy(s.Env.Cloud.AuthURL(), faults.ProxyOptions{Transport: s.Env.Cloud.Transport})
	s.Must(err)
	t.Cleanup(own.Close)
	s.Create(s.CredentialsSecret("own", s.CloudsYAML(func(entry *clientconfig.Cloud) { entry.AuthInfo.AuthURL = own.AuthURL() })))

	s.Machine("worker", harness.Credentials(fixture.Identity("own"))).Ready().Delete().Gone()

	harness.Equal(s, "writes with the cluster's credentials", s.Proxy.Requests().Writes().String(), "")
}

func TestClusterIdentityChecksTheNamespace(t *testing.T) {
	owner := harness.New(t, harness.NoCluster())
	s := owner.Env.New(t, harness.InProjectOf(owner))
	const label = "candor.test/may-use"
	identity := &infrav1alpha1.OpenStackClusterIdentity{
		ObjectMeta: metav1.ObjectMeta{Name: owner.Namespace},
		Spec: infrav1alpha1.OpenStackClusterIdentitySpec{
			SecretRef:         infrav1alpha1.OpenStackCredentialSecretReference{Namespace: owner.Namespace, Name: fixture.CredentialsName},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{label: owner.Namespace}},
		},
	}
	s.Create(identity)
	ref := infrav1.OpenStackIdentityReference{Type: "ClusterIdentity", Name: identity.Name, CloudName: fixture.CloudName}
	admit := func(to *harness.Scenario) {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: to.Namespace}}
		to.Patch(namespace, func() { namespace.Labels[label] = owner.Namespace })
	}

	// A connection that another namespace has opened must not get this one past the check.
	admit(owner)
	owner.Has(owner.Server("allowed", func(spec *infrav1alpha1.OpenStackServerSpec) { spec.IdentityRef = ref }),
		api.ReadyCondition, corev1.ConditionTrue, "")
	m := s.Machine("worker", harness.Credentials(ref))
	m.Says(api.IdentityNotAllowedReason, identity.Name).Has(api.AuthenticatedCondition, corev1.ConditionFalse, "")
	harness.Equal(s, "servers and ports", len(s.Inventory().Leftovers()), 2)

	admit(s)
	m.Ready().Has(api.AuthenticatedCondition, corev1.ConditionTrue, "")
}

func TestCustomCA(t *testing.T) {
	s := harness.New(t, harness.TLS())
	secret := s.CredentialsSecret("no-ca", s.CloudsYAML())
	delete(secret.Data, "cacert")
	s.Create(secret)

	// The two Secrets differ only in the CA, so one's connection must not serve the other.
	s.Machine("trusting").Ready()
	m := s.Machine("wary", harness.Credentials(fixture.Identity("no-ca"))).Says(api.CloudUnreachableReason, "certificate")

	s.Patch(secret, func() { secret.Data["cacert"] = s.Proxy.CACert() })
	m.Ready()
}

func TestRegionOverridesCloudsYAML(t *testing.T) {
	s := harness.New(t)
	s.Create(s.CredentialsSecret("elsewhere", s.CloudsYAML(func(entry *clientconfig.Cloud) { entry.RegionName = "Atlantis" })))
	identity := fixture.Identity("elsewhere")
	lost := s.Machine("lost", harness.Credentials(identity))
	identity.Region = s.Project.Region

	m := s.Machine("worker", harness.Credentials(identity)).Ready()

	harness.Equal(s, "providerID", m.Machine().Spec.ProviderID, "openstack://"+s.Project.Region+"/"+m.InstanceID())
	lost.Says(api.EndpointNotFoundReason, "Atlantis")
}
