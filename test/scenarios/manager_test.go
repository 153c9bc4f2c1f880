package scenarios

import (
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
)

func noWrites(s *harness.Scenario) func() error {
	s.Proxy.ResetRequests()
	return func() error { return harness.Differs(s.Proxy.Requests().Writes().String(), "") }
}

func TestPausedCluster(t *testing.T) {
	s := harness.New(t)
	running, waiting := s.Machine("running"), s.Machine("waiting", harness.Image("late"))
	running.Ready()
	waiting.Says(api.ImageNotFoundReason)
	s.SetPaused(true)
	for _, m := range []*harness.Machine{running, waiting} {
		m.Has(api.PausedCondition, corev1.ConditionTrue, "").ServerHas(api.PausedCondition, corev1.ConditionTrue, "")
	}
	quiet := noWrites(s)

	_, err := s.Project.UploadImage(s.Ctx, "late")
	s.Must(err)
	s.Delete(running.OpenStackServer())
	running.Delete()
	s.Consistently("the cloud is left alone", quiet)

	s.SetPaused(false)
	running.Gone()
	waiting.Ready().Has(api.PausedCondition, corev1.ConditionFalse, api.NotPausedReason)
}

func TestPausedAnnotation(t *testing.T) {
	s := harness.New(t)
	quiet := noWrites(s)

	m := s.Machine("worker", func(b *harness.Blueprint) { b.Annotations[clusterv1.PausedAnnotation] = "" })
	m.Says(api.PausedReason).Has(api.PausedCondition, corev1.ConditionTrue, "")
	s.Consistently("the cloud is left alone", quiet)

	machine := m.OpenStackMachine()
	s.Patch(machine, func() { delete(machine.Annotations, clusterv1.PausedAnnotation) })
	m.Ready()
}

func TestWebhooksGuardTheSpecs(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()

	s.Eventually("both changes are refused", func() error {
		machine, server := m.OpenStackMachine(), m.OpenStackServer()
		machine.Spec.Flavor, server.Spec.Flavor = ptr.To("larger"), ptr.To("larger")
		for _, err := range []error{s.Client.Update(s.Ctx, machine), s.Client.Update(s.Ctx, server)} {
			if !apierrors.IsInvalid(err) {
				return errors.Join(errors.New("an update was not refused as invalid"), err)
			}
		}
		return nil
	})
}

func TestStocksMetrics(t *testing.T) {
	s := harness.New(t)
	s.Machine("worker").Ready()

	response, err := http.Get(s.Env.Bed.Provider.MetricsURL())
	s.Must(err)
	metrics, err := io.ReadAll(response.Body)
	s.Must(errors.Join(err, response.Body.Close()))

	for _, series := range []string{
		`capo_openstack_api_requests_total{request="server_create"}`,
		`capo_openstack_api_requests_total{request="port_create"}`,
		`capo_openstack_api_request_duration_seconds_count{request="server_create"}`,
		`controller_runtime_reconcile_total{controller="openstackmachine",result="success"}`,
		`controller_runtime_reconcile_total{controller="openstackserver",result="success"}`,
		`controller_runtime_reconcile_total{controller="openstackcluster",result="success"}`,
		`controller_runtime_reconcile_total{controller="openstackfloatingippool",result="success"}`,
		`controller_runtime_reconcile_total{controller="crdmigrator",result="success"}`,
	} {
		if !strings.Contains(string(metrics), "\n"+series+" ") {
			t.Errorf("the metrics lack %s", series)
		}
	}
}

func TestStocksFlags(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	stock, err := env.Bed.Builder.Stock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	flagsOf := func(binary string) []string {
		help, _ := exec.CommandContext(t.Context(), binary, "--help").CombinedOutput() // Asking for help is an exit code.
		var flags []string
		for _, match := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(string(help), -1) {
			flags = append(flags, match[1])
		}
		if !slices.Contains(flags, "--leader-elect") {
			t.Fatalf("%s --help printed:\n%s", binary, help)
		}
		return flags
	}

	ours := flagsOf(env.Bed.Provider.Launch().Binary)
	for _, flag := range flagsOf(stock) {
		if !slices.Contains(ours, flag) {
			t.Errorf("the manager lacks stock's flag %s", flag)
		}
	}
}

// One restart serves the flags that change the whole manager.
func TestManagerWideFlags(t *testing.T) {
	mine := map[string]string{clusterv1.WatchLabel: "mine"}
	s := harness.Serial(t, nil, harness.TLS(), harness.Labels(mine), harness.NoCluster())
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	s.Must(os.WriteFile(caFile, s.Proxy.CACert(), 0o600))
	credentials := &corev1.Secret{ObjectMeta: s.Meta(fixture.CredentialsName)}
	s.Patch(credentials, func() { delete(credentials.Data, "cacert") })
	s.RestartManager("--watch-filter=mine", "--ca-certs="+caFile, "--namespace="+s.Namespace)
	s.CreateCluster()

	theirs := s.Machine("theirs", func(b *harness.Blueprint) { b.Labels[clusterv1.WatchLabel] = "theirs" })
	m := s.Machine("mine").Ready()
	s.Must(s.Project.DeleteServer(s.Ctx, m.InstanceID()))
	m.Says(api.InstanceDeletedReason)

	ignored := theirs.OpenStackMachine()
	harness.Equal(s, "the conditions of another manager's machine", ignored.Status.Conditions, nil)
	harness.Equal(s, "its finalizers", ignored.Finalizers, nil)
	theirs.Delete().Gone()
}

// During an upgrade, the new manager must wait for the lease that stock holds.
func TestStocksLease(t *testing.T) {
	s := harness.Serial(t, nil)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "controller-leader-election-capo"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: ptr.To("stock"), LeaseDurationSeconds: ptr.To[int32](3600)},
	}
	s.Delete(lease)
	s.Create(lease)
	s.RestartManager("--leader-elect", "--leader-elect-namespace="+lease.Namespace, "--leader-elect-retry-period=500ms")
	quiet := noWrites(s)

	m := s.Machine("worker")
	s.ConsistentlyWithoutReconciles("the cloud is left alone", quiet)

	s.Patch(lease, func() { lease.Spec.HolderIdentity = ptr.To("") })
	m.Ready()
}
