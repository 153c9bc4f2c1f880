package soak

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
)

func (w *world) editInfra(edit func(*infrav1.OpenStackCluster)) {
	infra := &infrav1.OpenStackCluster{ObjectMeta: named(clusterName)}
	w.must(w.kube.Edit(infra, func() { edit(infra) }))
}

func (w *world) detachAddress(id string) {
	w.must(floatingips.Update(w.ctx, w.project.Network, id, floatingips.UpdateOpts{PortID: ptr.To("")}).Err)
}

func TestControlPlaneLeavesANamesakeLoadBalancerAlone(t *testing.T) {
	t.Parallel()
	for name, losesStatus := range map[string]bool{"with the ID in status": false, "deleted without it": true} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
				// The older of the two is another management cluster's, and has a control plane of our machine's name.
				pages, err := pools.List(w.project.LoadBalancer, nil).AllPages(w.ctx)
				w.must(err)
				theirs, err := pools.ExtractPools(pages)
				w.must(err)
				w.must(pools.CreateMember(w.ctx, w.project.LoadBalancer, theirs[0].ID, pools.CreateMemberOpts{Name: theirs[0].Name + "-a", Address: "192.0.2.7", ProtocolPort: apiPort}).Err)
				ours := w.createLoadBalancer()
				w.editInfra(func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer.ID = ours.ID })

				w.createMachine("a", shape{controlPlane: true})
				w.within(time.Minute, w.expect("a", isReady))
				if members := w.knobs.Snapshot().Members; len(members) != 2 {
					w.problemf("the two load balancers have the members %v", members)
				}
				if losesStatus {
					w.editInfra(func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer = nil })
				}
				w.deleteMachine("a")
				w.within(time.Minute, w.expect("a", never))

				w.expectAtMost("writes to their pool", len(w.injector.Requests().Writes().Where(faults.LoadBalancer, "", theirs[0].ID)), 0)
				w.expectAtMost("members that are left", len(w.knobs.Snapshot().Members), 1)
			})
		})
	}
}

func TestControlPlaneTakesNoOtherClustersAddress(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{floatingIP, briskCloud}, func(w *world) {
		other := &infrav1.OpenStackCluster{ObjectMeta: named("other"), Spec: w.infra().Spec}
		other.Labels[clusterv1.ClusterNameLabel] = other.Name
		w.must(w.kube.Create(other))
		w.must(floatingips.Update(w.ctx, w.project.Network, w.apiAddress, floatingips.UpdateOpts{Description: ptr.To(names.GetDescription(namespace + "-other"))}).Err)

		w.createMachine("a", shape{controlPlane: true})

		w.within(time.Minute, w.expect("a", saysThat(api.FloatingIPErrorReason, "another cluster")))
		w.expectAtMost("changes of the address", len(w.injector.Requests().Where(faults.Network, http.MethodPut, w.apiAddress)), 0)
		w.must(w.kube.Delete(other))
		w.converge(time.Minute)
	})
}

func TestControlPlaneNotesAnAddressThatWasTakenOff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*world)
		kept   bool
	}{
		"nothing": {func(*world) {}, false},
		"its server is deleted": {func(w *world) {
			w.actOnServer(w.machine("a"), w.knobs.Snapshot().Servers[0], "delete")
			time.Sleep(time.Minute)
		}, false},
		"detached": {func(w *world) { w.detachAddress(w.apiAddress) }, true},
		"detached before Nova has shown it": {func(w *world) {
			w.restart(downtime)
			w.injector.Add(faults.Rule{Service: faults.Compute, Do: faults.EditBody(func(body []byte) []byte {
				return bytes.ReplaceAll(body, []byte(`"floating"`), []byte(`"unlisted"`))
			})})
			time.Sleep(time.Minute)
			w.detachAddress(w.apiAddress)
		}, true},
		"detached, and taken back": {func(w *world) {
			w.detachAddress(w.apiAddress)
			time.Sleep(time.Minute)
			w.converge(time.Minute)
		}, true},
		"detached, and the Cluster is slow to delete its machines": {func(w *world) {
			w.detachAddress(w.apiAddress)
			w.must(w.kube.Delete(&clusterv1.Cluster{ObjectMeta: named(clusterName)}))
			w.restart(downtime)
			time.Sleep(time.Hour)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{floatingIP, briskCloud}, func(w *world) {
				expectKept := func(want bool) {
					if _, kept := w.infra().Annotations[api.KeptAddressAnnotation]; kept != want {
						w.problemf("the address counts as kept: %t", kept)
					}
				}
				w.createMachine("a", shape{controlPlane: true})
				w.converge(time.Minute)
				c.change(w)

				w.deleteMachine("a")

				w.within(time.Minute, w.expect("a", never))
				expectKept(c.kept)
				if name == "detached" {
					w.createMachine("b", shape{controlPlane: true})
					w.converge(time.Minute)
					expectKept(false)
				}
			})
		})
	}
}

