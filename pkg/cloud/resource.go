package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Kind is a kind of Neutron or Octavia resource, by the name of its collection.
type Kind string

// The kinds that make up a cluster's infrastructure.
const (
	NetworkKind       Kind = "networks"
	SubnetKind        Kind = "subnets"
	RouterKind        Kind = "routers"
	PortKind          Kind = "ports"
	TrunkKind         Kind = "trunks"
	FloatingIPKind    Kind = "floatingips"
	SecurityGroupKind Kind = "security-groups"
	RuleKind          Kind = "security-group-rules"
	LoadBalancerKind  Kind = "loadbalancers"
	ListenerKind      Kind = "listeners"
	PoolKind          Kind = "pools"
	MonitorKind       Kind = "healthmonitors"
)

// kinds gives each kind's name for people, and in stock's metrics.
var kinds = map[Kind]struct {
	noun, metric string
	service      cause.Service
}{
	NetworkKind:       {"network", "network", cause.Neutron},
	SubnetKind:        {"subnet", "subnet", cause.Neutron},
	RouterKind:        {"router", "router", cause.Neutron},
	PortKind:          {"port", "port", cause.Neutron},
	TrunkKind:         {"trunk", "trunk", cause.Neutron},
	FloatingIPKind:    {"floating IP", "floating_ip", cause.Neutron},
	SecurityGroupKind: {"security group", "security_group", cause.Neutron},
	RuleKind:          {"security group rule", "security_group_rule", cause.Neutron},
	LoadBalancerKind:  {"load balancer", "loadbalancer", cause.Octavia},
	ListenerKind:      {"listener", "loadbalancer_listener", cause.Octavia},
	PoolKind:          {"pool", "loadbalancer_pool", cause.Octavia},
	MonitorKind:       {"health monitor", "loadbalancer_healthmonitor", cause.Octavia},
}

// Noun is what people call one resource of the kind. It is empty for an unknown kind.
func (k Kind) Noun() string { return kinds[k].noun }

func (k Kind) listKey() string { return strings.ReplaceAll(string(k), "-", "_") }

func (k Kind) request(verb, path string) request {
	r := request{resource: kinds[k].metric, verb: "get", method: http.MethodGet, path: path}
	r.Call = cause.Call{Service: kinds[k].service, What: "to " + verb + " the " + k.Noun(), Otherwise: api.InfrastructureFailedReason}
	if r.Service == cause.Octavia {
		r.path = "lbaas/" + path
	}
	return r
}

// Resource tells what a resource of any Kind is, who made it and what it is attached to. It has only its kind's fields.
type Resource struct {
	ID, Name, Description string
	ProjectID             string `json:"project_id"`
	Created               string `json:"created_at"`
	Updated               string `json:"updated_at"`
	// Status is Octavia's provisioning status.
	Status string `json:"provisioning_status"`
	// VIPAddress and VIPPortID are a load balancer's.
	VIPAddress string `json:"vip_address"`
	VIPPortID  string `json:"vip_port_id"`
	// Members are a pool's.
	Members []struct{ ID string }
	// Address and PortID are a floating IP's. A trunk has a PortID too.
	Address string `json:"floating_ip_address"`
	PortID  string `json:"port_id"`
	// The rest are a port's.
	NetworkID      string   `json:"network_id"`
	DeviceID       string   `json:"device_id"`
	DeviceOwner    string   `json:"device_owner"`
	SecurityGroups []string `json:"security_groups"`
}

// ParseTime reads a time of Neutron's, which ends in Z, or of Octavia's, which does not. It is zero for anything else.
func ParseTime(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z")
	return parsed
}

// Resources lists those that match and that the credentials can see, oldest first.
func (c *Connection) Resources(ctx context.Context, kind Kind, filter url.Values) ([]Resource, error) {
	found, err := all[Resource](ctx, c, kind.request("look up", string(kind)+"?"+filter.Encode()), kind.listKey())
	slices.SortFunc(found, func(a, b Resource) int { return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID)) })
	return found, err
}

// Resource returns nil if the service itself says that it has no such resource.
func (c *Connection) Resource(ctx context.Context, kind Kind, id string) (*Resource, error) {
	return optional(one[Resource](ctx, c, kind.request("show", pathOf(string(kind), id)), strings.TrimSuffix(kind.listKey(), "s")))
}

// DeleteResource deletes a resource that has no parts left.
func (c *Connection) DeleteResource(ctx context.Context, kind Kind, id string) error {
	return c.remove(ctx, kind.request("delete", pathOf(string(kind), id)))
}

// LacksExtension reports whether Neutron itself says that it has no such collection, as without routers it has no floating IPs.
func LacksExtension(err error) bool {
	var failure *cause.Failure
	return errors.As(err, &failure) && failure.Service == cause.Neutron && failure.Status == http.StatusNotFound &&
		strings.Contains(failure.Words, "The resource could not be found")
}
