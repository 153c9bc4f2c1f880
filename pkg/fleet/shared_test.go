package fleet_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

func TestRefreshForcesAGetWhateverListComesFirst(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		id := r.watch(1)[0]
		r.fleet.Refresh(fleet.Key{Name: id})
		r.pass(time.Minute, id)
		r.ResetRequests()
		r.want(id, cloud.StateActive)
		if gets := r.Requests().Where(faults.Compute, http.MethodGet, id); len(gets) != 1 {
			t.Errorf("got %d GETs", len(gets))
		}
	})
}

func TestAnotherCredentialsListIsOnlyAHint(t *testing.T) {
	withFleet(t, simulator.Settings{}, func(t *testing.T, r *rig) {
		ids := r.Project.SeedServers(2, "ours")
		r.want(ids[0], cloud.StateActive)
		time.Sleep(time.Second)
		second := r.Account
		second.UserName, second.Password = r.Project.NewMember()
		other := fleet.Target{Key: fleet.Key{Name: ids[1]}, ID: ids[1], Connection: cloudtest.Must(r.Pool.Connect(t.Context(), r.Credentials(second, "")))(t)}
		cloudtest.Must(r.fleet.Server(t.Context(), other))(t)
		if health := r.fleet.Health(); len(health) != 1 || other.Connection == r.Connect() {
			t.Fatalf("want two connections and one watcher, got %+v", health)
		}

		r.Add(faults.Rule{Path: ids[1], Do: faults.Answer(http.StatusForbidden, `{"forbidden": {"message": "Policy doesn't allow it."}}`)})
		if err := r.Project.SetServerStatus(ids[1], "SHUTOFF"); err != nil {
			t.Fatal(err)
		}
		r.pass(30*time.Second, ids[1])
		if server, err := r.fleet.Server(t.Context(), other); err == nil {
			t.Errorf("the machine learnt that its server is %s", server.Status)
		}
		r.want(ids[0], cloud.StateActive)
	})
}
