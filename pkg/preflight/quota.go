package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// membersOf, followed by a server group's ID, names the quota for that group's size.
const membersOf = "members of server group "

// resource is something that a quota limits, by the service's own name for it.
type resource struct {
	service cause.Service
	name    string
}

type need struct {
	amount int
	places []Place
	// dispensable is set if only soft groups have the need. Their machines are built all the same.
	dispensable bool
	// group is set for the members of a server group of Candor's, which may not exist yet.
	group *cloud.ServerGroup
}

type usage struct{ used, limit int }

func (p *project) needOf(service cause.Service, name string, place Place) *need {
	key := resource{service, name}
	if p.needs[key] == nil {
		p.needs[key] = &need{}
	}
	p.needs[key].places = append(p.needs[key].places, place)
	return p.needs[key]
}

func (p *project) need(service cause.Service, name string, amount int, place Place) {
	if amount > 0 {
		p.needOf(service, name, place).amount += amount
	}
}

// needAtOnce is for a limit on each resource rather than on their sum.
func (p *project) needAtOnce(service cause.Service, name string, amount int, place Place) {
	n := p.needOf(service, name, place)
	n.amount = max(n.amount, amount)
}

func (p *project) sortedNeeds() []resource {
	return slices.SortedFunc(maps.Keys(p.needs), func(a, b resource) int { return cmp.Compare(a.name, b.name) })
}

// usageReaders each ask their service once.
func (p *project) usageReaders(ctx context.Context) map[cause.Service]func() (map[string]usage, error) {
	once := func(read func(context.Context) (map[string]usage, error)) func() (map[string]usage, error) {
		return sync.OnceValues(func() (map[string]usage, error) { return read(ctx) })
	}
	return map[cause.Service]func() (map[string]usage, error){
		cause.Nova: once(p.novaUsage), cause.Neutron: once(p.neutronUsage), cause.Cinder: once(p.cinderUsage), cause.Octavia: once(p.octaviaUsage),
	}
}

// usageOf also reports whether the service has such a quota.
func (p *project) usageOf(r resource) (u usage, known bool, err error) {
	usages, err := p.usages[r.service]()
	group := p.groupCountedBy(r)
	if group == nil {
		u, known = usages[r.name]
		return u, known, err
	}
	u, known = usages[membersOf]
	return usage{len(group.Members), u.limit}, known, err
}

// checkQuotas empties the needs, which other credentials for the project share.
func (c *checker) checkQuotas(ctx context.Context, p *project) {
	defer clear(p.needs)
	resources := p.sortedNeeds()
	for _, service := range []cause.Service{cause.Nova, cause.Neutron, cause.Cinder, cause.Octavia} {
		for _, r := range resources {
			if r.service != service {
				continue
			}
			if u, known, err := p.usageOf(r); err != nil {
				c.add(unchecked(err))
			} else if known {
				c.compare(ctx, p, r, u)
			}
		}
	}
	for _, r := range resources {
		if strings.HasPrefix(r.name, addressesOf) {
			c.checkAddresses(ctx, p, r)
		}
	}
}

func (c *checker) compare(ctx context.Context, p *project, r resource, u usage) {
	n := p.needs[r]
	if r.service == cause.Nova && u.limit == 0 && p.unregistered(ctx, r.name) {
		c.addAs(Note, cause.New(NotCheckedReason, "Nova has unified limits, and none is registered for %s. Its configuration decides whether that allows none, or any number", r.name), n.places...)
		return
	}
	c.Quotas = append(c.Quotas, Quota{Project: p.ProjectID, Region: p.Region, Service: r.service, Resource: r.name, Needed: n.amount, Used: u.used, Limit: u.limit})
	if u.limit < 0 || u.used+n.amount <= u.limit {
		return
	}
	why := cause.New(api.QuotaExceededReason, "Quota exceeded for %s in %s: %s %d, and the project already uses %d of %d. That takes %d more",
		r.name, r.service, c.whoNeeds, n.amount, u.used, u.limit, u.used+n.amount-u.limit)
	if n.dispensable {
		c.addAs(Note, cause.New(why.Reason, "%s Soft anti-affinity builds the other machines outside any group", why.Text()), n.places...)
		return
	}
	c.add(why, n.places...)
}

