package preflight_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/tenant"
)

const classFile = "testdata/class.yaml"

func TestAClassIsApplied(t *testing.T) {
	p := newProject(t)
	p.manifests = classFile
	needed := map[string]int{}
	for _, quota := range p.expect(t, nil).Quotas {
		needed[quota.Resource] = quota.Needed
	}
	if got := fmt.Sprint(needed["instances"], needed["volumes"], needed["gigabytes"]); got != "6 4 11" {
		t.Errorf("instances, volumes and gigabytes: %s", got)
	}

	for name, test := range map[string]struct {
		edit []string
		want string
	}{
		"a required variable": {[]string{"      - {name: flavor, value: m1.small}\n", ""}, `Problem InvalidManifest: ClusterClass "standard" cannot be applied: it requires the variable "flavor"`},
		"a misspelt variable": {[]string{"{name: tags, value", "{name: tag, value"}, `it defines no variable "tag"`},
		"a worker class":      {[]string{"- class: storage-large\n          name", "- class: nope\n          name"}, `it has no worker class "nope"`},
		"a patch's path":      {[]string{"/spec/template/spec/configDrive", "/spec/nope"}, `its patch "machines" fails on OpenStackMachineTemplate standard: it cannot remove /spec/nope`},
		"a missing template":  {[]string{"kind: KubeadmConfigTemplate, name: standard", "kind: KubeadmConfigTemplate, name: nope"}, `ObjectNotFound: KubeadmConfigTemplate "nope"`},
		"a zone":              {[]string{"failureDomain: az2", "failureDomain: nope"}, `Availability zone "nope" was not found. Nova has: az1, az2. @182`},
		"an external patch":   {[]string{"  patches:\n", "  patches:\n    - {name: other, external: {generateExtension: x}}\n"}, `Unchecked NotChecked: ClusterClass "standard" has the external patch "other"`},
	} {
		t.Run(name, func(t *testing.T) { p.expect(t, test.edit, test.want) })
	}

	wrong := p.expect(t, []string{"value: m1.small", "value: nope"}, `Flavor "nope" matches no flavor in Nova. @168`)
	if got := fmt.Sprint(wrong); strings.Contains(got, "xxxxx") || wrong.Findings[0].Places[0].Variable != "flavor" {
		t.Errorf("the variable is not named: %s", got)
	}

	must(t, p.SetQuota(t.Context(), tenant.Instances, 10))
	p.expect(t, []string{"value: m1.small", "value: nope", "replicas: 2", "replicas: 49"},
		`Problem FlavorNotFound: Flavor "nope"`, "Quota exceeded for instances in Nova: the manifests need 53, and the project already uses 0 of 10")
}

func TestAClassMakesWhatClusterAPIMakes(t *testing.T) {
	ctx := t.Context()
	b, err := bed.Start(ctx, bed.Options{Provider: bed.CRDsOnly, ORC: bed.Absent, CAPILaunch: bed.Launch{Args: []string{"--feature-gates=ClusterTopology=true"}}})
	must(t, err)
	t.Cleanup(func() { must(t, b.Stop()) })
	_, err = b.InstallKubeadm(ctx, bed.CRDsOnly)
	must(t, err)
	text, err := os.ReadFile(classFile)
	must(t, err)
	files := &manifest.Set{Namespace: "team"}
	must(t, files.Read(classFile, strings.NewReader(string(text))))
	must(t, b.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: files.Namespace}}))
	for _, file := range files.Objects {
		object := &unstructured.Unstructured{}
		must(t, file.Decode(object))
		object.SetNamespace(files.Namespace)
		if file.Kind == "Cluster" {
			// Cluster API fills in the variables' defaults from the class's status.
			eventually(t, func(ctx context.Context) (bool, error) {
				class := &clusterv1.ClusterClass{}
				err := b.Client.Get(ctx, client.ObjectKey{Namespace: files.Namespace, Name: "standard"}, class)
				return len(class.Status.Variables) > 0, err
			})
		}
		must(t, b.Client.Create(ctx, object))
	}
	eventually(t, func(ctx context.Context) (bool, error) {
		var deployments clusterv1.MachineDeploymentList
		cluster := &clusterv1.Cluster{}
		err := errors.Join(b.Client.List(ctx, &deployments), b.Client.Get(ctx, client.ObjectKey{Namespace: files.Namespace, Name: "prod"}, cluster))
		return len(deployments.Items) == 2 && cluster.Spec.ControlPlaneRef.IsDefined(), err
	})

	made, err := preflight.WithClassesApplied(ctx, files, b.Client)
	must(t, err)
	// Cluster API adds defaults to these, and fields that decide no request to the cloud.
	compared := map[string][]string{
		"MachineDeployment":   {"replicas", "template.spec.failureDomain", "template.spec.version", "template.spec.infrastructureRef.name", "template.spec.bootstrap.configRef.name"},
		"KubeadmControlPlane": {"replicas", "version", "kubeadmConfigSpec", "machineTemplate.spec.infrastructureRef.name"},
		"Cluster":             {"infrastructureRef.name", "controlPlaneRef.name"},
	}
	kinds := map[string]int{}
	for _, object := range made.Objects {
		if object == files.Get(object.Kind, object.Namespace, object.Name) {
			continue
		}
		kinds[object.Kind]++
		ours := &unstructured.Unstructured{}
		must(t, object.Decode(ours))
		theirs := &unstructured.Unstructured{}
		theirs.SetGroupVersionKind(ours.GroupVersionKind())
		must(t, b.Client.Get(ctx, client.ObjectKeyFromObject(ours), theirs))
		paths, partly := compared[object.Kind]
		if !partly {
			paths = []string{""}
		}
		for _, path := range paths {
			fields := strings.Split(strings.TrimSuffix("spec."+path, "."), ".")
			want, _, _ := unstructured.NestedFieldNoCopy(theirs.Object, fields...)
			got, found, _ := unstructured.NestedFieldNoCopy(ours.Object, fields...)
			if diff := cmp.Diff(want, got); diff != "" || !found {
				t.Errorf("%s %s, spec.%s (-Cluster API's +ours):\n%s", object.Kind, object.Name, path, diff)
			}
		}
	}
	want := map[string]int{"Cluster": 1, "OpenStackCluster": 1, "KubeadmControlPlane": 1, "MachineDeployment": 2, "OpenStackMachineTemplate": 3, "KubeadmConfigTemplate": 2}
	if diff := cmp.Diff(want, kinds); diff != "" {
		t.Error(diff)
	}
}

func eventually(t *testing.T, holds wait.ConditionWithContextFunc) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, holds))
}
