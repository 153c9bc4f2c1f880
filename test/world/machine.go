package world

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// Shape is what a machine asks for.
type Shape struct {
	ControlPlane bool
	// Rich adds a root and a data volume, a second port, a trunk on the first, and tags.
	Rich bool
	// NoVolumes takes a rich machine's volumes away again.
	NoVolumes bool
	// Pooled takes a floating IP from a pool.
	Pooled bool
	// AntiAffinity, if set, is the value of that annotation. All workers are of one MachineDeployment.
	AntiAffinity string
	// Secret, if set, gives the machine credentials of its own.
	Secret string
}

var richTags = []string{"blue", "green"}

func (s Shape) String() string {
	text := map[bool]string{false: "plain ", true: "rich "}[s.Rich] + map[bool]string{false: "worker", true: "control plane"}[s.ControlPlane]
	if s.NoVolumes {
		text += " without volumes"
	}
	if s.Pooled {
		text += " with a pool address"
	}
	if s.AntiAffinity != "" {
		text += " with " + s.AntiAffinity + " anti-affinity"
	}
	return text
}

// parts says how many resources of each kind a ready machine has, beside its server.
func (s Shape) parts() (ports, trunks, volumes int) {
	switch {
	case !s.Rich:
		return 1, 0, 0
	case s.NoVolumes:
		return 2, 1, 0
	default:
		return 2, 1, 2
	}
}

func (s Shape) Spec() infrav1.OpenStackMachineSpec {
	spec := fixture.MachineSpec()
	if s.Rich {
		spec.Tags, spec.Ports = richTags, []infrav1.PortOpts{{Trunk: ptr.To(true)}, {}}
	}
	if s.Rich && !s.NoVolumes {
		spec.RootVolume = &infrav1.RootVolume{SizeGiB: 20}
		spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{{Name: "data", SizeGiB: 5, Storage: infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice}}}
	}
	if s.Pooled {
		spec.FloatingIPPoolRef = fixture.PoolRef(PoolName)
	}
	if s.Secret != "" {
		spec.IdentityRef = ptr.To(fixture.Identity(s.Secret))
	}
	return spec
}

// Machine is what the test knows of one life of an OpenStackMachine. The world's mutex guards all but name and shape.
type Machine struct {
	Shape
	Name string
	// Latest is the last version that was written, and gone is set if that removed it.
	Latest *infrav1.OpenStackMachine
	gone   bool
	// Harmed is set once the test has stopped or deleted its server, and lostPort once it has deleted a port.
	Harmed, lostPort bool
	// Copied is set for a copy of another machine, and byStock for one that stock began.
	Copied, Abandoned, ByStock bool
	// drifts are those that the test has made. changedByHand is set by AllowDrift.
	drifts        []Drift
	lostVolumes   int
	changedByHand bool
	// repeats is filled in for a judgement: the machine's failed builds are to be repeated.
	repeats bool
}

// owns goes by the names that CAPO gives a machine's server, ports, trunks, volumes and members.
func (m *Machine) owns(resource string) bool {
	return resource == m.Name || strings.HasPrefix(resource, m.Name+"-") || strings.HasSuffix(resource, "-"+m.Name)
}

// CreateMachine does as Cluster API would. It does nothing while the name is taken.
func (w *World) CreateMachine(name string, s Shape) {
	if w.NameIsFree(name) {
		w.AddMachine(name, s, func(*Machine, *infrav1.OpenStackMachine) {})
	}
}

// AddMachine is CreateMachine with a last edit.
func (w *World) AddMachine(name string, s Shape, edit func(*Machine, *infrav1.OpenStackMachine)) {
	owner := fixture.NewMachine(Named(name))
	if s.ControlPlane {
		owner.Labels[clusterv1.MachineControlPlaneLabel] = ""
	} else {
		owner.Labels[clusterv1.MachineDeploymentNameLabel] = "workers"
	}
	w.Must(client.IgnoreNotFound(w.Kube.Delete(owner)))
	w.Must(w.Kube.Create(owner))
	infra := fixture.NewOpenStackMachine(owner)
	infra.Spec = s.Spec()
	if s.AntiAffinity != "" {
		infra.Annotations = map[string]string{api.AntiAffinityAnnotation: s.AntiAffinity}
	}
	m := &Machine{Name: name, Shape: s}
	edit(m, infra)
	w.Locked(func() { w.Machines = append(w.Machines, m) })
	w.Must(w.Kube.Create(infra))
}

// NameIsFree is false while a machine of that name exists, or what an abandoned one has left.
func (w *World) NameIsFree(name string) bool {
	return !w.anyMachine(func(m *Machine) bool { return m.Name == name && (!m.gone || m.Abandoned) })
}

// anyMachine looks at those that are gone too.
func (w *World) anyMachine(holds func(*Machine) bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.Machines, holds)
}

func (w *World) DeleteMachine(name string) {
	w.ok(client.IgnoreNotFound(w.Kube.Delete(&infrav1.OpenStackMachine{ObjectMeta: Named(name)})))
}

// DropMachineStatus and DropServerStatus do what a move or a restore from backup does.
func (w *World) DropMachineStatus(name string) {
	object := &infrav1.OpenStackMachine{ObjectMeta: Named(name)}
	w.Must(client.IgnoreNotFound(w.Kube.Edit(object, func() { object.Status = infrav1.OpenStackMachineStatus{} })))
}

func (w *World) DropServerStatus(name string) {
	object := &infrav1alpha1.OpenStackServer{ObjectMeta: Named(name)}
	w.Must(client.IgnoreNotFound(w.Kube.Edit(object, func() { object.Status = infrav1alpha1.OpenStackServerStatus{} })))
}

// Machine returns the one of this name that still exists, or nil.
func (w *World) Machine(name string) *Machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.Machines, func(m *Machine) bool { return m.Name == name && !m.gone }); i >= 0 {
		return w.Machines[i]
	}
	return nil
}

// LiveMachines returns copies of those that still exist.
func (w *World) LiveMachines() (live []Machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.Machines {
		if !m.gone {
			live = append(live, *m)
		}
	}
	return live
}

// CreateFleet creates machines whose names are the prefix and a number.
func (w *World) CreateFleet(prefix string, size int, s Shape) {
	for i := range size {
		w.CreateMachine(fmt.Sprintf("%s%d", prefix, i), s)
	}
}

func (w *World) CreateMachineWith(name string, s Shape, edit func(*infrav1.OpenStackMachineSpec)) {
	w.AddMachine(name, s, func(_ *Machine, infra *infrav1.OpenStackMachine) { edit(&infra.Spec) })
}

// CreateInFullGroup makes the rich machine "m".
func (w *World) CreateInFullGroup() {
	group, err := w.Project.CreateServerGroup(w.Ctx, "spread", "soft-anti-affinity")
	w.Must(err)
	w.Must(w.Project.SetQuota(w.Ctx, tenant.ServerGroupMembers, 0))
	w.CreateMachineWith("m", Shape{Rich: true}, func(spec *infrav1.OpenStackMachineSpec) { spec.ServerGroup = &infrav1.ServerGroupParam{ID: &group} })
}
