package preflight

import (
	"cmp"
	"context"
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
	Version           string    `json:"version"`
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
	InitConfiguration struct {
		NodeRegistration struct {
			IgnorePreflightErrors []string `json:"ignorePreflightErrors"`
		} `json:"nodeRegistration"`
	} `json:"initConfiguration"`
}

// owner is a Machine, MachineSet, MachineDeployment or control plane.
type owner struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		machineSpec
		Replicas *int32 `json:"replicas"`
		Template struct {
			Metadata clusterv1.ObjectMeta `json:"metadata"`
			Spec     machineSpec          `json:"spec"`
		} `json:"template"`
		MachineTemplate struct {
			machineSpec
			Metadata clusterv1.ObjectMeta `json:"metadata"`
			Spec     machineSpec          `json:"spec"`
		} `json:"machineTemplate"`
		InfrastructureTemplate reference   `json:"infrastructureTemplate"`
		KubeadmConfigSpec      kubeadmSpec `json:"kubeadmConfigSpec"`
		Rollout                struct {
			Strategy strategy `json:"strategy"`
		} `json:"rollout"`
		Strategy        strategy `json:"strategy"`
		RolloutStrategy strategy `json:"rolloutStrategy"`
	} `json:"spec"`
	Status struct {
		Replicas int `json:"replicas"`
	} `json:"status"`
}

type capiCluster struct {
	Metadata clusterv1.ObjectMeta `json:"metadata"`
	Spec     struct {
		InfrastructureRef reference `json:"infrastructureRef"`
		ControlPlaneRef   reference `json:"controlPlaneRef"`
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
	// machineAnnotations are those that its owner gives each machine. templateAnnotations are the template's own.
	machineAnnotations, templateAnnotations map[string]string
	// namesGroups is set if the machine, beside its ports, names security groups.
	namesGroups bool
	// names matches the servers that the group has already.
	names *regexp.Regexp
	// machines is how many its owner's status counts.
	machines int

	// rolls is set if its owner replaces machines when their spec, or a control plane's config, changes.
	rolls    bool
	config   any
	strategy strategy
	// ofClass is set if a ClusterClass decides the group.
	ofClass, replicasUnset bool
}

// nameSuffixes tells how many random suffixes each kind of owner adds to its name for a machine's.
var nameSuffixes = map[string]int{"Machine": 0, "MachineSet": 1, deploymentKind: 2}

const randomSuffix = "(?:-[a-z0-9]{5})"

func serverNames(owner, suffixes string) *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(owner) + suffixes + "$")
}

func isCAPI(object *manifest.Object) bool {
	return strings.Contains(object.APIVersion, clusterv1.GroupVersion.Group+"/")
}

func makesMachines(object *manifest.Object) bool {
	_, isWorker := nameSuffixes[object.Kind]
	return isCAPI(object) && (isWorker || strings.HasSuffix(object.Kind, "ControlPlane"))
}

// groups finds everything in the manifests that asks for OpenStack machines.
func (c *checker) groups() []group {
	var (
		groups []group
		used   = map[*manifest.Object]bool{}
	)
	for _, object := range c.objects.files.Objects {
		switch {
		case object.Kind == infraClusterKind:
			c.infraClusters[object.Namespace] = append(c.infraClusters[object.Namespace], object.Name)
		case object.Kind == clusterKind && isCAPI(object):
			var cluster capiCluster
			c.addInvalid(object.Decode(&cluster))
			for _, ref := range []reference{cluster.Spec.ControlPlaneRef, cluster.Spec.InfrastructureRef} {
				if part := c.objects.files.Get(ref.Kind, object.Namespace, ref.Name); part != nil {
					c.clusterOf[part] = object.Name
				}
			}
		}
	}

	for _, object := range c.objects.files.Objects {
		g, owned, err := groupOf(object)
		c.addInvalid(err)
		if ref := g.InfrastructureRef; ref.Kind == machineKind || ref.Kind == machineTemplateKind {
			g.ClusterName = cmp.Or(c.clusterOf[object], g.ClusterName)
			used[c.objects.files.Get(ref.Kind, object.Namespace, ref.Name)] = true
			if !owned {
				groups = append(groups, g)
			}
		}
	}

	for _, object := range c.objects.files.Objects {
		if !used[object] && (object.Kind == machineKind || object.Kind == machineTemplateKind && !c.hasClasses) {
			var labelled struct {
				Metadata metav1.ObjectMeta `json:"metadata"`
			}
			c.addInvalid(object.Decode(&labelled))
			groups = append(groups, group{owner: sourceOf(object), namespace: object.Namespace, machineSpec: machineSpec{
				ClusterName: labelled.Metadata.Labels[clusterv1.ClusterNameLabel], InfrastructureRef: reference{object.Kind, object.Name},
			}})
		}
	}
	return groups
}

