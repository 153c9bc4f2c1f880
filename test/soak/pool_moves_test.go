package soak

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers"
)

const claimName = "claim"

func thePool() *infrav1alpha1.OpenStackFloatingIPPool {
	return &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)}
}

func (w *world) createClaim(name string) {
	w.must(w.kube.Create(&ipamv1.IPAddressClaim{
		TypeMeta: metav1.TypeMeta{Kind: "IPAddressClaim"}, ObjectMeta: named(name),
		Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{Kind: "OpenStackFloatingIPPool", Name: poolName}},
	}))
}

// poolWithAnAddress returns the IPAddress of the pool's one claim.
func (w *world) poolWithAnAddress() *ipamv1.IPAddress {
	w.createOwner()
	addressPool{}.create(w)
	w.createClaim(claimName)
	w.await(time.Minute, w.poolFlaws)
	address := &ipamv1.IPAddress{}
	w.must(w.kube.Get(keyOf(claimName), address))
	return address
}

// moveAway does what clusterctl does to an object on the source, with time for a reconcile between the steps.
func (w *world) moveAway(object client.Object) {
	w.must(w.kube.Edit(object, func() { object.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) }))
	w.must(w.kube.Delete(object))
	time.Sleep(time.Second)
	w.must(client.IgnoreNotFound(w.kube.Edit(object, func() { object.SetFinalizers(nil) })))
	time.Sleep(time.Second)
}

func (w *world) annotatePool(key, value string) {
	pool := thePool()
	w.must(w.kube.Edit(pool, func() { metav1.SetMetaDataAnnotation(&pool.ObjectMeta, key, value) }))
}

func TestAddressThatMovesAwayStays(t *testing.T) {
	playCluster(t, func(w *world) {
		address := w.poolWithAnAddress()
		changedNothing := w.watchCloud()
		w.setPaused(true)

		w.moveAway(address)
		w.moveAway(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)})

		changedNothing()
	})
}

func TestEmptiedSourcePoolLeavesWhatMovedAway(t *testing.T) {
	playCluster(t, func(w *world) {
		address := w.poolWithAnAddress()
		w.removeByForce(address)
		w.removeByForce(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)})
		time.Sleep(time.Second)

		w.must(w.kube.Delete(thePool()))

		w.awaitRemoval(thePool())
		w.expectLeftWithWarning(address.Spec.Address)
	})
}

func TestClaimOfAPausedClusterWaits(t *testing.T) {
	playCluster(t, func(w *world) {
		w.createOwner()
		w.setPaused(true)
		pool := thePool()
		addressPool{}.create(w)
		// The pool serves several clusters.
		w.must(w.kube.Edit(pool, func() { pool.Labels = nil }))
		changedNothing := w.watchCloud()

		w.createClaim(claimName)

		time.Sleep(time.Minute)
		changedNothing()
		w.setPaused(false)
		w.within(time.Second, w.poolFlaws)
	})
}

func TestPausedPoolDoesNothing(t *testing.T) {
	playCluster(t, func(w *world) {
		w.poolWithAnAddress()
		w.annotatePool(clusterv1.PausedAnnotation, "")
		time.Sleep(time.Second)
		changedNothing := w.watchCloud()

		w.must(w.kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)}))

		time.Sleep(time.Minute)
		changedNothing()
		pool := thePool()
		w.must(w.kube.Edit(pool, func() { delete(pool.Annotations, clusterv1.PausedAnnotation) }))
		w.within(time.Second, w.poolFlaws)
	})
}

func TestPoolThatIsAppliedAgainReleasesItsAddress(t *testing.T) {
	playCluster(t, func(w *world) {
		w.poolWithAnAddress()
		w.removeByForce(thePool())
		addressPool{}.create(w)
		w.createClaim("later")
		w.await(time.Minute, w.poolFlaws)

		w.must(w.kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)}))

		w.within(time.Second, w.poolFlaws)
	})
}

func TestSlipInAPoolsSecretLosesNoAddress(t *testing.T) {
	for name, recorded := range map[string]bool{"the project is on record": true, "it is not": false} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				w.poolWithAnAddress()
				w.restart(10 * time.Second)
				pool := thePool()
				if !recorded {
					w.must(w.kube.Edit(pool, func() { pool.Annotations = nil }))
				}
				changedNothing := w.watchCloud()
				w.useStrangersCredentials()

				w.must(w.kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)}))
				w.createClaim("later")

				time.Sleep(time.Minute)
				w.must(w.kube.Get(keyOf(poolName), pool))
				if reason := conditions.GetReason(pool, api.CloudReachableCondition); reason != api.WrongProjectReason {
					w.problemf("CloudReachable has the reason %q", reason)
				}
				changedNothing()
				w.restoreCredentials()
				w.within(2*time.Second, w.poolFlaws)
			})
		})
	}
}

func TestPoolWhoseOnlyAddressIsGoneServesAgain(t *testing.T) {
	playCluster(t, func(w *world) {
		gone := w.poolWithAnAddress().Spec.Address
		w.must(floatingips.Delete(w.ctx, w.project.Network, w.address(gone).ID).Err)
		w.restart(10 * time.Second)
		pool := thePool()
		w.must(w.kube.Edit(pool, func() { pool.Annotations = nil }))

		w.must(w.kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: named(claimName)}))
		w.createClaim("later")

		w.within(controllers.DefaultOptions().CleanupGrace+15*time.Second, w.poolFlaws)
		if len(w.warnings(api.LeftBehindEvent, gone)) == 0 {
			w.problemf("no Warning names %s, which may be in another project", gone)
		}
	})
}
