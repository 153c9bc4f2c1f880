package parity

import (
	"fmt"

	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

const apiPort = 6443

var apiAddress = label("floating IP", "of the API")

func (r *run) meta(name string) metav1.ObjectMeta {
	return fixture.Meta(r.namespace, harness.ClusterName, name)
}

func (r *run) createObjects(objects ...client.Object) {
	for _, object := range objects {
		r.must(r.bed.Client.Create(r.ctx(), object))
	}
}

// createCluster makes an externally managed one: upstream's reconciler makes a cluster under both providers, and is slow.
func (r *run) createCluster() {
	cloudsYAML, err := tenant.CloudsYAML(fixture.CloudName, r.project.Entry(r.proxy.AuthURL()))
	r.must(err)
	var infra infrav1.OpenStackCluster
	r.withIDs(r.openStackCluster(), &infra)
	metav1.SetMetaDataAnnotation(&infra.ObjectMeta, clusterv1.ManagedByAnnotation, "parity")
	status := infra.Status.DeepCopy()
	r.createObjects(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}},
		&corev1.Secret{ObjectMeta: r.meta(fixture.CredentialsName), Data: map[string][]byte{"clouds.yaml": cloudsYAML}},
		&corev1.Secret{ObjectMeta: r.meta(fixture.BootstrapName), StringData: map[string]string{"value": "#cloud-config\n"}},
		&infra)
	infra.Status = *status
	r.must(r.bed.Client.Status().Update(r.ctx(), &infra))
	cluster := fixture.NewCluster(r.meta(harness.ClusterName))
	cluster.Spec.InfrastructureRef.Name = infra.Name
	r.createObjects(cluster)
	cluster.Status.Initialization.InfrastructureProvisioned = ptr.To(true)
	r.must(r.bed.Client.Status().Update(r.ctx(), cluster))
}

// openStackCluster also makes the endpoint in the cloud.
func (r *run) openStackCluster() *infrav1.OpenStackCluster {
	cluster := &infrav1.OpenStackCluster{ObjectMeta: r.meta(harness.ClusterName)}
	spec, status := &cluster.Spec, &cluster.Status
	*spec = infrav1.OpenStackClusterSpec{
		IdentityRef: fixture.Identity(fixture.CredentialsName), Tags: r.Cluster.Tags, Subnets: r.Cluster.Subnets,
		ControlPlaneEndpoint: &clusterv1beta1.APIEndpoint{Host: "127.0.0.1", Port: apiPort},
	}
	*status = infrav1.OpenStackClusterStatus{
		Ready: true, Initialization: &infrav1.ClusterInitialization{Provisioned: true}, Network: networkStatus(nodesNetwork),
		ExternalNetwork: &infrav1.NetworkStatus{ID: label("network", tenant.ExternalNetwork), Name: tenant.ExternalNetwork},
	}
	if r.Cluster.ManagedGroups {
		spec.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{}
		status.ControlPlaneSecurityGroup = &infrav1.SecurityGroupStatus{ID: label("security group", "control-plane"), Name: "control-plane"}
		status.WorkerSecurityGroup = &infrav1.SecurityGroupStatus{ID: label("security group", "worker"), Name: "worker"}
	}
	nameInCloud := r.namespace + "-" + harness.ClusterName
	switch r.Cluster.Endpoint {
	case ownEndpoint:
		spec.DisableAPIServerFloatingIP = ptr.To(true)
	case floatingIP:
		spec.ControlPlaneEndpoint.Host = r.createFloatingIP(apiAddress, object{"description": names.GetDescription(nameInCloud)})
	case suppliedFloatingIP:
		spec.ControlPlaneEndpoint.Host = r.createFloatingIP(apiAddress, object{})
		spec.APIServerFloatingIP = &spec.ControlPlaneEndpoint.Host
	case loadBalancer:
		spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true), AdditionalPorts: r.Cluster.AdditionalPorts}
		status.APIServerLoadBalancer = r.createLoadBalancer("k8s-clusterapi-cluster-" + nameInCloud + "-kubeapi")
	}
	return cluster
}

func networkStatus(name string) *infrav1.NetworkStatusWithSubnets {
	return &infrav1.NetworkStatusWithSubnets{
		NetworkStatus: infrav1.NetworkStatus{ID: label("network", name), Name: name},
		Subnets:       []infrav1.Subnet{{ID: label("subnet", name), Name: name, CIDR: subnetRanges[name]}},
	}
}