func (p *project) novaUsage(ctx context.Context) (map[string]usage, error) {
	answer, err := get[struct {
		Limits struct{ Absolute map[string]int }
	}](ctx, p, cause.Nova, "to show the project's limits", "limits")
	absolute, usages := answer.Limits.Absolute, map[string]usage{}
	add := func(name string, used int, limitKey string) {
		if limit, limited := absolute[limitKey]; limited {
			usages[name] = usage{used, limit}
		}
	}
	add("instances", absolute["totalInstancesUsed"], "maxTotalInstances")
	add("cores", absolute["totalCoresUsed"], "maxTotalCores")
	add("ram", absolute["totalRAMUsed"], "maxTotalRAMSize")
	add(serverGroupsQuota, absolute["totalServerGroupsUsed"], "maxServerGroups")
	add(membersOf, 0, "maxServerGroupMembers")
	return usages, err
}

// unregistered reports whether Keystone holds Nova's limits, and none for this quota. Nova then shows 0.
func (p *project) unregistered(ctx context.Context, quota string) bool {
	unifiedNames := map[string]string{"instances": "servers", "cores": "class:VCPU", "ram": "class:MEMORY_MB", serverGroupsQuota: serverGroupsQuota}
	answer, _ := get[struct { // Without an answer, 0 means 0.
		Limits []struct {
			Resource string `json:"resource_name"`
		} `json:"registered_limits"`
	}](ctx, p, cause.Keystone, "to list registered limits", "registered_limits")
	unified := false
	for _, limit := range answer.Limits {
		if limit.Resource == cmp.Or(unifiedNames[quota], "server_group_members") {
			return false
		}
		unified = unified || strings.HasPrefix(limit.Resource, "server") || strings.HasPrefix(limit.Resource, "class:")
	}
	return unified
}

// octaviaUsage counts what has a limit, since Octavia does not tell what is used.
func (p *project) octaviaUsage(ctx context.Context) (map[string]usage, error) {
	answer, err := get[struct{ Quota map[string]*int }](ctx, p, cause.Octavia, "to show the project's quota", "lbaas/quotas/"+p.ProjectID)
	usages := map[string]usage{}
	for name, kind := range map[string]cloud.Kind{
		"load_balancer": cloud.LoadBalancerKind, "listener": cloud.ListenerKind, "pool": cloud.PoolKind, "health_monitor": cloud.MonitorKind, "member": cloud.PoolKind,
	} {
		// Releases differ in the underscores.
		u := usage{limit: *cmp.Or(answer.Quota[name], answer.Quota[strings.ReplaceAll(name, "_", "")], new(-1))}
		if err == nil && u.limit >= 0 {
			u.used, err = p.countInOctavia(ctx, kind, name == "member")
		}
		usages[name] = u
	}
	return usages, err
}

// countInOctavia counts the project's resources of a kind, or the members of its pools.
func (p *project) countInOctavia(ctx context.Context, kind cloud.Kind, members bool) (count int, err error) {
	ofProject := url.Values{"project_id": {p.ProjectID}}
	if !members {
		found, err := p.Resources(ctx, kind, ofProject)
		return len(found), err
	}
	pools, err := cloud.List[cloud.BalancerPool](ctx, p.Connection, kind, ofProject)
	for _, pool := range pools {
		count += len(pool.Members)
	}
	return count, err
}

// quotaDetail is Neutron's and Cinder's account of one quota.
type quotaDetail struct {
	Limit, Used int
	InUse       int `json:"in_use"`
	// Some releases of Neutron put this in quotes.
	Reserved json.Number
}

// details skips what is no quota, such as Cinder's "id".
func details(quotas map[string]json.RawMessage) map[string]usage {
	usages := map[string]usage{}
	for name, raw := range quotas {
		var detail quotaDetail
		if json.Unmarshal(raw, &detail) == nil {
			reserved, _ := detail.Reserved.Int64() // None is zero.
			usages[name] = usage{detail.Used + detail.InUse + int(reserved), detail.Limit}
		}
	}
	return usages
}

func (p *project) neutronUsage(ctx context.Context) (map[string]usage, error) {
	answer, err := get[struct{ Quota map[string]json.RawMessage }](ctx, p, cause.Neutron, "to show the project's quota", "quotas/"+p.ProjectID+"/details.json")
	return details(answer.Quota), err
}

func (p *project) cinderUsage(ctx context.Context) (map[string]usage, error) {
	answer, err := get[struct {
		QuotaSet map[string]json.RawMessage `json:"quota_set"`
	}](ctx, p, cause.Cinder, "to show the project's quota", "os-quota-sets/"+p.ProjectID+"?usage=true")
	return details(answer.QuotaSet), err
}
