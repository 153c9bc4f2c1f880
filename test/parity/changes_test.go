package parity

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/parity/dice"
)

// change is something that happens behind the provider's back, to the resource with the label Target.
type change struct {
	Action string `json:"action"`
	Target string `json:"target"`
}

type action struct {
	name string
	// targets lists what the action can be applied to, after the changes drawn so far.
	targets func(*generator) []string
	apply   func(r *run, target string)
}

const (
	detachVolume = "detach the volume"
	moveVolume   = "move the volume to another server"
	failMember   = "put the working member in ERROR"
)

var actions = []action{
	{detachVolume, (*generator).detachableVolumes, (*run).detachVolume},
	{moveVolume, (*generator).detachableVolumes, func(r *run, volume string) {
		r.detachVolume(volume)
		other := label("server", "of another user")
		r.ids[other] = r.simulated.SeedServers(1, "rescue")[0]
		r.attachVolume(other, volume)
	}},
	{"set delete_on_termination to false", (*generator).attachedVolumes, func(r *run, volume string) {
		nova := *r.project.Compute
		nova.Microversion = "2.85"
		r.request(&nova, http.MethodPut, r.attachmentPath(volume), object{"volumeAttachment": object{"volumeId": volume, "delete_on_termination": false}}, nil)
	}},
	{"snapshot the volume", (*generator).volumes, func(r *run, volume string) {
		r.request(r.project.Volume, http.MethodPost, "snapshots", object{"snapshot": object{"volume_id": volume, "force": true}}, nil)
	}},
	{"copy the volume with its name and metadata", (*generator).volumes, (*run).copyVolume},
	{"rename the volume", (*generator).volumes, func(r *run, volume string) {
		r.request(r.project.Volume, http.MethodPut, "volumes/"+r.id(volume), object{"volume": object{"name": "renamed"}}, nil)
	}},
	{"rename the server", onlyServer, func(r *run, server string) {
		r.request(r.project.Compute, http.MethodPut, "servers/"+r.id(server), object{"server": object{"name": "renamed"}}, nil)
	}},
	{"rename the port", func(g *generator) []string { return g.portsWhere(func(int) bool { return true }) }, func(r *run, port string) {
		r.request(r.project.Network, http.MethodPut, "ports/"+r.id(port), object{"port": object{"name": "renamed"}}, nil)
	}},
	{"attach another port", onlyServer, func(r *run, server string) {
		r.request(r.project.Compute, http.MethodPost, "servers/"+r.id(server)+"/os-interface",
			object{"interfaceAttachment": object{"port_id": r.createPort("attached")}}, nil)
	}},
	{"attach another volume", onlyServer, func(r *run, server string) {
		volume := label("volume", "of the user")
		r.create(volume, r.project.Volume, "volumes", object{"volume": object{"name": r.Name + "-claim", "size": 1}})
		r.attachVolume(server, volume)
	}},
	{"attach a floating IP", (*generator).portsForFloatingIP, func(r *run, port string) {
		r.createFloatingIP(label("floating IP", "of the user"), object{"port_id": port})
	}},
	{"add a sub-port", (*generator).trunks, func(r *run, trunk string) {
		r.request(r.project.Network, http.MethodPut, "trunks/"+r.id(trunk)+"/add_subports",
			object{"sub_ports": []object{{"port_id": r.createPort("sub-port"), "segmentation_type": "vlan", "segmentation_id": 7}}}, nil)
	}},
	{failMember, (*generator).members, func(r *run, member string) {
		r.must(r.simulated.SetMemberOnline(r.id(member)))
		r.must(r.simulated.SetMemberStatus(r.id(member), "ERROR"))
	}},
	{"copy the machine, and delete the copy", rarely, func(r *run, _ string) { r.copyMachine(false) }},
	{"copy the machine and its OpenStackServer, and delete the copy", rarely, func(r *run, _ string) { r.copyMachine(true) }},
}

func (g *generator) drawChanges() {
	wanted := dice.OneOf(g, 0, 1, 2, 2, 3, 3, 4)
	for _, i := range g.Perm(len(actions)) {
		if targets := actions[i].targets(g); len(targets) > 0 && len(g.Changes) < wanted {
			g.Changes = append(g.Changes, change{actions[i].name, dice.OneOf(g, targets...)})
		}
	}
	g.BeforeSwap = g.IntN(len(g.Changes) + 1)
	// A lock does not bind an administrator.
	g.Locked = !g.Admin && g.Chance(15)
}

func (r *run) apply(c change) {
	actions[slices.IndexFunc(actions, func(a action) bool { return a.name == c.Action })].apply(r, c.Target)
}

func onlyServer(*generator) []string { return []string{theServer} }

// rarely is for a change that costs as much as a machine's life.
func rarely(g *generator) []string { return dice.Sometimes(g, 40, onlyServer(g)) }

