//go:build release

package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/capo-candor/candor/test/bed"
)

// provider is one of the two that an operator swaps.
type provider struct {
	version string
	// config is the clusterctl.yaml in which "openstack" is this provider.
	config string
	image  string
	binary string
	// args adapt the Deployment's arguments to a process outside a pod.
	args []string
}

// TestMain sets these.
var (
	stock, candor provider
	// releaseDir is what `make release` wrote.
	releaseDir       string
	clusterctlBinary string
	capi             module
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "candor-release-")
	if err == nil {
		if err = prepare(context.Background(), dir); err == nil {
			m.Run()
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func prepare(ctx context.Context, dir string) error {
	releaseDir, candor.version = os.Getenv("CANDOR_TEST_RELEASE"), os.Getenv("CANDOR_TEST_VERSION")
	if releaseDir == "" || candor.version == "" {
		return errors.New("run these tests with `make test-release`, which builds the release first")
	}
	builder, err := bed.NewBuilder(os.Stdout)
	if err != nil {
		return err
	}
	if clusterctlBinary, err = builder.Clusterctl(ctx); err != nil {
		return err
	}
	if stock.binary, err = builder.Stock(ctx); err != nil {
		return err
	}
	// Stock takes its lease's namespace from the pod, and has no flag for it.
	stock.args = []string{"--leader-elect=false"}
	candor.args = []string{"--leader-elect-namespace=" + providerNamespace}
	if candor.image, candor.binary, err = extractManager(releaseDir, dir); err != nil {
		return fmt.Errorf("taking the manager out of the image: %w", err)
	}
	return writeRepositories(ctx, builder, dir)
}
