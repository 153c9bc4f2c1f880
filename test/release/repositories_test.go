//go:build release

package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/test/bed"
)

// module is the source of a provider that upstream releases.
type module struct{ dir, version string }

type repository struct {
	Name string `json:"name,omitempty"`
	Type string `json:"type,omitempty"`
	URL  string `json:"url"`
}

type clusterctlConfig struct {
	Providers   []repository `json:"providers"`
	CertManager repository   `json:"cert-manager"`
}

// writeRepositories stands in for the GitHub releases of Cluster API and of stock, and writes a clusterctl.yaml for
// each of the two providers. Neither file knows the other provider, as on an operator's machine.
func writeRepositories(ctx context.Context, builder *bed.Builder, dir string) (err error) {
	var core, upstream string
	if capi, core, err = renderRelease(ctx, builder, bed.CAPIModule, filepath.Join(dir, "cluster-api")); err != nil {
		return err
	}
	capo, upstream, err := renderRelease(ctx, builder, bed.CAPOModule, filepath.Join(dir, "infrastructure-openstack"))
	if err != nil {
		return err
	}
	components, err := os.ReadFile(upstream)
	if err != nil {
		return err
	}
	image := regexp.MustCompile(`(?m)^ +image: (\S+)$`).FindSubmatch(components)
	if image == nil {
		return fmt.Errorf("%s names no image", upstream)
	}
	stock.version, stock.image = capo.version, string(image[1])

	shipped, err := os.ReadFile(filepath.Join(releaseDir, "clusterctl.yaml"))
	if err != nil {
		return err
	}
	var ours clusterctlConfig
	if err := yaml.UnmarshalStrict(shipped, &ours); err != nil {
		return err
	}
	write := func(path string, providers ...repository) error {
		content, err := yaml.Marshal(clusterctlConfig{
			Providers: append(providers, repository{"cluster-api", "CoreProvider", core}),
			// Should clusterctl ever want cert-manager, it fails instead of downloading it.
			CertManager: repository{URL: filepath.Join(dir, "cert-manager/v0.0.0/absent.yaml")},
		})
		return errors.Join(err, os.WriteFile(path, content, 0o600))
	}
	stock.config, candor.config = filepath.Join(dir, "stock.yaml"), filepath.Join(dir, "candor.yaml")
	return errors.Join(
		write(stock.config, repository{"openstack", "InfrastructureProvider", upstream}),
		write(candor.config, ours.Providers...))
}

// renderRelease writes a module's components and metadata into a local repository.
func renderRelease(ctx context.Context, builder *bed.Builder, path, repository string) (m module, components string, err error) {
	if m.dir, err = builder.Source(ctx, path); err != nil {
		return m, "", err
	}
	_, m.version, _ = strings.Cut(filepath.Base(m.dir), "@")
	kubernetes, err := builder.Kubernetes(ctx)
	if err != nil {
		return m, "", err
	}
	rendered, err := run(exec.CommandContext(ctx, filepath.Join(kubernetes, "kubectl"), "kustomize", filepath.Join(m.dir, "config/default")))
	if err != nil {
		return m, "", err
	}
	metadata, err := os.ReadFile(filepath.Join(m.dir, "metadata.yaml"))
	if err != nil {
		return m, "", err
	}
	dir := filepath.Join(repository, m.version)
	components = filepath.Join(dir, "components.yaml")
	return m, components, errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(components, []byte(rendered), 0o600),
		os.WriteFile(filepath.Join(dir, "metadata.yaml"), metadata, 0o600))
}