func TestNewMachineTakesNoOtherMachinesAddress(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachine("a", shape{pooled: true})
		w.converge(time.Minute)
		held := w.knobs.Snapshot().FloatingIPs[0]
		w.must(w.kube.Create(&ipamv1.IPAddress{ObjectMeta: named(names.GetFloatingAddressClaimName("b")), Spec: ipamv1.IPAddressSpec{Address: held.Address}}))

		w.createMachine("b", shape{pooled: true})

		w.within(time.Minute, w.expect("b", saysThat(api.FloatingIPErrorReason, "another machine")))
		if now := w.knobs.Snapshot().FloatingIPs[0]; now.PortID != held.PortID {
			w.problemf("the address has moved to port %s", now.PortID)
		}
	})
}

func TestClaimIsNotReleasedDuringAMove(t *testing.T) {
	t.Parallel()
	claim := names.GetFloatingAddressClaimName("a")
	for name, moving := range map[string]client.Object{
		"the claim":   &ipamv1.IPAddressClaim{ObjectMeta: named(claim)},
		"its address": &ipamv1.IPAddress{ObjectMeta: named(claim)},
	} {
		t.Run(name, func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				w.createMachine("a", shape{pooled: true})
				w.converge(time.Minute)
				w.must(w.kube.Edit(moving, func() { moving.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) }))

				w.deleteMachine("a")

				w.within(time.Minute, w.expect("a", never))
				if left := (&ipamv1.IPAddressClaim{}); w.kube.Get(keyOf(claim), left) != nil || left.DeletionTimestamp != nil {
					w.problemf("the claim was deleted")
				}
			})
		})
	}
}

func TestMachineRestoredAheadOfItsClusterClaimsNoAddress(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachine("a", shape{pooled: true})
		w.converge(time.Minute)
		w.restart(downtime)
		for _, missing := range []client.Object{&clusterv1.Cluster{ObjectMeta: named(clusterName)}, &ipamv1.IPAddressClaim{ObjectMeta: named(names.GetFloatingAddressClaimName("a"))}} {
			w.must(w.kube.Edit(missing, func() { missing.SetFinalizers(nil) }))
			w.must(w.kube.Delete(missing))
		}
		w.dropServerStatus("a")
		w.dropMachineStatus("a")

		time.Sleep(time.Minute)

		var claims ipamv1.IPAddressClaimList
		w.kube.List(&claims)
		w.expectAtMost("claims", len(claims.Items), 0)
	})
}

func TestExternallyManagedClustersAddressGoesWithItsControlPlane(t *testing.T) {
	for name, clusterGoes := range map[string]bool{"the cluster goes": true, "only the machine goes": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustPlay(t, setup{floatingIP, briskCloud}, func(w *world) {
				infra := w.infra()
				w.must(w.kube.Edit(infra, func() { infra.Annotations = map[string]string{clusterv1.ManagedByAnnotation: "terraform"} }))
				w.createMachine("plane", shape{controlPlane: true})
				w.converge(time.Minute)
				if clusterGoes {
					w.must(w.kube.Delete(&clusterv1.Cluster{ObjectMeta: named(clusterName)}))
					time.Sleep(time.Second)
				}

				w.deleteMachine("plane")

				w.within(time.Minute, w.expect("plane", never))
				if released := len(w.knobs.Snapshot().FloatingIPs) == 0; released != clusterGoes {
					w.problemf("the address is released: %t", released)
				}
			})
		})
	}
}
