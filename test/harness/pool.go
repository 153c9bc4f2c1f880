package harness

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// NewPool returns a pool of addresses on the external network, which is yet to be created.
func (s *Scenario) NewPool(name string, policy infrav1alpha1.ReclaimPolicy) *infrav1alpha1.OpenStackFloatingIPPool {
	return &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: s.Meta(name), Spec: infrav1alpha1.OpenStackFloatingIPPoolSpec{
		ReclaimPolicy: policy, IdentityRef: Identity(CredentialsName), FloatingIPNetwork: ExternalNetwork(),
	}}
}

// AddressFrom gives the machine a floating IP from the pool of that name.
func AddressFrom(pool string) MachineOption {
	return Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.FloatingIPPoolRef = &corev1.TypedLocalObjectReference{APIGroup: ptr.To(infrav1.GroupName), Kind: "OpenStackFloatingIPPool", Name: pool}
	})
}
