package simulator_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/capo-candor/candor/test/simulator"
)

// withSettings runs steps in fake time, in a project that has the settings.
func withSettings(t *testing.T, settings simulator.Settings, steps func(*script, *simulator.Project)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := simulator.New(simulator.Settings{})
		s := newScript(t, simulated(cloud))
		project := cloud.Project(s.project.ID)
		project.Configure(func(s *simulator.Settings) { *s = settings })
		steps(s, project)
	})
}

func status(kind, value string) string { return `{"` + kind + `": {"status": "` + value + `"}}` }

func TestStuckBuildFinishesWhenReleased(t *testing.T) {
	withSettings(t, simulator.Settings{BuildTime: time.Minute, StuckBuilds: true}, func(s *script, p *simulator.Project) {
		start := time.Now()
		s.want(boot("vm", `"user_data": "aGk="`), 202, `{"server": {"id": "=vm"}}`)
		time.Sleep(30 * time.Minute)
		s.want("GET compute servers/$vm", 200, status("server", "BUILD"))
		p.Configure(func(s *simulator.Settings) { s.StuckBuilds = false })
		s.want("GET compute servers/$vm", 200, status("server", "ACTIVE"))
		s.want("DELETE compute servers/$vm", 204, "")

		snapshot := p.Snapshot()
		if len(snapshot.Servers) != 0 || len(snapshot.ServerHistory) != 1 {
			s.t.Fatalf("the snapshot is %+v", snapshot)
		}
		if got := snapshot.ServerHistory[0]; got.UserData != "hi" || got.Active.Sub(start) != 30*time.Minute || got.Status != "DELETED" {
			s.t.Errorf("the history has %+v", got)
		}
	})
}

func TestWorkIsDatedWhenItCameDue(t *testing.T) {
	withSettings(t, simulator.Settings{BuildTime: time.Minute, ClockSkew: -time.Hour}, func(s *script, _ *simulator.Project) {
		s.want(boot("vm", ""), 202, `{"server": {"id": "=vm"}}`)
		time.Sleep(time.Minute - time.Second)
		s.want("GET compute servers/$vm", 200, status("server", "BUILD"))
		time.Sleep(9*time.Minute + time.Second)
		s.want("GET compute servers/$vm", 200, `{"server": {"status": "ACTIVE", "updated": "1999-12-31T23:01:00Z"}}`)
		if got, want := s.header.Get("Date"), "Fri, 31 Dec 1999 23:10:00 GMT"; got != want {
			s.t.Errorf("the Date is %q, want %q", got, want)
		}
	})
}

func TestServerDeletedBeforeSchedulingNeverAppears(t *testing.T) {
	withSettings(t, simulator.Settings{ScheduleTime: time.Second}, func(s *script, _ *simulator.Project) {
		const list = "GET compute servers/detail?changes-since=1999-01-01T00:00:00Z"
		s.want(boot("vm", ""), 202, `{"server": {"id": "=vm"}}`)
		s.want(list, 200, `{"servers": [{"status": "BUILD"}]}`)
		s.want("DELETE compute servers/$vm", 204, "")
		time.Sleep(time.Minute)
		s.want(list, 200, `{"servers": []}`)
	})
}

func TestSoftDeleteKeepsPortsUntilForced(t *testing.T) {
	withSettings(t, simulator.Settings{SoftDelete: true}, func(s *script, p *simulator.Project) {
		s.newPort("port", "")
		s.newServer("vm", `"networks": [{"port": "$port"}]`, "ACTIVE")
		s.want("DELETE compute servers/$vm", 204, "")
		s.want("GET compute servers/$vm", 200, status("server", "SOFT_DELETED"))
		s.want("GET compute servers", 200, `{"servers": []}`)
		s.want("GET network ports/$port", 200, `{"port": {"device_id": "$vm"}}`)
		s.want(`POST compute servers/$vm/action {"restore": null}`, 202, "")
		s.want("GET compute servers/$vm", 200, status("server", "ACTIVE"))
		if err := p.SetServerStatus(s.vars["vm"], "MIGRATING"); err != nil {
			s.t.Fatal(err)
		}
		s.want("GET compute servers/$vm", 200, status("server", "MIGRATING"))
		s.want(`POST compute servers/$vm/action {"forceDelete": null}`, 202, "")
		s.want("GET network ports/$port", 200, `{"port": {"device_id": ""}}`)
	})
}

func TestVolumeFaults(t *testing.T) {
	withSettings(t, simulator.Settings{StuckVolumes: true, VolumeFault: "No room.", FailVolumeDeletes: true}, func(s *script, p *simulator.Project) {
		s.want(`POST volume volumes {"volume": {"size": 1}}`, 202, `{"volume": {"id": "=id"}}`)
		s.want("GET volume volumes/$id", 200, status("volume", "creating"))
		p.Configure(func(s *simulator.Settings) { s.StuckVolumes = false })
		s.want("GET volume@3.5 messages?resource_uuid=$id", 200, `{"messages": [{"user_message": "No room."}]}`)
		s.want("DELETE volume volumes/$id", 202, "")
		s.want("GET volume volumes/$id", 200, status("volume", "error_deleting"))
	})
}

