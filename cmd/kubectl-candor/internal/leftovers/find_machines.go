package leftovers

import (
	"fmt"
	"iter"
	"slices"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

func (f *finder) unclaimedServers() iter.Seq2[candidate, cloud.Server] {
	return func(yield func(candidate, cloud.Server) bool) {
		for _, server := range f.servers {
			o := serverOrigin(server, f.byDevice[server.ID])
			if o.evidence == "" || f.accounts.claims(o, server.ID) {
				continue
			}
			c := candidate{Resource: cloud.Resource{ID: server.ID, Name: server.Name}, origin: o, kind: serverKind, created: server.Created}
			if !yield(c, server) {
				return
			}
		}
	}
}

// neverRan is true of a failed build that has no volume, which could be one that someone filled beforehand.
func neverRan(server cloud.Server) bool {
	return server.Status == cloud.StateError && server.LaunchedAt == "" && len(server.Volumes) == 0
}

func (f *finder) findServers() {
	for c, server := range f.unclaimedServers() {
		note := f.named.unlessNamed(c, "It may be running, or hold data.")
		if neverRan(server) {
			note = f.unlessIdle(c)
		}
		f.add(c, server.Status, note, command("server delete --wait", server.ID))
		if !f.going[server.ID] {
			f.stayingMachines[server.Name] = true
		}
	}
}

// findServerGroups passes over a group with a member that some object accounts for.
func (f *finder) findServerGroups() {
	for _, group := range f.serverGroups {
		o := stamped(group.Stamp())
		isClaimed := func(id string) bool { return f.accounts.words[id] }
		if o.evidence == "" || f.accounts.claims(o, group.ID) || slices.ContainsFunc(group.Members, isClaimed) {
			continue
		}
		c := candidate{Resource: cloud.Resource{ID: group.ID, Name: cloud.Unstamped(group.Name)}, origin: o, kind: serverGroupKind}
		note := f.unlessIdle(c)
		members := slices.DeleteFunc(slices.Clone(group.Members), func(id string) bool { return f.goneServers[id] })
		if i := slices.IndexFunc(members, func(id string) bool { return !f.going[id] }); i >= 0 {
			note = fmt.Sprintf("Server %s is in it.", members[i])
		}
		f.add(c, "has "+diagnosis.Count(len(members), "member"), note, command("server group delete", group.ID))
	}
}

// findVolumes passes over a volume that a stranger's server has. Its name cannot tell a rescued volume: "m-data-keep" may be the
// block device "data-keep" of the machine m.
func (f *finder) findVolumes() {
	serversOf, terminated := map[string][]string{}, map[string]bool{}
	for _, server := range f.servers {
		for _, volume := range server.Volumes {
			serversOf[volume.ID], terminated[volume.ID] = append(serversOf[volume.ID], server.ID), volume.DeleteOnTermination
		}
	}
	for _, volume := range f.volumes {
		o, servers := volumeOrigin(volume), serversOf[volume.ID]
		if o.evidence == "" || f.accounts.claims(o, volume.ID) || slices.ContainsFunc(servers, func(id string) bool { return !f.listed[id] }) {
			continue
		}
		for _, attachment := range volume.Attachments {
			servers = append(servers, attachment.ServerID)
		}
		c := candidate{Resource: cloud.Resource{ID: volume.ID, Name: volume.Name}, origin: o, kind: volumeKind, created: volume.Created()}
		note := f.named.unlessNamedItself(c, "It may hold data.")
		if terminated[volume.ID] {
			note = "Nova deletes it with its server."
		} else if i := slices.IndexFunc(servers, func(id string) bool { return !f.going[id] }); i >= 0 {
			note = fmt.Sprintf("It is attached to server %s.", servers[i])
		}
		f.add(c, volume.Status, note, command("volume delete", volume.ID))
	}
}

// findPorts passes over a port that something else has taken.
func (f *finder) findPorts() {
	for c, port := range unclaimed(cloud.PortKind, f.ports, f.accounts) {
		state, note := "attached to server "+port.DeviceID, ""
		switch {
		case f.going[port.DeviceID]:
		case f.listed[port.DeviceID]:
			note = "Its server stays."
		case f.goneServers[port.DeviceID]:
			state, note = state+", which is gone", f.freePortNote(c)
		case f.hasUnlistedServer(port):
			note = "Nova does not list its server, but has not said that it is gone. A cell may be down, or the server soft-deleted."
		case port.DeviceID == "" && isForAServer(port):
			state, note = "not attached", f.freePortNote(c)
		default:
			continue
		}
		f.add(c, state, note, command("port delete", port.ID))
	}
	for c, trunk := range unclaimed(cloud.TrunkKind, f.trunks, f.accounts) {
		if !f.listed[trunk.PortID] {
			continue
		}
		note := ""
		if !f.going[trunk.PortID] {
			note = "Its port stays."
		}
		f.add(c, "on port "+f.portName(trunk.PortID), note, command("network trunk delete", trunk.ID))
	}
}

func (f *finder) freePortNote(port candidate) string {
	if f.floated[port.ID] {
		return f.named.unlessNamed(port, "A floating IP leads to it.")
	}
	return f.unlessIdle(port)
}