func (r *run) createFloatingIP(as string, fields object) (address string) {
	fields["floating_network_id"] = label("network", tenant.ExternalNetwork)
	return fmt.Sprint(r.create(as, r.project.Network, "floatingips", object{"floatingip": fields})["floating_ip_address"])
}

func (r *run) createLoadBalancer(name string) *infrav1.LoadBalancer {
	balancer, network := label("load balancer", "of the API"), nodesNetwork
	if r.Cluster.BalancerOnEdge {
		network = edgeNetwork
	}
	r.create(balancer, r.project.LoadBalancer, "lbaas/loadbalancers", object{"loadbalancer": object{"name": name, "vip_subnet_id": label("subnet", network)}})
	for _, port := range append([]int{apiPort}, r.Cluster.AdditionalPorts...) {
		r.create(label("pool", port), r.project.LoadBalancer, "lbaas/pools", object{"pool": object{
			"name": fmt.Sprintf("%s-%d", name, port), "loadbalancer_id": balancer, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN",
		}})
	}
	return &infrav1.LoadBalancer{ID: balancer, Name: name, LoadBalancerNetwork: networkStatus(network)}
}

// createMachine also makes what its spec refers to.
func (r *run) createMachine() {
	if r.Spec.FloatingIPPoolRef != nil {
		r.poolAddress = r.createFloatingIP(label("floating IP", "from the pool"), object{})
	}
	if ref := r.Spec.Image.ImageRef; ref != nil {
		r.createAvailableImage(ref.Name)
	}
	machine := fixture.NewOpenStackMachine(r.createOwner(r.Name))
	machine.Spec = infrav1.OpenStackMachineSpec{}
	r.withIDs(r.Spec, &machine.Spec)
	r.createObjects(machine)
}

func (r *run) createOwner(name string) *clusterv1.Machine {
	machine := fixture.NewMachine(r.meta(name))
	machine.Spec.FailureDomain = r.Zone
	if r.ControlPlane {
		machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	r.createObjects(machine)
	return machine
}

// answerClaim stands in for the pool's controller. Stock's one worker would hold up every run.
func (r *run) answerClaim(machine string) {
	name, claim := names.GetFloatingAddressClaimName(machine), &ipamv1.IPAddressClaim{}
	if r.Spec.FloatingIPPoolRef == nil || r.isGone(r.cache, name, claim) || claim.Status.AddressRef.Name != "" {
		return
	}
	address := r.poolAddress
	if machine != r.Name {
		spare, err := r.project.CreateFloatingIP(r.ctx())
		r.must(err)
		address = spare.FloatingIP
	}
	r.must(client.IgnoreAlreadyExists(r.bed.Client.Create(r.ctx(), &ipamv1.IPAddress{ObjectMeta: r.meta(name), Spec: ipamv1.IPAddressSpec{
		ClaimRef: ipamv1.IPAddressClaimReference{Name: name}, PoolRef: claim.Spec.PoolRef, Address: address, Prefix: ptr.To[int32](32),
	}})))
	unanswered := client.MergeFrom(claim.DeepCopy())
	claim.Status.AddressRef.Name = name
	r.must(r.bed.Client.Status().Patch(r.ctx(), claim, unanswered))
}

// createAvailableImage writes what ORC would.
func (r *run) createAvailableImage(name string) {
	id := r.id(label("image", name))
	image := &orcv1.Image{ObjectMeta: r.meta(name), Spec: orcv1.ImageSpec{
		ManagementPolicy: orcv1.ManagementPolicyUnmanaged, Import: &orcv1.ImageImport{ID: &id},
		CloudCredentialsRef: orcv1.CloudCredentialsReference{SecretName: fixture.CredentialsName, CloudName: fixture.CloudName},
	}}
	r.createObjects(image)
	image.Status.ID = &id
	for kind, status := range map[string]metav1.ConditionStatus{orcv1.ConditionAvailable: metav1.ConditionTrue, orcv1.ConditionProgressing: metav1.ConditionFalse} {
		meta.SetStatusCondition(&image.Status.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: orcv1.ConditionReasonSuccess, ObservedGeneration: image.Generation,
		})
	}
	r.must(r.bed.Client.Status().Update(r.ctx(), image))
}
