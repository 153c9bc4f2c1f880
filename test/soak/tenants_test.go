package soak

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
)

// addNeighbour stores, under the name, the credentials of a new project of the same cloud.
func (w *world) addNeighbour(name string) simulator.Account {
	account := w.simulator.NewAccount(name)
	w.setSecret(name, account.CloudsYAML(fixture.CloudName, simulator.AuthURL(simulator.InProcessURL)))
	return account
}

// addCredential stores, under the name, a new application credential of the world's project.
func (w *world) addCredential(name string, rules ...applicationcredentials.AccessRule) (id string) {
	credential, err := applicationcredentials.Create(w.ctx, w.project.Identity, w.project.UserID,
		applicationcredentials.CreateOpts{Name: name, AccessRules: rules}).Extract()
	w.must(err)
	w.setSecret(name, w.cloudsYAML(func(auth *clientconfig.AuthInfo) {
		*auth = clientconfig.AuthInfo{AuthURL: auth.AuthURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	}))
	return credential.ID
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
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				timeFor := func(prefix string) time.Duration {
					start := time.Now()
					w.createFleet(prefix, 50, shape{})
					for ready := w.expect(prefix, isReady); time.Since(start) < time.Minute; {
						if time.Sleep(100 * time.Millisecond); ready() == nil {
							break
						}
					}
					time.Sleep(time.Minute)
					return time.Since(start) - time.Minute
				}
				for i := range 4 {
					account := w.addNeighbour(fmt.Sprint("neighbour", i))
					if c.service == faults.Identity {
						w.injector.Add(faults.Rule{Service: c.service, Body: account.UserName, Do: c.do})
					} else {
						w.injector.Add(faults.Rule{Service: c.service, Project: account.ProjectID, Do: c.do})
					}
				}
				alone := timeFor("alone")
				for i := range 4 {
					w.createFleet(fmt.Sprintf("troubled%d-", i), 30, shape{secret: fmt.Sprint("neighbour", i)})
				}
				time.Sleep(2 * time.Second)
				// The first fleet meets the trouble as it begins, and the second once the circuits are open.
				for _, prefix := range []string{"early", "late"} {
					if took := timeFor(prefix); took > alone*11/10 {
						w.problemf("50 machines took %s beside the neighbours, and %s alone", took, alone)
						return
					}
					time.Sleep(8 * time.Minute)
				}
				w.within(0, w.expect("troubled", hasReason(c.reason)))
				for _, version := range w.recorder.History().Machines {
					if m := version.Object; !strings.HasPrefix(m.Name, "troubled") && conditions.IsFalse(m, api.CloudReachableCondition) {
						w.problemf("%s said %q", m.Name, conditions.GetMessage(m, api.CloudReachableCondition))
					}
				}
			})
		})
	}
}

func TestAnInterfaceThatLeadsNowhere(t *testing.T) {
	t.Parallel()
	// No request leaves the process. The host only tells the two interfaces apart.
	const internalHost = "127.0.0.1:2"
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		nowhere := faults.NewInjector(w.simulator)
		nowhere.Add(faults.Rule{Do: faults.Hang()})
		w.locked(func() { w.otherClouds = map[string]*faults.Injector{internalHost: nowhere} })
		w.injector.Add(faults.Rule{Service: faults.Identity, Do: faults.EditBody(func(body []byte) []byte {
			const endpoint = `"interface":"internal","region":"RegionOne","region_id":"RegionOne","url":"`
			return bytes.ReplaceAll(body, []byte(endpoint+simulator.InProcessURL), []byte(endpoint+"http://"+internalHost))
		})})
		// Even the project is the same.
		w.setSecret("internal", bytes.Replace(w.cloudsYAML(func(*clientconfig.AuthInfo) {}), []byte("region_name:"), []byte("endpoint_type: internal\n    region_name:"), 1))
		w.createFleet("lost", 30, shape{secret: "internal"})
		for round := range 12 {
			time.Sleep(time.Minute)
			if round >= 2 {
				w.within(0, w.expect("lost", hasReason(api.CloudUnreachableReason)))
			}
			prefix := fmt.Sprintf("round%d-", round)
			w.createFleet(prefix, 3, shape{})
			w.within(w.cloud.BuildTime+3*time.Second, w.expect("round", isWell))
		}
	})
}

