package server_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

// addNeighbour stores, under the name, the credentials of a new project of the same cloud.
func addNeighbour(w *world.World, name string) simulator.Account {
	account := w.Simulator.NewAccount(name)
	w.SetSecret(name, account.CloudsYAML(fixture.CloudName, simulator.AuthURL(simulator.InProcessURL)))
	return account
}

func TestANeighboursTroubleStaysItsOwn(t *testing.T) {
	t.Parallel()
	const words = "Project neighbour is over its rate"
	limited := faults.Answer(http.StatusTooManyRequests, `{"overLimit": {"message": "`+words+`"}}`)
	for name, c := range map[string]struct {
		service faults.Service
		do      faults.Action
		reason  string
	}{
		"429 with Retry-After": {faults.Compute, limited.WithHeader("Retry-After", "600"), api.RateLimitedReason},
		"429 without":          {faults.Compute, limited, api.RateLimitedReason},
		"429 of Keystone":      {faults.Identity, limited.WithHeader("Retry-After", "600"), api.RateLimitedReason},
		"Nova hangs":           {faults.Compute, faults.Hang(), api.CloudUnreachableReason},
		"Keystone hangs":       {faults.Identity, faults.Hang(), api.CloudUnreachableReason},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				timeFor := func(prefix string) time.Duration {
					start := time.Now()
					w.CreateFleet(prefix, 50, world.Shape{})
					for ready := w.Expect(prefix, world.IsReady); time.Since(start) < time.Minute; {
						if time.Sleep(100 * time.Millisecond); ready() == nil {
							break
						}
					}
					time.Sleep(time.Minute)
					return time.Since(start) - time.Minute
				}
				for i := range 4 {
					account := addNeighbour(w, fmt.Sprint("neighbour", i))
					if c.service == faults.Identity {
						w.Injector.Add(faults.Rule{Service: c.service, Body: account.UserName, Do: c.do})
					} else {
						w.Injector.Add(faults.Rule{Service: c.service, Project: account.ProjectID, Do: c.do})
					}
				}
				alone := timeFor("alone")
				for i := range 4 {
					w.CreateFleet(fmt.Sprintf("troubled%d-", i), 30, world.Shape{Secret: fmt.Sprint("neighbour", i)})
				}
				time.Sleep(2 * time.Second)
				// The first fleet meets the trouble as it begins, and the second once the circuits are open.
				for _, prefix := range []string{"early", "late"} {
					if took := timeFor(prefix); took > alone*11/10 {
						w.Problemf("50 machines took %s beside the neighbours, and %s alone", took, alone)
						return
					}
					time.Sleep(8 * time.Minute)
				}
				w.Within(0, w.Expect("troubled", world.HasReason(c.reason)))
				for _, version := range w.Recorder.History().Machines {
					if m := version.Object; !strings.HasPrefix(m.Name, "troubled") && conditions.IsFalse(m, api.CloudReachableCondition) {
						w.Problemf("%s said %q", m.Name, conditions.GetMessage(m, api.CloudReachableCondition))
					}
				}
			})
		})
	}
}

// failInternalInterface fails every request to the catalog's internal endpoints.
func failInternalInterface(w *world.World, how faults.Action) {
	// No request leaves the process. The host only tells the two interfaces apart.
	const internalHost = "127.0.0.1:2"
	nowhere := faults.NewInjector(w.Simulator)
	nowhere.Add(faults.Rule{Do: how})
	w.Locked(func() { w.OtherClouds = map[string]*faults.Injector{internalHost: nowhere} })
	w.Injector.Add(faults.Rule{Service: faults.Identity, Do: faults.EditBody(func(body []byte) []byte {
		const endpoint = `"interface":"internal","region":"RegionOne","region_id":"RegionOne","url":"`
		return bytes.ReplaceAll(body, []byte(endpoint+simulator.InProcessURL), []byte(endpoint+"http://"+internalHost))
	})})
}

func TestAnInterfaceThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		failInternalInterface(w, faults.Hang())
		// Even the project is the same.
		w.SetSecret("internal", bytes.Replace(w.CloudsYAML(func(*clientconfig.AuthInfo) {}), []byte("region_name:"), []byte("endpoint_type: internal\n    region_name:"), 1))
		w.CreateFleet("lost", 30, world.Shape{Secret: "internal"})
		for round := range 12 {
			time.Sleep(time.Minute)
			if round >= 2 {
				w.Within(0, w.Expect("lost", world.HasReason(api.CloudUnreachableReason)))
			}
			prefix := fmt.Sprintf("round%d-", round)
			w.CreateFleet(prefix, 3, world.Shape{})
			w.Within(w.Cloud.BuildTime+3*time.Second, w.Expect("round", isWell))
		}
	})
}

