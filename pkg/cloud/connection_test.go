package cloud_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// inCloud runs a test in virtual time.
func inCloud(t *testing.T, settings simulator.Settings, test func(*testing.T, *cloudtest.Cloud)) {
	synctest.Test(t, func(t *testing.T) { test(t, cloudtest.New(t, settings)) })
}

func together(n int, work func()) {
	var group sync.WaitGroup
	for range n {
		group.Go(work)
	}
	group.Wait()
}

func wantRequests(t *testing.T, got faults.Requests, want int) {
	t.Helper()
	if len(got) != want {
		t.Errorf("got %d requests, want %d:\n%s", len(got), want, got)
	}
}

func wantReason(t *testing.T, err error, reason string) {
	t.Helper()
	if why := cause.Of(err); why == nil || why.Reason != reason {
		t.Errorf("got %v, want %s", err, reason)
	}
}

func logins(c *cloudtest.Cloud) faults.Requests { return c.Requests().Where(faults.Identity, "", "") }

func TestManyMachinesShareOneLoginAndOneLookup(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		c.SetLatency(time.Second)
		lookUp := func() { cloudtest.Must(c.Connect().Flavors(t.Context()))(t) }
		together(50, lookUp)
		wantRequests(t, c.Requests(), 2)
		time.Sleep(9 * time.Second)
		lookUp()
		wantRequests(t, c.Requests(), 2)
		time.Sleep(time.Second)
		lookUp()
		wantRequests(t, c.Requests(), 3)
	})
}

func TestRegionsShareTheTokenButNotTheConnection(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		id := c.Project.SeedServers(1, "vm")[0]
		second := cloudtest.Must(c.Pool.Connect(t.Context(), c.Credentials(c.Account, simulator.RegionTwo)))(t)
		if cloudtest.Must(c.Connect().Server(t.Context(), id))(t) == nil || cloudtest.Must(second.Server(t.Context(), id))(t) != nil {
			t.Error("the server is not in the first region alone")
		}
		wantRequests(t, logins(c), 1)
		_, err := c.Pool.Connect(t.Context(), c.Credentials(c.Account, "Atlantis"))
		wantReason(t, err, api.EndpointNotFoundReason)
	})
}

func TestRejectedCredentialsBackOffToFiveMinutes(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		wrong := c.Account
		wrong.Password = "not-the-password"
		creds := c.Credentials(wrong, "")
		for range 30 * 60 {
			_, err := c.Pool.Connect(t.Context(), creds)
			wantReason(t, err, api.AuthenticationFailedReason)
			time.Sleep(time.Second)
		}
		// At 0, 0.5, 1.5, 3.5 and 7.5 minutes, then every 5.
		wantRequests(t, logins(c), 9)
	})
}

func TestARevokedTokenIsReplacedOnce(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		c.Project.ExpireTokens()
		together(10, func() {
			if server, err := connection.Server(t.Context(), "absent"); server != nil || err != nil {
				t.Errorf("got %v, %v; want Nova's 404 to count after the new login", server, err)
			}
		})
		wantRequests(t, logins(c), 2)

		c.Add(faults.Rule{Service: faults.Compute, Do: faults.Answer(401, "")})
		for range 10 {
			_, err := connection.Server(t.Context(), "absent")
			wantReason(t, err, api.AuthenticationFailedReason)
		}
		wantRequests(t, logins(c), 3)
	})
}

func TestNothingButNovaSaysThatAServerIsGone(t *testing.T) {
	for name, rule := range map[string]faults.Rule{
		"gateway's 404":    {Service: faults.Compute, Do: faults.GatewayError(404)},
		"maintenance page": {Service: faults.Compute, Do: faults.Answer(200, "<h1>Back soon</h1>")},
		"unknown refusal":  {Service: faults.Compute, Do: faults.Answer(403, "<h1>Blocked</h1>")},
		"empty object":     {Service: faults.Compute, Do: faults.Answer(200, "{}")},
		"Keystone's 404":   {Service: faults.Identity, Do: faults.Answer(404, `{"error":{"code":404,"message":"Could not find Application Credential: 1.","title":"Not Found"}}`)},
	} {
		inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
			connection := c.Connect()
			c.Project.ExpireTokens()
			c.Add(rule)
			_, getErr := connection.Server(t.Context(), "id")
			_, listErr := connection.ServersNamed(t.Context(), "vm")
			_, deleteErr := connection.DeleteServer(t.Context(), "id")
			for _, err := range []error{getErr, listErr, deleteErr} {
				if err == nil || !cause.Of(err).Inconclusive() {
					t.Errorf("%s: got %v, want a cause that says nothing about the server", name, err)
				}
			}
		})
	}
}

func TestRetryAfterHoldsEveryCaller(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		c.Add(faults.Rule{Service: faults.Compute, Times: 1, Do: faults.Answer(429, "").WithHeader("Retry-After", "20")})
		for range 20 {
			_, err := connection.Server(t.Context(), "id")
			wantReason(t, err, api.RateLimitedReason)
			time.Sleep(time.Second)
		}
		cloudtest.Must(connection.Server(t.Context(), "id"))(t)
		wantRequests(t, c.Requests().Where(faults.Compute, "", ""), 2)
	})
}

