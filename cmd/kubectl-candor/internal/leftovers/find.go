package leftovers

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	serverKind      = "server"
	serverGroupKind = "server group"
	volumeKind      = "volume"
)

// removalOrder has each kind ahead of what it holds.
var removalOrder = []string{
	cloud.FloatingIPKind.Noun(), serverKind, serverGroupKind, cloud.LoadBalancerKind.Noun(), cloud.TrunkKind.Noun(), cloud.PortKind.Noun(),
	volumeKind, cloud.RouterKind.Noun(), cloud.NetworkKind.Noun(), cloud.SecurityGroupKind.Noun(),
}

type finder struct {
	*Inventory
	portIndex
	accounts Accounts
	named    Named
	found    []Leftover
	// listed has the IDs of the leftovers, and going of those that the commands remove. A load balancer's port counts with it.
	listed, going map[string]bool
	// liveClusters have no object here, and something that may be serving. They are by CAPO's name.
	liveClusters map[string]bool
	// stayingMachines have a server that is listed without a command.
	stayingMachines map[string]bool
}

// Find wants accounts that were read after the inventory, so that they cover whatever was being made meanwhile.
func (in *Inventory) Find(accounts Accounts, named Named) Project {
	f := &finder{
		Inventory: in, portIndex: in.indexPorts(), accounts: accounts, named: named, found: []Leftover{},
		listed: map[string]bool{}, going: map[string]bool{}, liveClusters: map[string]bool{}, stayingMachines: map[string]bool{},
	}
	f.findLiveClusters()
	f.findServers()
	f.findServerGroups()
	f.findVolumes()
	f.findBalancers()
	f.findPorts()
	f.findFloatingIPs()
	f.findRouters()
	f.findNetworks()
	f.findSecurityGroups()
	slices.SortStableFunc(f.found, func(a, b Leftover) int {
		return cmp.Or(cmp.Compare(slices.Index(removalOrder, a.Kind), slices.Index(removalOrder, b.Kind)), cmp.Compare(a.Name, b.Name))
	})
	return Project{ID: in.project, Region: in.region, Leftovers: f.found}
}

type candidate struct {
	cloud.Resource
	origin
	kind    string
	created time.Time
	// address is a floating IP's.
	address string
}

// add gives no commands along with a note.
func (f *finder) add(c candidate, state, note string, commands ...string) {
	if slices.Contains(commands, "") {
		note = "The cloud gives it an ID that is not safe in a shell."
	}
	if note != "" {
		commands = nil
	}
	f.listed[c.ID], f.going[c.ID] = true, note == ""
	f.found = append(f.found, Leftover{
		Kind: c.kind, ID: c.ID, Name: cmp.Or(c.address, c.Name), State: state, Created: c.created.UTC(), address: c.address,
		Evidence: c.evidence, Cluster: c.cluster, Machine: c.machine, Commands: commands, Note: note,
	})
}

// unclaimed yields the resources that CAPO or Candor made, and that no object accounts for.
func unclaimed[T cloud.Embedder](kind cloud.Kind, all []T, accounts Accounts) iter.Seq2[candidate, T] {
	return func(yield func(candidate, T) bool) {
		for _, item := range all {
			r := item.Common()
			o := resourceOrigin(kind, r)
			if o.evidence == "" || accounts.claims(o, r.ID) {
				continue
			}
			if !yield(candidate{Resource: r, origin: o, kind: kind.Noun(), created: cloud.ParseTime(r.Created)}, item) {
				return
			}
		}
	}
}

func (f *finder) unclaimed(kind cloud.Kind) (found []candidate) {
	for c := range unclaimed(kind, f.resources[kind], f.accounts) {
		found = append(found, c)
	}
	return found
}

func (f *finder) findLiveClusters() {
	live := append(f.unclaimed(cloud.LoadBalancerKind), f.unclaimed(cloud.RouterKind)...)
	for c, server := range f.unclaimedServers() {
		if !neverRan(server) {
			live = append(live, c)
		}
	}
	for c, port := range unclaimed(cloud.PortKind, f.ports, f.accounts) {
		if f.hasUnlistedServer(port) && !f.goneServers[port.DeviceID] {
			live = append(live, c)
		}
	}
	for _, c := range live {
		if name := stockName(c.cluster); name != "" && !f.accounts.has(holder{clusterRole, name}) {
			f.liveClusters[name] = true
		}
	}
}

// unlessIdle is the note for what is unused now, and may be wanted in a moment: the port of a server that is being built,
// or the group of workers that another management cluster has scaled to zero.
func (f *finder) unlessIdle(c candidate) string {
	switch {
	case slices.ContainsFunc(c.holders, func(h holder) bool { return h.role == machineRole && f.stayingMachines[h.name] }):
		return f.named.unlessNamed(c, "Its machine still has a server.")
	case f.liveClusters[stockName(c.cluster)]:
		return f.named.unlessNamed(c, "Its cluster may be running.")
	}
	return ""
}
