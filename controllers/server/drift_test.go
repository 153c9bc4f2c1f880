package server_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// running is the ready machine "m", whose spec asks for all that can drift.
type running struct {
	*world.World
	vm simulator.Server
}

func playRunning(t *testing.T, script func(running)) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		group, err := w.Project.CreateSecurityGroup(w.Ctx, "nodes")
		w.Must(err)
		w.CreateMachineWith("m", world.Shape{Rich: true}, func(spec *infrav1.OpenStackMachineSpec) {
			spec.RootVolume, spec.SecurityGroups = nil, []infrav1.SecurityGroupParam{{ID: &group}}
			spec.ServerMetadata = []infrav1.ServerMetadata{{Key: "team", Value: "blue"}}
			spec.Ports[0].AllowedAddressPairs = []infrav1.AddressPair{{IPAddress: "192.0.2.10"}}
		})
		w.Await(time.Minute, w.Expect("m", world.IsReady))
		script(running{w, w.Knobs.Snapshot().Servers[0]})
	})
}

// byHand tells the world that InSync may turn False, and Ready too for a moment.
func (r running) byHand() {
	m := r.Machine("m")
	r.Locked(func() { m.Harmed = true })
	r.AllowDrift("m")
}

func (r running) inSyncSays(reason string, texts ...string) func() []string {
	return r.Shows(&infrav1.OpenStackMachine{ObjectMeta: world.Named("m")}, api.InSyncCondition, reason, texts...)
}

func (r running) updatePort(fields string) {
	r.Must(r.Project.UpdatePort(r.Ctx, r.vm.PortIDs[0], fields))
}

func (r running) detachVolume() { r.Must(r.Project.DetachVolume(r.Ctx, r.vm.ID, r.vm.VolumeIDs[0])) }

func (r running) resize() {
	flavor, err := r.Project.FlavorID(r.Ctx, tenant.ImpossibleFlavor)
	r.Must(err)
	r.Must(r.Project.ResizeServer(r.Ctx, r.vm.ID, flavor))
}

func TestDriftOfAMachineIsNamed(t *testing.T) {
	const by = " by user "
	for name, test := range map[string]struct {
		change func(running)
		reason string
		texts  []string
	}{
		"groups off":   {func(r running) { r.updatePort(`"security_groups": []`) }, api.PortDriftedReason, []string{"Port m-0 lacks security group "}},
		"port down":    {func(r running) { r.updatePort(`"admin_state_up": false`) }, api.PortDriftedReason, []string{"Port m-0 is set down. Candor does not change it back."}},
		"address pair": {func(r running) { r.updatePort(`"allowed_address_pairs": []`) }, api.PortDriftedReason, []string{"lacks the allowed address 192.0.2.10"}},
		"port's tag": {func(r running) {
			r.Send(r.Project.Network, http.MethodDelete, "ports/"+r.vm.PortIDs[1]+"/tags/blue", "")
		},
			api.PortDriftedReason, []string{`Port m-1 lacks the tag "blue"`}},
		"volume": {running.detachVolume, api.VolumeDriftedReason, []string{"Volume m-data is detached from its server (detach_volume at ", by}},
		"resize": {running.resize, api.ServerDriftedReason, []string{"Server m has the flavor m1.impossible in place of m1.small (resize at ", by}},
		"resize after a move": {func(r running) {
			r.DropServerStatus("m")
			time.Sleep(time.Minute)
			r.resize()
		}, api.ServerDriftedReason, []string{"has the flavor m1.impossible in place of m1.small"}},
		"rebuild": {func(r running) { r.Must(r.Project.RebuildServer(r.Ctx, r.vm.ID, r.vm.ImageID)) }, api.ServerDriftedReason, []string{"Server m was rebuilt (rebuild at ", by}},
		"rebuild while no manager runs": {func(r running) {
			r.Restart(10 * time.Minute)
			time.Sleep(9 * time.Minute)
			r.Must(r.Project.RebuildServer(r.Ctx, r.vm.ID, r.vm.ImageID))
		}, api.ServerDriftedReason, []string{"was rebuilt"}},
		"a Nova that keeps its history": {func(r running) {
			r.Injector.Add(faults.Rule{Path: "/os-instance-actions", Do: faults.Answer(http.StatusForbidden, `{"forbidden": {"message": "Policy doesn't allow it."}}`)})
			r.resize()
		}, api.ServerDriftedReason, []string{"in place of m1.small. "}},
		"metadata": {func(r running) { r.Send(r.Project.Compute, http.MethodDelete, "servers/"+r.vm.ID+"/metadata/team", "") },
			api.ServerDriftedReason, []string{`lacks the spec's metadata "team"`}},
		"two at once": {func(r running) {
			r.detachVolume()
			r.updatePort(`"admin_state_up": false`)
		}, api.PortDriftedReason, []string{"Port m-0 is set down. Volume m-data is detached"}},
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, func(r running) {
				r.byHand()
				unchanged := r.WatchCloud()
				test.change(r)
				r.Within(world.DriftLimit, r.inSyncSays(test.reason, test.texts...))
				r.Within(0, r.Expect("m", world.IsReady))
				r.ExpectEvent(test.reason, test.texts...)
				unchanged()

				versions := len(r.Recorder.History().Machines)
				r.Restart(time.Second)
				time.Sleep(2 * time.Second)
				r.RequestsDuring(20 * time.Minute)
				r.ExpectAtMost("writes after a restart", len(r.Recorder.History().Machines)-versions, 0)
			})
		})
	}
}

