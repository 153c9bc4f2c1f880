package harness

import (
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
)

// Blueprint is a machine before it is created. It starts as a worker that boots.
type Blueprint struct {
	Machine clusterv1.MachineSpec
	Infra   infrav1.OpenStackMachineSpec
	// Labels go on both objects, and Annotations on the OpenStackMachine.
	Labels, Annotations map[string]string
}

// MachineOption edits a Blueprint.
type MachineOption func(*Blueprint)

func newBlueprint(options []MachineOption) *Blueprint {
	meta := fixture.Meta("", ClusterName, "")
	b := &Blueprint{Machine: fixture.NewMachine(meta).Spec, Infra: fixture.MachineSpec(), Labels: meta.Labels, Annotations: map[string]string{}}
	for _, option := range options {
		option(b)
	}
	return b
}

// Spec edits the OpenStackMachine's spec.
func Spec(edit func(*infrav1.OpenStackMachineSpec)) MachineOption {
	return func(b *Blueprint) { edit(&b.Infra) }
}

// Flavor names the flavor.
func Flavor(name string) MachineOption { return func(b *Blueprint) { b.Infra.Flavor = &name } }

// Image picks the image with a filter on its name.
func Image(name string) MachineOption {
	return func(b *Blueprint) { b.Infra.Image = infrav1.ImageParam{Filter: &infrav1.ImageFilter{Name: &name}} }
}

// ImageID picks the image by ID.
func ImageID(id string) MachineOption {
	return func(b *Blueprint) { b.Infra.Image = infrav1.ImageParam{ID: &id} }
}

// ImageRef picks the image through an ORC Image.
func ImageRef(name string) MachineOption {
	return func(b *Blueprint) {
		b.Infra.Image = infrav1.ImageParam{ImageRef: &infrav1.ResourceReference{Name: name}}
	}
}

// RootVolume boots from a volume.
func RootVolume(sizeGiB int) MachineOption {
	return func(b *Blueprint) { b.Infra.RootVolume = &infrav1.RootVolume{SizeGiB: sizeGiB} }
}

// Zone sets the Machine's failure domain.
func Zone(name string) MachineOption { return func(b *Blueprint) { b.Machine.FailureDomain = name } }

// Bootstrap names the Secret with the bootstrap data.
func Bootstrap(secret string) MachineOption {
	return func(b *Blueprint) { b.Machine.Bootstrap.DataSecretName = &secret }
}

// Credentials gives the machine an identityRef of its own.
func Credentials(identity infrav1.OpenStackIdentityReference) MachineOption {
	return func(b *Blueprint) { b.Infra.IdentityRef = &identity }
}

// ControlPlane makes the machine a control plane.
func ControlPlane() MachineOption {
	return func(b *Blueprint) { b.Labels[clusterv1.MachineControlPlaneLabel] = "" }
}

func (s *Scenario) blueprint(options []MachineOption) *Blueprint {
	return newBlueprint(append([]MachineOption{func(b *Blueprint) { maps.Copy(b.Labels, s.setup.labels) }}, options...))
}

// MachineObjects returns a Machine and its OpenStackMachine without creating them.
func (s *Scenario) MachineObjects(name string, options ...MachineOption) (*clusterv1.Machine, *infrav1.OpenStackMachine) {
	b := s.blueprint(options)
	b.Machine.InfrastructureRef = fixture.InfrastructureRef("OpenStackMachine", name)
	meta := metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: b.Labels}
	machine := &clusterv1.Machine{ObjectMeta: *meta.DeepCopy(), Spec: b.Machine}
	meta.Annotations = b.Annotations
	return machine, &infrav1.OpenStackMachine{ObjectMeta: meta, Spec: b.Infra}
}

// Machine creates a Machine and its OpenStackMachine, and does not wait for them.
func (s *Scenario) Machine(name string, options ...MachineOption) *Machine {
	s.T.Helper()
	machine, infra := s.MachineObjects(name, options...)
	s.Create(infra, machine)
	return s.Existing(name)
}

// Server creates an OpenStackServer that belongs to no machine or cluster, after an optional edit.
func (s *Scenario) Server(name string, edits ...func(*infrav1alpha1.OpenStackServerSpec)) *infrav1alpha1.OpenStackServer {
	s.T.Helper()
	usual := newBlueprint(nil).Infra
	server := &infrav1alpha1.OpenStackServer{ObjectMeta: s.Meta(name), Spec: infrav1alpha1.OpenStackServerSpec{
		Flavor: usual.Flavor, Image: usual.Image, SSHKeyName: tenant.KeyPair, IdentityRef: fixture.Identity(fixture.CredentialsName),
		Ports: []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: ptr.To(s.Project.Net.ID)}}},
	}}
	for _, edit := range edits {
		edit(&server.Spec)
	}
	s.Create(server)
	return server
}

// Deployment creates a MachineDeployment and its OpenStackMachineTemplate, and does not wait for them.
func (s *Scenario) Deployment(name string, replicas int32, options ...MachineOption) *clusterv1.MachineDeployment {
	s.T.Helper()
	b := s.blueprint(options)
	b.Machine.InfrastructureRef = fixture.InfrastructureRef("OpenStackMachineTemplate", name)
	deployment := &clusterv1.MachineDeployment{ObjectMeta: s.Meta(name), Spec: clusterv1.MachineDeploymentSpec{
		ClusterName: ClusterName, Replicas: &replicas,
		Template: clusterv1.MachineTemplateSpec{
			ObjectMeta: clusterv1.ObjectMeta{Labels: b.Labels, Annotations: b.Annotations}, Spec: b.Machine,
		},
	}}
	s.Create(&infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta(name), Spec: infrav1.OpenStackMachineTemplateSpec{
		Template: infrav1.OpenStackMachineTemplateResource{Spec: b.Infra},
	}}, deployment)
	return deployment
}

// MachinesOf waits until a MachineDeployment has so many Machines that are not being deleted, and returns them.
func (s *Scenario) MachinesOf(deployment string, count int) (machines []*Machine) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("MachineDeployment %s has %d Machines", deployment, count), func() error {
		var list clusterv1.MachineList
		s.Must(s.Client.List(s.Ctx, &list, client.InNamespace(s.Namespace), client.MatchingLabels{clusterv1.MachineDeploymentNameLabel: deployment}))
		machines = nil
		for _, machine := range list.Items {
			if machine.DeletionTimestamp == nil {
				machines = append(machines, s.Existing(machine.Name))
			}
		}
		return Differs(len(machines), count)
	})
	return machines
}
