package why

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/fixture"
)

var now = fixture.Start.Add(5 * time.Minute)

func snapshotOf(machines ...*fixture.Machine) *Snapshot {
	objects := fixture.Objects(machines...)
	s := &Snapshot{target: Target{Namespace: fixture.Namespace}}
	s.clusters.Items = []clusterv1.Cluster{*fixture.Cluster()}
	s.infraClusters.Items = []infrav1.OpenStackCluster{{ObjectMeta: fixture.Cluster().ObjectMeta, Status: infrav1.OpenStackClusterStatus{Ready: true}}}
	s.machines.Items, s.infraMachines.Items, s.servers.Items = objects.Machines, objects.OpenStackMachines, objects.OpenStackServers
	return s
}

func (s *Snapshot) addDeployment(name string, replicas int32, labels map[string]string) {
	d := clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: name}}
	d.Spec.ClusterName, d.Spec.Replicas, d.Spec.Template.Labels = fixture.ClusterName, &replicas, labels
	d.Spec.Selector.MatchLabels = map[string]string{"selector": ""}
	d.Spec.Template.Spec.InfrastructureRef.Kind = "OpenStackMachineTemplate"
	s.deployments.Items = append(s.deployments.Items, d)
}

func (s *Snapshot) addWarning(about types.UID, age time.Duration, reason, message string) {
	s.warnings.Items = append(s.warnings.Items, corev1.Event{
		InvolvedObject: corev1.ObjectReference{UID: about}, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(now.Add(-age)),
	})
}

