// Package cloudtest connects unit tests to the simulator. It opens no socket, so it works inside testing/synctest.
package cloudtest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// Cloud is one project on a simulator of its own, and a Pool with the manager's defaults.
type Cloud struct {
	*faults.Injector
	Simulator *simulator.Cloud
	Account   simulator.Account
	Project   *simulator.Project
	Pool      *cloud.Pool
	t         *testing.T
}

// New returns a Cloud that nothing has logged in to.
func New(t *testing.T, settings simulator.Settings) *Cloud {
	c := &Cloud{Simulator: simulator.New(settings), t: t}
	c.Injector, c.Account = faults.NewInjector(c.Simulator), c.Simulator.NewAccount("tenant")
	c.Project = c.Simulator.Project(c.Account.ProjectID)
	options := cloud.DefaultOptions()
	options.Transport = c.Injector
	c.Pool = cloud.NewPool(options)
	return c
}

// Credentials returns an account's credentials for a region, or for its default one.
func (c *Cloud) Credentials(account simulator.Account, region string) *cloud.Credentials {
	c.t.Helper()
	secret := &corev1.Secret{Data: map[string][]byte{"clouds.yaml": account.CloudsYAML("test", simulator.AuthURL(simulator.InProcessURL))}}
	creds, why := cloud.ParseCredentials(secret, infrav1.OpenStackIdentityReference{CloudName: "test", Region: region}, nil)
	if why != nil {
		c.t.Fatal(why)
	}
	return creds
}

// Connect returns the project's connection.
func (c *Cloud) Connect() *cloud.Connection {
	c.t.Helper()
	return Must(c.Pool.Connect(c.t.Context(), c.Credentials(c.Account, "")))(c.t)
}

// Must ends the test on an error: Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
