// Package diagnosis reads the objects that make up a cluster's machines and
// tells which machines are held up by what. It does no I/O.
package diagnosis

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
)

// The kinds that can stand for a machine.
const (
	MachineKind          = "Machine"
	OpenStackMachineKind = "OpenStackMachine"
	OpenStackServerKind  = "OpenStackServer"
)

// Names of the node groups that no MachineDeployment or MachineSet names. No object's name can equal them.
const (
	ControlPlaneGroup = "control plane"
	BastionGroup      = "bastion host"
	UngroupedGroup    = "other machines"
)

// DefaultJoinGrace is how long a machine may take to bootstrap and join before that counts as a problem.
const DefaultJoinGrace = 15 * time.Minute

// Objects is what a diagnosis reads. Any list may be empty or incomplete, and none is changed.
type Objects struct {
	Machines          []clusterv1.Machine
	OpenStackMachines []infrav1.OpenStackMachine
	OpenStackServers  []infrav1alpha1.OpenStackServer
	// Answers are by the name of the OpenStackMachine or OpenStackServer. The manager has none.
	Answers map[types.NamespacedName]*Answer
}

// Machine is one machine, whichever of its three objects exist.
type Machine struct {
	// Kind and Name are those of the outermost object that exists.
	Kind, Namespace, Name string
	// InfraName is the name of the OpenStackMachine and of its OpenStackServer.
	InfraName string
	// InfraUID is the UID of the object that receives the machine's Events.
	InfraUID   types.UID
	InstanceID string
	Cluster    string
	Group      string
	// Host is the hostId of a control plane that has run, and else "".
	Host    string
	Created time.Time
	// Deleted is zero unless the machine is being deleted.
	Deleted time.Time
	// Joined is set once the machine has a Node.
	Joined bool
	// Outdated is set if its owner's spec has changed, so that it is to be replaced.
	Outdated bool
	// Finding is nil if nothing holds the machine up.
	Finding *Finding
	// Notices tell of drift and of credentials that run out. The machine may be ready all the same.
	Notices []*Finding
	// FailedHealthCheck is the verdict of a MachineHealthCheck, even where Finding has a deeper cause.
	FailedHealthCheck *Finding
	// Recheck, unless zero, is when a grace period ends and Finding may change without any object changing.
	Recheck time.Time
	// Action is zero unless somebody has stopped, deleted or locked the server.
	Action api.Action
}

// Ready reports whether the machine served when it was last seen.
func (m Machine) Ready() bool { return m.Finding == nil || m.Finding.Level == Unobserved }

// parts holds the objects of one machine. At least one is set.
type parts struct {
	machine *clusterv1.Machine
	infra   *infrav1.OpenStackMachine
	server  *infrav1alpha1.OpenStackServer
	// answer is nil unless the cloud was asked.
	answer *Answer
}