func TestCredentialsOfOneProjectShareAWatcher(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		const size = 100
		var ids []string
		for i := range size {
			name := fmt.Sprintf("node%03d", i)
			ids = append(ids, w.AddCredential(name))
			w.CreateMachine(name, world.Shape{Secret: name})
		}
		w.Converge(2 * time.Minute)

		var records atomic.Int64
		counting := w.Injector.Add(faults.Rule{Service: faults.Compute, Do: faults.CountServers(func(n int) { records.Add(int64(n)) })})
		start := time.Now()
		w.Within(10*time.Minute, w.Expect("", isWell))
		w.ExpectAtMost("lists", len(w.Injector.Requests().Since(start).Where(faults.Compute, "", serverList)), 21)
		w.ExpectAtMost("requests", counting.Hits(), 21+size)
		w.ExpectAtMost("server records", int(records.Load()), 25*size)

		// Each machine still tells the state of its own credentials, and learns nothing through those of another.
		for _, id := range ids[:10] {
			w.Must(applicationcredentials.Delete(w.Ctx, w.Project.Identity, w.Project.UserID, id).ExtractErr())
		}
		revoked, intact := w.Machine("node000"), w.Machine("node099")
		for _, vm := range w.Knobs.Snapshot().Servers {
			if vm.Name == revoked.Name || vm.Name == intact.Name {
				w.ActOnServer(w.Machine(vm.Name), vm, "stop")
			}
		}
		w.Within(35*time.Second, func() []string { return expectOf(w, intact, api.InstanceStoppedReason) })
		w.Within(11*time.Minute, w.Expect("node00", func(m *infrav1.OpenStackMachine) bool {
			return world.IsReady(m) && cannotAsk(api.AuthenticationFailedReason)(m)
		}))
		for _, version := range w.Recorder.History().Machines {
			if m := version.Object; m.Name >= "node010" && conditions.IsFalse(m, api.CloudReachableCondition) {
				w.Problemf("%s said %q", m.Name, conditions.GetMessage(m, api.CloudReachableCondition))
			}
		}
	})
}

func TestATrustLeadsToItsProject(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		trustee := w.Knobs.NewTrustee(w.Project.UserID)
		file := func(trustID string) []byte {
			return fmt.Appendf(nil, "clouds:\n  %s:\n    auth: {auth_url: %q, user_id: %q, password: %q, trust_id: %q}\n",
				fixture.CloudName, simulator.AuthURL(simulator.InProcessURL), trustee.UserID, trustee.Password, trustID)
		}
		w.SetSecret(fixture.CredentialsName, file("expired"))
		w.CreateMachine("node", world.Shape{})
		w.Within(time.Second, w.Expect("", cannotAsk(api.AuthenticationFailedReason, "Could not find trust")))
		w.SetSecret(fixture.CredentialsName, file(trustee.TrustID))
		w.Converge(time.Minute)
		w.TearDown(time.Minute)
	})
}

func TestAMissingAccessRuleIsNamed(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		var rules []applicationcredentials.AccessRule
		allow := func(method string, services ...string) {
			for _, service := range services {
				rules = append(rules, applicationcredentials.AccessRule{Service: service, Method: method, Path: "/**"})
			}
		}
		allow(http.MethodGet, "compute", "network", "image")
		allow(http.MethodPost, "network")
		w.AddCredential(fixture.CredentialsName, rules...)
		w.CreateFleet("node", 2, world.Shape{})
		w.Within(time.Minute, w.Expect("", cannotAsk(api.AccessRuleMissingReason, "access rules", "service compute, method POST, path /compute~RegionOne/v2.1/servers.")))

		allow(http.MethodPost, "compute")
		w.AddCredential(fixture.CredentialsName, rules...)
		w.Converge(time.Minute)
		w.DeleteMachine("node0")
		w.Within(time.Minute, w.Expect("node0", cannotAsk(api.AccessRuleMissingReason, "method DELETE", "/v2.1/servers/*.")))
		w.RestoreCredentials()
		w.TearDown(time.Minute)
	})
}