func TestDriftThatIsUndoneEnds(t *testing.T) {
	playRunning(t, func(r running) {
		r.byHand()
		r.updatePort(`"admin_state_up": false`)
		r.Within(world.DriftLimit, r.inSyncSays(api.PortDriftedReason))
		r.Restart(time.Minute)
		r.updatePort(`"admin_state_up": true`)
		r.Within(time.Minute+world.DriftLimit, r.inSyncSays(""))
		r.ExpectEvent(api.RecoveredEvent, api.PortDriftedReason)
	})
}

// In these the world itself fails the test for any InSync that is False.
func TestNoFalseAlarmOnAMachine(t *testing.T) {
	for name, change := range map[string]func(running){
		"what add-ons add": func(r running) {
			_, err := r.Project.ActAsAddOns(r.Ctx, r.vm.ID, r.vm.PortIDs[0])
			r.Must(err)
		},
		"new names": func(r running) {
			r.updatePort(`"name": "mine"`)
			r.Send(r.Project.Volume, http.MethodPut, "volumes/"+r.vm.VolumeIDs[0], `{"volume": {"name": "mine", "description": ""}}`)
		},
		"a shelved server": func(r running) {
			r.Send(r.Project.Compute, http.MethodPost, "servers/"+r.vm.ID+"/action", `{"shelve": null}`)
			time.Sleep(world.DriftLimit)
			r.Send(r.Project.Compute, http.MethodPost, "servers/"+r.vm.ID+"/action", `{"unshelve": null}`)
		},
		"a status with a later image of the same name": func(r running) {
			server := &infrav1alpha1.OpenStackServer{ObjectMeta: world.Named("m")}
			r.Must(r.Kube.Edit(server, func() { server.Status.Resolved.ImageID = "later" }))
			r.Restart(time.Second)
		},
		"a maintenance page": func(r running) {
			r.Injector.Add(faults.Rule{Path: "/(ports|volumes/detail)$", Do: faults.Answer(http.StatusOK, "<html>Back soon</html>")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, func(r running) {
				m := r.Machine("m")
				r.Locked(func() { m.Harmed = true })
				change(r)
				r.Within(2*world.DriftLimit, r.Expect("m", func(m *infrav1.OpenStackMachine) bool { return conditions.IsTrue(m, api.InSyncCondition) }))
			})
		})
	}
}

func TestAListThatFailsCostsOnlyItsFinding(t *testing.T) {
	for name, test := range map[string]struct {
		do       faults.Action
		requests int
	}{
		"forbidden": {faults.Answer(http.StatusForbidden, `{"forbidden": {"message": "Policy doesn't allow volume:get_all to be performed."}}`), 1},
		"hangs":     {faults.Hang(), 7},
	} {
		t.Run(name, func(t *testing.T) {
			playRunning(t, func(r running) {
				rule := r.Injector.Add(faults.Rule{Service: faults.Volume, Do: test.do})
				r.byHand()
				r.detachVolume()
				r.updatePort(`"admin_state_up": false`)
				r.Within(world.DriftLimit, r.inSyncSays(api.PortDriftedReason, "is set down. Candor does not"))
				r.updatePort(`"admin_state_up": true`)
				r.Within(25*time.Minute, r.inSyncSays(""))
				r.Within(0, r.Shows(&infrav1.OpenStackMachine{ObjectMeta: world.Named("m")}, api.CloudReachableCondition, ""))
				r.ExpectAtMost("requests to Cinder", rule.Hits(), test.requests)

				rule.Remove()
				r.Within(time.Hour, r.inSyncSays(api.VolumeDriftedReason))
			})
		})
	}
}

func TestAMachineWithItsOwnCredentialTellsOfItsExpiry(t *testing.T) {
	playRunning(t, func(r running) {
		r.AddCredentialAs("own", applicationcredentials.CreateOpts{Name: "own", ExpiresAt: ptr.To(time.Now().UTC().Add(48 * time.Hour))})
		r.CreateMachine("other", world.Shape{Secret: "own"})
		r.Within(2*time.Minute, r.Shows(&infrav1.OpenStackMachine{ObjectMeta: world.Named("other")}, api.CredentialsLastingCondition, api.CredentialsExpiringReason, `"own"`, "2000-01-03"))
		r.Within(0, r.Shows(&infrav1.OpenStackMachine{ObjectMeta: world.Named("m")}, api.CredentialsLastingCondition, ""))
	})
}

// The list of volumes may show the deletion before that of servers does.
func TestADeletedServersVolumesAreNoDrift(t *testing.T) {
	t.Parallel()
	for after := 6 * time.Minute; after < 7*time.Minute; after += 10 * time.Second {
		world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
			w.CreateMachine("m", world.Shape{Rich: true})
			time.Sleep(after)
			w.ActOnServer(w.Machine("m"), w.Knobs.Snapshot().Servers[0], "delete")
			w.Within(90*time.Second, w.Expect("m", world.HasReason(api.InstanceDeletedReason)))
		})
	}
}
