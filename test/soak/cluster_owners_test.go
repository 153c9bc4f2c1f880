package soak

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
)

// applyAnew puts a new OpenStackCluster in the place of the present one, whose resources stay.
func (w *world) applyAnew(edit func(*infrav1.OpenStackClusterSpec)) {
	old := w.infra()
	fresh := &infrav1.OpenStackCluster{ObjectMeta: named(clusterName), Spec: old.Spec}
	fresh.OwnerReferences = old.OwnerReferences
	edit(&fresh.Spec)
	w.removeByForce(old)
	w.must(w.kube.Create(fresh))
}

func TestNamesakeOfAnotherManagementClusterIsAConflict(t *testing.T) {
	for name, underStock := range map[string]bool{"the first runs Candor": false, "the first runs stock": true} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				balancedCluster.serving(w)
				if w.restart(10 * time.Second); underStock {
					w.asIfStockMadeIt()
				}
				changedNothing := w.watchCloud()

				w.applyAnew(func(s *infrav1.OpenStackClusterSpec) {
					s.ControlPlaneEndpoint, s.ManagedSecurityGroups = nil, &infrav1.ManagedSecurityGroups{}
				})

				w.within(time.Minute, w.clusterSays(api.NameConflictReason, "another cluster of this name"))
				w.deleteCluster()
				changedNothing()
			})
		})
	}
}

func TestNamesakeWithAnEndpointOfItsOwnIsAConflict(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		w.restart(10 * time.Second)
		changedNothing := w.watchCloud()

		w.applyAnew(func(s *infrav1.OpenStackClusterSpec) { s.ControlPlaneEndpoint.Host = "203.0.113.250" })

		w.within(time.Minute, w.clusterSays(api.NameConflictReason, "another cluster of this name"))
		w.deleteCluster()
		changedNothing()
	})
}

func TestNamesakeIsKnownByABastionThatItDoesNotWant(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		w.restart(10 * time.Second)
		w.asIfStockMadeIt()
		// The bastion's group is then the only one with a stamp.
		w.editCluster(func(s *infrav1.OpenStackClusterSpec) { managedCluster.edit(w, s) })
		w.await(time.Minute, w.clusterIsWell)
		w.restart(10 * time.Second)

		w.applyAnew(func(s *infrav1.OpenStackClusterSpec) { s.Bastion, s.ControlPlaneEndpoint.Host = nil, "203.0.113.250" })

		w.within(time.Minute, w.clusterSays(api.NameConflictReason, "secgroup-bastion"))
		w.expectAtMost("deleted rules", len(w.injector.Requests().Where("", "DELETE", "/security-group-rules/")), 0)
	})
}

func TestClusterThatIsAppliedAgainIsKnownByItsEndpoint(t *testing.T) {
	for name, private := range map[string]bool{"a floating IP": false, "the load balancer's own address": true} {
		t.Run(name, func(t *testing.T) {
			playCluster(t, func(w *world) {
				balancedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.DisableAPIServerFloatingIP = &private }).serving(w)
				w.restart(10 * time.Second)
				changedNothing := w.watchCloud()

				w.applyAnew(func(*infrav1.OpenStackClusterSpec) {})

				w.await(time.Minute, w.clusterIsWell)
				changedNothing()
				balancedCluster.end(w)
			})
		})
	}
}

func TestLaterNamesakeIsHiddenFromTheCluster(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		namesake, err := networks.Create(w.ctx, w.project.Network, networks.CreateOpts{Name: w.infra().Status.Network.Name}).Extract()
		w.must(err)

		w.touchCluster()

		w.within(10*time.Second, w.clusterIsWell)
		w.deleteCluster()
		if left := w.infrastructure(); len(left) != 1 || left[0].ID != namesake.ID {
			w.problemf("%v is left", left)
		}
	})
}

func TestRenamedResourceIsLeftWithAWarning(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		id := w.infra().Status.WorkerSecurityGroup.ID
		w.must(groups.Update(w.ctx, w.project.Network, id, groups.UpdateOpts{Name: "keep"}).Err)

		w.deleteCluster()

		if len(w.warnings(api.LeftBehindEvent, id)) != 1 {
			w.problemf("the Warnings are %q", w.warnings(api.LeftBehindEvent, ""))
		}
	})
}

func (w *world) portOnClusterNetwork(name, description string) string {
	port, err := ports.Create(w.ctx, w.project.Network, ports.CreateOpts{Name: name, Description: description, NetworkID: w.infra().Status.Network.ID}).Extract()
	w.must(err)
	return port.ID
}

func TestPortOfAnotherOwnerBlocksTheDeletion(t *testing.T) {
	for holder, makePort := range map[string]func(*world) string{
		"server main2-worker": func(w *world) string {
			port := w.portOnClusterNetwork("main2-worker-0", "")
			flavor, err := w.project.FlavorID(w.ctx, *shape{}.spec().Flavor)
			w.must(err)
			image, err := w.project.UploadImage(w.ctx, "other")
			w.must(err)
			w.must(servers.Create(w.ctx, w.project.Compute, servers.CreateOpts{
				Name: "main2-worker", FlavorRef: flavor, ImageRef: image, Networks: []servers.Network{{Port: port}},
			}, nil).Err)
			time.Sleep(w.cloud.BuildTime)
			return port
		},
		"the owner of port main-2-worker-0": func(w *world) string {
			return w.portOnClusterNetwork("main-2-worker-0", names.GetDescription(namespace+"-main-2"))
		},
	} {
		t.Run(holder, func(t *testing.T) {
			playCluster(t, func(w *world) {
				balancedCluster.serving(w)
				port, router := makePort(w), w.infra().Status.Router.ID

				balancedCluster.delete(w)

				w.await(time.Minute, func() []string {
					if w.infra() == nil {
						return []string{"the cluster is gone"}
					}
					return w.clusterSays(api.DeletionBlockedReason, holder+" has a port on the network")()
				})
				for what, stays := range map[string]func(simulator.Port) bool{
					"port":   func(p simulator.Port) bool { return p.ID == port },
					"router": func(p simulator.Port) bool { return p.DeviceID == router && p.NetworkID == w.infra().Status.Network.ID },
				} {
					if !slices.ContainsFunc(w.knobs.Snapshot().Ports, stays) {
						w.problemf("the other owner has lost its %s", what)
					}
				}
			})
		})
	}
}

func TestStrayPortsOfItsOwnGoWithTheCluster(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		w.portOnClusterNetwork("main-worker-0", names.GetDescription(namespace+"-"+clusterName))
		w.portOnClusterNetwork(fmt.Sprintf("%s-%s-bastion-0", namespace, clusterName), "")

		balancedCluster.end(w)
	})
}
