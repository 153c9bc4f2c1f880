package world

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

var BalancedCluster = ManagedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.Bastion = nil })

// Serving creates the cluster, and waits until it and its bastion have no complaint.
func (b Blueprint) Serving(w *World) {
	b.Create(w)
	w.Await(time.Minute, w.ClusterIsWell)
}

func (w *World) ClusterIsWell() []string {
	infra := w.Infra()
	if !conditions.IsTrue(infra, api.ResourcesReadyCondition) || !conditions.IsTrue(infra, api.CloudReachableCondition) || !conditions.IsTrue(infra, api.ReadyCondition) {
		return []string{fmt.Sprintf("the cluster has %+v", infra.Status.Conditions)}
	}
	if infra.Spec.Bastion.IsEnabled() && ptr.Deref(infra.Status.Bastion, infrav1.BastionStatus{}).FloatingIP == "" {
		return []string{"the bastion has no address"}
	}
	return nil
}

func (w *World) EditCluster(edit func(*infrav1.OpenStackClusterSpec)) {
	infra := w.Infra()
	w.Must(w.Kube.Edit(infra, func() { edit(&infra.Spec) }))
}

func (w *World) DeleteCluster() {
	Blueprint{}.Delete(w)
	w.AwaitRemoval(&infrav1.OpenStackCluster{ObjectMeta: Named(ClusterName)})
}

func (w *World) AwaitRemoval(object conditions.Getter) {
	w.Await(SweepLimit, func() []string {
		if w.Kube.Get(client.ObjectKeyFromObject(object), object) != nil {
			return nil
		}
		return []string{fmt.Sprintf("%T is left, and has %+v", object, object.GetConditions())}
	})
}

// RemoveByForce takes an object away, and gives no controller the time to clean up.
func (w *World) RemoveByForce(object client.Object) {
	w.Must(w.Kube.Edit(object, func() { object.SetFinalizers(nil) }))
	w.Must(client.IgnoreNotFound(w.Kube.Delete(object)))
}

// Address is zero for a floating IP that the project does not have.
func (w *World) Address(address string) simulator.FloatingIP {
	all := w.Knobs.Snapshot().FloatingIPs
	if i := slices.IndexFunc(all, func(ip simulator.FloatingIP) bool { return ip.Address == address }); i >= 0 {
		return all[i]
	}
	return simulator.FloatingIP{}
}

// Attach detaches the address if the port is "".
func (w *World) Attach(address, port string) {
	w.Must(floatingips.Update(w.Ctx, w.Project.Network, w.Address(address).ID, floatingips.UpdateOpts{PortID: &port}).Err)
}

func (w *World) ExpectLeftWithWarning(address string) {
	if w.Address(address).ID == "" {
		w.Problemf("floating IP %s was released", address)
	}
	if len(w.Warnings(api.LeftBehindEvent, address)) == 0 {
		w.Problemf("no Warning names floating IP %s", address)
	}
}

// WatchReady returns a check that Ready has been True ever since.
func (w *World) WatchReady() (check func()) {
	since := len(w.Recorder.History().Clusters)
	return func() {
		for _, v := range w.Recorder.History().Clusters[since:] {
			if !conditions.IsTrue(v.Object, api.ReadyCondition) || v.Object.Status.FailureReason != nil {
				w.Problemf("Ready was %+v", conditions.Get(v.Object, api.ReadyCondition))
			}
		}
	}
}

// WatchCloud returns a check that the manager has asked for no change in the cloud since.
func (w *World) WatchCloud() (check func()) {
	since := time.Now()
	return func() {
		if writes := w.Injector.Requests().Since(since).Writes(); len(writes) > 0 {
			w.Problemf("the manager changed the cloud:\n%s", writes)
		}
	}
}
