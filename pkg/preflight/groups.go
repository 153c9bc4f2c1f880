package preflight

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

// The types below hold the few fields that matter of Cluster API's kinds, in both v1beta1 and v1beta2.

type reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type machineSpec struct {
	ClusterName       string    `json:"clusterName"`
	FailureDomain     string    `json:"failureDomain"`
	InfrastructureRef reference `json:"infrastructureRef"`
	Bootstrap         struct {
		ConfigRef      reference `json:"configRef"`
		DataSecretName string    `json:"dataSecretName"`
	} `json:"bootstrap"`
}

type kubeadmSpec struct {
	Files []struct {
		Content string `json:"content"`
	} `json:"files"`
}

// owner is a Machine, MachineSet, MachineDeployment or control plane.
type owner struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		machineSpec
		Replicas *int32 `json:"replicas"`
		Template struct {
			Spec machineSpec `json:"spec"`
		} `json:"template"`
		MachineTemplate struct {
			machineSpec
			Spec machineSpec `json:"spec"`
		} `json:"machineTemplate"`
		InfrastructureTemplate reference   `json:"infrastructureTemplate"`
		KubeadmConfigSpec      kubeadmSpec `json:"kubeadmConfigSpec"`
	} `json:"spec"`
}

type capiCluster struct {
	Spec struct {
		InfrastructureRef reference `json:"infrastructureRef"`
		ControlPlaneRef   reference `json:"controlPlaneRef"`
		Topology          *struct{} `json:"topology"`
	} `json:"spec"`
}

// group is some machines with one spec.
type group struct {
	machineSpec
	owner, template source
	namespace       string
	replicas        int
	controlPlane    bool
	kubeadm         kubeadmSpec
	// names matches the servers that the group has already.
	names *regexp.Regexp
}

// nameSuffixes tells how many random suffixes each kind of owner adds to its name for a machine's.
var nameSuffixes = map[string]int{"Machine": 0, "MachineSet": 1, "MachineDeployment": 2}

func serverNames(owner string, suffixes int) *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(owner) + strings.Repeat("-[a-z0-9]{5}", suffixes) + "$")
}

func isCAPI(object *manifest.Object) bool {
	return strings.Contains(object.APIVersion, clusterv1.GroupVersion.Group+"/")
}

// groups finds everything in the manifests that asks for OpenStack machines.
func (c *checker) groups() ([]group, error) {
	var (
		groups []group
		errs   []error
		used   = map[*manifest.Object]bool{}
		// A ClusterClass patches its templates, so that they mean nothing alone.
		classes bool
	)
	clusterOf := map[*manifest.Object]string{}
	for _, object := range c.objects.files.Objects {
		classes = classes || object.Kind == "ClusterClass"
		if object.Kind == clusterKind && isCAPI(object) {
			var cluster capiCluster
			errs = append(errs, object.Decode(&cluster))
			clusterOf[c.objects.files.Get(cluster.Spec.ControlPlaneRef.Kind, object.Namespace, cluster.Spec.ControlPlaneRef.Name)] = object.Name
			if cluster.Spec.Topology != nil && cluster.Spec.InfrastructureRef.Name == "" {
				c.add(cause.New(NotCheckedReason, "A ClusterClass decides this Cluster's machines, and only Cluster API can apply its patches. "+
					"Once it has, check the objects that it made"), sourceOf(object).at("topology"))
			}
		}
	}

	for _, object := range c.objects.files.Objects {
		g, owned, err := groupOf(object)
		errs = append(errs, err)
		if ref := g.InfrastructureRef; ref.Kind == machineKind || ref.Kind == machineTemplateKind {
			g.ClusterName = cmp.Or(clusterOf[object], g.ClusterName)
			used[c.objects.files.Get(ref.Kind, object.Namespace, ref.Name)] = true
			if !owned {
				groups = append(groups, g)
			}
		}
	}

	for _, object := range c.objects.files.Objects {
		if !used[object] && (object.Kind == machineKind || object.Kind == machineTemplateKind && !classes) {
			var labelled struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
			}
			errs = append(errs, object.Decode(&labelled))
			groups = append(groups, group{owner: sourceOf(object), namespace: object.Namespace, machineSpec: machineSpec{
				ClusterName: labelled.Metadata.Labels[clusterv1.ClusterNameLabel], InfrastructureRef: reference{object.Kind, object.Name},
			}})
		}
	}
	return groups, errors.Join(errs...)
}

