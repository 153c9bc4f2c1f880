package world

import (
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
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
	Namespace   = "soak"
	ClusterName = "main"
	userData    = "#cloud-config\njoin-token: q7w2e9.r4t6y8u1i3o5p0as\n"
	ApiPort     = 6443
)

// Ingress is how a cluster's API endpoint leads to its control planes.
type Ingress string

const (
	NoIngress    Ingress = "no ingress"
	LoadBalancer Ingress = "a load balancer"
	FloatingIP   Ingress = "an API floating IP"
	// RealControllers leaves the OpenStackCluster and the pool to the test, and to Candor's controllers for them.
	RealControllers Ingress = "infrastructure that Candor makes"
)

// Named returns the metadata of an object of the one Cluster.
func Named(name string) metav1.ObjectMeta {
	return fixture.Meta(Namespace, ClusterName, name)
}

func KeyOf(name string) client.ObjectKey { return client.ObjectKey{Namespace: Namespace, Name: name} }

func OwnedBy(kind string, owner client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}}
}

func (w *World) createCluster() {
	w.RestoreCredentials()
	w.Must(w.Kube.Create(&corev1.Secret{ObjectMeta: Named(fixture.BootstrapName), Data: map[string][]byte{"value": []byte(userData)}}))
	w.Must(w.Project.Route(w.Ctx, w.Project.Net))
	if w.Ingress == RealControllers {
		return
	}
	external, err := w.Project.ExternalNetworkID(w.Ctx)
	w.Must(err)

	infra := fixture.NewOpenStackCluster(Named(ClusterName))
	status := infrav1.OpenStackClusterStatus{
		Ready: true, ExternalNetwork: &infrav1.NetworkStatus{ID: external},
		Network: &infrav1.NetworkStatusWithSubnets{NetworkStatus: infrav1.NetworkStatus{ID: w.Project.Net.ID, Name: w.Project.Net.Name}},
	}
	switch w.Ingress {
	case LoadBalancer:
		balancer := w.CreateLoadBalancer()
		infra.Spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		infra.Spec.ControlPlaneEndpoint = &clusterv1beta1.APIEndpoint{Host: balancer.VipAddress, Port: ApiPort}
		status.APIServerLoadBalancer = &infrav1.LoadBalancer{ID: balancer.ID}
	case FloatingIP:
		ip, err := floatingips.Create(w.Ctx, w.Project.Network, floatingips.CreateOpts{
			FloatingNetworkID: external, Description: names.GetDescription(Namespace + "-" + ClusterName),
		}).Extract()
		w.Must(err)
		w.APIAddress, infra.Spec.ControlPlaneEndpoint = ip.ID, &clusterv1beta1.APIEndpoint{Host: ip.FloatingIP, Port: ApiPort}
	default:
		infra.Spec.DisableAPIServerFloatingIP = ptr.To(true)
	}
	w.Must(w.Kube.Create(infra))
	w.Must(w.Kube.Edit(infra, func() { infra.Status = status }))
	w.CreateOwner()
}

// CreateOwner creates the Cluster.
func (w *World) CreateOwner() *clusterv1.Cluster {
	cluster := fixture.NewCluster(Named(ClusterName))
	cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
	w.Must(w.Kube.Create(cluster))
	return cluster
}

func (w *World) CreateLoadBalancer() *loadbalancers.LoadBalancer {
	const name = "k8s-clusterapi-cluster-" + Namespace + "-" + ClusterName + "-kubeapi"
	balancer, err := loadbalancers.Create(w.Ctx, w.Project.LoadBalancer, loadbalancers.CreateOpts{Name: name, VipSubnetID: w.Project.Net.SubnetID}).Extract()
	w.Must(err)
	time.Sleep(w.Cloud.BalancerTime)
	w.Must(pools.Create(w.Ctx, w.Project.LoadBalancer, pools.CreateOpts{
		Name: name + "-6443", LoadbalancerID: balancer.ID, Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
	}).Err)
	time.Sleep(w.Cloud.BalancerTime)
	return balancer
}

// CloudsYAML returns the project's credentials, after an edit.
func (w *World) CloudsYAML(edit func(*clientconfig.AuthInfo)) []byte {
	entry := w.Project.Entry(simulator.AuthURL(simulator.InProcessURL))
	edit(entry.AuthInfo)
	text, err := tenant.CloudsYAML(fixture.CloudName, entry)
	w.Must(err)
	return text
}

// SetSecret creates or replaces a Secret with credentials.
func (w *World) SetSecret(name string, cloudsYAML []byte) {
	secret := &corev1.Secret{ObjectMeta: Named(name)}
	w.Must(client.IgnoreAlreadyExists(w.Kube.Create(secret)))
	w.Must(w.Kube.Edit(secret, func() { secret.Data = map[string][]byte{"clouds.yaml": cloudsYAML} }))
}

// UseSecret gives the OpenStackCluster another identityRef.
func (w *World) UseSecret(name string) {
	infra := &infrav1.OpenStackCluster{ObjectMeta: Named(ClusterName)}
	w.Must(w.Kube.Edit(infra, func() { infra.Spec.IdentityRef = fixture.Identity(name) }))
}

func (w *World) SetPaused(paused bool) {
	cluster := &clusterv1.Cluster{ObjectMeta: Named(ClusterName)}
	w.Must(w.Kube.Edit(cluster, func() { cluster.Spec.Paused = &paused }))
}

// grantAddress answers a new claim, a moment later.
func (w *World) grantAddress(name string) {
	w.After(time.Second, func() {
		claim := &ipamv1.IPAddressClaim{}
		if w.Kube.Get(KeyOf(name), claim) != nil || claim.Status.AddressRef.Name != "" {
			return
		}
		ip, err := w.Project.CreateFloatingIP(w.Ctx)
		if !w.ok(err) {
			return
		}
		address := &ipamv1.IPAddress{ObjectMeta: Named(name), Spec: ipamv1.IPAddressSpec{Address: ip.FloatingIP}}
		address.OwnerReferences = OwnedBy("IPAddressClaim", claim)
		w.ok(client.IgnoreAlreadyExists(w.Kube.Create(address)))
		w.ok(client.IgnoreNotFound(w.Kube.Edit(claim, func() { claim.Status.AddressRef.Name = name })))
	})
}

func (w *World) RestoreCredentials() {
	w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(*clientconfig.AuthInfo) {}))
}

func (w *World) UseStrangersCredentials() {
	w.SetSecret(fixture.CredentialsName, w.stranger.CloudsYAML(fixture.CloudName, simulator.AuthURL(simulator.InProcessURL)))
}

// AddCredential stores, under the name, a new application credential of the world's project.
func (w *World) AddCredential(name string, accessRules ...applicationcredentials.AccessRule) (id string) {
	return w.AddCredentialAs(name, applicationcredentials.CreateOpts{Name: name, AccessRules: accessRules})
}

// AddCredentialAs is AddCredential for one that expires, or has another name than its Secret.
func (w *World) AddCredentialAs(secret string, options applicationcredentials.CreateOpts) (id string) {
	credential, err := applicationcredentials.Create(w.Ctx, w.Project.Identity, w.Project.UserID, options).Extract()
	w.Must(err)
	w.SetSecret(secret, w.CloudsYAML(func(auth *clientconfig.AuthInfo) {
		*auth = clientconfig.AuthInfo{AuthURL: auth.AuthURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	}))
	return credential.ID
}
