package soak

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/fixture"
)

// shape is what a machine asks for.
type shape struct {
	controlPlane bool
	// rich adds a root and a data volume, a second port, a trunk on the first, and tags.
	rich bool
	// noVolumes takes a rich machine's volumes away again.
	noVolumes bool
	// pooled takes a floating IP from a pool.
	pooled bool
	// secret, if set, gives the machine credentials of its own.
	secret string
}

var richTags = []string{"blue", "green"}

func (s shape) String() string {
	text := map[bool]string{false: "plain ", true: "rich "}[s.rich] + map[bool]string{false: "worker", true: "control plane"}[s.controlPlane]
	if s.noVolumes {
		text += " without volumes"
	}
	if s.pooled {
		text += " with a pool address"
	}
	return text
}

// parts says how many resources of each kind a ready machine has, beside its server.
func (s shape) parts() (ports, trunks, volumes int) {
	switch {
	case !s.rich:
		return 1, 0, 0
	case s.noVolumes:
		return 2, 1, 0
	default:
		return 2, 1, 2
	}
}

func (s shape) spec() infrav1.OpenStackMachineSpec {
	spec := fixture.MachineSpec()
	if s.rich {
		spec.Tags, spec.Ports = richTags, []infrav1.PortOpts{{Trunk: ptr.To(true)}, {}}
	}
	if s.rich && !s.noVolumes {
		spec.RootVolume = &infrav1.RootVolume{SizeGiB: 20}
		spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{{Name: "data", SizeGiB: 5, Storage: infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice}}}
	}
	if s.pooled {
		spec.FloatingIPPoolRef = fixture.PoolRef(poolName)
	}
	if s.secret != "" {
		spec.IdentityRef = ptr.To(fixture.Identity(s.secret))
	}
	return spec
}

// machine is what the test knows of one life of an OpenStackMachine. The world's mutex guards all but name and shape.
type machine struct {
	shape
	name string
	// latest is the last version that was written, and gone is set if that removed it.
	latest *infrav1.OpenStackMachine
	gone   bool
	// harmed is set once the test has stopped or deleted its server, and lostPort once it has deleted a port.
	harmed, lostPort bool
	// copied is set for a copy of another machine, and byStock for one that stock began.
	copied, abandoned, byStock bool
	// repeats is filled in for a judgement: the machine's failed builds are to be repeated.
	repeats bool
}

// owns goes by the names that CAPO gives a machine's server, ports, trunks, volumes and members.
func (m *machine) owns(resource string) bool {
	return resource == m.name || strings.HasPrefix(resource, m.name+"-") || strings.HasSuffix(resource, "-"+m.name)
}

// createMachine does as Cluster API would. It does nothing while the name is taken.
func (w *world) createMachine(name string, s shape) {
	if w.nameIsFree(name) {
		w.addMachine(name, s, func(*machine, *infrav1.OpenStackMachine) {})
	}
}

func (w *world) addMachine(name string, s shape, edit func(*machine, *infrav1.OpenStackMachine)) {
	owner := fixture.NewMachine(named(name))
	if s.controlPlane {
		owner.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	w.must(client.IgnoreNotFound(w.kube.Delete(owner)))
	w.must(w.kube.Create(owner))
	infra := fixture.NewOpenStackMachine(owner)
	infra.Spec = s.spec()
	m := &machine{name: name, shape: s}
	edit(m, infra)
	w.locked(func() { w.machines = append(w.machines, m) })
	w.must(w.kube.Create(infra))
}

// nameIsFree is false while a machine of that name exists, or what an abandoned one has left.
func (w *world) nameIsFree(name string) bool {
	return !w.anyMachine(func(m *machine) bool { return m.name == name && (!m.gone || m.abandoned) })
}

// anyMachine looks at those that are gone too.
func (w *world) anyMachine(holds func(*machine) bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.machines, holds)
}

func (w *world) deleteMachine(name string) {
	w.ok(client.IgnoreNotFound(w.kube.Delete(&infrav1.OpenStackMachine{ObjectMeta: named(name)})))
}

// dropMachineStatus and dropServerStatus do what a move or a restore from backup does.
func (w *world) dropMachineStatus(name string) {
	object := &infrav1.OpenStackMachine{ObjectMeta: named(name)}
	w.must(client.IgnoreNotFound(w.kube.Edit(object, func() { object.Status = infrav1.OpenStackMachineStatus{} })))
}

func (w *world) dropServerStatus(name string) {
	object := &infrav1alpha1.OpenStackServer{ObjectMeta: named(name)}
	w.must(client.IgnoreNotFound(w.kube.Edit(object, func() { object.Status = infrav1alpha1.OpenStackServerStatus{} })))
}

// machine returns the one of this name that still exists, or nil.
func (w *world) machine(name string) *machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name && !m.gone }); i >= 0 {
		return w.machines[i]
	}
	return nil
}

// liveMachines returns copies of those that still exist.
func (w *world) liveMachines() (live []machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		if !m.gone {
			live = append(live, *m)
		}
	}
	return live
}