func TestRequestsAreBoundedAndSlowDownAfter429(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		perTenSeconds := func() int {
			c.ResetRequests()
			for start := time.Now(); time.Since(start) < 10*time.Second; {
				_, _ = connection.Server(t.Context(), "id")
			}
			return len(c.Requests())
		}
		if got := perTenSeconds(); got < 5000 || got > 5501 {
			t.Errorf("%d requests in 10 s at 500 a second", got)
		}
		c.Add(faults.Rule{Service: faults.Compute, Do: faults.Answer(429, "")})
		if got := perTenSeconds(); got > 100 {
			t.Errorf("%d requests in 10 s though all are answered with 429", got)
		}
	})
}

func TestAHangingServiceFailsFastAndSparesTheOthers(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		connection := c.Connect()
		hang := c.Add(faults.Rule{Service: faults.Volume, Do: faults.Hang()})
		listVolumes := func() {
			_, err := connection.VolumesNamed(t.Context(), "v")
			wantReason(t, err, api.CloudUnreachableReason)
		}
		together(3, listVolumes)
		together(50, listVolumes)
		wantRequests(t, c.Requests().Where(faults.Volume, "", ""), 4)
		cloudtest.Must(connection.Server(t.Context(), "id"))(t)
		hang.Remove()
		cloudtest.Must(connection.VolumesNamed(t.Context(), "v"))(t)
	})
}

func TestListsFollowPages(t *testing.T) {
	inCloud(t, simulator.Settings{PageSize: 2}, func(t *testing.T, c *cloudtest.Cloud) {
		c.Project.SeedServers(5, "a.b")
		c.Project.SeedServers(3, "aXb")
		seen := 0
		err := c.Connect().EachServerPage(t.Context(), cloud.ServerFilter{NamePrefix: "a.b"}, func(page []cloud.Server) bool {
			seen += len(page)
			return true
		})
		if err != nil || seen != 5 {
			t.Errorf("saw %d of 5 servers: %v", seen, err)
		}
	})
}

func TestAnEchoOfUserDataIsCutOut(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		c.Add(faults.Rule{Service: faults.Compute, Do: faults.Answer(400, `{"badRequest": {"message": "I dislike am9pbi10b2tlbg== or join-token"}}`)})
		_, err := c.Connect().CreateServer(t.Context(), cloud.NewServer{CreateOpts: servers.CreateOpts{Name: "vm", UserData: []byte("join-token")}})
		if err == nil || !strings.Contains(err.Error(), "I dislike [redacted] or [redacted]") {
			t.Errorf("got %v", err)
		}
	})
}

func TestUpstreamAsksForNovaVersionsOnce(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		for range 3 {
			compute := cloudtest.Must(c.Connect().Scope(t.Context()).NewComputeClient())(t)
			cloudtest.Must(compute.ListFlavors())(t)
		}
		wantRequests(t, c.Requests(), 1+1+3)
	})
}

// Upstream's pool controller never learns of a floating IP whose answer came too late, and asks for another.
func TestUpstreamGetsTheAnswerToASlowCreate(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		neutron := cloudtest.Must(c.Connect().Scope(t.Context()).NewNetworkClient())(t)
		slow := c.Add(faults.Rule{Do: faults.Delay(2 * time.Minute)})
		cloudtest.Must(neutron.CreateNetwork(networks.CreateOpts{Name: "slow"}))(t)

		slow.Remove()
		c.Add(faults.Rule{Do: faults.Hang()})
		start := time.Now()
		_, readErr := neutron.ListNetwork(networks.ListOpts{})
		_, createErr := neutron.CreateNetwork(networks.CreateOpts{Name: "never"})
		if took := time.Since(start); readErr == nil || createErr == nil || took != 150*time.Second+25*time.Minute {
			t.Errorf("after %s of silence a read gave %v, and a create %v", took, readErr, createErr)
		}
	})
}

func TestIdleConnectionsAreDropped(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		first := c.Connect()
		time.Sleep(14 * time.Minute)
		if c.Connect() != first {
			t.Error("dropped too soon")
		}
		time.Sleep(16 * time.Minute)
		if c.Connect() == first {
			t.Error("kept though idle")
		}
	})
}

func TestAHangingRegionSparesTheOther(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		dead := cloudtest.Must(c.Pool.Connect(t.Context(), c.Credentials(c.Account, simulator.RegionTwo)))(t)
		c.Add(faults.Rule{Region: simulator.RegionTwo, Do: faults.Hang()})
		for range 40 {
			go func() { _, _ = dead.Server(t.Context(), "id") }()
		}
		synctest.Wait()
		start := time.Now()
		cloudtest.Must(c.Connect().Server(t.Context(), "id"))(t)
		if took := time.Since(start); took > 0 {
			t.Errorf("waited %s", took)
		}
	})
}

func TestARefusedReadSaysNothingAboutTheMachine(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		c.Add(faults.Rule{Service: faults.Compute, Do: faults.Answer(403, `{"forbidden": {"message": "Policy doesn't allow it."}}`)})
		_, err := c.Connect().Server(t.Context(), "id")
		wantReason(t, err, api.OpenStackErrorReason)
		_, err = c.Connect().DeleteServer(t.Context(), "id")
		wantReason(t, err, api.PolicyForbidsReason)
	})
}
