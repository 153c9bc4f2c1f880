package machine_test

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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/world"
)

func editInfra(w *world.World, edit func(*infrav1.OpenStackCluster)) {
	infra := &infrav1.OpenStackCluster{ObjectMeta: world.Named(world.ClusterName)}
	w.Must(w.Kube.Edit(infra, func() { edit(infra) }))
}

func detachAddress(w *world.World, id string) {
	w.Must(floatingips.Update(w.Ctx, w.Project.Network, id, floatingips.UpdateOpts{PortID: ptr.To("")}).Err)
}

func TestControlPlaneLeavesANamesakeLoadBalancerAlone(t *testing.T) {
	t.Parallel()
	for name, losesStatus := range map[string]bool{"with the ID in status": false, "deleted without it": true} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.LoadBalancer, Cloud: world.BriskCloud}, func(w *world.World) {
				// The older of the two is another management cluster's, and has a control plane of our machine's name.
				pages, err := pools.List(w.Project.LoadBalancer, nil).AllPages(w.Ctx)
				w.Must(err)
				theirs, err := pools.ExtractPools(pages)
				w.Must(err)
				w.Must(pools.CreateMember(w.Ctx, w.Project.LoadBalancer, theirs[0].ID, pools.CreateMemberOpts{Name: theirs[0].Name + "-a", Address: "192.0.2.7", ProtocolPort: world.ApiPort}).Err)
				ours := w.CreateLoadBalancer()
				editInfra(w, func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer.ID = ours.ID })

				w.CreateMachine("a", world.Shape{ControlPlane: true})
				w.Within(time.Minute, w.Expect("a", world.IsReady))
				if members := w.Knobs.Snapshot().Members; len(members) != 2 {
					w.Problemf("the two load balancers have the members %v", members)
				}
				if losesStatus {
					editInfra(w, func(c *infrav1.OpenStackCluster) { c.Status.APIServerLoadBalancer = nil })
				}
				w.DeleteMachine("a")
				w.Within(time.Minute, w.Expect("a", world.Never))

				w.ExpectAtMost("writes to their pool", len(w.Injector.Requests().Writes().Where(faults.LoadBalancer, "", theirs[0].ID)), 0)
				w.ExpectAtMost("members that are left", len(w.Knobs.Snapshot().Members), 1)
			})
		})
	}
}

func TestControlPlaneTakesNoOtherClustersAddress(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.FloatingIP, Cloud: world.BriskCloud}, func(w *world.World) {
		other := &infrav1.OpenStackCluster{ObjectMeta: world.Named("other"), Spec: w.Infra().Spec}
		other.Labels[clusterv1.ClusterNameLabel] = other.Name
		w.Must(w.Kube.Create(other))
		w.Must(floatingips.Update(w.Ctx, w.Project.Network, w.APIAddress, floatingips.UpdateOpts{Description: ptr.To(names.GetDescription(world.Namespace + "-other"))}).Err)

		w.CreateMachine("a", world.Shape{ControlPlane: true})

		w.Within(time.Minute, w.Expect("a", world.SaysThat(api.FloatingIPErrorReason, "another cluster")))
		w.ExpectAtMost("changes of the address", len(w.Injector.Requests().Where(faults.Network, http.MethodPut, w.APIAddress)), 0)
		w.Must(w.Kube.Delete(other))
		w.Converge(time.Minute)
	})
}

func TestControlPlaneNotesAnAddressThatWasTakenOff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*world.World)
		kept   bool
	}{
		"nothing": {func(*world.World) {}, false},
		"its server is deleted": {func(w *world.World) {
			w.ActOnServer(w.Machine("a"), w.Knobs.Snapshot().Servers[0], "delete")
			time.Sleep(time.Minute)
		}, false},
		"detached": {func(w *world.World) { detachAddress(w, w.APIAddress) }, true},
		"detached before Nova has shown it": {func(w *world.World) {
			w.Restart(world.Downtime)
			w.Injector.Add(faults.Rule{Service: faults.Compute, Do: faults.EditBody(func(body []byte) []byte {
				return bytes.ReplaceAll(body, []byte(`"floating"`), []byte(`"unlisted"`))
			})})
			time.Sleep(time.Minute)
			detachAddress(w, w.APIAddress)
		}, true},
		"detached, and taken back": {func(w *world.World) {
			detachAddress(w, w.APIAddress)
			time.Sleep(time.Minute)
			w.Converge(time.Minute)
		}, true},
		"detached, and the Cluster is slow to delete its machines": {func(w *world.World) {
			detachAddress(w, w.APIAddress)
			w.Must(w.Kube.Delete(&clusterv1.Cluster{ObjectMeta: world.Named(world.ClusterName)}))
			w.Restart(world.Downtime)
			time.Sleep(time.Hour)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.FloatingIP, Cloud: world.BriskCloud}, func(w *world.World) {
				expectKept := func(want bool) {
					if _, kept := w.Infra().Annotations[api.KeptAddressAnnotation]; kept != want {
						w.Problemf("the address counts as kept: %t", kept)
					}
				}
				w.CreateMachine("a", world.Shape{ControlPlane: true})
				w.Converge(time.Minute)
				c.change(w)

				w.DeleteMachine("a")

				w.Within(time.Minute, w.Expect("a", world.Never))
				expectKept(c.kept)
				if name == "detached" {
					w.CreateMachine("b", world.Shape{ControlPlane: true})
					w.Converge(time.Minute)
					expectKept(false)
				}
			})
		})
	}
}

func TestExternallyManagedClustersAddressGoesWithItsControlPlane(t *testing.T) {
	for name, clusterGoes := range map[string]bool{"the cluster goes": true, "only the machine goes": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.MustPlay(t, world.Setup{Ingress: world.FloatingIP, Cloud: world.BriskCloud}, func(w *world.World) {
				infra := w.Infra()
				w.Must(w.Kube.Edit(infra, func() { infra.Annotations = map[string]string{clusterv1.ManagedByAnnotation: "terraform"} }))
				w.CreateMachine("plane", world.Shape{ControlPlane: true})
				w.Converge(time.Minute)
				if clusterGoes {
					w.Must(w.Kube.Delete(&clusterv1.Cluster{ObjectMeta: world.Named(world.ClusterName)}))
					time.Sleep(time.Second)
				}

				w.DeleteMachine("plane")

				w.Within(time.Minute, w.Expect("plane", world.Never))
				if released := len(w.Knobs.Snapshot().FloatingIPs) == 0; released != clusterGoes {
					w.Problemf("the address is released: %t", released)
				}
			})
		})
	}
}

func TestAPIAddressMovesWhenItsPortIsDeleted(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.FloatingIP, Cloud: world.BriskCloud}, func(w *world.World) {
		for _, name := range []string{"a", "b"} {
			w.CreateMachine(name, world.Shape{ControlPlane: true})
			w.Converge(time.Minute)
		}
		w.DeletePort("a")
		w.Converge(time.Minute)
	})
}
