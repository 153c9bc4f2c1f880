package soak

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
)

func TestAddressThatSomebodyKeptOutlivesTheCluster(t *testing.T) {
	apiAddress := func(w *world) string { return w.infra().Spec.ControlPlaneEndpoint.Host }
	bastionAddress := func(w *world) string { return w.infra().Status.Bastion.FloatingIP }
	for name, keep := range map[string]func(w *world, address string){
		"detached": func(w *world, address string) { w.attach(address, "") },
		"moved": func(w *world, address string) {
			port, err := w.project.CreatePort(w.ctx, "elsewhere")
			w.must(err)
			w.attach(address, port)
		},
		"described anew": func(w *world, address string) {
			ip := w.address(address)
			w.must(floatingips.Update(w.ctx, w.project.Network, ip.ID, floatingips.UpdateOpts{Description: ptr.To("Keep! " + ip.Description)}).Err)
		},
		"named by another cluster": func(w *world, address string) {
			w.must(w.kube.Create(&infrav1.OpenStackCluster{ObjectMeta: named("next"), Spec: infrav1.OpenStackClusterSpec{APIServerFloatingIP: &address}}))
		},
	} {
		for of, address := range map[string]func(*world) string{"API": apiAddress, "bastion": bastionAddress} {
			t.Run(of+" "+name, func(t *testing.T) {
				playCluster(t, func(w *world) {
					managedCluster.ready(w)
					// A reconcile that is still under way would take the address back, as stock's does.
					time.Sleep(5 * time.Second)
					kept := address(w)
					keep(w, kept)

					w.deleteCluster()

					w.expectLeftWithWarning(kept)
					w.expectAtMost("floating IPs", len(w.knobs.Snapshot().FloatingIPs), 1)
				})
			})
		}
	}
}

func TestBastionDoesNotTakeBackAnAddressThatServesElsewhere(t *testing.T) {
	playCluster(t, func(w *world) {
		managedCluster.ready(w)
		moved := w.infra().Status.Bastion.FloatingIP
		port, err := w.project.CreatePort(w.ctx, "elsewhere")
		w.must(err)
		w.attach(moved, port)

		w.touchCluster()

		w.within(30*time.Second, w.clusterIsWell)
		if w.address(moved).PortID != port || w.infra().Status.Bastion.FloatingIP == moved {
			w.problemf("the bastion has %s again", moved)
		}
	})
}

func TestAddressThatNeverServedGoesWithTheCluster(t *testing.T) {
	playCluster(t, func(w *world) {
		w.injector.Add(faults.Rule{Method: http.MethodPut, Path: "/floatingips/", Do: faults.GatewayError(http.StatusServiceUnavailable)})
		balancedCluster.create(w)
		time.Sleep(10 * time.Minute)
		if made := len(w.knobs.Snapshot().FloatingIPs); made != 1 {
			w.problemf("%d floating IPs were made", made)
		}

		balancedCluster.end(w)
	})
}

func TestClusterGoesOnACloudWithoutRouters(t *testing.T) {
	playCluster(t, func(w *world) {
		w.knobs.Configure(func(s *simulator.Settings) { s.MissingExtensions = []string{"router"} })
		existingNetwork.with(func(s *infrav1.OpenStackClusterSpec) {
			s.DisableExternalNetwork, s.DisableAPIServerFloatingIP, s.APIServerFixedIP = ptr.To(true), ptr.To(true), ptr.To("10.0.0.9")
			s.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{}
		}).serving(w)

		existingNetwork.delete(w)

		w.within(5*time.Second, func() []string { return w.differsFrom(map[tenant.Kind]int{}) })
		if w.infra() != nil || len(w.warnings(api.LeftBehindEvent, "")) > 0 {
			w.problemf("the cluster is not gone without a Warning")
		}
	})
}

func TestClusterDeletionOutlastsStocksByTheGraceAtMost(t *testing.T) {
	playCluster(t, func(w *world) {
		existingNetwork.ready(w)
		w.injector.Add(faults.Rule{Path: "/floatingips", Do: faults.GatewayError(http.StatusServiceUnavailable)})

		existingNetwork.delete(w)

		time.Sleep(2*time.Minute + 5*time.Second)
		if left := strings.Join(w.warnings(api.LeftBehindEvent, ""), ""); w.infra() != nil || !strings.Contains(left, "floating IP") {
			w.problemf("the cluster is not gone with a Warning about its floating IP: %q", left)
		}
	})
}

func TestKeptAddressIsNotTakenBackWhileTheMachinesGo(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.serving(w)
		kept := w.infra().Spec.ControlPlaneEndpoint.Host
		w.attach(kept, "")
		w.must(w.kube.Delete(&clusterv1.Cluster{ObjectMeta: named(clusterName)}))
		w.restart(time.Second)
		time.Sleep(time.Minute)

		w.deleteCluster()

		w.expectLeftWithWarning(kept)
	})
}

func TestAPIAddressIsReleasedWhileTheNetworkIsHeld(t *testing.T) {
	playCluster(t, func(w *world) {
		balancedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.APIServerLoadBalancer = nil }).serving(w)
		w.portOnClusterNetwork("database", "")

		balancedCluster.delete(w)

		w.within(time.Minute, w.clusterSays(api.DeletionBlockedReason, "has a port on the network"))
		w.expectAtMost("floating IPs", len(w.knobs.Snapshot().FloatingIPs), 0)
	})
}
