package soak

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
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
	"github.com/capo-candor/candor/test/tenant"
)

// handoverKinds are the deeds in which a machine, or a request, passes from one object or process to another.
var handoverKinds = []func(*rapid.T) deed{drawCopy, drawAbandon, drawMove, drawStocksMachine, drawSlowAnswers, drawFrozenLeader}

func drawCopy(t *rapid.T) deed {
	name, whole, deleted := pick(t, machineNames...), rapid.Bool().Draw(t, ""), rapid.Bool().Draw(t, "")
	if deleted {
		return deedf(func(w *world) { w.deleteMachine("copy" + name) }, "delete the copy of %s", name)
	}
	return deedf(func(w *world) {
		original, m := &infrav1.OpenStackMachine{}, w.machine(name)
		if m == nil || !w.nameIsFree("copy"+name) || w.kube.Get(keyOf(name), original) != nil || original.Spec.ProviderID == nil {
			return
		}
		w.addMachine("copy"+name, m.shape, func(m *machine, infra *infrav1.OpenStackMachine) {
			if m.copied, infra.Spec = true, original.Spec; whole {
				infra.Annotations = original.Annotations
			}
		})
	}, "copy %s, with annotations: %t", name, whole)
}

func drawAbandon(t *rapid.T) deed {
	name := pick(t, machineNames...)
	return deedf(func(w *world) {
		infra, m := &infrav1.OpenStackMachine{ObjectMeta: named(name)}, w.machine(name)
		if m == nil {
			return
		}
		w.locked(func() { m.abandoned = true })
		w.deleteMachine(name)
		w.must(client.IgnoreNotFound(w.kube.Edit(infra, func() { metav1.SetMetaDataAnnotation(&infra.ObjectMeta, api.AbandonAnnotation, "true") })))
	}, "delete and abandon %s", name)
}

func drawMove(*rapid.T) deed {
	return deed{"the machines move to another management cluster", (*world).move}
}

// move makes every object of the machines again, as clusterctl does: with a new UID, and without status.
func (w *world) move() {
	var objects []client.Object
	for _, list := range []client.ObjectList{
		&clusterv1.MachineList{}, &infrav1.OpenStackMachineList{}, &infrav1alpha1.OpenStackServerList{}, &ipamv1.IPAddressClaimList{}, &ipamv1.IPAddressList{},
	} {
		w.kube.List(list)
		w.must(meta.EachListItem(list, func(item runtime.Object) error {
			objects = append(objects, item.(client.Object))
			return nil
		}))
	}
	if slices.ContainsFunc(objects, func(object client.Object) bool { return object.GetDeletionTimestamp() != nil }) {
		return
	}
	w.restart(downtime)
	live := w.liveMachines()
	for _, object := range slices.Backward(objects) {
		source := object.DeepCopyObject().(client.Object)
		w.must(w.kube.Edit(source, func() { source.SetFinalizers(nil) }))
		w.must(w.kube.Delete(source))
	}
	for _, m := range live {
		m.latest = nil
		w.locked(func() { w.machines = append(w.machines, &m) })
	}
	newUIDs := map[types.UID]types.UID{}
	for _, object := range objects {
		owners, was := object.GetOwnerReferences(), object.GetUID()
		for i := range owners {
			owners[i].UID = newUIDs[owners[i].UID]
		}
		w.must(w.kube.Create(object))
		newUIDs[was] = object.GetUID()
	}
}

func drawStocksMachine(t *rapid.T) deed {
	name, s := pick(t, machineNames...), shape{controlPlane: rapid.Bool().Draw(t, "")}
	stage := pick(t, stockMadePort, stockLostServer, stockRecordedServer)
	return deedf(func(w *world) { w.takeOverFromStock(name, s, stage) }, "stock has %s for %s, a %s", stage, name, s)
}

// stockStage is how far stock has come with a machine when Candor takes its place.
type stockStage string

const (
	stockMadePort       stockStage = "made the port"
	stockLostServer     stockStage = "asked for the server and not recorded it"
	stockRecordedServer stockStage = "recorded the server"
)

