package cluster_test

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/world"
)

func TestBastionLeavesTheAPIItsAddress(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.DisableAPIServerFloatingIP = ptr.To(true) }).Serving(w)
		balancer, err := loadbalancers.Get(w.Ctx, w.Project.LoadBalancer, w.Infra().Status.APIServerLoadBalancer.ID).Extract()
		w.Must(err)
		own, err := w.Project.CreateFloatingIP(w.Ctx)
		w.Must(err)
		w.Attach(own.FloatingIP, balancer.VipPortID)

		w.EditCluster(func(s *infrav1.OpenStackClusterSpec) {
			s.Bastion = &infrav1.Bastion{Spec: ptr.To(world.Shape{}.Spec())}
		})

		w.Await(time.Minute, w.ClusterIsWell)
		if w.Address(own.FloatingIP).PortID != balancer.VipPortID {
			w.Problemf("the API's address was taken off the load balancer")
		}
	})
}

// The API server would remove a bastion without a finalizer at once, even while its server is being made.
func TestBastionIsBornWithItsFinalizer(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ManagedCluster.Ready(w)

		if first := w.Recorder.History().Servers[0].Object; len(first.Finalizers) == 0 {
			w.Problemf("%s was created without a finalizer", first.Name)
		}
	})
}
