package ippool_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

func TestPoolsThatWaitForOneQuotaTakeTurns(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		const pools = 20
		w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, 0))
		for i := range pools {
			name := fmt.Sprint("pool", i)
			w.Must(w.Kube.Create(fixture.NewPool(world.Named(name), infrav1alpha1.ReclaimDelete)))
			w.Must(w.Kube.Create(&ipamv1.IPAddressClaim{
				TypeMeta: metav1.TypeMeta{Kind: "IPAddressClaim"}, ObjectMeta: world.Named(name),
				Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{Kind: "OpenStackFloatingIPPool", Name: name}},
			}))
		}
		time.Sleep(time.Minute)
		w.ExpectAtMost("requests in 20 minutes", len(w.RequestsDuring(20*time.Minute)), 65)

		w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, tenant.Unlimited))
		time.Sleep(30 * time.Second)
		addresses := &ipamv1.IPAddressList{}
		w.Kube.List(addresses)
		if made := len(w.Knobs.Snapshot().FloatingIPs); len(addresses.Items) != pools || made != pools {
			w.Problemf("%d IPAddresses and %d floating IPs", len(addresses.Items), made)
		}
	})
}
