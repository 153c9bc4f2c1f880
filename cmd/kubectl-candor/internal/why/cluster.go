package why

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/cluster-api/util/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/stock"
)

// clusterCauses tells what is wrong above the machines. The finding is about the OpenStackCluster, and may be nil.
func (e explainer) clusterCauses(cluster *clusterv1.Cluster, finding *diagnosis.Finding) []Cause {
	var causes []Cause
	if deleted := cluster.DeletionTimestamp; deleted != nil && e.coversCluster(cluster) {
		causes = append(causes, quote(diagnosis.Pending, "ClusterDeleting", "The cluster is being deleted",
			messageOf(cluster.Status.Conditions, clusterv1.ClusterDeletingCondition), *deleted))
	}
	topology := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition)
	if topology != nil && topology.Reason == clusterv1.ClusterTopologyReconciledFailedReason {
		causes = append(causes, quote(diagnosis.Blocked, "TopologyFailed", "The ClusterClass cannot be applied", topology.Message, topology.LastTransitionTime))
	}

	switch infra := e.infrastructure(cluster); {
	case infra != nil:
		return append(causes, e.infraCauses(infra, finding)...)
	case len(causes) == 0 && !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false):
		return []Cause{quote(diagnosis.Pending, "InfrastructureNotReady", "The cluster's infrastructure is not ready",
			messageOf(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition), cluster.CreationTimestamp)}
	default:
		return causes
	}
}

// infrastructure returns the Cluster's OpenStackCluster, or nil. The Cluster may be nil too.
func (e explainer) infrastructure(cluster *clusterv1.Cluster) *infrav1.OpenStackCluster {
	if cluster == nil {
		return nil
	}
	return e.infraNamed[client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Spec.InfrastructureRef.Name}]
}

func (e explainer) infraCauses(infra *infrav1.OpenStackCluster, finding *diagnosis.Finding) []Cause {
	if finding == nil {
		return e.stocksCauses(infra)
	}
	c := causeOf(*finding)
	c.RequestID = e.requestID(infra.UID, finding.Reason)
	return []Cause{c}
}

// stocksCauses reads an OpenStackCluster as stock CAPO leaves it, with some errors in Events only.
func (e explainer) stocksCauses(infra *infrav1.OpenStackCluster) []Cause {
	if conditions.IsTrue(infra, clusterv1.ReadyCondition) {
		return nil
	}
	lead := fmt.Sprintf("OpenStackCluster %s is not ready", infra.Name)
	// Ready comes first in the list and repeats the more specific condition, so look from the end.
	for _, condition := range slices.Backward(infra.Status.Conditions) {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" && stock.WritesClusterCondition(condition.Type) {
			return []Cause{quote(diagnosis.Blocked, condition.Reason, lead, condition.Message, condition.LastTransitionTime)}
		}
	}
	switch warnings := e.warningsOf[infra.UID]; {
	case infra.Status.Ready:
		return nil
	case len(warnings) > 0:
		return []Cause{quote(diagnosis.Blocked, "InfrastructureNotReady", lead, warnings[0].Message, warnings[0].FirstTimestamp)}
	default:
		c := quote(diagnosis.Pending, "InfrastructureNotReady", lead, "", infra.CreationTimestamp)
		c.Advice = "If it lasts, check the cluster's credentials with `kubectl candor check`, and read the manager's log."
		return []Cause{c}
	}
}

func clusterWarnings(cluster *clusterv1.Cluster) []string {
	if annotations.IsPaused(cluster, cluster) {
		return []string{"The Cluster is paused: nothing is retried, and what follows may be out of date."}
	}
	return nil
}

// quote makes a cause of another controller's words.
func quote(level diagnosis.Level, reason, lead, words string, since metav1.Time) Cause {
	return Cause{State: level.String(), Reason: reason, Message: diagnosis.Quote(lead, words), Since: since.UTC()}
}

