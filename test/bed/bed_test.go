package bed_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/bed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

func TestManagementPlane(t *testing.T) {
	ctx := t.Context()
	builder, err := bed.NewBuilder(nil)
	must(t, err)
	stock, err := builder.Stock(ctx)
	must(t, err)
	b, err := bed.Start(ctx, bed.Options{ORC: bed.CRDsOnly, ProviderLaunch: bed.Launch{Binary: stock}})
	must(t, err)
	t.Cleanup(func() { must(t, b.Stop()) })

	t.Run("the provider's webhook answers again after a kill and a restart", func(t *testing.T) {
		machine := &infrav1.OpenStackMachine{ObjectMeta: named("immutable"), Spec: infrav1.OpenStackMachineSpec{
			Flavor: ptr.To("small"), Image: infrav1.ImageParam{Filter: &infrav1.ImageFilter{Name: ptr.To("image")}},
		}}
		must(t, b.Client.Create(ctx, machine))
		machine.Spec.Flavor = ptr.To("large")

		b.Provider.Kill()
		if err := b.Client.Update(ctx, machine); !apierrors.IsInternalError(err) {
			t.Errorf("with the provider killed: got %v, want a failed webhook call", err)
		}
		must(t, b.Provider.Restart(ctx))
		if err := b.Client.Update(ctx, machine); !apierrors.IsInvalid(err) {
			t.Errorf("after the restart: got %v, want a refusal", err)
		}
	})

	t.Run("CAPI acts only while it has the API server", func(t *testing.T) {
		cluster := &clusterv1.Cluster{ObjectMeta: named("cut"), Spec: clusterv1.ClusterSpec{
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{
				APIGroup: infrav1.GroupName, Kind: "OpenStackCluster", Name: "cut",
			},
		}}
		adopted := func() bool {
			must(t, b.Client.Get(ctx, client.ObjectKeyFromObject(cluster), cluster))
			return len(cluster.Finalizers) > 0
		}
		b.CutAPI()
		must(t, b.Client.Create(ctx, cluster))
		time.Sleep(2 * time.Second)
		if adopted() {
			t.Error("CAPI wrote to the Cluster without the API server")
		}
		b.RestoreAPI()
		eventually(t, "CAPI adopts the Cluster", adopted)
	})

	t.Run("a dependent goes with its last owner", func(t *testing.T) {
		owned := func(name string, owners ...*corev1.Secret) *corev1.Secret {
			secret := &corev1.Secret{ObjectMeta: named(name)}
			for _, owner := range owners {
				secret.OwnerReferences = append(secret.OwnerReferences,
					metav1.OwnerReference{APIVersion: "v1", Kind: "Secret", Name: owner.Name, UID: owner.UID})
			}
			must(t, b.Client.Create(ctx, secret))
			return secret
		}
		gone := func(secret *corev1.Secret) bool {
			return apierrors.IsNotFound(b.Client.Get(ctx, client.ObjectKeyFromObject(secret), &corev1.Secret{}))
		}
		first, second := owned("first"), owned("second")
		shared, only := owned("shared", first, second), owned("only", first)
		must(t, b.Client.Delete(ctx, first))
		eventually(t, "the orphan is deleted", func() bool { return gone(only) })
		if gone(shared) {
			t.Error("an object was deleted although one of its owners exists")
		}
	})

	t.Run("a crash is reported", func(t *testing.T) {
		must(t, b.Provider.Crashed())
		must(t, syscall.Kill(b.Provider.PID(), syscall.SIGKILL))
		eventually(t, "the crash shows", func() bool { return b.Provider.Crashed() != nil })
		b.Provider.Stop()
	})

	t.Run("a manager that cannot start says why", func(t *testing.T) {
		err := b.Provider.Start(ctx, bed.Launch{Binary: stock, Args: []string{"--no-such-flag"}})
		if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
			t.Errorf("got %v, want the manager's complaint", err)
		}
	})
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	const parentMarker = "CANDOR_TEST_PARENT"
	if os.Getenv(parentMarker) != "" {
		b, err := bed.Start(t.Context(), bed.Bare())
		must(t, err)
		fmt.Println(filepath.Dir(b.Kubeconfig))
		time.Sleep(time.Minute)
		return
	}

	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), parentMarker+"=1")
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	line, readErr := bufio.NewReader(output).ReadString('\n')
	dir := strings.TrimSpace(line)
	files, globErr := filepath.Glob(filepath.Join(dir, "*.pid"))
	var children []int
	for _, file := range files {
		if content, err := os.ReadFile(file); err == nil {
			if pid, err := strconv.Atoi(strings.TrimSpace(string(content))); err == nil && running(pid) {
				children = append(children, pid)
			}
		}
	}
	must(t, errors.Join(parent.Process.Kill(), readErr, globErr))
	if err := parent.Wait(); err == nil || len(children) != 2 {
		t.Fatalf("the parent said %q, had children %v and ended with %v; want etcd, kube-apiserver and a kill", line, children, err)
	}

	eventually(t, "the children and their files are gone", func() bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist) && !running(children[0]) && !running(children[1])
	})
}

// running does not count a zombie, which lingers in a container without an init process.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && (err != nil || !strings.Contains(string(stat), ") Z "))
}