// groupOf returns an empty group for an object that makes no machines. An owned one is counted by its owner.
func groupOf(object *manifest.Object) (g group, owned bool, err error) {
	suffixes, isWorker := nameSuffixes[object.Kind]
	isControlPlane := strings.HasSuffix(object.Kind, "ControlPlane")
	if !isCAPI(object) || !isWorker && !isControlPlane {
		return group{}, false, nil
	}
	var o owner
	if err := object.Decode(&o); err != nil {
		return group{}, false, err
	}
	spec := o.Spec
	g = group{owner: sourceOf(object), namespace: object.Namespace, replicas: max(int(ptr.Deref(spec.Replicas, 1)), 0), kubeadm: spec.KubeadmConfigSpec}
	_, g.controlPlane = o.Metadata.Labels[clusterv1.MachineControlPlaneLabel]
	switch {
	case isControlPlane:
		g.controlPlane, g.names = true, serverNames(object.Name, 1)
		g.InfrastructureRef = cmp.Or(spec.MachineTemplate.Spec.InfrastructureRef, spec.MachineTemplate.InfrastructureRef, spec.InfrastructureTemplate)
	case suffixes == 0:
		g.machineSpec, g.names = spec.machineSpec, serverNames(spec.InfrastructureRef.Name, 0)
	default:
		g.machineSpec, g.names = spec.Template.Spec, serverNames(object.Name, suffixes)
	}
	g.ClusterName = cmp.Or(g.ClusterName, spec.ClusterName, o.Metadata.Labels[clusterv1.ClusterNameLabel])
	owned = slices.ContainsFunc(o.Metadata.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind != clusterKind })
	return g, owned, nil
}

// specOf reads the group's template, and notes where it stands.
func (c *checker) specOf(ctx context.Context, g *group) (*infrav1.OpenStackMachineSpec, *cause.Cause) {
	if g.InfrastructureRef.Kind == machineKind {
		machine := &infrav1.OpenStackMachine{}
		why := c.objects.find(ctx, g.namespace, g.InfrastructureRef.Name, machine, ObjectNotFoundReason)
		g.template = c.objects.sourceOf(machine)
		return &machine.Spec, why
	}
	template := &infrav1.OpenStackMachineTemplate{}
	why := c.objects.find(ctx, g.namespace, g.InfrastructureRef.Name, template, ObjectNotFoundReason)
	g.template = c.objects.sourceOf(template)
	return &template.Spec.Template.Spec, why
}

// infraClusterOf names the group's OpenStackCluster. A group that names no Cluster belongs to the only one in the manifests.
func (c *checker) infraClusterOf(ctx context.Context, g group) (string, *cause.Cause) {
	if file := c.objects.files.Get(clusterKind, g.namespace, g.ClusterName); file != nil {
		var cluster capiCluster
		why := cause.OfKubernetes("read the Cluster", file.Decode(&cluster))
		return cluster.Spec.InfrastructureRef.Name, why
	}
	var candidates []string
	for _, object := range c.objects.files.Objects {
		if object.Kind == infraClusterKind && object.Namespace == g.namespace && cmp.Or(g.ClusterName, object.Name) == object.Name {
			candidates = append(candidates, object.Name)
		}
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case g.ClusterName == "":
		return "", cause.New(NotCheckedReason, "Nothing tells which cluster this belongs to. Add its Cluster or MachineDeployment to the manifests")
	}
	cluster := &clusterv1.Cluster{}
	why := c.objects.find(ctx, g.namespace, g.ClusterName, cluster, ObjectNotFoundReason)
	return cluster.Spec.InfrastructureRef.Name, why
}
