package cluster_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

func TestAddressThatSomebodyKeptOutlivesTheCluster(t *testing.T) {
	apiAddress := func(w *world.World) string { return w.Infra().Spec.ControlPlaneEndpoint.Host }
	bastionAddress := func(w *world.World) string { return w.Infra().Status.Bastion.FloatingIP }
	for name, keep := range map[string]func(w *world.World, address string){
		"detached": func(w *world.World, address string) { w.Attach(address, "") },
		"moved": func(w *world.World, address string) {
			port, err := w.Project.CreatePort(w.Ctx, "elsewhere")
			w.Must(err)
			w.Attach(address, port)
		},
		"described anew": func(w *world.World, address string) {
			ip := w.Address(address)
			w.Must(floatingips.Update(w.Ctx, w.Project.Network, ip.ID, floatingips.UpdateOpts{Description: ptr.To("Keep! " + ip.Description)}).Err)
		},
		"named by another cluster": func(w *world.World, address string) {
			w.Must(w.Kube.Create(&infrav1.OpenStackCluster{ObjectMeta: world.Named("next"), Spec: infrav1.OpenStackClusterSpec{APIServerFloatingIP: &address}}))
		},
	} {
		for of, address := range map[string]func(*world.World) string{"API": apiAddress, "bastion": bastionAddress} {
			t.Run(of+" "+name, func(t *testing.T) {
				world.PlayCluster(t, func(w *world.World) {
					world.ManagedCluster.Ready(w)
					// A reconcile that is still under way would take the address back, as stock's does.
					time.Sleep(5 * time.Second)
					kept := address(w)
					keep(w, kept)

					w.DeleteCluster()

					w.ExpectLeftWithWarning(kept)
					w.ExpectAtMost("floating IPs", len(w.Knobs.Snapshot().FloatingIPs), 1)
				})
			})
		}
	}
}

func TestBastionDoesNotTakeBackAnAddressThatServesElsewhere(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ManagedCluster.Ready(w)
		moved := w.Infra().Status.Bastion.FloatingIP
		port, err := w.Project.CreatePort(w.Ctx, "elsewhere")
		w.Must(err)
		w.Attach(moved, port)

		touchCluster(w)

		w.Within(30*time.Second, w.ClusterIsWell)
		if w.Address(moved).PortID != port || w.Infra().Status.Bastion.FloatingIP == moved {
			w.Problemf("the bastion has %s again", moved)
		}
	})
}

func TestAddressThatNeverServedGoesWithTheCluster(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Injector.Add(faults.Rule{Method: http.MethodPut, Path: "/floatingips/", Do: faults.GatewayError(http.StatusServiceUnavailable)})
		world.BalancedCluster.Create(w)
		time.Sleep(10 * time.Minute)
		if made := len(w.Knobs.Snapshot().FloatingIPs); made != 1 {
			w.Problemf("%d floating IPs were made", made)
		}

		world.BalancedCluster.End(w)
	})
}

func TestClusterGoesOnACloudWithoutRouters(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Knobs.Configure(func(s *simulator.Settings) { s.MissingExtensions = []string{"router"} })
		world.ExistingNetwork.With(func(s *infrav1.OpenStackClusterSpec) {
			s.DisableExternalNetwork, s.DisableAPIServerFloatingIP, s.APIServerFixedIP = ptr.To(true), ptr.To(true), ptr.To("10.0.0.9")
			s.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{}
		}).Serving(w)

		world.ExistingNetwork.Delete(w)

		w.Within(5*time.Second, func() []string { return w.DiffersFrom(map[tenant.Kind]int{}) })
		if w.Infra() != nil || len(w.Warnings(api.LeftBehindEvent, "")) > 0 {
			w.Problemf("the cluster is not gone without a Warning")
		}
	})
}

func TestClusterDeletionOutlastsStocksByTheGraceAtMost(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ExistingNetwork.Ready(w)
		w.Injector.Add(faults.Rule{Path: "/floatingips", Do: faults.GatewayError(http.StatusServiceUnavailable)})

		world.ExistingNetwork.Delete(w)

		time.Sleep(2*time.Minute + 5*time.Second)
		if left := strings.Join(w.Warnings(api.LeftBehindEvent, ""), ""); w.Infra() != nil || !strings.Contains(left, "floating IP") {
			w.Problemf("the cluster is not gone with a Warning about its floating IP: %q", left)
		}
	})
}

func TestKeptAddressIsNotTakenBackWhileTheMachinesGo(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.Serving(w)
		kept := w.Infra().Spec.ControlPlaneEndpoint.Host
		w.Attach(kept, "")
		w.Must(w.Kube.Delete(&clusterv1.Cluster{ObjectMeta: world.Named(world.ClusterName)}))
		w.Restart(time.Second)
		time.Sleep(time.Minute)

		w.DeleteCluster()

		w.ExpectLeftWithWarning(kept)
	})
}

func TestAPIAddressIsReleasedWhileTheNetworkIsHeld(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.APIServerLoadBalancer = nil }).Serving(w)
		portOnClusterNetwork(w, "database", "")

		world.BalancedCluster.Delete(w)

		w.Within(time.Minute, clusterSays(w, api.DeletionBlockedReason, "has a port on the network"))
		w.ExpectAtMost("floating IPs", len(w.Knobs.Snapshot().FloatingIPs), 0)
	})
}