func TestCredentialsOfOneProjectShareAWatcher(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		const size = 100
		var ids []string
		for i := range size {
			name := fmt.Sprintf("node%03d", i)
			ids = append(ids, w.addCredential(name))
			w.createMachine(name, shape{secret: name})
		}
		w.converge(2 * time.Minute)

		var records atomic.Int64
		counting := w.injector.Add(faults.Rule{Service: faults.Compute, Do: faults.CountServers(func(n int) { records.Add(int64(n)) })})
		start := time.Now()
		w.within(10*time.Minute, w.expect("", isWell))
		w.expectAtMost("lists", len(w.injector.Requests().Since(start).Where(faults.Compute, "", serverList)), 21)
		w.expectAtMost("requests", counting.Hits(), 21+size)
		w.expectAtMost("server records", int(records.Load()), 25*size)

		// Each machine still tells the state of its own credentials, and learns nothing through those of another.
		for _, id := range ids[:10] {
			w.must(applicationcredentials.Delete(w.ctx, w.project.Identity, w.project.UserID, id).ExtractErr())
		}
		revoked, intact := w.machine("node000"), w.machine("node099")
		for _, vm := range w.knobs.Snapshot().Servers {
			if vm.Name == revoked.name || vm.Name == intact.name {
				w.actOnServer(w.machine(vm.Name), vm, "stop")
			}
		}
		w.within(35*time.Second, func() []string { return w.expectOf(intact, api.InstanceStoppedReason) })
		w.within(11*time.Minute, w.expect("node00", func(m *infrav1.OpenStackMachine) bool {
			return isReady(m) && cannotAsk(api.AuthenticationFailedReason)(m)
		}))
		for _, version := range w.recorder.History().Machines {
			if m := version.Object; m.Name >= "node010" && conditions.IsFalse(m, api.CloudReachableCondition) {
				w.problemf("%s said %q", m.Name, conditions.GetMessage(m, api.CloudReachableCondition))
			}
		}
	})
}

func TestATrustLeadsToItsProject(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		trustee := w.knobs.NewTrustee(w.project.UserID)
		file := func(trustID string) []byte {
			return fmt.Appendf(nil, "clouds:\n  %s:\n    auth: {auth_url: %q, user_id: %q, password: %q, trust_id: %q}\n",
				fixture.CloudName, simulator.AuthURL(simulator.InProcessURL), trustee.UserID, trustee.Password, trustID)
		}
		w.setSecret(fixture.CredentialsName, file("expired"))
		w.createMachine("node", shape{})
		w.within(time.Second, w.expect("", cannotAsk(api.AuthenticationFailedReason, "Could not find trust")))
		w.setSecret(fixture.CredentialsName, file(trustee.TrustID))
		w.converge(time.Minute)
		w.tearDown(time.Minute)
	})
}

func TestAMissingAccessRuleIsNamed(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		var rules []applicationcredentials.AccessRule
		allow := func(method string, services ...string) {
			for _, service := range services {
				rules = append(rules, applicationcredentials.AccessRule{Service: service, Method: method, Path: "/**"})
			}
		}
		allow(http.MethodGet, "compute", "network", "image")
		allow(http.MethodPost, "network")
		w.addCredential(fixture.CredentialsName, rules...)
		w.createFleet("node", 2, shape{})
		w.within(time.Minute, w.expect("", cannotAsk(api.AccessRuleMissingReason, "access rules", "service compute, method POST, path /compute~RegionOne/v2.1/servers.")))

		allow(http.MethodPost, "compute")
		w.addCredential(fixture.CredentialsName, rules...)
		w.converge(time.Minute)
		w.deleteMachine("node0")
		w.within(time.Minute, w.expect("node0", cannotAsk(api.AccessRuleMissingReason, "method DELETE", "/v2.1/servers/*.")))
		w.restoreCredentials()
		w.tearDown(time.Minute)
	})
}
