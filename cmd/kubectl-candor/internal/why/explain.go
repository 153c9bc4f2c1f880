package why

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

var requestID = regexp.MustCompile(`request ID ([^\s,)]+)`)

// explainer turns a snapshot into a report.
type explainer struct {
	*Snapshot
	scope
	now       time.Time
	joinGrace time.Duration
	// warningsOf has each object's Warning Events, the latest first.
	warningsOf map[types.UID][]corev1.Event
	// summaryOf has each Cluster's summary Event.
	summaryOf map[types.UID]*corev1.Event
	// latestOfTemplate has the Event that tells each template's state.
	latestOfTemplate map[types.NamespacedName]*corev1.Event
	infraNamed       map[types.NamespacedName]*infrav1.OpenStackCluster
}

func (s *Snapshot) explainer(now time.Time, joinGrace time.Duration) explainer {
	e := explainer{
		Snapshot: s, scope: s.scope(), now: now, joinGrace: joinGrace,
		warningsOf: map[types.UID][]corev1.Event{}, summaryOf: map[types.UID]*corev1.Event{}, infraNamed: map[types.NamespacedName]*infrav1.OpenStackCluster{},
		latestOfTemplate: latestByObject(s.templateEvents.Items),
	}
	slices.SortStableFunc(s.warnings.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	for _, event := range s.warnings.Items {
		e.warningsOf[event.InvolvedObject.UID] = append(e.warningsOf[event.InvolvedObject.UID], event)
	}
	for _, event := range slices.Backward(s.summaries.Items) {
		e.summaryOf[event.InvolvedObject.UID] = &event
	}
	for i := range s.infraClusters.Items {
		e.infraNamed[client.ObjectKeyFromObject(&s.infraClusters.Items[i])] = &s.infraClusters.Items[i]
	}
	return e
}

// latestByObject breaks a tie by the order of the writes, since an Event's time has only seconds.
func latestByObject(events []corev1.Event) map[types.NamespacedName]*corev1.Event {
	slices.SortFunc(events, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(len(a.ResourceVersion), len(b.ResourceVersion)), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	latest := map[types.NamespacedName]*corev1.Event{}
	for i, event := range events {
		latest[types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name}] = &events[i]
	}
	return latest
}

func sortedKeys(byCluster map[types.NamespacedName]members) []types.NamespacedName {
	return slices.SortedFunc(maps.Keys(byCluster), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) })
}

// members is what the target covers of one cluster. The Cluster is nil if it is missing or unreadable.
type members struct {
	cluster     *clusterv1.Cluster
	deployments []*clusterv1.MachineDeployment
	machines    []diagnosis.Machine
}

// Explain fails only if the snapshot holds nothing of its target.
func (s *Snapshot) Explain(now time.Time, joinGrace time.Duration) (Report, error) {
	e := s.explainer(now, joinGrace)
	byCluster := e.members()
	report := Report{Unreadable: s.unreadable}
	for _, key := range sortedKeys(byCluster) {
		report.Clusters = append(report.Clusters, e.cluster(key, byCluster[key]))
	}
	report.Verdict = report.judge()
	switch {
	case len(report.Clusters) > 0:
		return report, nil
	case report.Verdict == Unknown:
		return Report{}, errors.New("cannot tell: " + strings.Join(report.Gaps(), "; "))
	default:
		return Report{}, errors.New(s.target.notFound())
	}
}

func (e explainer) members() map[types.NamespacedName]members {
	byCluster := map[types.NamespacedName]members{}
	for _, machine := range diagnosis.Diagnose(e.objects(), e.now, e.joinGrace) {
		if key := (types.NamespacedName{Namespace: machine.Namespace, Name: machine.Cluster}); e.covers(machine) {
			byCluster[key] = members{machines: append(byCluster[key].machines, machine)}
		}
	}
	for i := range e.deployments.Items {
		deployment := &e.deployments.Items[i]
		wanted := e.covers(diagnosis.Machine{Namespace: deployment.Namespace, Cluster: deployment.Spec.ClusterName, Group: deployment.Name})
		if wanted && deployment.Spec.Template.Spec.InfrastructureRef.Kind == "OpenStackMachineTemplate" {
			key := types.NamespacedName{Namespace: deployment.Namespace, Name: deployment.Spec.ClusterName}
			m := byCluster[key]
			m.deployments = append(m.deployments, deployment)
			byCluster[key] = m
		}
	}
	for i := range e.clusters.Items {
		cluster := &e.clusters.Items[i]
		m, hasMembers := byCluster[client.ObjectKeyFromObject(cluster)]
		// A Cluster with a topology has no infrastructureRef until its class has been applied.
		onOpenStack := cmp.Or(cluster.Spec.InfrastructureRef.Kind, InfraClusterKind) == InfraClusterKind
		if hasMembers || onOpenStack && e.coversGroup(cluster, diagnosis.ControlPlaneGroup) {
			m.cluster = cluster
			byCluster[client.ObjectKeyFromObject(cluster)] = m
		}
	}
	return byCluster
}

