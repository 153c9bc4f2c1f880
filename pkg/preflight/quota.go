package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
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

// checkQuotas empties the needs, which other credentials for the project share.
func (c *checker) checkQuotas(ctx context.Context, p *project) {
	defer clear(p.needs)
	resources := slices.SortedFunc(maps.Keys(p.needs), func(a, b resource) int { return cmp.Compare(a.name, b.name) })
	for _, service := range []struct {
		name  cause.Service
		usage func(context.Context) (map[string]usage, error)
	}{{cause.Nova, p.novaUsage}, {cause.Neutron, p.neutronUsage}, {cause.Cinder, p.cinderUsage}} {
		if !slices.ContainsFunc(resources, func(r resource) bool { return r.service == service.name }) {
			continue
		}
		usages, err := service.usage(ctx)
		if err != nil {
			c.add(unchecked(err))
			continue
		}
		for _, r := range resources {
			if u, limited := usages[r.name]; limited && r.service == service.name {
				c.compare(p, r, u)
			}
		}
	}
}

func (c *checker) compare(p *project, r resource, u usage) {
	n := p.needs[r]
	c.Quotas = append(c.Quotas, Quota{Project: p.ProjectID, Region: p.Region, Service: r.service, Resource: r.name, Needed: n.amount, Used: u.used, Limit: u.limit})
	if u.limit >= 0 && u.used+n.amount > u.limit {
		c.add(cause.New(api.QuotaExceededReason, "Quota exceeded for %s in %s: the manifests need %d, and the project already uses %d of %d",
			r.name, r.service, n.amount, u.used, u.limit), n.places...)
	}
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
	for r := range p.needs {
		if id, isGroup := strings.CutPrefix(r.name, membersOf); isGroup {
			members, _ := p.groupMembers(id) // Only a group that was found has a need.
			add(r.name, members, "maxServerGroupMembers")
		}
	}
	return usages, err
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
