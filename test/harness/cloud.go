package harness

import (
	"context"
	"fmt"
	"os"

	"github.com/capo-candor/candor/test/tenant"
)

// Cloud is the cloud that scenarios run on.
type Cloud struct{ *tenant.Cloud }

// Real reports whether the cloud is not the simulator.
func (c *Cloud) Real() bool { return onRealCloud() }

func onRealCloud() bool { return os.Getenv(CloudVariable) != "" }

// OpenCloud connects to the cloud that the environment names.
func OpenCloud(ctx context.Context) (*Cloud, error) {
	if !onRealCloud() {
		return nil, fmt.Errorf("%s names no cloud", CloudVariable)
	}
	access, err := tenant.FromCloudsYAML(ctx, os.Getenv(CloudVariable), os.Getenv(AdminCloudVariable))
	if err != nil {
		return nil, err
	}
	cloud, err := tenant.Connect(ctx, access)
	return &Cloud{Cloud: cloud}, err
}