func (g *generator) volumes() (labels []string) {
	if g.Spec.RootVolume != nil {
		labels = append(labels, rootVolume)
	}
	for _, device := range g.Spec.AdditionalBlockDevices {
		if device.Storage.Type == infrav1.VolumeBlockDevice {
			labels = append(labels, label("volume", device.Name))
		}
	}
	return labels
}

func (g *generator) attachedVolumes() []string {
	return slices.DeleteFunc(g.volumes(), func(volume string) bool {
		return slices.Contains(g.Changes, change{detachVolume, volume}) || slices.Contains(g.Changes, change{moveVolume, volume})
	})
}

func (g *generator) detachableVolumes() []string {
	return slices.DeleteFunc(g.attachedVolumes(), func(volume string) bool { return volume == rootVolume })
}

func (g *generator) portsWhere(keep func(i int) bool) (labels []string) {
	for i := range g.ports() {
		if keep(i) {
			labels = append(labels, label("port", i))
		}
	}
	return labels
}

// portsForFloatingIP is empty if the provider attaches one: the case does not say to which port.
func (g *generator) portsForFloatingIP() []string {
	return g.portsWhere(func(i int) bool {
		return routed(g.networks[i]) && !g.hasAPIFloatingIP() && g.Spec.FloatingIPPoolRef == nil
	})
}

func (g *generator) trunks() (labels []string) {
	for i, port := range g.ports() {
		if ptr.Deref(port.Trunk, g.Spec.Trunk) {
			labels = append(labels, label("trunk", i))
		}
	}
	return labels
}

func (g *generator) members() []string {
	if !g.hasMembers() {
		return nil
	}
	return []string{label("member", apiPort)}
}

func (r *run) attachmentPath(volume string) string {
	return "servers/" + r.id(theServer) + "/os-volume_attachments/" + r.id(volume)
}

func (r *run) detachVolume(volume string) {
	r.request(r.project.Compute, http.MethodDelete, r.attachmentPath(volume), nil, nil)
}

func (r *run) attachVolume(server, volume string) {
	r.request(r.project.Compute, http.MethodPost, "servers/"+r.id(server)+"/os-volume_attachments", object{"volumeAttachment": object{"volumeId": volume}}, nil)
}

// copyVolume makes what a restored backup looks like.
func (r *run) copyVolume(volume string) {
	var original struct{ Volume object }
	r.request(r.project.Volume, http.MethodGet, "volumes/"+r.id(volume), nil, &original)
	fields := object{}
	for _, key := range []string{"name", "description", "size", "metadata", "volume_type", "availability_zone"} {
		fields[key] = original.Volume[key]
	}
	r.create(label("volume", "copy"), r.project.Volume, "volumes", object{"volume": fields})
}

func (r *run) createPort(name string) string {
	port := label("port", name)
	r.create(port, r.project.Network, "ports", object{"port": object{"name": name, "network_id": label("network", nodesNetwork)}})
	return port
}

// copyMachine copies as kubectl would: with the providerID and the annotations, and without status.
func (r *run) copyMachine(withServer bool) {
	name, since := fmt.Sprint("copy-", withServer), time.Now()
	original, server := &infrav1.OpenStackMachine{}, &infrav1alpha1.OpenStackServer{}
	r.must(r.bed.Client.Get(r.ctx(), r.key(r.Name), original))
	r.must(r.bed.Client.Get(r.ctx(), r.key(r.Name), server))

	// The owner comes last, so that the provider cannot make the OpenStackServer first.
	machine := &infrav1.OpenStackMachine{ObjectMeta: r.meta(name), Spec: original.Spec}
	machine.Labels, machine.Annotations = original.Labels, original.Annotations
	r.createObjects(machine)
	if withServer {
		copied := &infrav1alpha1.OpenStackServer{ObjectMeta: r.meta(name), Spec: server.Spec}
		copied.Annotations = server.Annotations
		copied.OwnerReferences = []metav1.OwnerReference{{APIVersion: infrav1.SchemeGroupVersion.String(), Kind: "OpenStackMachine", Name: name, UID: machine.UID}}
		r.createObjects(copied)
	}
	unowned := client.MergeFrom(machine.DeepCopy())
	machine.OwnerReferences = fixture.OwnedBy("Machine", r.createOwner(name))
	r.must(r.bed.Client.Patch(r.ctx(), machine, unowned))

	r.await("the copy is ready or held up", func() bool {
		r.answerClaim(name)
		machine := r.machine(name)
		entry, known := cause.Describe(conditions.GetReason(machine, api.ReadyCondition))
		// Stock reports nothing if the copy asks for a fixed IP of the original.
		refused := slices.ContainsFunc(r.proxy.Requests().Since(since).Where(faults.Network, http.MethodPost, "/ports$"), isConflict)
		return machine.Status.Ready || refused || known && entry.Kind == cause.Problem && conditions.Has(machine, api.PausedCondition)
	})
	r.must(r.bed.Client.Delete(r.ctx(), machine))
	r.awaitGone(name)
}

func isConflict(request faults.Request) bool { return request.Status == http.StatusConflict }