func (w *world) takeOverFromStock(name string, s shape, stage stockStage) {
	if !w.nameIsFree(name) {
		return
	}
	infra := &infrav1.OpenStackCluster{}
	w.must(w.kube.Get(keyOf(clusterName), infra))
	spec, _ := resolve.ServerSpec(ptr.To(s.spec()), infra, resolve.Placement{BootstrapSecret: fixture.BootstrapName, ControlPlane: s.controlPlane})
	resolved := resolve.PortOutlines(name, clusterName, spec)
	resolved[0].NetworkID = w.project.Net.ID
	port, err := ports.Create(w.ctx, w.project.Network, ports.CreateOpts{Name: resolved[0].Name, Description: resolved[0].Description, NetworkID: w.project.Net.ID}).Extract()
	if err != nil {
		return // The quota is full.
	}
	status := infrav1alpha1.OpenStackServerStatus{
		Resolved: &infrav1alpha1.ResolvedServerSpec{Ports: resolved}, Resources: &infrav1alpha1.ServerResources{Ports: []infrav1.PortStatus{{ID: port.ID}}},
	}
	if stage != stockMadePort {
		if vm, err := w.createVM(servers.CreateOpts{Name: name}, port.ID); err == nil && stage == stockRecordedServer {
			status.InstanceID, status.InstanceState = &vm, ptr.To(infrav1.InstanceStateBuild)
		}
	}

	w.restart(downtime)
	var owner *infrav1.OpenStackMachine
	w.addMachine(name, s, func(m *machine, infra *infrav1.OpenStackMachine) {
		m.byStock, owner, infra.Finalizers = true, infra, []string{infrav1.MachineFinalizer}
	})
	server := &infrav1alpha1.OpenStackServer{ObjectMeta: named(name), Spec: *spec}
	server.OwnerReferences, server.Finalizers = ownedBy("OpenStackMachine", owner), []string{infrav1alpha1.OpenStackServerFinalizer}
	w.must(w.kube.Create(server))
	w.must(w.kube.Edit(server, func() { server.Status = status }))
}

// createVM asks for a server past the manager.
func (w *world) createVM(opts servers.CreateOpts, port string) (string, error) {
	page, err := images.List(w.project.Image, images.ListOpts{Name: tenant.Image}).AllPages(w.ctx)
	w.must(err)
	found, err := images.ExtractImages(page)
	w.must(err)
	opts.ImageRef, opts.Networks = found[0].ID, []servers.Network{{Port: port}}
	opts.FlavorRef, err = w.project.FlavorID(w.ctx, tenant.Flavor)
	w.must(err)
	vm, err := servers.Create(w.ctx, w.project.Compute, opts, nil).Extract()
	if err != nil {
		return "", err
	}
	return vm.ID, nil
}

func drawSlowAnswers(t *rapid.T) deed {
	rule := faults.Rule{Service: pick(t, "", faults.Compute, faults.Network, faults.Volume), Method: pick(t, "", http.MethodPost, http.MethodGet)}
	rule.Skip, rule.Times = below(t, 4), pick(t, 1, 2, 5)
	delay, actsFirst := pick(t, 6*time.Second, 25*time.Second, 56*time.Second, 100*time.Second), rapid.Bool().Draw(t, "")
	return deedf(func(w *world) {
		armed := rule
		armed.Do = w.answerAfter(delay, actsFirst)
		w.injector.Add(armed)
	}, "cloud requests like %q %q, %d of them after %d, take %s; the cloud acts first: %t", rule.Service, rule.Method, rule.Times, rule.Skip, delay, actsFirst)
}

// answerAfter has the cloud carry a request out, at the start or at the end of a delay, whether or not its sender waits.
func (w *world) answerAfter(delay time.Duration, actsFirst bool) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		act, due := sync.OnceValues(func() (*http.Response, error) { return forward(w.ctx) }), make(chan struct{}) //nolint:bodyclose // The body is in memory.
		if actsFirst {
			_, _ = act() //nolint:bodyclose // As above.
		}
		w.after(delay, func() {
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
	return deedf(func(w *world) { w.freezeLeader(spell, true) }, "the leader freezes for %s", spell)
}
