package scenarios

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func pluginCommand(ctx context.Context, s *harness.Scenario, args ...string) *exec.Cmd {
	path, err := harness.PluginPath()
	s.Must(err)
	command := exec.CommandContext(ctx, path, append([]string{args[0], "--namespace", s.Namespace}, args[1:]...)...)
	command.Env = append(os.Environ(), "KUBECONFIG="+s.Env.Bed.Kubeconfig, "COLUMNS=")
	return command
}

// pluginPrints waits until the plugin exits with a code and prints every text, and returns what it printed.
func pluginPrints(s *harness.Scenario, code int, args []string, texts ...string) (printed string) {
	s.T.Helper()
	s.Eventually("kubectl candor "+args[0], func() error {
		command := pluginCommand(s.Ctx, s, args...)
		out, err := command.CombinedOutput()
		if printed = string(out); command.ProcessState.ExitCode() != code {
			return errors.Join(fmt.Errorf("want exit code %d:\n%s", code, printed), err)
		}
		return lacksAny(printed, texts...)
	})
	return printed
}

func TestFiveNodeGroupsWhileTheAPIServerIsAway(t *testing.T) {
	s := harness.Serial(t, nil)
	groups := map[string]*clusterv1.MachineDeployment{
		"a": s.Deployment("a", 2), "b": s.Deployment("b", 2),
		"no-image": s.Deployment("no-image", 2, harness.Image("flatcar-nope")),
		"no-host":  s.Deployment("no-host", 1, harness.Flavor(tenant.ImpossibleFlavor)),
		"c":        s.Deployment("c", 1),
	}
	idle := s.Deployment("idle", 0)
	s.Eventually("the first server is asked for", func() error { return harness.Differs(len(serverCreates(s)) > 0, true) })
	s.Env.Bed.CutAPI()
	s.ConsistentlyWithoutReconciles("the manager outlasts the API server", s.Env.Bed.Provider.Crashed)
	s.Env.Bed.RestoreAPI()

	// Cluster API looks at no Node until a control plane has joined.
	controlPlane := s.Machine("control-plane", harness.ControlPlane()).Join()
	for _, name := range []string{"a", "b", "c"} {
		for _, m := range s.MachinesOf(name, int(*groups[name].Spec.Replicas)) {
			m.Join().NeverFailed()
		}
	}
	causes := map[string]string{"no-image": `Image "flatcar-nope" matches no image`, "no-host": "No valid host"}
	for name, deployment := range groups {
		s.Eventually(name+" shows its own cause and no other", func() error {
			s.Must(s.Get(deployment))
			condition := meta.FindStatusCondition(deployment.Status.Conditions, clusterv1.MachineDeploymentMachinesReadyCondition)
			for owner, text := range causes {
				if condition == nil || strings.Contains(condition.Message, text) != (owner == name) {
					return fmt.Errorf("MachinesReady is %v", condition)
				}
			}
			return nil
		})
	}
	pluginPrints(s, 1, []string{"why", harness.ClusterName}, "3 of 9 machines are not ready", "a: 2/2 ready", "b: 2/2 ready", "c: 1/1 ready",
		"no-host: 0/1 ready\n│  └─ ✗ NoValidHost", "no-image: 0/2 ready\n   └─ ✗ ImageNotFound", causes["no-image"], causes["no-host"])
	pluginPrints(s, 0, []string{"why", "md/a"}, "All 2 machines are ready")
	harness.Equal(s, "servers", len(s.Inventory().Servers), 7)

	s.Patch(idle, func() { idle.Spec.Replicas = ptr.To[int32](1) })
	woken := s.MachinesOf("idle", 1)[0].Ready()
	s.Patch(idle, func() { idle.Spec.Replicas = ptr.To[int32](0) })
	woken.Gone()

	for _, deployment := range groups {
		s.Delete(deployment)
	}
	for _, deployment := range groups {
		s.Gone(deployment)
	}
	pluginPrints(s, 0, []string{"why"}, "The only machine is ready", "idle: 0/0 ready")
	controlPlane.Delete().Gone()
	s.Eventually("nothing is left", func() error { return harness.Differs(s.Inventory().Leftovers(), nil) })
}

func TestWhyFollowsARecovery(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 0))
	m := s.Machine("worker", harness.ControlPlane()).Says(api.QuotaExceededReason)
	pluginPrints(s, 1, []string{"why", "machine/worker"}, "Request ID: req-", "Retries:    yes", "Raise the quota")
	pluginPrints(s, 1, []string{"why", "-o", "json"}, `"verdict": "NotWell"`, `"requestID": "req-`)
	magnumShowsOnly(s, strings.TrimSpace(pluginPrints(s, 1, []string{"why", "-o", "status-reason"})))
	pluginPrints(s, 0, []string{"__complete", "why", "osm/w"}, "osm/worker\n")

	ctx, cancel := context.WithTimeout(s.Ctx, 2*s.Patience)
	defer cancel()
	watch := pluginCommand(ctx, s, "why", "--watch", "-o", "status-reason")
	out, err := watch.StdoutPipe()
	s.Must(err)
	s.Must(watch.Start())
	lines := bufio.NewScanner(out)
	lines.Scan()
	s.Must(lacksAny(lines.Text(), api.QuotaExceededReason))
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, tenant.Unlimited))
	m.Join()
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "MachinesReady") {
		t.Log(lines.Text())
	}
	s.Must(watch.Process.Signal(os.Interrupt))
	s.Must(watch.Wait())
}

func TestWhyWithPartialAccess(t *testing.T) {
	s := harness.New(t)
	s.Create(
		&corev1.ServiceAccount{ObjectMeta: s.Meta("viewer")},
		&rbacv1.Role{ObjectMeta: s.Meta("viewer"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"cluster.x-k8s.io"}, Resources: []string{"machines"}, Verbs: []string{"list"}}}},
		&rbacv1.RoleBinding{ObjectMeta: s.Meta("viewer"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "viewer"}, Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Name: "viewer"}}},
	)
	as := "--as=system:serviceaccount:" + s.Namespace + ":viewer"
	const gap = "could not read clusters, machinedeployments, openstackclusters, openstackmachines, openstackservers, events: you may not list them"

	s.Machine("good", harness.ControlPlane()).Join()
	pluginPrints(s, 2, []string{"why", as}, "The only machine is ready", gap)
	s.Machine("bad", harness.Image("flatcar-nope"))
	pluginPrints(s, 1, []string{"why", as}, `Image "flatcar-nope" matches no image`, gap)
	pluginPrints(s, 2, []string{"why", as, "-A"}, "cannot tell")
}
