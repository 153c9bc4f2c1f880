package cloud_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

func listServers(t *testing.T, connection *cloud.Connection) error {
	return connection.EachServerPage(t.Context(), cloud.ServerFilter{}, func([]cloud.Server) bool { return true })
}

func TestATimeOutNamesItsFlag(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		c.Add(faults.Rule{Do: faults.Hang()})
		_, read := connection.Server(t.Context(), "id")
		_, write := connection.CreateVolume(t.Context(), volumes.CreateOpts{Size: 1})
		for want, err := range map[string]error{
			"2m30s (--cloud-request-timeout)": read, "5m0s (--cloud-write-timeout)": write, "2m30s (--cloud-list-timeout)": listServers(t, connection),
		} {
			if err == nil || !strings.Contains(err.Error(), "the request timed out after "+want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		if !cause.MayStillLand(write) {
			t.Error("a write that timed out is taken for refused")
		}
	})
}

func TestEachWhoWaitsIsToldOfSlowness(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		c.SetLatency(time.Minute)
		creds := c.Credentials(c.Account, "")
		together(3, func() {
			var told []string
			start := time.Now()
			ctx := cloud.WhenSlow(t.Context(), func(why *cause.Cause) {
				told = append(told, time.Since(start).String()+" "+strings.Fields(why.Message)[0])
			})
			connection := cloudtest.Must(c.Pool.Connect(ctx, creds))(t)
			cloudtest.Must(connection.Flavors(ctx))(t)
			cloudtest.Must(connection.VolumesNamed(ctx, "v"))(t)
			if got, want := strings.Join(told, ", "), "30s Keystone, 1m30s Nova, 2m30s Cinder"; got != want {
				t.Errorf("was told %s, want %s", got, want)
			}
		})
		wantRequests(t, c.Requests(), 1+1+3)
	})
}

func TestListsHaveACircuitOfTheirOwn(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		hang := c.Add(faults.Rule{Query: "limit=", Do: faults.Hang()})
		together(3, func() { _ = listServers(t, connection) })
		go func() { _ = listServers(t, connection) }()
		synctest.Wait()
		if err := listServers(t, connection); err == nil || hang.Hits() != 4 {
			t.Errorf("got %v after %d lists, want the circuit to be open", err, hang.Hits())
		}
		cloudtest.Must(connection.Server(t.Context(), "id"))(t)
		cloudtest.Must(connection.ServersNamed(t.Context(), "vm"))(t)

		// The probe still hangs.
		hang.Remove()
		time.Sleep(30 * time.Second)
		if err := listServers(t, connection); err != nil {
			t.Error(err)
		}
	})
}

func TestPagesFitWhatARecordCosts(t *testing.T) {
	for want, do := range map[string]faults.Action{
		"100 1000 1000":        faults.Pass(),
		"100 500 500 500":      faults.DelayPerServer(20 * time.Millisecond),
		"100 200 400 800 1000": faults.Delay(time.Minute),
	} {
		inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
			c.Project.SeedServers(1550, "vm")
			c.Add(faults.Rule{Service: faults.Compute, Do: do})
			if err := listServers(t, c.Connect()); err != nil {
				t.Fatal(err)
			}
			var limits []string
			for _, list := range c.Requests().Where(faults.Compute, "", "") {
				first, _, _ := strings.Cut(list.Query, "&")
				limits = append(limits, strings.TrimPrefix(first, "limit="))
			}
			if got := strings.Join(limits, " "); got != want {
				t.Errorf("got pages of %s, want %s", got, want)
			}
		})
	}
}

func TestATokenThatWorksDoesNotWaitForKeystone(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		c.Add(faults.Rule{Service: faults.Identity, Do: faults.Delay(2 * time.Minute)})
		start := time.Now()
		for range 120 {
			time.Sleep(time.Minute)
			cloudtest.Must(connection.Server(t.Context(), "id"))(t)
		}
		if waited := time.Since(start) - 2*time.Hour; waited > 0 {
			t.Errorf("waited %s", waited)
		}
		wantRequests(t, logins(c), 3)
	})
}

func TestProjectsShareARegionsConcurrencyUntilTheyHang(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		neighbour := cloudtest.Must(c.Pool.Connect(t.Context(), c.Credentials(c.Simulator.NewAccount("neighbour"), "")))(t)
		c.Add(faults.Rule{Service: faults.Compute, Do: faults.Hang()})
		for _, connection := range []*cloud.Connection{c.Connect(), neighbour} {
			for range 25 {
				go func() { _, _ = connection.Server(t.Context(), "id") }()
			}
		}
		for _, want := range []int{20, 40, 40} {
			synctest.Wait()
			wantRequests(t, c.Requests().Where(faults.Compute, http.MethodGet, ""), want)
			time.Sleep(time.Second)
		}
	})
}
