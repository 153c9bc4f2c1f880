package leftovers

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/simulator"
)

func TestACellThatHangsIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := cloudtest.New(t, simulator.Settings{CellTimeout: time.Minute})
		servers := c.Project.SeedServers(400, "node")
		c.Project.SetCellDown(servers...)
		in := cloudtest.Must(Survey(t.Context(), c.Connect(), func(string) {}))(t)
		for i, id := range servers {
			port := cloud.Port{Resource: cloud.Resource{ID: fmt.Sprint("p", i), Description: stocks}, DeviceID: id, DeviceOwner: "compute:az1"}
			in.ports = append(in.ports, port)
		}

		start := time.Now()
		in.AskAboutUnlistedServers(t.Context(), Accounts{})
		if waited := time.Since(start); waited > proofTime {
			t.Errorf("asking took %s", waited)
		}
		found := in.Find(Accounts{}, Named{"team/prod"}).Leftovers
		if len(found) != len(servers) {
			t.Errorf("%d ports are listed, want %d", len(found), len(servers))
		}
		for _, l := range found {
			if len(l.Commands) > 0 {
				t.Fatalf("%+v has a command", l)
			}
		}
		time.Sleep(time.Hour) // Requests that were given up on end within the bubble.
	})
}
