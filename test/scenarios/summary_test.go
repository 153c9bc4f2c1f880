package scenarios

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// magnumStatusReason makes magnum-cluster-api's query, and formats the last Event listed as it does.
func magnumStatusReason(s *harness.Scenario) (string, error) {
	return lastEvent(s, "cluster.x-k8s.io/v1beta1", "Cluster")
}

func lastEvent(s *harness.Scenario, apiVersion, kind string) (string, error) {
	clientset, err := kubernetes.NewForConfig(s.Env.Bed.Config)
	s.Must(err)
	body, err := clientset.CoreV1().RESTClient().Get().AbsPath("/api/v1/namespaces", s.Namespace, "events").SetHeader("Accept", "application/json").
		Param("fieldSelector", "involvedObject.name="+harness.ClusterName+",involvedObject.apiVersion="+apiVersion+",involvedObject.kind="+kind).
		DoRaw(s.Ctx)
	s.Must(err)
	var events corev1.EventList
	s.Must(json.Unmarshal(body, &events))
	if len(events.Items) == 0 {
		return "", fmt.Errorf("the %s has no Event", kind)
	}
	last := events.Items[len(events.Items)-1]
	return last.Reason + ": " + last.Message, nil
}

func lacksAny(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

func magnumShows(s *harness.Scenario, parts ...string) {
	s.T.Helper()
	s.Eventually("Magnum's query finds the summary", func() error {
		text, err := magnumStatusReason(s)
		return errors.Join(err, lacksAny(text, parts...))
	})
}

func magnumShowsOnly(s *harness.Scenario, want string) {
	s.T.Helper()
	s.Eventually("Magnum's query finds the summary", func() error {
		text, err := magnumStatusReason(s)
		return errors.Join(err, harness.Differs(text, want))
	})
}

func TestMagnumSeesAFullQuota(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	s.Machine("first", harness.ControlPlane()).Join()
	// A recorder's Event, with the greatest name that one can have.
	s.Create(&corev1.Event{ObjectMeta: s.Meta(harness.ClusterName + ".ffffffffffffffff"), Reason: "Provisioned", Message: "An earlier step", InvolvedObject: corev1.ObjectReference{
		APIVersion: "cluster.x-k8s.io/v1beta1", Kind: "Cluster", Namespace: s.Namespace, Name: harness.ClusterName,
	}})

	second, third := s.Machine("second"), s.Machine("third")
	magnumShows(s, "QuotaExceeded: 2 of 3 machines are not ready. second, third: Nova refused the server: Quota exceeded for instances")

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, tenant.Unlimited))
	magnumShows(s, "MachinesPending: 2 of 3 machines are not ready.", "Node")
	second.Join()
	third.Join()
	magnumShowsOnly(s, "MachinesReady: All 3 machines are ready.")
}

func TestMagnumSeesAFloatingIPError(t *testing.T) {
	s := harness.New(t, harness.APIFloatingIP())
	refusal := s.Proxy.Add(faults.Rule{
		Service: faults.Network, Method: http.MethodPut, Path: "/floatingips/[^/]+$",
		Do: faults.Answer(http.StatusNotFound, `{"NeutronError": {"type": "ExternalGatewayForFloatingIPNotFound", "message": "External network is not reachable from subnet"}}`),
	})

	m := s.Machine("control-plane", harness.ControlPlane())
	magnumShows(s, "FloatingIPError: 1 of 1 machine is not ready. control-plane: ", "not reachable from subnet")
	harness.Equal(s, "the OpenStackCluster's status.ready", s.OpenStackCluster().Status.Ready, true)

	refusal.Remove()
	m.Join()
	magnumShowsOnly(s, "MachinesReady: The only machine is ready.")
}

func TestMagnumSeesAStuckDeletion(t *testing.T) {
	s := harness.New(t)
	id := s.Machine("locked").Ready().InstanceID()
	s.Must(s.Project.LockServer(s.Ctx, id))

	s.Delete(s.Cluster())
	magnumShows(s, "InstanceLocked: 1 of 1 machine is not ready. locked: ", "is locked")

	s.Must(s.Project.UnlockServer(s.Ctx, id))
	magnumShowsOnly(s, "NoMachines: The cluster has no machines.")
}

func TestMagnumSeesACauseThatAHealthCheckRemoved(t *testing.T) {
	s := harness.New(t)
	// Cluster API checks no worker until a control plane has joined.
	s.Machine("control-plane", harness.ControlPlane()).Ready().Join()
	s.Deployment("pool", 1)
	old := s.MachinesOf("pool", 1)[0].Ready()
	s.Must(s.Project.DeleteServer(s.Ctx, old.InstanceID()))
	magnumShows(s, api.InstanceDeletedReason+": 1 of 2 machines is not ready. "+old.Name+": ")

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	check := &clusterv1.MachineHealthCheck{ObjectMeta: s.Meta("pool"), Spec: clusterv1.MachineHealthCheckSpec{
		ClusterName: harness.ClusterName,
		// Naming the one machine spares its replacement, however long that takes.
		Selector: metav1.LabelSelector{MatchLabels: map[string]string{"doomed": "true"}},
		Checks: clusterv1.MachineHealthCheckChecks{UnhealthyMachineConditions: []clusterv1.UnhealthyMachineCondition{
			{Type: clusterv1.MachineInfrastructureReadyCondition, Status: metav1.ConditionFalse, TimeoutSeconds: ptr.To[int32](0)},
		}},
	}}
	machine := old.Machine()
	s.Patch(machine, func() { machine.Labels["doomed"] = "true" })
	s.Create(check)
	old.Gone()
	replacement := s.MachinesOf("pool", 1)[0].Says(api.QuotaExceededReason)
	magnumShows(s, replacement.Name+": Nova refused", "Before its removal, "+old.Name+": ")
	pluginPrints(s, 1, []string{"why"}, api.InstanceDeletedReason, old.Name)

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, tenant.Unlimited))
	replacement.Join()
	magnumShowsOnly(s, "MachinesReady: All 2 machines are ready.")
}
