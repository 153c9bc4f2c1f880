package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

// applyAnew puts a new OpenStackCluster in the place of the present one, whose resources stay.
func applyAnew(w *world.World, edit func(*infrav1.OpenStackClusterSpec)) {
	old := w.Infra()
	fresh := &infrav1.OpenStackCluster{ObjectMeta: world.Named(world.ClusterName), Spec: old.Spec}
	fresh.OwnerReferences = old.OwnerReferences
	edit(&fresh.Spec)
	w.RemoveByForce(old)
	w.Must(w.Kube.Create(fresh))
}

func TestNamesakeOfAnotherManagementClusterIsAConflict(t *testing.T) {
	for name, underStock := range map[string]bool{"the first runs Candor": false, "the first runs stock": true} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.BalancedCluster.Serving(w)
				if w.Restart(10 * time.Second); underStock {
					asIfStockMadeIt(w)
				}
				changedNothing := w.WatchCloud()

				applyAnew(w, func(s *infrav1.OpenStackClusterSpec) {
					s.ControlPlaneEndpoint, s.ManagedSecurityGroups = nil, &infrav1.ManagedSecurityGroups{}
				})

				w.Within(time.Minute, clusterSays(w, api.NameConflictReason, "another cluster of this name"))
				w.DeleteCluster()
				changedNothing()
			})
		})
	}
}

func TestNamesakeWithAnEndpointOfItsOwnIsAConflict(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Restart(10 * time.Second)
		changedNothing := w.WatchCloud()

		applyAnew(w, func(s *infrav1.OpenStackClusterSpec) { s.ControlPlaneEndpoint.Host = "203.0.113.250" })

		w.Within(time.Minute, clusterSays(w, api.NameConflictReason, "another cluster of this name"))
		w.DeleteCluster()
		changedNothing()
	})
}

func TestNamesakeIsKnownByABastionThatItDoesNotWant(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		w.Restart(10 * time.Second)
		asIfStockMadeIt(w)
		// The bastion's group is then the only one with a stamp.
		w.EditCluster(func(s *infrav1.OpenStackClusterSpec) { world.ManagedCluster.Edit(w, s) })
		w.Await(time.Minute, w.ClusterIsWell)
		w.Restart(10 * time.Second)

		applyAnew(w, func(s *infrav1.OpenStackClusterSpec) { s.Bastion, s.ControlPlaneEndpoint.Host = nil, "203.0.113.250" })

		w.Within(time.Minute, clusterSays(w, api.NameConflictReason, "secgroup-bastion"))
		w.ExpectAtMost("deleted rules", len(w.Injector.Requests().Where("", "DELETE", "/security-group-rules/")), 0)
	})
}

func TestClusterThatIsAppliedAgainIsKnownByItsEndpoint(t *testing.T) {
	for name, private := range map[string]bool{"a floating IP": false, "the load balancer's own address": true} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.DisableAPIServerFloatingIP = &private }).Serving(w)
				w.Restart(10 * time.Second)
				changedNothing := w.WatchCloud()

				applyAnew(w, func(*infrav1.OpenStackClusterSpec) {})

				w.Await(time.Minute, w.ClusterIsWell)
				changedNothing()
				world.BalancedCluster.End(w)
			})
		})
	}
}

func TestLaterNamesakeIsHiddenFromTheCluster(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		namesake, err := networks.Create(w.Ctx, w.Project.Network, networks.CreateOpts{Name: w.Infra().Status.Network.Name}).Extract()
		w.Must(err)

		touchCluster(w)

		w.Within(10*time.Second, w.ClusterIsWell)
		w.DeleteCluster()
		if left := w.Infrastructure(); len(left) != 1 || left[0].ID != namesake.ID {
			w.Problemf("%v is left", left)
		}
	})
}

func TestRenamedResourceIsLeftWithAWarning(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		id := w.Infra().Status.WorkerSecurityGroup.ID
		w.Must(groups.Update(w.Ctx, w.Project.Network, id, groups.UpdateOpts{Name: "keep"}).Err)

		w.DeleteCluster()

		if len(w.Warnings(api.LeftBehindEvent, id)) != 1 {
			w.Problemf("the Warnings are %q", w.Warnings(api.LeftBehindEvent, ""))
		}
	})
}

func portOnClusterNetwork(w *world.World, name, description string) string {
	port, err := ports.Create(w.Ctx, w.Project.Network, ports.CreateOpts{Name: name, Description: description, NetworkID: w.Infra().Status.Network.ID}).Extract()
	w.Must(err)
	return port.ID
}

func TestPortOfAnotherOwnerBlocksTheDeletion(t *testing.T) {
	for holder, makePort := range map[string]func(*world.World) string{
		"server main2-worker": func(w *world.World) string {
			port := portOnClusterNetwork(w, "main2-worker-0", "")
			flavor, err := w.Project.FlavorID(w.Ctx, *world.Shape{}.Spec().Flavor)
			w.Must(err)
			image, err := w.Project.UploadImage(w.Ctx, "other")
			w.Must(err)
			w.Must(servers.Create(w.Ctx, w.Project.Compute, servers.CreateOpts{
				Name: "main2-worker", FlavorRef: flavor, ImageRef: image, Networks: []servers.Network{{Port: port}},
			}, nil).Err)
			time.Sleep(w.Cloud.BuildTime)
			return port
		},
		"the owner of port main-2-worker-0": func(w *world.World) string {
			return portOnClusterNetwork(w, "main-2-worker-0", names.GetDescription(world.Namespace+"-main-2"))
		},
	} {
		t.Run(holder, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				world.BalancedCluster.Serving(w)
				port, router := makePort(w), w.Infra().Status.Router.ID

				world.BalancedCluster.Delete(w)

				w.Await(time.Minute, func() []string {
					if w.Infra() == nil {
						return []string{"the cluster is gone"}
					}
					return clusterSays(w, api.DeletionBlockedReason, holder+" has a port on the network")()
				})
				for what, stays := range map[string]func(simulator.Port) bool{
					"port":   func(p simulator.Port) bool { return p.ID == port },
					"router": func(p simulator.Port) bool { return p.DeviceID == router && p.NetworkID == w.Infra().Status.Network.ID },
				} {
					if !slices.ContainsFunc(w.Knobs.Snapshot().Ports, stays) {
						w.Problemf("the other owner has lost its %s", what)
					}
				}
			})
		})
	}
}

func TestStrayPortsOfItsOwnGoWithTheCluster(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		portOnClusterNetwork(w, "main-worker-0", names.GetDescription(world.Namespace+"-"+world.ClusterName))
		portOnClusterNetwork(w, fmt.Sprintf("%s-%s-bastion-0", world.Namespace, world.ClusterName), "")

		world.BalancedCluster.End(w)
	})
}
