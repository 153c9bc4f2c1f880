package scenarios

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// documentedHealthCheck applies the manual's example as it stands to three workers that have joined.
func documentedHealthCheck(s *harness.Scenario) (*clusterv1.MachineHealthCheck, []*harness.Machine) {
	s.T.Helper()
	page, err := os.ReadFile("../../docs/health-checks.md")
	s.Must(err)
	example := harness.Only(s, "examples", regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1))[1]
	check := &clusterv1.MachineHealthCheck{}
	s.Must(yaml.UnmarshalStrict(example, check))
	harness.Equal(s, "the example's type", check.GroupVersionKind(), clusterv1.GroupVersion.WithKind("MachineHealthCheck"))
	check.Namespace = s.Namespace

	controlPlane := s.Machine("control-plane", harness.ControlPlane())
	s.Deployment("workers", 3)
	controlPlane.Join()
	machines := s.MachinesOf("workers", 3)
	for _, m := range machines {
		m.Join()
	}
	s.Create(check)
	countsHealthy(s, check, 3)
	return check, machines
}

func countsHealthy(s *harness.Scenario, check *clusterv1.MachineHealthCheck, count int32) {
	s.T.Helper()
	s.Eventually("the health check has counted", func() error {
		return errors.Join(s.Get(check), harness.Differs(ptr.Deref(check.Status.CurrentHealthy, -1), count))
	})
}

// anHourPasses dates a Machine's InfrastructureReady back, so that the example's time-out need not be waited out.
func anHourPasses(s *harness.Scenario, m *harness.Machine) {
	s.T.Helper()
	machine := m.Machine()
	s.PatchStatus(machine, func() {
		meta.FindStatusCondition(machine.Status.Conditions, clusterv1.InfrastructureReadyCondition).LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
	})
}

func keptByTheHealthCheck(machines ...*harness.Machine) func() error {
	return func() error {
		for _, m := range machines {
			if m.Machine().DeletionTimestamp != nil {
				return errors.New(m.Name + " is being deleted")
			}
		}
		return nil
	}
}

func TestHealthCheckReplacesAVanishedMachine(t *testing.T) {
	s := harness.New(t)
	check, machines := documentedHealthCheck(s)
	vanished, others := machines[0], machines[1:]
	replacement := func() *harness.Machine {
		for _, m := range s.MachinesOf("workers", 3) {
			if m.Name != others[0].Name && m.Name != others[1].Name {
				return m
			}
		}
		t.Fatal("no machine is new")
		return nil
	}

	s.Must(s.Project.DeleteServer(s.Ctx, vanished.InstanceID()))
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 3))
	anHourPasses(s, vanished.Says(api.InstanceDeletedReason))
	vanished.Gone()

	// The check cannot tell one cause from another.
	waiting := replacement().Says(api.QuotaExceededReason)
	anHourPasses(s, waiting)
	waiting.Gone()

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, tenant.Unlimited))
	replacement().Join()
	countsHealthy(s, check, 3)
	s.Must(keptByTheHealthCheck(others...)())
}

func TestHealthCheckSparesMachines(t *testing.T) {
	s := harness.New(t)
	check, machines := documentedHealthCheck(s)

	outage := s.Proxy.Add(faults.Rule{Do: faults.GatewayError(http.StatusServiceUnavailable)})
	for _, m := range machines {
		anHourPasses(s, m.Has(api.CloudReachableCondition, corev1.ConditionFalse, ""))
	}
	s.Consistently("an outage makes no machine unhealthy", func() error {
		return errors.Join(s.Get(check), harness.Differs(ptr.Deref(check.Status.CurrentHealthy, -1), 3))
	})
	outage.Remove()
	for _, m := range machines {
		neverLapsed(s, m)
	}

	// Two of three are over the limit. The check is away until both are overdue, or it would replace the first.
	stopped := machines[:2]
	for _, m := range stopped {
		s.Must(s.Project.StopServer(s.Ctx, m.InstanceID()))
	}
	s.Delete(check)
	for _, m := range stopped {
		anHourPasses(s, m.Says(api.InstanceStoppedReason))
	}
	check = &clusterv1.MachineHealthCheck{ObjectMeta: s.Meta("again"), Spec: check.Spec}
	s.Create(check)
	s.Eventually("the limit stops remediation", func() error {
		return errors.Join(s.Get(check), harness.Differs(meta.IsStatusConditionFalse(check.Status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition), true))
	})
	s.Consistently("no machine is replaced", keptByTheHealthCheck(machines...))
}
