package leftovers

import (
	"cmp"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	serverKind = "server"
	volumeKind = "volume"
)

// removalOrder has each kind ahead of what it holds.
var removalOrder = []string{
	cloud.FloatingIPKind.Noun(), serverKind, cloud.LoadBalancerKind.Noun(), cloud.TrunkKind.Noun(), cloud.PortKind.Noun(),
	volumeKind, cloud.RouterKind.Noun(), cloud.NetworkKind.Noun(), cloud.SecurityGroupKind.Noun(),
}

type finder struct {
	*Inventory
	accounts Accounts
	named    Named
	ports    []cloud.Resource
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
		Inventory: in, accounts: accounts, named: named, ports: in.resources[cloud.PortKind], found: []Leftover{},
		listed: map[string]bool{}, going: map[string]bool{}, liveClusters: map[string]bool{}, stayingMachines: map[string]bool{},
	}
	f.findLiveClusters()
	f.findServers()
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
		Kind: c.kind, ID: c.ID, Name: cmp.Or(c.Address, c.Name), State: state, Created: c.created.UTC(), address: c.Address,
		Evidence: c.evidence, Cluster: c.cluster, Machine: c.machine, Commands: commands, Note: note,
	})
}

func (in *Inventory) unclaimed(kind cloud.Kind, accounts Accounts) (found []candidate) {
	for _, r := range in.resources[kind] {
		if o := resourceOrigin(kind, r); o.evidence != "" && !accounts.claims(o, r.ID) && !accounts.words[r.Address] {
			found = append(found, candidate{r, o, kind.Noun(), cloud.ParseTime(r.Created)})
		}
	}
	return found
}

func (f *finder) findLiveClusters() {
	live := append(f.unclaimed(cloud.LoadBalancerKind, f.accounts), f.unclaimed(cloud.RouterKind, f.accounts)...)
	for c, server := range f.unclaimedServers() {
		if !neverRan(server) {
			live = append(live, c)
		}
	}
	for _, port := range f.unclaimed(cloud.PortKind, f.accounts) {
		if f.hasUnlistedServer(port.Resource) && !f.goneServers[port.DeviceID] {
			live = append(live, port)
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