// groupOf returns an empty group for an object that makes no machines. An owned one is counted by its owner.
func groupOf(object *manifest.Object) (g group, owned bool, err error) {
	if !makesMachines(object) {
		return group{}, false, nil
	}
	suffixes, isWorker := nameSuffixes[object.Kind]
	isControlPlane := !isWorker
	var o owner
	if err := object.Decode(&o); err != nil {
		return group{}, false, err
	}
	spec := o.Spec
	g = group{owner: sourceOf(object), namespace: object.Namespace, replicas: max(int(ptr.Deref(spec.Replicas, 1)), 0), kubeadm: spec.KubeadmConfigSpec}
	_, g.controlPlane = o.Metadata.Labels[clusterv1.MachineControlPlaneLabel]
	_, g.ofClass = o.Metadata.Labels[clusterv1.ClusterTopologyOwnedLabel]
	g.rolls, g.replicasUnset = isControlPlane || object.Kind == deploymentKind, spec.Replicas == nil
	g.strategy = cmp.Or(spec.Rollout.Strategy, spec.Strategy, spec.RolloutStrategy)
	g.machines = o.Status.Replicas
	names := func(suffixes int) *regexp.Regexp {
		pattern := strings.Repeat(randomSuffix, suffixes)
		if g.ofClass {
			pattern += randomSuffix + "?" // The owner's own, if its name is a stand-in.
		}
		return serverNames(object.Name, pattern)
	}
	switch {
	case isControlPlane:
		var whole struct {
			Spec struct {
				Config any `json:"kubeadmConfigSpec"`
			} `json:"spec"`
		}
		err = object.Decode(&whole)
		g.controlPlane, g.names, g.Version, g.config = true, names(1), spec.Version, whole.Spec.Config
		g.machineAnnotations = spec.MachineTemplate.Metadata.Annotations
		g.InfrastructureRef = cmp.Or(spec.MachineTemplate.Spec.InfrastructureRef, spec.MachineTemplate.InfrastructureRef, spec.InfrastructureTemplate)
	case suffixes == 0:
		g.machineSpec, g.names = spec.machineSpec, serverNames(spec.InfrastructureRef.Name, "")
	default:
		g.machineSpec, g.names, g.machineAnnotations = spec.Template.Spec, names(suffixes), spec.Template.Metadata.Annotations
	}
	g.ClusterName = cmp.Or(g.ClusterName, spec.ClusterName, o.Metadata.Labels[clusterv1.ClusterNameLabel])
	// A Secret holds the objects of a new topology until their Cluster does.
	owned = slices.ContainsFunc(o.Metadata.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind != clusterKind && ref.Kind != "Secret" })
	return g, owned, err
}

// specOf reads the group's template, and notes where it stands.
func (c *checker) specOf(ctx context.Context, g *group) (*infrav1.OpenStackMachineSpec, *cause.Cause) {
	if g.InfrastructureRef.Kind == machineKind {
		machine := &infrav1.OpenStackMachine{}
		why := c.objects.find(ctx, g.namespace, g.InfrastructureRef.Name, machine, ObjectNotFoundReason)
		g.template, g.templateAnnotations = c.objects.sourceOf(machine), machine.Annotations
		return &machine.Spec, why
	}
	template := &infrav1.OpenStackMachineTemplate{}
	why := c.objects.find(ctx, g.namespace, g.InfrastructureRef.Name, template, ObjectNotFoundReason)
	g.template, g.templateAnnotations = c.objects.sourceOf(template), template.Annotations
	return &template.Spec.Template.Spec, why
}

// infraClusterOf names the group's OpenStackCluster. A group that names no Cluster belongs to the only one in the manifests.
func (c *checker) infraClusterOf(ctx context.Context, g group) (string, *cause.Cause) {
	if file := c.objects.files.Get(clusterKind, g.namespace, g.ClusterName); file != nil {
		var cluster capiCluster
		why := cause.OfKubernetes("read the Cluster", file.Decode(&cluster))
		return cluster.Spec.InfrastructureRef.Name, why
	}
	switch candidates := c.infraClusters[g.namespace]; {
	case c.objects.files.Get(infraClusterKind, g.namespace, g.ClusterName) != nil:
		return g.ClusterName, nil
	case g.ClusterName == "" && len(candidates) == 1:
		return candidates[0], nil
	case g.ClusterName == "":
		return "", cause.New(NotCheckedReason, "Nothing tells which cluster this belongs to. Add its Cluster or MachineDeployment to the manifests")
	}
	cluster := &clusterv1.Cluster{}
	why := c.objects.find(ctx, g.namespace, g.ClusterName, cluster, ObjectNotFoundReason)
	return cluster.Spec.InfrastructureRef.Name, why
}
