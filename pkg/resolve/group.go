package resolve

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// NodeGroup is the machines that share a server group of Candor's.
type NodeGroup struct {
	Namespace, Cluster string
	// Endpoint is the API's host. It survives a move, and tells the cluster from a namesake in another management cluster.
	Endpoint     string
	ControlPlane bool
	// Workers names the MachineDeployment, or a MachineSet that has none.
	Workers string
}

// WithLabels adds what the labels of a Machine or an OpenStackMachine tell.
func (n NodeGroup) WithLabels(labels map[string]string) NodeGroup {
	_, labelled := labels[clusterv1.MachineControlPlaneLabel]
	n.ControlPlane = n.ControlPlane || labelled
	n.Workers = cmp.Or(labels[clusterv1.MachineDeploymentNameLabel], labels[clusterv1.MachineSetNameLabel], n.Workers)
	return n
}

// OwnGroup describes the server group of a node group. Its zero value means none.
type OwnGroup struct {
	Name, Policy string
	// Stamp is the same for all of the node group's machines, and for both policies.
	Stamp cloud.Stamp
}

// OwnGroup is given the value of the anti-affinity annotation. A machine outside any node group gets none, nor does one whose spec names a group.
func (n NodeGroup) OwnGroup(annotation string, spec *infrav1alpha1.OpenStackServerSpec) (OwnGroup, *cause.Cause) {
	hintsAtGroup := slices.ContainsFunc(spec.SchedulerHintAdditionalProperties, func(hint infrav1.SchedulerHintAdditionalProperty) bool {
		return hint.Name == "group"
	})
	if !n.ControlPlane && n.Workers == "" || spec.ServerGroup != nil || hintsAtGroup {
		return OwnGroup{}, nil
	}
	policy, isValid := map[string]string{api.SoftAntiAffinity: cloud.SoftAntiAffinity, api.HardAntiAffinity: cloud.AntiAffinity}[annotation]
	if !isValid {
		return OwnGroup{}, cause.New(api.InvalidAnnotationReason, "The annotation %s is %q, which is neither %q nor %q",
			api.AntiAffinityAnnotation, cause.Truncate(annotation, 32), api.SoftAntiAffinity, api.HardAntiAffinity)
	}

	name, workers := n.Workers, n.Workers
	if n.ControlPlane {
		name, workers = n.Cluster+"-control-plane", ""
	}
	// Groups in the cloud bear this hash, so it must never change.
	hash := sha256.Sum256([]byte(n.Namespace + "/" + n.Cluster + "/" + workers + "/" + n.Endpoint))
	stamp := cloud.Stamp{Owner: fmt.Sprintf("%.8x", hash), For: n.Namespace + "/" + n.Cluster}
	return OwnGroup{Name: name, Policy: policy, Stamp: stamp}, nil
}
