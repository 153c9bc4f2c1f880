package world

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// This file makes machines drift, and compares what InSync says with what is true in the simulator.

// How soon a loss on the way to the API, and any other drift, must show.
const (
	LossLimit  = 90 * time.Second
	DriftLimit = 5 * time.Minute
)

// Drift is a change by hand to a machine that is ready.
type Drift struct {
	Name string
	// words are in InSync's message for it.
	words string
	// apply fails where the cloud refuses, or the machine has nothing to change.
	apply func(w *World, m *Machine, vm simulator.Server, cloud simulator.Snapshot) error
	// holds is nil for a loss that is put back.
	holds func(vm *simulator.Server, cloud simulator.Snapshot) bool
}

var errNothingToChange = errors.New("the machine has nothing of the kind")

// Drifts are those that the soak draws.
var Drifts = []Drift{
	{"set a port down", "is set down", updatePort(`"admin_state_up": false`), anyPort(func(p simulator.Port) bool { return !p.Up })},
	{"set the port up again", "is set down", updatePort(`"admin_state_up": true`), anyPort(func(p simulator.Port) bool { return !p.Up })},
	{"take the groups off a port", "has no security group left", updatePort(`"security_groups": []`), anyPort(func(p simulator.Port) bool { return len(p.SecurityGroups) == 0 })},
	{"delete the data volume", "from its server", deleteDataVolume, func(vm *simulator.Server, cloud simulator.Snapshot) bool {
		return len(volumesOf(vm, cloud)) < len(vm.VolumeIDs)
	}},
	{"resize the server", "has the flavor", resize, func(vm *simulator.Server, _ simulator.Snapshot) bool { return vm.Flavor != tenant.Flavor }},
	{"rebuild the server", "was rebuilt", rebuild, func(*simulator.Server, simulator.Snapshot) bool { return true }},
	{"delete the member", "lacks this control plane's member", deleteMember, nil},
	{"detach the API floating IP", "floating IP", detachAPIAddress, nil},
}

func updatePort(fields string) func(*World, *Machine, simulator.Server, simulator.Snapshot) error {
	return func(w *World, _ *Machine, vm simulator.Server, _ simulator.Snapshot) error {
		return w.Project.UpdatePort(w.Ctx, vm.PortIDs[0], fields)
	}
}

func anyPort(holds func(simulator.Port) bool) func(*simulator.Server, simulator.Snapshot) bool {
	return func(vm *simulator.Server, cloud simulator.Snapshot) bool {
		return slices.ContainsFunc(portsOf(vm, cloud), holds)
	}
}

func volumesOf(vm *simulator.Server, cloud simulator.Snapshot) []simulator.Volume {
	return Where(cloud.Volumes, func(v simulator.Volume) bool { return slices.Contains(v.ServerIDs, vm.ID) })
}

func deleteDataVolume(w *World, m *Machine, vm simulator.Server, cloud simulator.Snapshot) error {
	data := Where(volumesOf(&vm, cloud), func(v simulator.Volume) bool { return v.Name == m.Name+"-data" })
	if len(data) == 0 {
		return errNothingToChange
	}
	if err := w.Project.DetachVolume(w.Ctx, vm.ID, data[0].ID); err != nil {
		return err
	}
	w.Locked(func() { m.lostVolumes++ })
	w.Send(w.Project.Volume, http.MethodDelete, "volumes/"+data[0].ID, "")
	return nil
}

func resize(w *World, m *Machine, vm simulator.Server, _ simulator.Snapshot) error {
	// The simulator's scheduler is not asked about a resize.
	flavor, err := w.Project.FlavorID(w.Ctx, tenant.ImpossibleFlavor)
	w.Must(err)
	if err := servers.Resize(w.Ctx, w.Project.Compute, vm.ID, servers.ResizeOpts{FlavorRef: flavor}).Err; err != nil {
		return err
	}
	w.Locked(func() { m.Harmed = true })
	w.After(2*w.Cloud.ActionTime, func() { _ = servers.ConfirmResize(w.Ctx, w.Project.Admin.Compute, vm.ID) }) // It may be gone by then.
	return nil
}

func rebuild(w *World, m *Machine, vm simulator.Server, _ simulator.Snapshot) error {
	if vm.ImageID == "" {
		return errNothingToChange
	}
	image, err := w.Project.UploadImage(w.Ctx, "rescue")
	w.Must(err)
	if err = w.Project.RebuildServer(w.Ctx, vm.ID, image); err == nil {
		w.Locked(func() { m.Harmed = true })
	}
	return err
}

func deleteMember(w *World, m *Machine, _ simulator.Server, cloud simulator.Snapshot) error {
	for _, member := range Where(cloud.Members, func(member simulator.Member) bool { return m.owns(member.Name) }) {
		// Octavia may refuse the new one.
		w.Locked(func() { m.Harmed = true })
		_, err := tenant.Send(w.Ctx, w.Project.LoadBalancer, http.MethodDelete, "lbaas/pools/"+member.PoolID+"/members/"+member.ID, "")
		return err
	}
	return errNothingToChange
}