func TestStuckMemberKeepsItsBalancerImmutable(t *testing.T) {
	withSettings(t, simulator.Settings{StuckMembers: true, FailMembers: true}, func(s *script, p *simulator.Project) {
		const add = `POST load-balancer lbaas/pools/$pool/members {"member": {"address": "10.6.0.5", "protocol_port": 1}}`
		s.want(`POST load-balancer lbaas/loadbalancers {"loadbalancer": {"vip_subnet_id": "$subnet"}}`, 201, `{"loadbalancer": {"id": "=lb"}}`)
		s.want(`POST load-balancer lbaas/pools {"pool": {"loadbalancer_id": "$lb"}}`, 201, `{"pool": {"id": "=pool"}}`)
		s.want(add, 201, `{"member": {"id": "=member"}}`)
		s.want(add, 409, octaviaError("Pool $pool is immutable and cannot be updated."))
		p.Configure(func(s *simulator.Settings) { s.StuckMembers = false })
		s.want("GET load-balancer lbaas/pools/$pool/members/$member", 200, `{"member": {"provisioning_status": "ERROR"}}`)
		if err := p.SetLoadBalancerStatus(s.vars["lb"], "ERROR"); err != nil {
			s.t.Fatal(err)
		}
		s.want("DELETE load-balancer lbaas/pools/$pool/members/$member", 409, octaviaError("Load Balancer $lb is immutable and cannot be updated."))
	})
}

func TestOlderCloud(t *testing.T) {
	withSettings(t, simulator.Settings{MaxMicroversion: "2.38", MissingExtensions: []string{"trunk", "standard-attr-tag"}}, func(s *script, _ *simulator.Project) {
		s.want("GET compute ", 200, `{"version": {"version": "2.38"}}`)
		s.want("GET compute servers", 406, "")
		s.want("GET network trunks", 404, "")
		s.want(`PUT network networks/$net/tags {"tags": []}`, 404, "")
		if _, body := s.send("GET network extensions"); strings.Contains(string(body), `"trunk"`) {
			s.t.Errorf("the extensions are %s", body)
		}
	})
}

func TestRevokedTokenLivesOnInTheCache(t *testing.T) {
	withSettings(t, simulator.Settings{TokenCacheTime: 5 * time.Minute}, func(s *script, p *simulator.Project) {
		s.want("GET compute servers", 200, "")
		s.want("GET volume volumes", 200, "")
		p.RevokeTokens()
		s.want("GET load-balancer lbaas/pools", 401, "")
		time.Sleep(4 * time.Minute)
		s.want("GET compute servers", 200, "")
		time.Sleep(time.Minute)
		s.want("GET compute servers", 401, "")
	})
}

func TestTokenExpires(t *testing.T) {
	withSettings(t, simulator.Settings{TokenCacheTime: 2 * time.Hour}, func(s *script, _ *simulator.Project) {
		s.want("GET compute servers", 200, "")
		time.Sleep(time.Hour)
		s.want("GET compute servers", 401, "")
	})
}

func TestPagesOverASocketAreScopedToProjectAndRegion(t *testing.T) {
	cloud := simulator.New(simulator.Settings{PageSize: 2})
	server := httptest.NewServer(cloud)
	defer server.Close()
	account := cloud.NewAccount("mine")
	cloud.Project(account.ProjectID).SeedServers(4, "vm")
	cloud.Project(cloud.NewAccount("other").ProjectID).SeedServers(1, "theirs")

	auth, _, _, err := clouds.Parse(clouds.WithCloudName("c"),
		clouds.WithCloudsYAML(strings.NewReader(string(account.CloudsYAML("c", strings.TrimSuffix(simulator.AuthURL(server.URL), "/v3"))))))
	if err != nil {
		t.Fatal(err)
	}
	provider, err := config.NewProviderClient(t.Context(), auth, config.WithHTTPClient(http.Client{Transport: server.Client().Transport}))
	if err != nil {
		t.Fatal(err)
	}
	for region, want := range map[string][]string{simulator.RegionOne: {"vm-3", "vm-2", "vm-1", "vm-0"}, simulator.RegionTwo: nil} {
		compute, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: region})
		if err != nil {
			t.Fatal(err)
		}
		pages, err := servers.List(compute, nil).AllPages(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		listed, err := servers.ExtractServers(pages)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, s := range listed {
			got = append(got, s.Name)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", region, diff)
		}
	}
}
