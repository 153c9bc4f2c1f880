package soak

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/world"
)

// handoverKinds are the deeds in which a machine, or a request, passes from one object or process to another.
var handoverKinds = []func(*rapid.T) deed{drawCopy, drawAbandon, drawMove, drawStocksMachine, drawSlowAnswers, drawFrozenLeader}

func drawCopy(t *rapid.T) deed {
	name, whole, deleted := pick(t, machineNames...), rapid.Bool().Draw(t, ""), rapid.Bool().Draw(t, "")
	if deleted {
		return deedf(func(w *world.World) { w.DeleteMachine("copy" + name) }, "delete the copy of %s", name)
	}
	return deedf(func(w *world.World) {
		original, m := &infrav1.OpenStackMachine{}, w.Machine(name)
		if m == nil || !w.NameIsFree("copy"+name) || w.Kube.Get(world.KeyOf(name), original) != nil || original.Spec.ProviderID == nil {
			return
		}
		w.AddMachine("copy"+name, m.Shape, func(m *world.Machine, infra *infrav1.OpenStackMachine) {
			if m.Copied, infra.Spec = true, original.Spec; whole {
				infra.Annotations = original.Annotations
			}
		})
	}, "copy %s, with annotations: %t", name, whole)
}

func drawAbandon(t *rapid.T) deed {
	name := pick(t, machineNames...)
	return deedf(func(w *world.World) {
		infra, m := &infrav1.OpenStackMachine{ObjectMeta: world.Named(name)}, w.Machine(name)
		if m == nil {
			return
		}
		w.Locked(func() { m.Abandoned = true })
		w.DeleteMachine(name)
		w.Must(client.IgnoreNotFound(w.Kube.Edit(infra, func() { metav1.SetMetaDataAnnotation(&infra.ObjectMeta, api.AbandonAnnotation, "true") })))
	}, "delete and abandon %s", name)
}

func drawMove(*rapid.T) deed {
	return deed{"the machines move to another management cluster", move}
}

// move makes every object of the machines again, as clusterctl does: with a new UID, and without status.
func move(w *world.World) {
	var objects []client.Object
	for _, list := range []client.ObjectList{
		&clusterv1.MachineList{}, &infrav1.OpenStackMachineList{}, &infrav1alpha1.OpenStackServerList{}, &ipamv1.IPAddressClaimList{}, &ipamv1.IPAddressList{},
	} {
		w.Kube.List(list)
		w.Must(meta.EachListItem(list, func(item runtime.Object) error {
			objects = append(objects, item.(client.Object))
			return nil
		}))
	}
	if slices.ContainsFunc(objects, func(object client.Object) bool { return object.GetDeletionTimestamp() != nil }) {
		return
	}
	w.Restart(world.Downtime)
	live := w.LiveMachines()
	for _, object := range slices.Backward(objects) {
		source := object.DeepCopyObject().(client.Object)
		w.Must(w.Kube.Edit(source, func() { source.SetFinalizers(nil) }))
		w.Must(w.Kube.Delete(source))
	}
	for _, m := range live {
		m.Latest = nil
		w.Locked(func() { w.Machines = append(w.Machines, &m) })
	}
	newUIDs := map[types.UID]types.UID{}
	for _, object := range objects {
		owners, was := object.GetOwnerReferences(), object.GetUID()
		for i := range owners {
			owners[i].UID = newUIDs[owners[i].UID]
		}
		w.Must(w.Kube.Create(object))
		newUIDs[was] = object.GetUID()
	}
}

func drawStocksMachine(t *rapid.T) deed {
	name, s := pick(t, machineNames...), world.Shape{ControlPlane: rapid.Bool().Draw(t, "")}
	stage := pick(t, stockMadePort, stockLostServer, stockRecordedServer)
	return deedf(func(w *world.World) { takeOverFromStock(w, name, s, stage) }, "stock has %s for %s, a %s", stage, name, s)
}

// stockStage is how far stock has come with a machine when Candor takes its place.
type stockStage string

