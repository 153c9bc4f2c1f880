package scenarios

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
)

func publicPool(s *harness.Scenario) *infrav1alpha1.OpenStackFloatingIPPool {
	return &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: s.Meta("public-addresses")}
}

func TestPoolWithoutItsAnnotationsReleasesAnAddress(t *testing.T) {
	s := harness.New(t, harness.Routed())
	createPoolOfOne(s)
	m := s.Machine("worker", fromPool).Ready()
	pool := publicPool(s)
	s.Patch(pool, func() { pool.Annotations, pool.Finalizers = map[string]string{clusterv1.PausedAnnotation: ""}, nil })
	s.Delete(pool)
	s.Gone(pool)
	createPoolOfOne(s)

	m.Delete().Gone()

	projectHolds(s, held{})
}

func TestPoolOnTheSourceOfAMove(t *testing.T) {
	s := harness.New(t, harness.Routed())
	createPoolOfOne(s)
	claim := &ipamv1.IPAddressClaim{ObjectMeta: s.Meta("claim"), Spec: ipamv1.IPAddressClaimSpec{
		ClusterName: harness.ClusterName,
		PoolRef:     ipamv1.IPPoolReference{APIGroup: infrav1alpha1.SchemeGroupVersion.Group, Kind: "OpenStackFloatingIPPool", Name: "public-addresses"},
	}}
	s.Create(claim)
	address, pool := &ipamv1.IPAddress{ObjectMeta: s.Meta(claim.Name)}, publicPool(s)
	s.Eventually("the claim has its address", func() error { return s.Get(address) })
	s.Has(pool, api.ResourcesReadyCondition, corev1.ConditionTrue, "")
	moved := floatingIP(s, address.Spec.Address)
	s.Project.Keep(moved.ID)
	stays := func() error { return harness.Differs(floatingIP(s, moved.FloatingIP).ID, moved.ID) }

	s.SetPaused(true)
	s.Patch(address, func() { metav1.SetMetaDataAnnotation(&address.ObjectMeta, clusterctlv1.DeleteForMoveAnnotation, "") })
	s.Delete(address)
	s.ConsistentlyWithoutReconciles("the address stays", stays)
	force(s, address, claim)
	s.SetPaused(false)
	s.Delete(pool)

	s.Gone(pool)
	s.Must(stays())
	s.HasEvent(pool.Name, api.LeftBehindEvent, moved.FloatingIP)
}