func report(t *testing.T, s *Snapshot) Report {
	t.Helper()
	r, err := s.Explain(now, diagnosis.DefaultJoinGrace)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func troubled() *Snapshot {
	failed := fixture.NotReady("gpu-a", api.NoValidHostReason, "No host.").Labelled(clusterv1.MachineDeploymentNameLabel, "gpu")
	failed.Server.Status.InstanceID = ptr.To("server-1")
	s := snapshotOf(failed,
		fixture.Ready("cp-0").Labelled(clusterv1.MachineControlPlaneLabel, ""),
		fixture.NotReady("md-a", api.QuotaExceededReason, "No room."),
		fixture.NotReady("md-b", api.QuotaExceededReason, "No room."),
		fixture.NotReady("md-c", api.InstanceBuildingReason, "Building."))
	s.addDeployment("md", 4, nil)
	s.addDeployment("idle", 0, map[string]string{
		"pool": "", "node-role.kubernetes.io/x": "", "node.cluster.x-k8s.io/pool": "", "selector": "", "topology.cluster.x-k8s.io/owned": "",
	})
	s.addWarning("infra-md-b", time.Hour, api.QuotaExceededReason, "No room. (request ID req-old)")
	s.addWarning("infra-md-b", time.Minute, api.QuotaExceededReason, "No room. (request ID req-new, server x)")
	s.addWarning("infra-md-a", 0, api.CloudUnavailableReason, "Down. (request ID req-other)")
	return s
}

func TestTree(t *testing.T) {
	want := `Cluster team/prod: 4 of 5 machines are not ready.
├─ control plane: 1/1 ready
├─ gpu: 0/1 ready
│  └─ ✗ NoValidHost for 5m, since Jan 2 03:00:00 UTC
│       No host.
│       Machines:   gpu-a
│       Retries:    no
│       Server ID:  server-1
│       What to do: Check capacity for the flavor, the zone and any
│                   anti-affinity group, then delete the Machine. With Candor's
│                   retry-failed-builds annotation it comes up by itself once
│                   there is capacity.
├─ idle: 0/0 ready
│  └─ ! Cluster API will not put these labels of the template on the Nodes:
│       pool. Move them under node.cluster.x-k8s.io/, or name them in its
│       --additional-sync-machine-labels or in the kubelet's --node-labels.
└─ md: 0/4 ready
   ├─ ✗ QuotaExceeded for 5m, since Jan 2 03:00:00 UTC
   │    No room.
   │    Machines:   md-a, md-b
   │    Retries:    yes, by itself
   │    Request ID: req-new (md-b)
   │    What to do: Raise the quota or free resources. Servers in ERROR count
   │                against Nova's.
   ├─ … InstanceBuilding for 5m, since Jan 2 03:00:00 UTC
   │    Building.
   │    Machines:   md-c
   └─ … MachinesMissing
        Cluster API has yet to create 1 machine.
`
	if diff := cmp.Diff(want, report(t, troubled()).Text(screen.Screen{Width: 80}, now)); diff != "" {
		t.Error(diff)
	}
}

func TestTargets(t *testing.T) {
	for args, want := range map[string]string{
		"prod":                          "NotWell 4 of 5",
		"md/md":                         "NotWell 3 of 3",
		"MachineDeployments idle":       "Well The cluster has no machines",
		"machine.cluster.x-k8s.io/cp-0": "Well The only machine is ready",
		"kcp/prod-cp":                   "Well The only machine is ready",
		"kcp/prod":                      `found no KubeadmControlPlane "prod"`,
		"osc/prod":                      "NotWell 4 of 5",
		"osm/gpu-a":                     "NotWell 1 of 1",
		"staging":                       `found no Cluster "staging" on OpenStack in namespace "team"`,
		"machine/prod":                  `found no Machine "prod"`,
		"pod/x":                         `cannot explain the kind "pod"`,
		"machine/":                      `"machine/" is neither CLUSTER nor KIND/NAME`,
	} {
		s := troubled()
		s.clusters.Items[0].Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{Kind: ControlPlaneKind, Name: "prod-cp"}
		var (
			r   Report
			err error
			got string
		)
		if s.target, err = ParseTarget(fixture.Namespace, strings.Fields(args)); err == nil {
			r, err = s.Explain(now, diagnosis.DefaultJoinGrace)
		}
		if err != nil {
			got = err.Error()
		} else {
			got = string(r.Verdict) + " " + r.Clusters[0].Headline
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestSelectors(t *testing.T) {
	for selector, want := range map[string]string{
		"env=prod":                         "4 of 5",
		"tier in (batch)":                  "3 of 3",
		clusterv1.MachineControlPlaneLabel: "The only machine is ready",
		"env=test":                         "found nothing on OpenStack that matches env=test",
	} {
		s := troubled()
		s.clusters.Items[0].Labels, s.deployments.Items[0].Labels = map[string]string{"env": "prod"}, map[string]string{"tier": "batch"}
		var err error
		if s.target.Selector, err = labels.Parse(selector); err != nil {
			t.Fatal(err)
		}
		r, err := s.Explain(now, diagnosis.DefaultJoinGrace)
		got := fmt.Sprint(err)
		if err == nil {
			got = r.Clusters[0].Headline
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", selector, got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*Snapshot)
		verdict Verdict
		text    string
	}{
		"a label warning":     {func(s *Snapshot) { s.addDeployment("md", 1, map[string]string{"pool": ""}) }, Well, "Nodes: pool."},
		"a pause":             {func(s *Snapshot) { s.clusters.Items[0].Spec.Paused = ptr.To(true) }, Well, "is paused"},
		"unreadable Events":   {func(s *Snapshot) { s.unreadable = []Unreadable{{eventsResource, "no"}} }, Well, "is ready"},
		"unreadable Machines": {func(s *Snapshot) { s.unreadable = []Unreadable{{"machines", "no"}}; s.addDeployment("md", 3, nil) }, Unknown, "1/3 ready"},
		"an outage":           {func(s *Snapshot) { *s = *snapshotOf(fixture.Unobserved("a", "No answer.")) }, NotWell, "? CloudUnreachable"},
		"a network that stock reports in an Event only": {func(s *Snapshot) {
			s.infraClusters.Items[0].Status.Ready = false
			s.addWarning("cluster-uid", 0, "Failedcreaterouter", `Failed: {"NeutronError": {"message": "Quota exceeded for router"}}`)
		}, NotWell, "OpenStackCluster prod is not ready: Failed: Quota exceeded for router."},
		"a machine that a health check removed": {func(s *Snapshot) {
			s.summaries.Items = []corev1.Event{{InvolvedObject: corev1.ObjectReference{UID: "cluster-uid"}, ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
				diagnosis.CasualtiesAnnotation: `[{"name": "old", "group": "md", "reason": "NoValidHost", "message": "No host.", "deleted": "2026-01-02T03:04:00Z"}]`,
			}}}}
		}, NotWell, "Machines:   old"},
		"a machine's drift": {func(s *Snapshot) { *s = *snapshotOf(fixture.Ready("a").Drifted(api.PortDriftedReason, "Port down.")) }, NotWell, "≠ PortDrifted"},
		"credentials that run out": {func(s *Snapshot) {
			s.infraClusters.Items[0].Status.Conditions = clusterv1beta1.Conditions{
				fixture.Condition(api.CredentialsLastingCondition, corev1.ConditionFalse, api.CredentialsExpiringReason, "On Sunday."),
			}
		}, NotWell, "prod: The cluster's credentials expire soon."},
		"text that would steer a terminal": {func(s *Snapshot) { *s = *snapshotOf(fixture.NotReady("a", "X\x1b[2J", "red\x1b[31m\nline")) }, NotWell, "red [31m line"},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshotOf(fixture.Ready("a"))
			test.change(s)
			r := report(t, s)
			text := r.Text(screen.Screen{}, now) + r.StatusReasons(false)
			if r.Verdict != test.verdict || !strings.Contains(text, test.text) || strings.Contains(text, "\x1b") {
				t.Errorf("want %s and %q, got %s:\n%s", test.verdict, test.text, r.Verdict, text)
			}
		})
	}
}
