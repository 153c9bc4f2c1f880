package lives

import (
	"regexp"
	"slices"
	"strings"
)

// claim is one thing that an object's InSync says.
type claim struct{ object, text string }

// truths tell when the cloud bears a claim out. Each is given the object's name and what its pattern has caught.
// A story makes no other drift, so any other claim is false.
var truths = map[string]func(v *view, object string, caught []string) bool{
	`load balancer(?: k8s-\S+)? is gone$`: func(v *view, _ string, _ []string) bool { return v.lacks(balancer) },
	`(pool|listener|monitor) for port (\d+),? is gone$`: func(v *view, _ string, caught []string) bool {
		return v.lacks(label(caught[1], balancerName+"-"+caught[2]))
	},
	`pool for port (\d+) lacks this control plane's member$`: func(v *view, object string, caught []string) bool {
		return v.lacks(label("member", balancerName+"-"+caught[1]+"-"+object))
	},
	`API floating IP (\S+) is (detached|attached to something else)$`: func(v *view, _ string, caught []string) bool {
		for _, r := range v.resources {
			if r.address == caught[1] {
				goesWithBalancer := v.labels[r.place] == vipPort && v.lacks(balancer)
				return r.place == "" || goesWithBalancer || caught[2] != "detached" && v.labels[r.place] != vipPort
			}
		}
		return false
	},
	`has "office", which is no IPv4 address or CIDR$`: func(*view, string, []string) bool { return true },
	`is not applied by Octavia's provider (\w+)`: func(v *view, _ string, caught []string) bool {
		return caught[1] == "ovn" && v.hasProvider("ovn")
	},
	`has the provider (\w+) in place of "(\w+)"$`: func(v *view, _ string, caught []string) bool {
		return caught[1] != caught[2] && v.hasProvider(caught[1])
	},
	// The simulator's Octavia has no flavors.
	`lacks the flavor "large"$`: func(*view, string, []string) bool { return true },
}

// lacks is about the load balancer or a part of it.
func (v *view) lacks(part string) bool {
	return slices.ContainsFunc([]*resource{v.resources[balancer], v.resources[part]}, func(r *resource) bool { return r == nil || r.leaving })
}

func (v *view) hasProvider(name string) bool {
	found := v.resources[balancer]
	return found != nil && strings.Contains(found.fields.text("provider"), name)
}

// findFalseAlarms is rule 5. What is put back during a step was true at its start.
func (c *comparison) findFalseAlarms() {
	for _, claim := range c.candor.claims {
		if !claim.holdsIn(c.candorBefore) && !claim.holdsIn(c.candor) {
			c.report(falseAlarm, claim.object, "%q", claim.text)
		}
	}
}

func (c claim) holdsIn(v *view) bool {
	for pattern, holds := range truths {
		if caught := regexp.MustCompile(pattern).FindStringSubmatch(c.text); caught != nil {
			return holds(v, c.object, caught)
		}
	}
	return false
}
