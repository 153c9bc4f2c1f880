package server_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memcap"
	"github.com/capo-candor/candor/test/world"
)

func TestACloudWithoutMeasureHoldsUpItsOwnMachinesAlone(t *testing.T) {
	for name, rule := range map[string]faults.Rule{
		"1 GiB of ports":      {Method: "GET", Path: "/ports$", Do: cloudtest.Large(`{"ports": [`, `{"id": "1", "name": "a-port"},`, "{}]}", 1<<30)},
		"flavors without end": {Path: "/flavors", Do: cloudtest.EndlessPages("flavors", `{"id": "1", "name": "m1.other"}`, 1000)},
	} {
		t.Run(name, func(t *testing.T) {
			memcap.Run(t, 256, func() {
				world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
					rule.Project = addNeighbour(w, "neighbour").ProjectID
					w.Injector.Add(rule)
					w.CreateFleet("troubled", 5, world.Shape{Secret: "neighbour"})
					w.CreateFleet("sound", 5, world.Shape{})

					w.Within(w.Cloud.BuildTime+5*time.Second, w.Expect("sound", isWell))
					w.Within(20*time.Second, w.Expect("troubled", func(m *infrav1.OpenStackMachine) bool {
						return world.HasReason(api.CloudUnavailableReason)(m) && strings.Contains(conditions.GetMessage(m, api.ReadyCondition), "limit")
					}))
				})
			})
		})
	}
}

func TestInterfaceIsIgnoredAsUnderStock(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		failInternalInterface(w, faults.Break())
		w.SetSecret(fixture.CredentialsName, bytes.Replace(w.CloudsYAML(func(*clientconfig.AuthInfo) {}), []byte("region_name:"), []byte("interface: internal\n    region_name:"), 1))

		w.CreateMachine("node", world.Shape{})

		w.Within(time.Minute, w.Expect("node", isWell))
	})
}

func TestACredentialWorksUntilItExpires(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		expires := time.Now().Add(30 * time.Minute).UTC()
		credential, err := applicationcredentials.Create(w.Ctx, w.Project.Identity, w.Project.UserID, applicationcredentials.CreateOpts{Name: "brief", ExpiresAt: &expires}).Extract()
		w.Must(err)
		w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) {
			*auth = clientconfig.AuthInfo{AuthURL: auth.AuthURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
		}))

		w.CreateMachine("early", world.Shape{})
		w.Within(28*time.Minute, w.Expect("early", isWell))
		w.CreateMachine("late", world.Shape{})
		w.Within(time.Minute, w.Expect("late", isWell))
		w.ExpectAtMost("logins", len(w.Injector.Requests().Where(faults.Identity, "POST", "/tokens$")), 5)

		time.Sleep(2 * time.Minute)
		w.CreateMachine("expired", world.Shape{})
		w.Within(time.Minute, w.Expect("expired", world.HasReason(api.AuthenticationFailedReason)))
	})
}
