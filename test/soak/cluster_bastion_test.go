package soak

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

func TestBastionLeavesTheAPIItsAddress(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.DisableAPIServerFloatingIP = ptr.To(true) }).serving(w)
		balancer, err := loadbalancers.Get(w.ctx, w.project.LoadBalancer, w.infra().Status.APIServerLoadBalancer.ID).Extract()
		w.must(err)
		own, err := w.project.CreateFloatingIP(w.ctx)
		w.must(err)
		w.attach(own.FloatingIP, balancer.VipPortID)

		w.editCluster(func(s *infrav1.OpenStackClusterSpec) { s.Bastion = &infrav1.Bastion{Spec: ptr.To(shape{}.spec())} })

		w.await(time.Minute, w.clusterIsWell)
		if w.address(own.FloatingIP).PortID != balancer.VipPortID {
			w.problemf("the API's address was taken off the load balancer")
		}
	})
}

// The API server would remove a bastion without a finalizer at once, even while its server is being made.
func TestBastionIsBornWithItsFinalizer(t *testing.T) {
	playCluster(t, func(w *world) {
		managedCluster.ready(w)

		if first := w.recorder.History().Servers[0].Object; len(first.Finalizers) == 0 {
			w.problemf("%s was created without a finalizer", first.Name)
		}
	})
}