func messageOf(all []metav1.Condition, conditionType string) string {
	return ptr.Deref(meta.FindStatusCondition(all, conditionType), metav1.Condition{}).Message
}

// plan is what a node group's owner asks for.
type plan struct {
	replicas int
	// scalingUp is the owner's condition of that name, or zero.
	scalingUp metav1.Condition
	warnings  []string
	// settled is set if machines that seem to be missing are not: the owner is going, or they cannot be read.
	settled bool
}

func (e explainer) plans(m members) map[string]plan {
	blind := slices.ContainsFunc(e.unreadable, func(u Unreadable) bool { return u.Resource == "machines" })
	scalingUp := func(all []metav1.Condition) metav1.Condition {
		return ptr.Deref(meta.FindStatusCondition(all, clusterv1.ScalingUpCondition), metav1.Condition{})
	}
	plans := map[string]plan{}
	for _, deployment := range m.deployments {
		plans[deployment.Name] = plan{
			replicas: int(ptr.Deref(deployment.Spec.Replicas, 0)), scalingUp: scalingUp(deployment.Status.Conditions),
			warnings: append(e.templateWarnings(deployment), labelWarnings(deployment)...), settled: blind || deployment.DeletionTimestamp != nil,
		}
	}
	// A hosted control plane has replicas and no Machines.
	if c := m.cluster; c != nil && e.coversGroup(c, diagnosis.ControlPlaneGroup) && c.Status.ControlPlane != nil && c.Spec.ControlPlaneRef.Kind == ControlPlaneKind {
		plans[diagnosis.ControlPlaneGroup] = plan{
			replicas: int(ptr.Deref(c.Status.ControlPlane.DesiredReplicas, 0)), scalingUp: scalingUp(c.Status.Conditions), settled: blind || c.DeletionTimestamp != nil,
		}
	}
	return plans
}

func (p plan) apply(group *Group, machines int) {
	group.Desired, group.Warnings = p.replicas, append(group.Warnings, p.warnings...)
	if missing := p.replicas - machines; missing > 0 && !p.settled {
		lead := fmt.Sprintf("Cluster API has yet to create %s", diagnosis.Count(missing, "machine"))
		group.Causes = append(group.Causes, quote(diagnosis.Pending, "MachinesMissing", lead, p.scalingUp.Message, p.scalingUp.LastTransitionTime))
	}
}

// templateWarnings tells why the deployment's template does not resolve, which shows while it has no machines too.
func (e explainer) templateWarnings(deployment *clusterv1.MachineDeployment) []string {
	name := deployment.Spec.Template.Spec.InfrastructureRef.Name
	event := e.latestOfTemplate[client.ObjectKey{Namespace: deployment.Namespace, Name: name}]
	if event == nil || event.Type != corev1.EventTypeWarning {
		return nil
	}
	return []string{fmt.Sprintf("Its template %s does not resolve (%s), so it may not scale from zero. %s", name, event.Reason, event.Message)}
}

// labelWarnings names the labels that look meant for the Nodes and stop at the Machines.
func labelWarnings(deployment *clusterv1.MachineDeployment) []string {
	template := deployment.Spec.Template.Labels
	synced := labels.GetManagedLabels(template)
	lost := slices.DeleteFunc(slices.Sorted(maps.Keys(template)), func(key string) bool {
		_, reaches := synced[key]
		_, selects := deployment.Spec.Selector.MatchLabels[key]
		domain, _, _ := strings.Cut(key, "/")
		bookkeeping := strings.HasSuffix("."+domain, ".cluster.x-k8s.io") || domain == "app.kubernetes.io" || domain == "helm.sh"
		return reaches || selects || bookkeeping
	})
	if len(lost) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Cluster API will not put these labels of the template on the Nodes: %s. Move them under %s/, "+
		"or name them in its --additional-sync-machine-labels or in the kubelet's --node-labels.", strings.Join(lost, ", "), clusterv1.ManagedNodeLabelDomain)}
}