func (e explainer) cluster(key types.NamespacedName, m members) Cluster {
	judged := m.cluster
	if judged != nil && !e.coversCluster(judged) {
		// Cluster API's verdict on the whole may be about another part.
		judged = nil
	}
	casualties, above := e.casualties(m), e.diagnoseCluster(judged, m)
	c := Cluster{
		Namespace: key.Namespace, Name: key.Name, Groups: e.groups(m, casualties), AskedCloud: e.wasAsked(m),
		Headline: above.Headline(m.machines), StatusReason: diagnosis.Summarize(above, m.machines, casualties).String(),
	}
	if m.cluster != nil {
		c.Causes, c.Warnings = e.clusterCauses(m.cluster, above.Infrastructure), clusterWarnings(m.cluster)
	}
	for _, notice := range above.Notices {
		c.Causes = append(c.Causes, causeOf(*notice))
	}
	return c
}

// diagnoseCluster takes nil for a Cluster on which Cluster API's verdict is not wanted.
func (e explainer) diagnoseCluster(judged *clusterv1.Cluster, m members) diagnosis.Cluster {
	infra := e.infrastructure(m.cluster)
	if infra != nil {
		if answer := e.answers.Clusters[client.ObjectKeyFromObject(infra)]; answer != nil {
			return answer.DiagnoseCluster(judged, m.machines, e.now, e.joinGrace)
		}
	}
	return diagnosis.DiagnoseCluster(judged, infra, m.machines, e.now, e.joinGrace)
}

// casualties come from the summary Event, the only record of machines that are gone.
func (e explainer) casualties(m members) []diagnosis.Casualty {
	if m.cluster == nil {
		return nil
	}
	var history diagnosis.History
	if summary := e.summaryOf[m.cluster.UID]; summary != nil {
		history.Casualties = slices.DeleteFunc(diagnosis.CasualtiesOf(summary), func(c diagnosis.Casualty) bool {
			return !e.coversGroup(m.cluster, c.Group)
		})
		history.Observe(m.machines, e.now)
	}
	return history.Casualties
}

func (e explainer) groups(m members, casualties []diagnosis.Casualty) []Group {
	byName := map[string][]diagnosis.Machine{}
	for _, machine := range m.machines {
		byName[machine.Group] = append(byName[machine.Group], machine)
	}
	plans := e.plans(m)
	names := slices.Concat(slices.Collect(maps.Keys(byName)), slices.Collect(maps.Keys(plans)))
	for _, casualty := range casualties {
		names = append(names, casualty.Group)
	}
	rank := map[string]int{diagnosis.ControlPlaneGroup: -1, diagnosis.BastionGroup: 1, diagnosis.UngroupedGroup: 2}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b)) })

	groups := []Group{}
	for _, name := range slices.Compact(names) {
		group := e.group(name, byName[name])
		for _, casualty := range casualties {
			if casualty.Group == name && !slices.ContainsFunc(group.Causes, func(c Cause) bool { return c.Message == casualty.Message }) {
				group.Causes = append(group.Causes, Cause{
					State: removedState, Reason: casualty.Reason, Message: casualty.Message, Machines: []Machine{{Name: casualty.Name}},
					Advice: "The machine was deleted with this cause. It is shown until a replacement is ready.",
				})
			}
		}
		if plan, planned := plans[name]; planned {
			plan.apply(&group, len(byName[name]))
		}
		groups = append(groups, group)
	}
	return groups
}

func (e explainer) group(name string, machines []diagnosis.Machine) Group {
	group := Group{Name: name, Desired: len(machines), Ready: []string{}, Rollout: rolloutOf(machines)}
	for _, machine := range machines {
		if machine.Ready() {
			group.Ready = append(group.Ready, machine.Name)
		}
	}
	if risk := diagnosis.QuorumRiskOf(machines); risk != nil {
		advice := fmt.Sprintf("Set the annotation %s, or a serverGroup, and roll the control plane out.", api.AntiAffinityAnnotation)
		group.Warnings = append(group.Warnings, risk.String()+" "+advice)
	}
	for _, shared := range diagnosis.ByCause(machines) {
		c := causeOf(shared.Finding)
		for _, machine := range shared.Machines {
			c.Machines = append(c.Machines, Machine{
				Kind: machine.Kind, Name: machine.Name, Since: machine.Finding.Since.UTC(), Deleting: !machine.Deleted.IsZero(),
				InstanceID: machine.InstanceID, Action: machine.Action,
				RequestID: cmp.Or(machine.Action.RequestID, e.requestID(machine.InfraUID, machine.Finding.Reason)),
			})
		}
		group.Causes = append(group.Causes, c)
	}
	return group
}

// rolloutOf returns nil unless Cluster API is to replace some of the machines.
func rolloutOf(machines []diagnosis.Machine) *Rollout {
	var r Rollout
	for _, machine := range machines {
		switch {
		case machine.Outdated:
			r.Outdated++
		case machine.Ready():
			r.UpToDateReady++
		}
	}
	if r.Outdated == 0 {
		return nil
	}
	return &r
}

// requestID reads only the latest Warning with the reason: an older one may be about another request.
func (e explainer) requestID(about types.UID, reason string) string {
	for _, event := range e.warningsOf[about] {
		if event.Reason == reason {
			if match := requestID.FindStringSubmatch(event.Message); match != nil {
				return match[1]
			}
			break
		}
	}
	return ""
}
