package ippool_test

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/world"
)

// poolWithAnAddress returns the IPAddress of the pool's one claim.
func poolWithAnAddress(w *world.World) *ipamv1.IPAddress {
	w.CreateOwner()
	world.AddressPool{}.Create(w)
	w.CreateClaim(world.ClaimName)
	w.Await(time.Minute, w.PoolFlaws)
	address := &ipamv1.IPAddress{}
	w.Must(w.Kube.Get(world.KeyOf(world.ClaimName), address))
	return address
}

// moveAway does what clusterctl does to an object on the source, with time for a reconcile between the steps.
func moveAway(w *world.World, object client.Object) {
	w.Must(w.Kube.Edit(object, func() { object.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) }))
	w.Must(w.Kube.Delete(object))
	time.Sleep(time.Second)
	w.Must(client.IgnoreNotFound(w.Kube.Edit(object, func() { object.SetFinalizers(nil) })))
	time.Sleep(time.Second)
}

func annotatePool(w *world.World, key, value string) {
	pool := world.ThePool()
	w.Must(w.Kube.Edit(pool, func() { metav1.SetMetaDataAnnotation(&pool.ObjectMeta, key, value) }))
}

func TestAddressThatMovesAwayStays(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		address := poolWithAnAddress(w)
		changedNothing := w.WatchCloud()
		w.SetPaused(true)

		moveAway(w, address)
		moveAway(w, &ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)})

		changedNothing()
	})
}

func TestEmptiedSourcePoolLeavesWhatMovedAway(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		address := poolWithAnAddress(w)
		w.RemoveByForce(address)
		w.RemoveByForce(&ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)})
		time.Sleep(time.Second)

		w.Must(w.Kube.Delete(world.ThePool()))

		w.AwaitRemoval(world.ThePool())
		w.ExpectLeftWithWarning(address.Spec.Address)
	})
}

func TestClaimOfAPausedClusterWaits(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.CreateOwner()
		w.SetPaused(true)
		pool := world.ThePool()
		world.AddressPool{}.Create(w)
		// The pool serves several clusters.
		w.Must(w.Kube.Edit(pool, func() { pool.Labels = nil }))
		changedNothing := w.WatchCloud()

		w.CreateClaim(world.ClaimName)

		time.Sleep(time.Minute)
		changedNothing()
		w.SetPaused(false)
		w.Within(time.Second, w.PoolFlaws)
	})
}

func TestPausedPoolDoesNothing(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		poolWithAnAddress(w)
		annotatePool(w, clusterv1.PausedAnnotation, "")
		time.Sleep(time.Second)
		changedNothing := w.WatchCloud()

		w.Must(w.Kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)}))

		time.Sleep(time.Minute)
		changedNothing()
		pool := world.ThePool()
		w.Must(w.Kube.Edit(pool, func() { delete(pool.Annotations, clusterv1.PausedAnnotation) }))
		w.Within(time.Second, w.PoolFlaws)
	})
}

func TestPoolThatIsAppliedAgainReleasesItsAddress(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		poolWithAnAddress(w)
		w.RemoveByForce(world.ThePool())
		world.AddressPool{}.Create(w)
		w.CreateClaim("later")
		w.Await(time.Minute, w.PoolFlaws)

		w.Must(w.Kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)}))

		w.Within(time.Second, w.PoolFlaws)
	})
}

func TestSlipInAPoolsSecretLosesNoAddress(t *testing.T) {
	for name, recorded := range map[string]bool{"the project is on record": true, "it is not": false} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				poolWithAnAddress(w)
				w.Restart(10 * time.Second)
				pool := world.ThePool()
				if !recorded {
					w.Must(w.Kube.Edit(pool, func() { pool.Annotations = nil }))
				}
				changedNothing := w.WatchCloud()
				w.UseStrangersCredentials()

				w.Must(w.Kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)}))
				w.CreateClaim("later")

				time.Sleep(time.Minute)
				w.Must(w.Kube.Get(world.KeyOf(world.PoolName), pool))
				if reason := conditions.GetReason(pool, api.CloudReachableCondition); reason != api.WrongProjectReason {
					w.Problemf("CloudReachable has the reason %q", reason)
				}
				changedNothing()
				w.RestoreCredentials()
				w.Within(2*time.Second, w.PoolFlaws)
			})
		})
	}
}

func TestPoolWhoseOnlyAddressIsGoneServesAgain(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		gone := poolWithAnAddress(w).Spec.Address
		w.Must(floatingips.Delete(w.Ctx, w.Project.Network, w.Address(gone).ID).Err)
		w.Restart(10 * time.Second)
		pool := world.ThePool()
		w.Must(w.Kube.Edit(pool, func() { pool.Annotations = nil }))

		w.Must(w.Kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: world.Named(world.ClaimName)}))
		w.CreateClaim("later")

		w.Within(controllers.DefaultOptions().CleanupGrace+15*time.Second, w.PoolFlaws)
		if len(w.Warnings(api.LeftBehindEvent, gone)) == 0 {
			w.Problemf("no Warning names %s, which may be in another project", gone)
		}
	})
}