func detachAPIAddress(w *World, _ *Machine, _ simulator.Server, _ simulator.Snapshot) error {
	if w.APIAddress != "" {
		w.Send(w.Project.Network, http.MethodPut, "floatingips/"+w.APIAddress, `{"floatingip": {"port_id": null}}`)
	}
	// InSync never tells of it.
	return errNothingToChange
}

// MakeDrift does nothing unless the machine is ready and the cloud allows the change.
func (w *World) MakeDrift(name string, drift Drift) {
	m, cloud := w.Machine(name), w.Knobs.Snapshot()
	var vm *simulator.Server
	w.Locked(func() {
		if m != nil && !m.Copied && IsReady(m.Latest) {
			vm = VmOf(m.Latest, cloud)
		}
	})
	if vm != nil && len(vm.PortIDs) > 0 && drift.apply(w, m, *vm, cloud) == nil {
		w.Locked(func() { m.drifts = append(m.drifts, drift) })
	}
}

// AllowDrift is for a test that changes a machine's resources itself, and judges InSync itself.
func (w *World) AllowDrift(name string) {
	m := w.Machine(name)
	w.Locked(func() { m.changedByHand = true })
}

var claimSeparator = regexp.MustCompile(`\. |, and `)

// ClaimsOf takes InSync's message apart, without what it says will happen next.
func ClaimsOf(object conditions.Getter) []string {
	message := conditions.GetMessage(object, api.InSyncCondition)
	for _, reason := range []string{api.RestoringReason, api.PortDriftedReason, api.SettingDroppedReason} {
		entry, _ := cause.Describe(reason)
		message = strings.ReplaceAll(message, " "+entry.Next, "")
	}
	return slices.DeleteFunc(claimSeparator.Split(strings.TrimSuffix(message, "."), -1), func(claim string) bool { return claim == "" })
}

// judgeInSync finds a claim that no change by hand has ever made true.
func (w *World) judgeInSync(m Machine, object conditions.Getter) {
	for _, claim := range ClaimsOf(object) {
		if !m.changedByHand && !slices.ContainsFunc(m.drifts, func(d Drift) bool { return strings.Contains(claim, d.words) }) {
			w.Problemf("%s raised a false alarm: %s", m.Name, claim)
		}
	}
}

// driftFlaws is for a machine that is ready.
func (w *World) driftFlaws(m Machine, vm *simulator.Server, cloud simulator.Snapshot) (flaws []string) {
	if w.restartsAlways {
		// What a list has shown dies with the process, before the reconcile that would tell it.
		return nil
	}
	server := &infrav1alpha1.OpenStackServer{}
	// With its status, a server loses the flavor and the image that it was built with.
	remembers := w.Kube.Get(KeyOf(m.Name), server) == nil && server.Status.Resolved != nil && server.Status.Resolved.FlavorID != ""
	message := conditions.GetMessage(m.Latest, api.InSyncCondition)
	for _, drift := range m.drifts {
		holds, says := drift.holds != nil && drift.holds(vm, cloud), strings.Contains(message, drift.words)
		if says != holds && (says || remembers || !strings.HasSuffix(drift.Name, "the server")) {
			flaws = append(flaws, fmt.Sprintf("has InSync %q, while %q is %t", message, drift.words, holds))
		}
	}
	return flaws
}

// Send changes the cloud past the manager, and returns the ID of what that has made.
func (w *World) Send(service *gophercloud.ServiceClient, method, path, body string) string {
	id, err := tenant.Send(w.Ctx, service, method, path, body)
	w.Must(err)
	return id
}

// Find is tenant.Find.
func (w *World) Find(service *gophercloud.ServiceClient, collection, suffix string) string {
	id, err := tenant.Find(w.Ctx, service, collection, suffix)
	w.Must(err)
	return id
}

// Shows complains unless a condition of the object is False with the reason and all the texts, or is not False for no reason.
func (w *World) Shows(object conditions.Getter, conditionType clusterv1beta1.ConditionType, reason string, texts ...string) func() []string {
	return func() []string {
		w.Must(w.Kube.Get(client.ObjectKeyFromObject(object), object))
		lacks := func(text string) bool { return !strings.Contains(conditions.GetMessage(object, conditionType), text) }
		if conditions.GetReason(object, conditionType) != reason || slices.ContainsFunc(texts, lacks) {
			return []string{fmt.Sprintf("%s has %+v, and not %q %q", object.GetName(), conditions.Get(object, conditionType), reason, texts)}
		}
		return nil
	}
}

// ExpectEvent notes a problem unless an Event of the reason holds all the texts.
func (w *World) ExpectEvent(reason string, texts ...string) {
	for _, v := range w.Recorder.History().Events {
		lacks := func(text string) bool { return !strings.Contains(v.Object.Message, text) }
		if v.Object.Reason == reason && !slices.ContainsFunc(texts, lacks) {
			return
		}
	}
	w.Problemf("no Event %s holds %q", reason, texts)
}
