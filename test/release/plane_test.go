//go:build release

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
)

const (
	providerNamespace  = "capo-system"
	providerDeployment = "capo-controller-manager"
)

// plane is a management cluster that clusterctl set up. It has no nodes, so the test does the kubelet's part.
type plane struct {
	*bed.Bed
	t   *testing.T
	env *harness.Env
}

func newCloud(t *testing.T) *harness.Cloud {
	t.Helper()
	// Nothing takes time, because stock waits ten seconds between two looks at a server.
	cloud, err := harness.Simulate(t.Context(), simulator.Settings{})
	check(t, err)
	return cloud
}

func newPlane(t *testing.T, p provider, cloud *harness.Cloud) *plane {
	t.Helper()
	b, err := bed.Start(t.Context(), bed.Options{CAPI: bed.Absent, Provider: bed.Absent})
	check(t, err)
	t.Cleanup(func() { check(t, b.Stop()) })
	pl := &plane{Bed: b, t: t, env: &harness.Env{Bed: b, Cloud: cloud, Stock: p.version == stock.version}}

	pl.pretendCertManager()
	pl.clusterctl(p, nil, "init", "--core", "cluster-api:"+capi.version, "--bootstrap", "-", "--control-plane", "-",
		"--infrastructure", "openstack:"+p.version)
	check(t, b.RouteWebhooks(t.Context()))
	check(t, b.CAPI.Start(t.Context(), bed.Launch{}))
	pl.runDeployment(p)
	t.Cleanup(pl.checkPermissions)
	return pl
}

// in returns the same plane for a subtest.
func (pl *plane) in(t *testing.T) *plane { return &plane{Bed: pl.Bed, t: t, env: pl.env} }

// pretendCertManager serves the two kinds that providers' manifests hold. The bed issues the certificates itself.
func (pl *plane) pretendCertManager() {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for kind, plural := range map[string]string{"Issuer": "issuers", "Certificate": "certificates"} {
		anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: ptr.To(true)}
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".cert-manager.io"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "cert-manager.io", Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything},
				}},
			},
		})
	}
	pl.installCRDs(envtest.CRDInstallOptions{CRDs: crds})
}

func (pl *plane) installKubeadmCRDs() {
	pl.installCRDs(envtest.CRDInstallOptions{ErrorIfPathMissing: true, Paths: []string{
		filepath.Join(capi.dir, "bootstrap/kubeadm/config/crd/bases"),
		filepath.Join(capi.dir, "controlplane/kubeadm/config/crd/bases"),
	}})
}

func (pl *plane) installCRDs(options envtest.CRDInstallOptions) {
	options.MaxTime = 2 * time.Minute
	_, err := envtest.InstallCRDs(pl.Config, options)
	check(pl.t, err)
}

// runDeployment starts the binary of the Deployment's image, with the Deployment's arguments and ServiceAccount.
func (pl *plane) runDeployment(p provider) {
	t, ctx := pl.t, pl.t.Context()
	t.Helper()
	var deployment appsv1.Deployment
	check(t, pl.Client.Get(ctx, client.ObjectKey{Namespace: providerNamespace, Name: providerDeployment}, &deployment))
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	if container.Image != p.image || !slices.Equal(container.Command, []string{"/manager"}) || *deployment.Spec.Replicas != 1 {
		t.Fatalf("the Deployment runs %d of %v from %s, want one /manager from %s",
			*deployment.Spec.Replicas, container.Command, container.Image, p.image)
	}
	token, err := pl.ServiceAccountToken(ctx, providerNamespace, pod.ServiceAccountName)
	check(t, err)
	check(t, pl.RouteWebhooks(ctx))
	args := slices.Concat(container.Args, p.args, []string{harness.TraceFlag})
	check(t, pl.Provider.Start(ctx, bed.Launch{Binary: p.binary, Args: args, Token: token}))
}

// stopProvider ends the provider's pod, and returns a time after its last request.
func (pl *plane) stopProvider() time.Time {
	pl.t.Helper()
	check(pl.t, pl.Provider.Crashed())
	pl.Provider.Stop()
	return time.Now()
}

// refusedRequest is how the API server words what RBAC does not allow.
var refusedRequest = regexp.MustCompile(`(?m)^.*is forbidden: User .*$`)

// checkPermissions also catches a missing permission whose effect no test looks for, such as a lost Event.
func (pl *plane) checkPermissions() {
	log, err := os.ReadFile(pl.Provider.LogPath())
	check(pl.t, err)
	if line := refusedRequest.Find(log); line != nil {
		pl.t.Errorf("the ServiceAccount lacks a permission:\n%s", line)
	}
}

// upgradeTo is the upgrade and the rollback alike.
func (pl *plane) upgradeTo(p provider) {
	pl.t.Helper()
	pl.clusterctl(p, nil, "upgrade", "apply", "--infrastructure", "openstack:"+p.version)
	pl.runDeployment(p)

	installed, err := pl.kubectl("", "get", "providers.clusterctl.cluster.x-k8s.io", "infrastructure-openstack",
		"--namespace", providerNamespace, "--output", "jsonpath={.version}")
	if err != nil || installed != p.version {
		pl.t.Fatalf("clusterctl's inventory holds %q (%v), want %s", installed, err, p.version)
	}
}

// setImage swaps the provider and leaves its manifests alone.
func (pl *plane) setImage(p provider) {
	pl.t.Helper()
	_, err := pl.kubectl("", "set", "image", "--namespace", providerNamespace, "deployment/"+providerDeployment, "manager="+p.image)
	check(pl.t, err)
	pl.runDeployment(p)
}

// clusterctl runs without the user's settings, and without looking for a newer version of itself.
func (pl *plane) clusterctl(p provider, env []string, args ...string) string {
	pl.t.Helper()
	cmd := exec.CommandContext(pl.t.Context(), clusterctlBinary, append(args, "--config", p.config, "--kubeconfig", pl.Kubeconfig)...)
	cmd.Env = append([]string{"HOME=" + pl.t.TempDir(), "CLUSTERCTL_DISABLE_VERSIONCHECK=true", "GOPROXY=off"}, env...)
	output, err := run(cmd)
	check(pl.t, err)
	return output
}

func (pl *plane) kubectl(input string, args ...string) (string, error) {
	cmd := exec.CommandContext(pl.t.Context(), pl.Kubectl, args...)
	cmd.Env = []string{"HOME=" + pl.t.TempDir(), "KUBECONFIG=" + pl.Kubeconfig}
	cmd.Stdin = strings.NewReader(input)
	return run(cmd)
}
