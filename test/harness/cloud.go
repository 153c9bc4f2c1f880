package harness

import (
	"context"
	"os"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// Cloud is the simulator or a real cloud.
type Cloud struct {
	*tenant.Cloud
	// Simulator is nil for a real cloud.
	Simulator *simulator.Cloud
}

// Real reports whether the cloud is not the simulator.
func (c *Cloud) Real() bool { return c.Simulator == nil }

func onRealCloud() bool { return os.Getenv(CloudVariable) != "" }

// OpenCloud connects to the cloud that the environment names, or else makes a simulator.
func OpenCloud(ctx context.Context) (*Cloud, error) {
	if !onRealCloud() {
		// Slow enough for the manager to see each passing state.
		const moment = 400 * time.Millisecond
		return Simulate(ctx, simulator.Settings{BuildTime: moment, DeleteTime: moment, VolumeTime: moment, VolumeDeleteTime: moment})
	}
	access, err := tenant.FromCloudsYAML(ctx, os.Getenv(CloudVariable), os.Getenv(AdminCloudVariable))
	if err != nil {
		return nil, err
	}
	cloud, err := tenant.Connect(ctx, access)
	return &Cloud{Cloud: cloud}, err
}

// Simulate makes a simulator. It has no socket: only the scenarios' proxies lead to it.
func Simulate(ctx context.Context, settings simulator.Settings) (*Cloud, error) {
	simulated := simulator.New(settings)
	cloud, err := tenant.Connect(ctx, tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: simulator.AuthURL(simulator.InProcessURL), DomainName: simulator.Domain,
			Username: simulator.AdminUser, Password: simulator.AdminPassword, TenantName: simulator.AdminProject,
		},
		Endpoint:  gophercloud.EndpointOpts{Region: simulator.RegionOne},
		Transport: simulated, DomainID: "default", Roles: []string{"member", "load-balancer_member"},
	})
	return &Cloud{Cloud: cloud, Simulator: simulated}, err
}

// Simulated returns the simulator's controls for the scenario's project. Such a scenario needs SimulatorOnly.
func (s *Scenario) Simulated() *simulator.Project {
	s.T.Helper()
	if s.Env.Cloud.Real() {
		s.T.Fatalf("this scenario uses the simulator's controls, so it needs the option SimulatorOnly")
	}
	return s.Env.Cloud.Simulator.Project(s.Project.ID)
}