// Diagnose returns every OpenStack machine among the objects, sorted by namespace and name.
func Diagnose(objects Objects, now time.Time, joinGrace time.Duration) []Machine {
	var (
		machines []Machine
		judges   []judge
	)
	for key, p := range join(objects) {
		p.answer = objects.Answers[key]
		if !p.spare() {
			m := p.identify()
			machines, judges = append(machines, m), append(judges, judge{parts: p, now: now, grace: joinGrace, created: m.Created, deleted: m.Deleted})
		}
	}
	down := controlPlanesWithoutNode(machines)
	for i := range machines {
		m, j := &machines[i], &judges[i]
		j.awaitsControlPlane = m.Group != ControlPlaneGroup && down[[2]string{m.Namespace, m.Cluster}]
		m.Finding = j.finding()
		m.Notices = j.notices()
		m.FailedHealthCheck = j.healthCheck()
		m.Recheck = j.recheck
	}
	slices.SortFunc(machines, func(a, b Machine) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return machines
}

func join(objects Objects) map[types.NamespacedName]parts {
	byInfra := map[types.NamespacedName]parts{}
	for i := range objects.Machines {
		machine := &objects.Machines[i]
		if ref := machine.Spec.InfrastructureRef; ref.Kind == OpenStackMachineKind {
			byInfra[types.NamespacedName{Namespace: machine.Namespace, Name: ref.Name}] = parts{machine: machine}
		}
	}
	for i := range objects.OpenStackMachines {
		infra := &objects.OpenStackMachines[i]
		key := types.NamespacedName{Namespace: infra.Namespace, Name: infra.Name}
		byInfra[key] = parts{machine: byInfra[key].machine, infra: infra}
	}
	for i := range objects.OpenStackServers {
		server := &objects.OpenStackServers[i]
		key := types.NamespacedName{Namespace: server.Namespace, Name: server.Name}
		p := byInfra[key]
		p.server = server
		byInfra[key] = p
	}
	return byInfra
}

// spare reports whether this is a MachineSet's or control plane's copy of a template that no Machine took up.
// Cluster API can leave one behind for good. It has nothing in the cloud, and nobody waits for it.
func (p parts) spare() bool {
	return p.machine == nil && p.server == nil && len(p.infra.OwnerReferences) > 0 && !ownedBy(p.infra, MachineKind)
}

func ownedBy(object metav1.Object, kind string) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == kind })
}

// identify fills in what does not need judging. An outer object overrides an inner one.
func (p parts) identify() Machine {
	m := Machine{Group: UngroupedGroup}
	if p.server != nil {
		m.describe(OpenStackServerKind, &p.server.ObjectMeta)
		m.InfraName, m.InfraUID, m.Host = p.server.Name, p.server.UID, p.server.Annotations[api.HostAnnotation]
		if id := p.server.Status.InstanceID; id != nil {
			m.InstanceID = *id
		}
		if action := p.server.Annotations[api.LastActionAnnotation]; action != "" {
			_ = json.Unmarshal([]byte(action), &m.Action) // A damaged one counts as none.
		}
		if ownedBy(p.server, "OpenStackCluster") {
			m.Group = BastionGroup
		}
	}
	if p.infra != nil {
		m.describe(OpenStackMachineKind, &p.infra.ObjectMeta)
		m.InfraName, m.InfraUID = p.infra.Name, p.infra.UID
		if id := p.infra.Status.InstanceID; id != nil {
			m.InstanceID = *id
		}
	}
	if p.machine != nil {
		m.describe(MachineKind, &p.machine.ObjectMeta)
		m.InfraName = p.machine.Spec.InfrastructureRef.Name
		m.Cluster = cmp.Or(p.machine.Spec.ClusterName, m.Cluster)
		m.Joined = p.machine.Status.NodeRef.IsDefined()
		m.Outdated = apimeta.IsStatusConditionFalse(p.machine.Status.Conditions, clusterv1.MachineUpToDateCondition)
	}
	if p.answer != nil {
		m.InstanceID, m.Action, m.Host = cmp.Or(p.answer.InstanceID, m.InstanceID), p.answer.Action, p.answer.Host
	}
	return m
}

func (m *Machine) describe(kind string, meta *metav1.ObjectMeta) {
	m.Kind, m.Namespace, m.Name, m.Created = kind, meta.Namespace, meta.Name, meta.CreationTimestamp.Time
	m.Cluster = cmp.Or(meta.Labels[clusterv1.ClusterNameLabel], m.Cluster)
	m.Group = cmp.Or(meta.Labels[clusterv1.MachineDeploymentNameLabel], meta.Labels[clusterv1.MachineSetNameLabel], m.Group)
	if _, ok := meta.Labels[clusterv1.MachineControlPlaneLabel]; ok {
		m.Group = ControlPlaneGroup
	}
	if meta.DeletionTimestamp != nil {
		m.Deleted = meta.DeletionTimestamp.Time
	}
}
