// Package topology applies a ClusterClass's variables and inline patches to its templates, as Cluster API would.
package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
)

// Input is a Cluster with its class.
type Input struct {
	Cluster *clusterv1.Cluster
	Class   *clusterv1.ClusterClass
	// Template reads one of the class's templates.
	Template func(clusterv1.ClusterClassTemplateReference) (*unstructured.Unstructured, error)
	// Names gives the names of a MachineDeployment's objects by its name in the topology, and for "" the control plane's.
	Names func(deployment string) Names
}

// Names are those of a group's objects. Cluster API draws them at random.
type Names struct{ Owner, Machine, Config string }

// Group is the control plane or a MachineDeployment.
type Group struct {
	Names
	// Deployment is the name in the topology.
	Deployment    string
	Replicas      *int32
	FailureDomain string
	MaxSurge      *intstr.IntOrString
	// Annotations are those that its machines get.
	Annotations map[string]string
	// MachineTemplate is nil for a control plane without machines.
	// ConfigTemplate is the template of the bootstrap config, or of the control plane.
	MachineTemplate, ConfigTemplate *Template
}

// Result has the patched templates.
type Result struct {
	Infrastructure *Template
	ControlPlane   Group
	Deployments    []Group
}

// Apply passes over external patches.
func Apply(in Input) (result Result, err error) {
	class, topology := in.Class.Spec, in.Cluster.Spec.Topology
	global, err := clusterVariables(class, topology.Variables)
	if err != nil {
		return result, err
	}
	// Each step does nothing once one has failed.
	patched := func(ref clusterv1.ClusterClassTemplateReference, to target, overrides []clusterv1.ClusterVariable, builtins hooks.Builtins) *Template {
		if err != nil || !ref.IsDefined() {
			return nil
		}
		builtins.Cluster = clusterBuiltins(in.Cluster)
		if to.variables, err = global.with(class, overrides, builtins); err != nil {
			return nil
		}
		template := &Template{}
		if template.Unstructured, err = in.Template(ref); err == nil {
			to.ref, to.paths = ref, variablePaths(in, overrides, to.group)
			err = to.patch(template, class.Patches)
		}
		return template
	}
	result.Infrastructure = patched(class.Infrastructure.TemplateRef, target{infrastructure: true}, nil, hooks.Builtins{})

	plane, names := topology.ControlPlane, in.Names("")
	builtins := hooks.Builtins{ControlPlane: &hooks.ControlPlaneBuiltins{
		Name: names.Owner, Version: topology.Version, Replicas: plane.Replicas, Metadata: metadata(in.Cluster, "", class.ControlPlane.Metadata, plane.Metadata),
		MachineTemplate: &hooks.ControlPlaneMachineTemplateBuiltins{InfrastructureRef: hooks.ControlPlaneMachineTemplateInfrastructureRefBuiltins{Name: names.Machine}},
	}}
	result.ControlPlane = Group{
		Names: names, Replicas: plane.Replicas, Annotations: builtins.ControlPlane.Metadata.Annotations,
		MachineTemplate: patched(class.ControlPlane.MachineInfrastructure.TemplateRef, target{controlPlane: true, group: "controlPlane"}, plane.Variables.Overrides, builtins),
		ConfigTemplate:  patched(class.ControlPlane.TemplateRef, target{controlPlane: true, group: "controlPlane"}, plane.Variables.Overrides, builtins),
	}

	for index, md := range topology.Workers.MachineDeployments {
		i := slices.IndexFunc(class.Workers.MachineDeployments, func(c clusterv1.MachineDeploymentClass) bool { return c.Class == md.Class })
		if i < 0 {
			return result, cmp.Or(err, fmt.Errorf("it has no worker class %q", md.Class))
		}
		of, names := class.Workers.MachineDeployments[i], in.Names(md.Name)
		builtins := hooks.Builtins{MachineDeployment: &hooks.MachineDeploymentBuiltins{
			Name: names.Owner, TopologyName: md.Name, Class: md.Class, Version: topology.Version, Metadata: metadata(in.Cluster, md.Name, of.Metadata, md.Metadata),
			InfrastructureRef: &hooks.MachineInfrastructureRefBuiltins{Name: names.Machine},
			Bootstrap:         &hooks.MachineBootstrapBuiltins{ConfigRef: &hooks.MachineBootstrapConfigRefBuiltins{Name: names.Config}},
		}}
		if md.Replicas != nil {
			builtins.MachineDeployment.Replicas = new(int64(*md.Replicas))
		}
		to := target{workerClass: md.Class, group: fmt.Sprintf("workers.machineDeployments[%d]", index)}
		result.Deployments = append(result.Deployments, Group{
			Names: names, Deployment: md.Name, Replicas: md.Replicas, FailureDomain: cmp.Or(md.FailureDomain, of.FailureDomain), MaxSurge: maxSurge(md, of),
			Annotations:     builtins.MachineDeployment.Metadata.Annotations,
			MachineTemplate: patched(of.Infrastructure.TemplateRef, to, md.Variables.Overrides, builtins),
			ConfigTemplate:  patched(of.Bootstrap.TemplateRef, to, md.Variables.Overrides, builtins),
		})
	}
	return result, err
}

func maxSurge(md clusterv1.MachineDeploymentTopology, class clusterv1.MachineDeploymentClass) *intstr.IntOrString {
	if cmp.Or(md.Rollout.Strategy.Type, class.Rollout.Strategy.Type) == clusterv1.OnDeleteMachineDeploymentStrategyType {
		return new(intstr.FromInt(0))
	}
	return cmp.Or(md.Rollout.Strategy.RollingUpdate.MaxSurge, class.Rollout.Strategy.RollingUpdate.MaxSurge)
}

func clusterBuiltins(cluster *clusterv1.Cluster) *hooks.ClusterBuiltins {
	class, network := cluster.GetClassKey(), cluster.Spec.ClusterNetwork
	builtins := &hooks.ClusterBuiltins{
		Name: cluster.Name, Namespace: cluster.Namespace, UID: cluster.UID,
		Metadata: metadata(cluster, "", clusterv1.ObjectMeta{Labels: cluster.Labels, Annotations: cluster.Annotations}),
		Topology: &hooks.ClusterTopologyBuiltins{
			Version: cluster.Spec.Topology.Version, ClassRef: hooks.ClusterTopologyClusterClassRefBuiltins{Name: class.Name, Namespace: class.Namespace},
			Class: class.Name, ClassNamespace: class.Namespace, //nolint:staticcheck // Patches still use them.
		},
	}
	if network.ServiceDomain != "" || len(network.Pods.CIDRBlocks)+len(network.Services.CIDRBlocks) > 0 {
		builtins.Network = &hooks.ClusterNetworkBuiltins{Pods: network.Pods.CIDRBlocks, Services: network.Services.CIDRBlocks}
		if network.ServiceDomain != "" {
			builtins.Network.ServiceDomain = &network.ServiceDomain
		}
	}
	return builtins
}

// metadata merges layers, the last on top, and adds the labels that Cluster API sets.
func metadata(cluster *clusterv1.Cluster, deployment string, layers ...clusterv1.ObjectMeta) *clusterv1beta1.ObjectMeta {
	merged := &clusterv1beta1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, layer := range layers {
		maps.Copy(merged.Labels, layer.Labels)
		maps.Copy(merged.Annotations, layer.Annotations)
	}
	merged.Labels[clusterv1.ClusterNameLabel], merged.Labels[clusterv1.ClusterTopologyOwnedLabel] = cluster.Name, ""
	if deployment != "" {
		merged.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel] = deployment
	}
	return merged
}
