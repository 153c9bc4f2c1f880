// Package harness runs scenarios: each gets a namespace on a test bed, a cloud project behind a fault proxy and a
// ready cluster. When it ends, its machines are deleted and the invariants are checked.
package harness

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/capo-candor/candor/test/bed"
)

// Environment variables that choose what the scenarios run against.
const (
	// ProviderVariable is "stock" for upstream CAPO, or the path of a build of Candor. The default is the working tree.
	ProviderVariable = "CANDOR_TEST_PROVIDER"
	// CloudVariable and AdminCloudVariable name two entries of clouds.yaml. The default is the simulator.
	CloudVariable      = "CANDOR_TEST_CLOUD"
	AdminCloudVariable = "CANDOR_TEST_ADMIN_CLOUD"
	// LogsVariable names a directory that keeps the logs of the shared bed.
	LogsVariable = "CANDOR_TEST_LOGS"
	// PatienceVariable is how long an expectation waits, such as "30s".
	PatienceVariable = "CANDOR_TEST_PATIENCE"
)

// Stock, in place of the path of a provider, stands for upstream CAPO.
const Stock = "stock"

// StockFlags lets one manager, stock's or Candor's, serve many scenarios at once.
func StockFlags() []string {
	return []string{"--kube-api-qps=500", "--kube-api-burst=1000", "--scope-cache-max-size=100", TraceFlag}
}

// CandorFlags adds short intervals to StockFlags. The deadlines after which something is overdue keep their
// defaults, since a busy machine would trip short ones: a scenario about them takes a bed of its own.
func CandorFlags() []string {
	return append(StockFlags(),
		"--cloud-poll-interval=1s", "--cloud-busy-poll-interval=300ms", "--lookup-cache-ttl=500ms",
		"--retry-max-delay=1s", "--credentials-retry-max-delay=5s", "--cleanup-grace=25s", "--late-create-window=10s")
}

// Env is a bed and a cloud. Start makes one; to bring your own bed, or to share a cloud, fill in the fields.
type Env struct {
	Bed   *bed.Bed
	Cloud *Cloud
	// Stock says that upstream CAPO is the provider, which waives the invariants that only Candor keeps.
	Stock bool

	pluginFlags []string
}

// Start opens the cloud and starts a bed. The provider gets CandorFlags, then those of opts.ProviderLaunch.
func Start(ctx context.Context, opts bed.Options) (*Env, error) {
	cloud, err := OpenCloud(ctx)
	if err != nil {
		return nil, err
	}
	env, flags := &Env{Cloud: cloud}, CandorFlags()
	if cloud.Real() {
		// A real Octavia takes its time over each member, and a real Nova over each listing.
		flags = append(flags, "--cleanup-grace=2m", "--cloud-poll-interval=3s", "--cloud-busy-poll-interval=1s")
	}
	launch := &opts.ProviderLaunch
	launch.Binary = cmp.Or(launch.Binary, os.Getenv(ProviderVariable))
	if env.Stock = launch.Binary == Stock; env.Stock {
		builder, err := bed.NewBuilder(opts.Progress)
		if err != nil {
			return nil, err
		}
		if launch.Binary, err = builder.Stock(ctx); err != nil {
			return nil, err
		}
		flags = StockFlags()
	}
	opts.ProviderLaunch.Args = slices.Concat(flags, opts.ProviderLaunch.Args)
	if env.Bed, err = bed.Start(ctx, opts); err != nil {
		return nil, err
	}
	return env, nil
}

// patience is generous because a loaded machine is slow, not broken. Only a failing test waits it out.
func (e *Env) patience() (time.Duration, error) {
	if value := os.Getenv(PatienceVariable); value != "" {
		patience, err := time.ParseDuration(value)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", PatienceVariable, err)
		}
		return patience, nil
	}
	if e.Cloud.Real() {
		return 6 * time.Minute, nil
	}
	return 2 * time.Minute, nil
}
