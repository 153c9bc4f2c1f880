package server_test

import (
	"testing"
	"time"

	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/world"
)

func TestNewMachineTakesNoOtherMachinesAddress(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{Pooled: true})
		w.Converge(time.Minute)
		held := w.Knobs.Snapshot().FloatingIPs[0]
		w.Must(w.Kube.Create(&ipamv1.IPAddress{ObjectMeta: world.Named(names.GetFloatingAddressClaimName("b")), Spec: ipamv1.IPAddressSpec{Address: held.Address}}))

		w.CreateMachine("b", world.Shape{Pooled: true})

		w.Within(time.Minute, w.Expect("b", world.SaysThat(api.FloatingIPErrorReason, "another machine")))
		if now := w.Knobs.Snapshot().FloatingIPs[0]; now.PortID != held.PortID {
			w.Problemf("the address has moved to port %s", now.PortID)
		}
	})
}

func TestClaimIsNotReleasedDuringAMove(t *testing.T) {
	t.Parallel()
	claim := names.GetFloatingAddressClaimName("a")
	for name, moving := range map[string]client.Object{
		"the claim":   &ipamv1.IPAddressClaim{ObjectMeta: world.Named(claim)},
		"its address": &ipamv1.IPAddress{ObjectMeta: world.Named(claim)},
	} {
		t.Run(name, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				w.CreateMachine("a", world.Shape{Pooled: true})
				w.Converge(time.Minute)
				w.Must(w.Kube.Edit(moving, func() { moving.SetAnnotations(map[string]string{clusterctlv1.DeleteForMoveAnnotation: ""}) }))

				w.DeleteMachine("a")

				w.Within(time.Minute, w.Expect("a", world.Never))
				if left := (&ipamv1.IPAddressClaim{}); w.Kube.Get(world.KeyOf(claim), left) != nil || left.DeletionTimestamp != nil {
					w.Problemf("the claim was deleted")
				}
			})
		})
	}
}

func TestMachineRestoredAheadOfItsClusterClaimsNoAddress(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{Pooled: true})
		w.Converge(time.Minute)
		w.Restart(world.Downtime)
		for _, missing := range []client.Object{&clusterv1.Cluster{ObjectMeta: world.Named(world.ClusterName)}, &ipamv1.IPAddressClaim{ObjectMeta: world.Named(names.GetFloatingAddressClaimName("a"))}} {
			w.Must(w.Kube.Edit(missing, func() { missing.SetFinalizers(nil) }))
			w.Must(w.Kube.Delete(missing))
		}
		w.DropServerStatus("a")
		w.DropMachineStatus("a")

		time.Sleep(time.Minute)

		var claims ipamv1.IPAddressClaimList
		w.Kube.List(&claims)
		w.ExpectAtMost("claims", len(claims.Items), 0)
	})
}
