package leftovers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	serverKind = "server"
	volumeKind = "volume"
)

var (
	// removalOrder has each kind ahead of what it holds.
	removalOrder = []string{
		cloud.FloatingIPKind.Noun(), serverKind, cloud.LoadBalancerKind.Noun(), cloud.TrunkKind.Noun(), cloud.PortKind.Noun(),
		volumeKind, cloud.RouterKind.Noun(), cloud.NetworkKind.Noun(), cloud.SecurityGroupKind.Noun(),
	}
	shellSafe = regexp.MustCompile(`^\w[\w-]*$`)
)

type finder struct {
	*Inventory
	accounts Accounts
	ports    []cloud.Resource
	found    []Leftover
	// going has what the commands remove, by ID.
	going map[string]bool
}

// Find wants accounts that were read after the inventory, so that they cover whatever was being made meanwhile.
func (in *Inventory) Find(accounts Accounts) Project {
	f := &finder{Inventory: in, accounts: accounts, ports: in.resources[cloud.PortKind], found: []Leftover{}, going: map[string]bool{}}
	f.findServers()
	f.findVolumes()
	for _, balancer := range f.unclaimed(cloud.LoadBalancerKind) {
		f.add(balancer, "", command("loadbalancer delete --cascade --wait", balancer.ID))
		f.going["lb-"+balancer.ID] = true // The device of its port.
	}
	f.findPorts()
	f.findFloatingIPs()
	f.findNetworks()
	slices.SortStableFunc(f.found, func(a, b Leftover) int {
		return cmp.Or(cmp.Compare(slices.Index(removalOrder, a.Kind), slices.Index(removalOrder, b.Kind)), cmp.Compare(a.Name, b.Name))
	})
	return Project{ID: in.project, Region: in.region, Leftovers: f.found}
}

// command is empty if an ID would need quoting.
func command(verb string, ids ...string) string {
	if slices.ContainsFunc(ids, func(id string) bool { return !shellSafe.MatchString(id) }) {
		return ""
	}
	return "openstack " + verb + " " + strings.Join(ids, " ")
}

type candidate struct {
	cloud.Resource
	origin
	kind    string
	created time.Time
}

// add gives no commands along with a note.
func (f *finder) add(c candidate, note string, commands ...string) {
	if slices.Contains(commands, "") {
		note = "The cloud gives it an ID that is not safe in a shell."
	}
	if note != "" {
		commands = nil
	}
	f.going[c.ID] = note == ""
	f.found = append(f.found, Leftover{
		Kind: c.kind, ID: c.ID, Name: cmp.Or(c.Address, c.Name), Created: c.created.UTC(),
		Evidence: c.evidence, Cluster: c.cluster, Machine: c.machine, Commands: commands, Note: note,
	})
}

func (f *finder) unclaimed(kind cloud.Kind) (found []candidate) {
	for _, r := range f.resources[kind] {
		if o := resourceOrigin(kind, r); o.evidence != "" && !f.accounts.claims(o, r.ID) && !f.accounts.words[r.Address] {
			found = append(found, candidate{r, o, kind.Noun(), cloud.ParseTime(r.Created)})
		}
	}
	return found
}

func (f *finder) findServers() {
	portsOf := map[string][]cloud.Resource{}
	for _, port := range f.ports {
		portsOf[port.DeviceID] = append(portsOf[port.DeviceID], port)
	}
	for _, server := range f.servers {
		if o := serverOrigin(server, portsOf[server.ID]); o.evidence != "" && !f.accounts.claims(o, server.ID) {
			f.add(candidate{cloud.Resource{ID: server.ID, Name: server.Name}, o, serverKind, server.Created}, "", command("server delete --wait", server.ID))
		}
	}
}

func (f *finder) findVolumes() {
	kept, terminated := map[string]bool{}, map[string]bool{}
	for _, server := range f.servers {
		for _, volume := range server.Volumes {
			kept[volume.ID], terminated[volume.ID] = kept[volume.ID] || !f.going[server.ID], volume.DeleteOnTermination
		}
	}
	for _, volume := range f.volumes {
		if o := volumeOrigin(volume); o.evidence != "" && !kept[volume.ID] && !f.accounts.claims(o, volume.ID) {
			note := ""
			if terminated[volume.ID] {
				note = "Nova deletes it with its server."
			}
			f.add(candidate{cloud.Resource{ID: volume.ID, Name: volume.Name}, o, volumeKind, volume.Created()}, note, command("volume delete", volume.ID))
		}
	}
}

// findPorts passes over a port that something else has taken.
func (f *finder) findPorts() {
	exists := map[string]bool{}
	for _, server := range f.servers {
		exists[server.ID] = true
	}
	for _, port := range f.unclaimed(cloud.PortKind) {
		if f.going[port.DeviceID] || port.DeviceOwner == "" || strings.HasPrefix(port.DeviceOwner, "compute:") && !exists[port.DeviceID] {
			f.add(port, "", command("port delete", port.ID))
		}
	}
	for _, trunk := range f.unclaimed(cloud.TrunkKind) {
		if f.going[trunk.PortID] {
			f.add(trunk, "", command("network trunk delete", trunk.ID))
		}
	}
}

func (f *finder) findFloatingIPs() {
	for _, ip := range f.unclaimed(cloud.FloatingIPKind) {
		if ip.PortID == "" || slices.ContainsFunc(f.ports, func(port cloud.Resource) bool { return port.ID == ip.PortID && f.goes(port) }) {
			f.add(ip, "", command("floating ip delete", ip.ID))
		}
	}
}

func (f *finder) goes(port cloud.Resource) bool {
	return f.going[port.ID] || port.DeviceOwner == "Octavia" && f.going[port.DeviceID]
}

func isInterface(port cloud.Resource) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:") && strings.Contains(port.DeviceOwner, "_interface")
}

// usedBy is a note on the first port that matches and stays, or "".
func (f *finder) usedBy(matches func(cloud.Resource) bool) string {
	for _, port := range f.ports {
		if matches(port) && !f.goes(port) {
			return fmt.Sprintf("The port %s still uses it, and is no leftover.", cmp.Or(port.Name, port.ID))
		}
	}
	return ""
}

func (f *finder) findNetworks() {
	networks, routers := f.unclaimed(cloud.NetworkKind), f.unclaimed(cloud.RouterKind)
	users := func(network string) string {
		return f.usedBy(func(port cloud.Resource) bool {
			return port.NetworkID == network && !strings.HasPrefix(port.DeviceOwner, "network:")
		})
	}
	for _, router := range routers {
		var commands []string
		note := ""
		for _, port := range f.ports {
			if port.DeviceID == router.ID && isInterface(port) {
				commands, note = append(commands, command("router remove port", router.ID, port.ID)), cmp.Or(note, users(port.NetworkID))
			}
		}
		f.add(router, note, append(commands, command("router delete", router.ID))...)
	}
	for _, network := range networks {
		routed := f.usedBy(func(port cloud.Resource) bool {
			return port.NetworkID == network.ID && isInterface(port) && !f.going[port.DeviceID]
		})
		f.add(network, cmp.Or(users(network.ID), routed), command("network delete", network.ID))
	}
	for _, group := range f.unclaimed(cloud.SecurityGroupKind) {
		f.add(group, f.usedBy(func(port cloud.Resource) bool { return slices.Contains(port.SecurityGroups, group.ID) }), command("security group delete", group.ID))
	}
}
