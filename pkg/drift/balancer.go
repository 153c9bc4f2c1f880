package drift

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file has the API load balancer and its parts. CAPO finds the parts by name.

// part is what all of Octavia's resources have.
type part struct {
	resource
	Status string `json:"provisioning_status"`
}

// compare finds a part in ERROR worth a reconcile, which reports that as a cause.
func (p part) compare(subject string, tags []string) []Finding {
	var lasting, broken flaws
	lasting.note(isOff(p.Up), "is disabled")
	lasting.noteTags(p.Tags, tags)
	broken.note(p.Status == "ERROR", "is in state ERROR")
	return append(lasting.of(api.LoadBalancerDriftedReason, subject), broken.of("", subject)...)
}

// partName is short, since all of a cluster's begin alike.
func partName(noun string, port int) string {
	return fmt.Sprintf("The API load balancer's %s for port %d", noun, port)
}

type balancer struct {
	part
	Created   string `json:"created_at"`
	Updated   string `json:"updated_at"`
	VIPPortID string `json:"vip_port_id"`
	FlavorID  string `json:"flavor_id"`
	Provider  string
}

// BalancerNamed looks in a list of load balancers. It returns nil if none has the name, and else also what a reconcile would see.
func (in *Inventory) BalancerNamed(name string) (*cloud.Resource, Seen) {
	b, found := in.balancersByName[name]
	if !found {
		return nil, Seen{}
	}
	return &cloud.Resource{ID: b.ID, Name: b.Name, Status: b.Status, Created: b.Created, Updated: b.Updated},
		Seen{VIPPortID: b.VIPPortID, Provider: b.Provider, FlavorID: b.FlavorID}
}

func (c Cluster) checkBalancer(in *Inventory) []Finding {
	recorded := c.status.APIServerLoadBalancer
	subject, listed := called("The API load balancer", recorded.Name), in.balancers[recorded.ID]
	if len(listed) == 0 {
		return gone(subject)
	}
	return listed[0].compare(subject, c.spec.Tags)
}

// child is a listener or a pool.
type child struct {
	part
	Balancers []reference `json:"loadbalancers"`
}

func (p child) isOn(balancerID string) bool {
	return slices.Contains(p.Balancers, reference{balancerID})
}

// partOf returns the one of the listed namesakes that is on the cluster's load balancer, or nil.
func partOf[T interface{ isOn(string) bool }](c Cluster, listed map[string][]T, port int) *T {
	namesakes := listed[stock.BalancerPartName(c.resourceName, port)]
	if i := slices.IndexFunc(namesakes, func(p T) bool { return p.isOn(c.status.APIServerLoadBalancer.ID) }); i >= 0 {
		return &namesakes[i]
	}
	return nil
}

type listener struct {
	child
	AllowedCIDRs []string `json:"allowed_cidrs"`
}

func (c Cluster) checkListeners(in *Inventory) (found []Finding) {
	for _, port := range stock.BalancerPorts(c.spec) {
		subject, l := partName("listener", port), partOf(c, in.listeners, port)
		if l == nil {
			found = append(found, gone(subject)...)
			continue
		}
		var undone flaws
		undone.note(!canonicalSet(l.AllowedCIDRs).Equal(canonicalSet(c.status.APIServerLoadBalancer.AllowedCIDRs)), "has other allowed CIDRs than the spec")
		found = slices.Concat(found, l.compare(subject, c.spec.Tags), undone.of(api.RestoringReason, subject))
	}
	return found
}

func canonicalSet(cidrs []string) sets.Set[string] {
	set := sets.New[string]()
	for _, cidr := range cidrs {
		set.Insert(canonical(cidr))
	}
	return set
}

type pool struct {
	child
	Listeners, Members []reference
	MonitorID          string `json:"healthmonitor_id"`
}

// checkPools stands for the whole load balancer, since a pool shows the loss of every other part.
func (c Cluster) checkPools(in *Inventory) (found []Finding) {
	for _, port := range stock.BalancerPorts(c.spec) {
		subject, p := partName("pool", port), partOf(c, in.pools, port)
		if p == nil {
			found = append(found, one(api.RestoringReason, "The API load balancer, or its pool for port %d, is gone", port)...)
			continue
		}
		found = append(found, p.compare(subject, c.spec.Tags)...)
		if len(p.Listeners) == 0 {
			// CAPO makes a listener again, and never gives it the pool.
			found = append(found, one(api.LoadBalancerDriftedReason, "%s belongs to no listener, so that port leads to no control plane", subject)...)
		}
		if p.MonitorID == "" && !c.seen.NoMonitors {
			found = append(found, gone(partName("health monitor", port))...)
		}
	}
	return found
}

type monitor struct {
	part
	Delay, Timeout int
	MaxRetries     int `json:"max_retries"`
	MaxRetriesDown int `json:"max_retries_down"`
}

// checkMonitors passes over a name that another cluster's monitor has too: a monitor does not show its load balancer.
func (c Cluster) checkMonitors(in *Inventory) (found []Finding) {
	asked := ptr.Deref(c.spec.APIServerLoadBalancer.Monitor, infrav1.APIServerLoadBalancerMonitor{})
	// The defaults are CAPO's.
	wanted := []int{cmp.Or(asked.Delay, 10), cmp.Or(asked.Timeout, 5), cmp.Or(asked.MaxRetries, 5), cmp.Or(asked.MaxRetriesDown, 3)}
	for _, port := range stock.BalancerPorts(c.spec) {
		if listed := in.monitors[stock.BalancerPartName(c.resourceName, port)]; len(listed) == 1 {
			subject, m := partName("health monitor", port), listed[0]
			var undone flaws
			undone.note(!slices.Equal([]int{m.Delay, m.Timeout, m.MaxRetries, m.MaxRetriesDown}, wanted), "has other settings than the spec")
			found = slices.Concat(found, m.compare(subject, nil), undone.of(api.RestoringReason, subject))
		}
	}
	return found
}
