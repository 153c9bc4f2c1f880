package lives

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var moves = []episode{
	{(*author).canMove, (*author).move},
	{func(a *author) bool { return a.canMove() && a.hasPoolMachine() }, func(a *author) {
		a.move()
		a.deleteMachine(slices.IndexFunc(a.machines, usesPool))
	}},
}

// canMove leaves out a claim that no machine owns, which would stay behind. Nor does clusterctl move a machine without a Node.
func (a *author) canMove() bool {
	return !a.moved && len(a.claims) == 0 && !slices.Contains(a.lasting, buildFailed)
}

func (a *author) move() {
	a.moved = true
	pool := a.pool
	a.then("move the cluster with clusterctl", func(r *run) {
		r.source, r.home = r.home, r.newPlane()
		// The pool's CRD has no label for clusterctl.
		if pool != nil {
			r.home.createPool(pool)
			time.Sleep(time.Minute)
		}
		r.move(r.source, r.home)
	})
	if pool != nil {
		// Upstream finds the spare addresses of the source's pool by their tag, and both pools would hand them out.
		a.spareAddresses += 2 * a.spareAddresses
	}
}

// move does what clusterctl does to the objects.
func (r *run) move(from, to *plane) {
	// Stock's pool loses addresses if it sees a move half done. It is judged at its best, so it sees none.
	pause := 200 * time.Millisecond
	if r.underStock {
		pause = 0
	}
	from.setPaused(true)
	time.Sleep(time.Second)

	objects := from.ownersFirst()
	uids := map[types.UID]types.UID{}
	for _, original := range objects {
		moved := original.DeepCopyObject().(client.Object)
		owners := moved.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].UID]
		}
		if secret, isSecret := moved.(*corev1.Secret); isSecret {
			r.must(client.IgnoreNotFound(to.kube.Delete(secret)))
		}
		r.must(to.kube.Create(moved))
		uids[original.GetUID()] = moved.GetUID()
		time.Sleep(pause)
	}
	for _, object := range slices.Backward(objects) {
		// The pool that stays behind needs its credentials.
		if _, isSecret := object.(*corev1.Secret); isSecret {
			continue
		}
		// clusterctl's patch replaces all annotations.
		r.must(from.kube.Edit(object, func() { object.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) }))
		time.Sleep(pause)
		r.must(from.kube.Delete(object))
		time.Sleep(pause)
		r.must(client.IgnoreNotFound(from.kube.Edit(object, func() { object.SetFinalizers(nil) })))
	}
	to.setPaused(false)
}

// ownersFirst lists the objects of the story's cluster.
func (p *plane) ownersFirst() (objects []client.Object) {
	for _, list := range []client.ObjectList{
		&corev1.SecretList{}, &clusterv1.ClusterList{}, &infrav1.OpenStackClusterList{}, &clusterv1.MachineList{}, &infrav1.OpenStackMachineList{},
		&infrav1alpha1.OpenStackServerList{}, &ipamv1.IPAddressClaimList{}, &ipamv1.IPAddressList{},
	} {
		p.kube.List(list)
		p.must(meta.EachListItem(list, func(item runtime.Object) error {
			if object := item.(client.Object); object.GetLabels()[clusterv1.ClusterNameLabel] != neighbourName {
				objects = append(objects, object)
			}
			return nil
		}))
	}
	return objects
}
