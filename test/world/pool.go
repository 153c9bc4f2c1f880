package world

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// AddressPool serves two claims, of which one goes before the pool.
type AddressPool struct{ retains bool }

const PoolName = "pool"

// Create does not wait.
func (p AddressPool) Create(w *World) {
	policy := infrav1alpha1.ReclaimDelete
	if p.retains {
		policy = infrav1alpha1.ReclaimRetain
	}
	w.Must(w.Kube.Create(fixture.NewPool(Named(PoolName), policy)))
}

func (p AddressPool) Live(w *World) {
	p.Create(w)
	w.CreateClaim("first")
	w.CreateClaim("second")
	w.Await(SweepLimit, w.PoolFlaws)
	w.Must(client.IgnoreNotFound(w.Kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: Named("first")})))
	w.Await(SweepLimit, w.PoolFlaws)
	p.Delete(w)
	w.awaitGone(ThePool())
}

func (AddressPool) Delete(w *World) {
	for _, object := range []client.Object{
		ThePool(), &ipamv1.IPAddressClaim{ObjectMeta: Named("first")}, &ipamv1.IPAddressClaim{ObjectMeta: Named("second")},
	} {
		w.ok(client.IgnoreNotFound(w.Kube.Delete(object)))
	}
}

// PoolFlaws is empty once each claim has an address of its own, and the project no other but those that the pool retains.
func (w *World) PoolFlaws() (flaws []string) {
	pool, claims := &infrav1alpha1.OpenStackFloatingIPPool{}, &ipamv1.IPAddressClaimList{}
	if w.Kube.Get(KeyOf(PoolName), pool) != nil {
		return nil
	}
	if !conditions.IsTrue(pool, api.ResourcesReadyCondition) {
		return []string{"the pool says " + conditions.GetMessage(pool, api.ResourcesReadyCondition)}
	}
	w.Kube.List(claims)
	free := w.Infrastructure()
	if pool.Spec.ReclaimPolicy == infrav1alpha1.ReclaimRetain {
		free = slices.DeleteFunc(free, func(r tenant.Resource) bool { return slices.Contains(pool.Status.AvailableIPs, r.Name) })
	}
	for _, claim := range claims.Items {
		address := &ipamv1.IPAddress{}
		_ = w.Kube.Get(KeyOf(claim.Status.AddressRef.Name), address) // Without one, no floating IP matches.
		if i := slices.IndexFunc(free, func(r tenant.Resource) bool { return r.Name == address.Spec.Address }); i >= 0 {
			free = slices.Delete(free, i, i+1)
		} else {
			flaws = append(flaws, "claim "+claim.Name+" has no address of its own")
		}
	}
	for _, r := range free {
		flaws = append(flaws, fmt.Sprint(r, " is spare"))
	}
	return flaws
}

const ClaimName = "claim"

func ThePool() *infrav1alpha1.OpenStackFloatingIPPool {
	return &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: Named(PoolName)}
}

func (w *World) CreateClaim(name string) {
	w.Must(w.Kube.Create(&ipamv1.IPAddressClaim{
		TypeMeta: metav1.TypeMeta{Kind: "IPAddressClaim"}, ObjectMeta: Named(name),
		Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{Kind: "OpenStackFloatingIPPool", Name: PoolName}},
	}))
}
