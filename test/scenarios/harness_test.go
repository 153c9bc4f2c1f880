package scenarios

import (
	"io"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/capo-candor/candor/test/harness"
)

func TestALeakFailsTheScenario(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)

	err := harness.Run(t.Context(), t.Name(), io.Discard, func(inner harness.T) {
		s := env.New(inner, harness.NoCluster())
		s.Must(ports.Create(s.Ctx, s.Project.Network, ports.CreateOpts{Name: "leaked", NetworkID: s.Project.Net.ID}).Err)
		s.Patience = 0
	})

	if err == nil || !strings.Contains(err.Error(), `nothing left: port "leaked"`) {
		t.Errorf("got %v, want the checker's complaint about the port", err)
	}
}
