package harness

import (
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/fixture"
)

// NewPool returns a pool of addresses on the external network, which is yet to be created.
func (s *Scenario) NewPool(name string, policy infrav1alpha1.ReclaimPolicy) *infrav1alpha1.OpenStackFloatingIPPool {
	pool := fixture.NewPool(s.Meta(name), policy)
	pool.Spec.FloatingIPNetwork = ExternalNetwork()
	return pool
}

// AddressFrom gives the machine a floating IP from the pool of that name.
func AddressFrom(pool string) MachineOption {
	return Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.FloatingIPPoolRef = fixture.PoolRef(pool)
	})
}
