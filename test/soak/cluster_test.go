package soak

import (
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// This file stands in for the controllers of Clusters, OpenStackClusters and floating IP pools.

const (
	namespace   = "soak"
	clusterName = "main"
	userData    = "#cloud-config\njoin-token: q7w2e9.r4t6y8u1i3o5p0as\n"
	apiPort     = 6443
)

// ingress is how a cluster's API endpoint leads to its control planes.
type ingress string

const (
	noIngress    ingress = "no ingress"
	loadBalancer ingress = "a load balancer"
	floatingIP   ingress = "an API floating IP"
	// realControllers leaves the OpenStackCluster and the pool to the test, and to Candor's controllers for them.
	realControllers ingress = "infrastructure that Candor makes"
)

func named(name string) metav1.ObjectMeta {
	return fixture.Meta(namespace, clusterName, name)
}

func keyOf(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

func ownedBy(kind string, owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}}
}

func (w *world) createCluster() {
	w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(*clientconfig.AuthInfo) {}))
	w.must(w.kube.Create(&corev1.Secret{ObjectMeta: named(fixture.BootstrapName), Data: map[string][]byte{"value": []byte(userData)}}))
	w.must(w.project.Route(w.ctx, w.project.Net))
	if w.ingress == realControllers {
		return
	}
	external, err := w.project.ExternalNetworkID(w.ctx)
	w.must(err)

	infra := fixture.NewOpenStackCluster(named(clusterName))
	status := infrav1.OpenStackClusterStatus{
		Ready: true, ExternalNetwork: &infrav1.NetworkStatus{ID: external},
		Network: &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: w.project.Net.ID, Name: w.project.Net.Name}},
	}
	switch w.ingress {
	case loadBalancer:
		balancer := w.createLoadBalancer()
		infra.Spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		infra.Spec.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: balancer.VipAddress, Port: apiPort}
		status.APIServerLoadBalancer = &infrav1.LoadBalancer{ID: balancer.ID}
	case floatingIP:
		ip, err := floatingips.Create(w.ctx, w.project.Network, floatingips.CreateOpts{
			FloatingNetworkID: external, Description: names.GetDescription(namespace + "-" + clusterName),
		}).Extract()
		w.must(err)
		w.apiAddress, infra.Spec.ControlPlaneEndpoint = ip.ID, &clusterv1beta1.APIEndpoint{Host: ip.FloatingIP, Port: apiPort}
	default:
		infra.Spec.DisableAPIServerFloatingIP = ptr.To(true)
	}
	w.must(w.kube.Create(infra))
	w.must(w.kube.Edit(infra, func() { infra.Status = status }))
	w.createOwner()
}

func (w *world) createOwner() *clusterv1.Cluster {
	cluster := fixture.NewCluster(named(clusterName))
	cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
	w.must(w.kube.Create(cluster))
	return cluster
}

func (w *world) createLoadBalancer() *loadbalancers.LoadBalancer {
	const name = "k8s-clusterapi-cluster-" + namespace + "-" + clusterName + "-kubeapi"
	balancer, err := loadbalancers.Create(w.ctx, w.project.LoadBalancer, loadbalancers.CreateOpts{Name: name, VipSubnetID: w.project.Net.SubnetID}).Extract()
	w.must(err)
	time.Sleep(w.cloud.BalancerTime)
	w.must(pools.Create(w.ctx, w.project.LoadBalancer, pools.CreateOpts{
		Name: name + "-6443", LoadbalancerID: balancer.ID, Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
	}).Err)
	time.Sleep(w.cloud.BalancerTime)
	return balancer
}

// cloudsYAML returns the project's credentials, after an edit.
func (w *world) cloudsYAML(edit func(*clientconfig.AuthInfo)) []byte {
	entry := w.project.Entry(simulator.AuthURL(simulator.InProcessURL))
	edit(entry.AuthInfo)
	text, err := tenant.CloudsYAML(fixture.CloudName, entry)
	w.must(err)
	return text
}

func (w *world) setSecret(name string, cloudsYAML []byte) {
	secret := &corev1.Secret{ObjectMeta: named(name)}
	w.must(client.IgnoreAlreadyExists(w.kube.Create(secret)))
	w.must(w.kube.Edit(secret, func() { secret.Data = map[string][]byte{"clouds.yaml": cloudsYAML} }))
}

// useSecret gives the OpenStackCluster another identityRef.
func (w *world) useSecret(name string) {
	infra := &infrav1.OpenStackCluster{ObjectMeta: named(clusterName)}
	w.must(w.kube.Edit(infra, func() { infra.Spec.IdentityRef = fixture.Identity(name) }))
}

func (w *world) setPaused(paused bool) {
	cluster := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	w.must(w.kube.Edit(cluster, func() { cluster.Spec.Paused = &paused }))
}

// grantAddress answers a new claim, a moment later.
func (w *world) grantAddress(name string) {
	w.after(time.Second, func() {
		claim := &ipamv1.IPAddressClaim{}
		if w.kube.Get(keyOf(name), claim) != nil || claim.Status.AddressRef.Name != "" {
			return
		}
		ip, err := w.project.CreateFloatingIP(w.ctx)
		if !w.ok(err) {
			return
		}
		address := &ipamv1.IPAddress{ObjectMeta: named(name), Spec: ipamv1.IPAddressSpec{Address: ip.FloatingIP}}
		address.OwnerReferences = ownedBy("IPAddressClaim", claim)
		w.ok(client.IgnoreAlreadyExists(w.kube.Create(address)))
		w.ok(client.IgnoreNotFound(w.kube.Edit(claim, func() { claim.Status.AddressRef.Name = name })))
	})
}
