package cloud_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

func TestUpstreamBuildsAClusterOnASlowCloud(t *testing.T) {
	for name, rule := range map[string]faults.Rule{
		"the address takes 43 s to attach": {Method: http.MethodPut, Path: "/floatingips/[^/]+$", Do: faults.DelayAnswer(43 * time.Second)},
		"every answer takes 2 minutes":     {Do: faults.DelayAnswer(2 * time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
				slow := c.Add(rule)
				kube, infra := clusterWithLoadBalancer(t, c)
				reconciler := capo.OpenStackClusterReconciler{Client: kube, ScopeFactory: cloudtest.ScopeFactory{Identities: cloud.NewIdentities(kube, kube, nil), Pool: c.Pool}}
				key := client.ObjectKeyFromObject(infra)
				for try := 0; try < 5 && !infra.Status.Ready; try++ {
					if _, err := reconciler.Reconcile(t.Context(), ctrl.Request{NamespacedName: key}); err != nil {
						t.Errorf("reconcile %d: %v", try, err)
					}
					if err := kube.Get(t.Context(), key, infra); err != nil {
						t.Fatal(err)
					}
				}
				if addresses := len(c.Project.Snapshot().FloatingIPs); !infra.Status.Ready || addresses != 1 || slow.Hits() == 0 {
					t.Errorf("ready is %t, with %d addresses, after %d slow answers", infra.Status.Ready, addresses, slow.Hits())
				}
			})
		})
	}
}

func clusterWithLoadBalancer(t *testing.T, c *cloudtest.Cloud) (client.Client, *infrav1.OpenStackCluster) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, infrav1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	meta := metav1.ObjectMeta{Namespace: "default", Name: "main"}
	secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"clouds.yaml": c.Account.CloudsYAML("test", simulator.AuthURL(simulator.InProcessURL))}}
	infra := &infrav1.OpenStackCluster{ObjectMeta: meta, Spec: infrav1.OpenStackClusterSpec{
		IdentityRef:           infrav1.OpenStackIdentityReference{Name: secret.Name, CloudName: "test"},
		ManagedSubnets:        []infrav1.SubnetSpec{{CIDR: "10.6.0.0/24"}},
		APIServerLoadBalancer: &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)},
	}}
	infra.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: meta.Name}}
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(secret, infra, &clusterv1.Cluster{ObjectMeta: meta}).WithStatusSubresource(infra).Build(), infra
}
