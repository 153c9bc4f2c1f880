package soak

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memcap"
	"github.com/capo-candor/candor/test/simulator"
)

func TestACloudWithoutMeasureHoldsUpItsOwnMachinesAlone(t *testing.T) {
	for name, rule := range map[string]faults.Rule{
		"1 GiB of ports":      {Method: "GET", Path: "/ports$", Do: cloudtest.Large(`{"ports": [`, `{"id": "1", "name": "a-port"},`, "{}]}", 1<<30)},
		"flavors without end": {Path: "/flavors", Do: cloudtest.EndlessPages("flavors", `{"id": "1", "name": "m1.other"}`, 1000)},
	} {
		t.Run(name, func(t *testing.T) {
			memcap.Run(t, 256, func() {
				mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
					rule.Project = w.addNeighbour("neighbour").ProjectID
					w.injector.Add(rule)
					w.createFleet("troubled", 5, shape{secret: "neighbour"})
					w.createFleet("sound", 5, shape{})

					w.within(w.cloud.BuildTime+5*time.Second, w.expect("sound", isWell))
					w.within(20*time.Second, w.expect("troubled", func(m *infrav1.OpenStackMachine) bool {
						return hasReason(api.CloudUnavailableReason)(m) && strings.Contains(conditions.GetMessage(m, api.ReadyCondition), "limit")
					}))
				})
			})
		})
	}
}

func TestAClusterNamesAnAnswerBeyondALimitAndRecovers(t *testing.T) {
	for name, answer := range map[string]faults.Action{
		"1 GiB":             cloudtest.Large(`{"networks": [`, `{"id": "1", "name": "a-network"},`, "{}]}", 1<<30),
		"pages without end": cloudtest.EndlessPages("networks", `{"id": "1", "name": "a-network"}`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			memcap.Run(t, 128, func() {
				mustPlay(t, setup{realControllers, briskCloud}, func(w *world) {
					rule := w.injector.Add(faults.Rule{Method: "GET", Path: "/networks$", Do: answer})
					managedCluster.create(w)
					w.await(time.Minute, w.clusterSays(api.CloudUnavailableReason, "which is the limit"))

					rule.Remove()

					w.await(2*time.Minute, func() []string { return managedCluster.flaws(w) })
				})
			})
		})
	}
}

func TestAFailedBootIsFoundAtTheEndOfAHugeConsole(t *testing.T) {
	memcap.Run(t, 96, func() {
		mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
			w.addGuests("node0")
			w.injector.Add(faults.Rule{Path: "/action$", Do: cloudtest.Large(`{"output": "`, `[  OK  ] Started.\n`, fmt.Sprintf("%q}", panicked)[1:], 10<<20)})
			w.within(3*time.Minute, w.expect("node", guestSays(corev1.ConditionFalse, api.GuestBootFailedReason, "")))
		})
	})
}

func TestInterfaceIsIgnoredAsUnderStock(t *testing.T) {
	t.Parallel()
	// No request leaves the process. The host only tells the two interfaces apart.
	const internalHost = "127.0.0.1:2"
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		nowhere := faults.NewInjector(w.simulator)
		nowhere.Add(faults.Rule{Do: faults.Break()})
		w.locked(func() { w.otherClouds = map[string]*faults.Injector{internalHost: nowhere} })
		w.injector.Add(faults.Rule{Service: faults.Identity, Do: faults.EditBody(func(body []byte) []byte {
			const endpoint = `"interface":"internal","region":"RegionOne","region_id":"RegionOne","url":"`
			return bytes.ReplaceAll(body, []byte(endpoint+simulator.InProcessURL), []byte(endpoint+"http://"+internalHost))
		})})
		w.setSecret(fixture.CredentialsName, bytes.Replace(w.cloudsYAML(func(*clientconfig.AuthInfo) {}), []byte("region_name:"), []byte("interface: internal\n    region_name:"), 1))

		w.createMachine("node", shape{})

		w.within(time.Minute, w.expect("node", isWell))
	})
}

func TestACredentialWorksUntilItExpires(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		expires := time.Now().Add(30 * time.Minute).UTC()
		credential, err := applicationcredentials.Create(w.ctx, w.project.Identity, w.project.UserID, applicationcredentials.CreateOpts{Name: "brief", ExpiresAt: &expires}).Extract()
		w.must(err)
		w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(auth *clientconfig.AuthInfo) {
			*auth = clientconfig.AuthInfo{AuthURL: auth.AuthURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
		}))

		w.createMachine("early", shape{})
		w.within(28*time.Minute, w.expect("early", isWell))
		w.createMachine("late", shape{})
		w.within(time.Minute, w.expect("late", isWell))
		w.expectAtMost("logins", len(w.injector.Requests().Where(faults.Identity, "POST", "/tokens$")), 5)

		time.Sleep(2 * time.Minute)
		w.createMachine("expired", shape{})
		w.within(time.Minute, w.expect("expired", hasReason(api.AuthenticationFailedReason)))
	})
}
