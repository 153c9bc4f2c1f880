package soak

import (
	"fmt"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
)

// This file has what people do to a cluster and its resources, and what they then look for.

var balancedCluster = managedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.Bastion = nil })

// serving creates the cluster, and waits until it and its bastion have no complaint.
func (b blueprint) serving(w *world) {
	b.create(w)
	w.await(time.Minute, w.clusterIsWell)
}

func (w *world) clusterIsWell() []string {
	infra := w.infra()
	if !conditions.IsTrue(infra, api.ResourcesReadyCondition) || !conditions.IsTrue(infra, api.CloudReachableCondition) || !conditions.IsTrue(infra, api.ReadyCondition) {
		return []string{fmt.Sprintf("the cluster has %+v", infra.Status.Conditions)}
	}
	if infra.Spec.Bastion.IsEnabled() && ptr.Deref(infra.Status.Bastion, infrav1.BastionStatus{}).FloatingIP == "" {
		return []string{"the bastion has no address"}
	}
	return nil
}

func (w *world) editCluster(edit func(*infrav1.OpenStackClusterSpec)) {
	infra := w.infra()
	w.must(w.kube.Edit(infra, func() { edit(&infra.Spec) }))
}

func (w *world) deleteCluster() {
	blueprint{}.delete(w)
	w.awaitRemoval(&infrav1.OpenStackCluster{ObjectMeta: named(clusterName)})
}

func (w *world) awaitRemoval(object conditions.Getter) {
	w.await(sweepLimit, func() []string {
		if w.kube.Get(client.ObjectKeyFromObject(object), object) != nil {
			return nil
		}
		return []string{fmt.Sprintf("%T is left, and has %+v", object, object.GetConditions())}
	})
}

// removeByForce takes an object away, and gives no controller the time to clean up.
func (w *world) removeByForce(object client.Object) {
	w.must(w.kube.Edit(object, func() { object.SetFinalizers(nil) }))
	w.must(client.IgnoreNotFound(w.kube.Delete(object)))
}

// address is zero for a floating IP that the project does not have.
func (w *world) address(address string) simulator.FloatingIP {
	all := w.knobs.Snapshot().FloatingIPs
	if i := slices.IndexFunc(all, func(ip simulator.FloatingIP) bool { return ip.Address == address }); i >= 0 {
		return all[i]
	}
	return simulator.FloatingIP{}
}

// attach detaches the address if the port is "".
func (w *world) attach(address, port string) {
	w.must(floatingips.Update(w.ctx, w.project.Network, w.address(address).ID, floatingips.UpdateOpts{PortID: &port}).Err)
}

func (w *world) expectLeftWithWarning(address string) {
	if w.address(address).ID == "" {
		w.problemf("floating IP %s was released", address)
	}
	if len(w.warnings(api.LeftBehindEvent, address)) == 0 {
		w.problemf("no Warning names floating IP %s", address)
	}
}

// watchReady returns a check that Ready has been True ever since.
func (w *world) watchReady() (check func()) {
	since := len(w.recorder.History().Clusters)
	return func() {
		for _, v := range w.recorder.History().Clusters[since:] {
			if !conditions.IsTrue(v.Object, api.ReadyCondition) || v.Object.Status.FailureReason != nil {
				w.problemf("Ready was %+v", conditions.Get(v.Object, api.ReadyCondition))
			}
		}
	}
}

// watchCloud returns a check that the manager has asked for no change in the cloud since.
func (w *world) watchCloud() (check func()) {
	since := time.Now()
	return func() {
		if writes := w.injector.Requests().Since(since).Writes(); len(writes) > 0 {
			w.problemf("the manager changed the cloud:\n%s", writes)
		}
	}
}