const (
	stockMadePort       stockStage = "made the port"
	stockLostServer     stockStage = "asked for the server and not recorded it"
	stockRecordedServer stockStage = "recorded the server"
)

func takeOverFromStock(w *world.World, name string, s world.Shape, stage stockStage) {
	if !w.NameIsFree(name) {
		return
	}
	infra := &infrav1.OpenStackCluster{}
	w.Must(w.Kube.Get(world.KeyOf(world.ClusterName), infra))
	spec, _ := resolve.ServerSpec(ptr.To(s.Spec()), infra, resolve.Placement{BootstrapSecret: fixture.BootstrapName, ControlPlane: s.ControlPlane})
	resolved := resolve.PortOutlines(name, world.ClusterName, spec)
	resolved[0].NetworkID = w.Project.Net.ID
	port, err := ports.Create(w.Ctx, w.Project.Network, ports.CreateOpts{Name: resolved[0].Name, Description: resolved[0].Description, NetworkID: w.Project.Net.ID}).Extract()
	if err != nil {
		return // The quota is full.
	}
	status := infrav1alpha1.OpenStackServerStatus{
		Resolved: &infrav1alpha1.ResolvedServerSpec{Ports: resolved}, Resources: &infrav1alpha1.ServerResources{Ports: []infrav1.PortStatus{{ID: port.ID}}},
	}
	if stage != stockMadePort {
		if vm, err := w.CreateVM(servers.CreateOpts{Name: name}, port.ID); err == nil && stage == stockRecordedServer {
			status.InstanceID, status.InstanceState = &vm, ptr.To(infrav1.InstanceStateBuild)
		}
	}

	w.Restart(world.Downtime)
	var owner *infrav1.OpenStackMachine
	w.AddMachine(name, s, func(m *world.Machine, infra *infrav1.OpenStackMachine) {
		m.ByStock, owner, infra.Finalizers = true, infra, []string{infrav1.MachineFinalizer}
	})
	server := &infrav1alpha1.OpenStackServer{ObjectMeta: world.Named(name), Spec: *spec}
	server.OwnerReferences, server.Finalizers = world.OwnedBy("OpenStackMachine", owner), []string{infrav1alpha1.OpenStackServerFinalizer}
	w.Must(w.Kube.Create(server))
	w.Must(w.Kube.Edit(server, func() { server.Status = status }))
}

func drawSlowAnswers(t *rapid.T) deed {
	rule := faults.Rule{Service: pick(t, "", faults.Compute, faults.Network, faults.Volume), Method: pick(t, "", http.MethodPost, http.MethodGet)}
	rule.Skip, rule.Times = below(t, 4), pick(t, 1, 2, 5)
	delay, actsFirst := pick(t, 6*time.Second, 25*time.Second, 56*time.Second, 100*time.Second), rapid.Bool().Draw(t, "")
	return deedf(func(w *world.World) {
		armed := rule
		armed.Do = answerAfter(w, delay, actsFirst)
		w.Injector.Add(armed)
	}, "cloud requests like %q %q, %d of them after %d, take %s; the cloud acts first: %t", rule.Service, rule.Method, rule.Times, rule.Skip, delay, actsFirst)
}

// answerAfter has the cloud carry a request out, at the start or at the end of a delay, whether or not its sender waits.
func answerAfter(w *world.World, delay time.Duration, actsFirst bool) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		act, due := sync.OnceValues(func() (*http.Response, error) { return forward(w.Ctx) }), make(chan struct{}) //nolint:bodyclose // The body is in memory.
		if actsFirst {
			_, _ = act() //nolint:bodyclose // As above.
		}
		w.After(delay, func() {
			_, _ = act() //nolint:bodyclose // As above.
			close(due)
		})
		select {
		case <-due:
			return act()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func drawFrozenLeader(t *rapid.T) deed {
	spell := pick(t, 20*time.Second, 50*time.Second, 100*time.Second)
	return deedf(func(w *world.World) { w.FreezeLeader(spell, true) }, "the leader freezes for %s", spell)
}
