package preflight_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// project is a throwaway project, on the simulator or on the cloud that CANDOR_TEST_CLOUD names.
type project struct {
	*tenant.Project
	cloud    *harness.Cloud
	requests *faults.Injector
	// management stands for the management cluster, and nil for none.
	management client.Reader
	// manifests is the file that holds a good cluster.
	manifests string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProject(t *testing.T) *project {
	t.Helper()
	opened, err := harness.OpenCloud(t.Context())
	must(t, err)
	made, err := opened.NewProject(t.Context(), "preflight")
	must(t, err)
	t.Cleanup(func() { must(t, made.Remove(context.WithoutCancel(t.Context()))) })
	return &project{Project: made, manifests: "testdata/cluster.yaml", cloud: opened, requests: faults.NewInjector(opened.Transport), management: fake.NewClientBuilder().WithScheme(bed.NewScheme()).Build()}
}

// try checks the good cluster and its Secret, after replacing each old text with a new one.
func (p *project) try(t *testing.T, oldNew ...string) (preflight.Report, error) {
	t.Helper()
	cluster, err := os.ReadFile(p.manifests)
	must(t, err)
	clouds, err := tenant.CloudsYAML("openstack", p.Entry(p.cloud.AuthURL()))
	must(t, err)
	text := fmt.Sprintf("%s---\n{apiVersion: v1, kind: Secret, metadata: {name: credentials}, stringData: {clouds.yaml: %q}}\n# more objects\n", cluster, clouds)
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the manifests lack %q", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	files := &manifest.Set{Namespace: "team"}
	must(t, files.Read("cluster.yaml", strings.NewReader(text)))

	options := cloud.DefaultOptions()
	options.Transport, options.LookupTTL, options.QPS = p.requests, time.Hour, 1000
	report, err := preflight.Check(t.Context(), files, preflight.Options{Pool: cloud.NewPool(options), Management: func() (client.Reader, error) {
		if p.management == nil {
			return nil, errors.New("there is no kubeconfig")
		}
		return p.management, nil
	}})
	for _, request := range p.requests.Requests() {
		if request.Method != "GET" && !strings.HasSuffix(request.Path, "/auth/tokens") {
			t.Errorf("the check wrote: %s", request)
		}
	}
	return report, err
}

// expect wants one finding for each text, in order. A text is part of "Severity Reason: message @line".
func (p *project) expect(t *testing.T, oldNew []string, want ...string) preflight.Report {
	t.Helper()
	report, err := p.try(t, oldNew...)
	must(t, err)
	matches := len(report.Findings) == len(want)
	var got []string
	for i, f := range report.Findings {
		text := fmt.Sprintf("%s %s: %s", f.Severity, f.Reason, f.Message)
		for _, place := range f.Places {
			text += fmt.Sprintf(" @%d", place.Line)
		}
		got, matches = append(got, text), matches && strings.Contains(text, want[i])
	}
	if !matches {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if strings.Contains(fmt.Sprint(report), p.Password) {
		t.Error("the report holds the password")
	}
	return report
}
