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

// Service is the one that has the kind.
func (k Kind) Service() cause.Service { return kinds[k].service }

func (k Kind) listKey() string { return strings.ReplaceAll(string(k), "-", "_") }

func (k Kind) request(verb, path string) request {
	r := request{resource: kinds[k].metric, verb: "get", method: http.MethodGet, path: path}
	r.Call = cause.Call{Service: kinds[k].service, What: "to " + verb + " the " + k.Noun(), Otherwise: api.InfrastructureFailedReason}
	if r.Service == cause.Octavia {
		r.path = "lbaas/" + path
	}
	return r
}

// Resource is what all resources of Neutron and Octavia have in common. The types with more to tell, such as Port, embed it.
type Resource struct {
	ID, Name, Description string
	ProjectID             string `json:"project_id"`
	Created               string `json:"created_at"`
	Updated               string `json:"updated_at"`
	// Status is Octavia's provisioning status.
	Status string `json:"provisioning_status"`
}

// Embedder is Resource, or a type that embeds it.
type Embedder interface{ Common() Resource }

// Common implements Embedder.
func (r Resource) Common() Resource { return r }

// Stamp is empty for a resource that has none.
func (r Resource) Stamp() Stamp { return StampIn(r.Description) }

// ParseTime reads a time of Neutron's, which ends in Z, or of Octavia's, which does not. It is zero for anything else.
func ParseTime(text string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, strings.TrimSuffix(text, "Z")+"Z")
	return parsed
}

// List returns the resources of a kind that match and that the credentials can see, oldest first.
func List[T Embedder](ctx context.Context, c *Connection, kind Kind, filter url.Values) ([]T, error) {
	found, err := all[T](ctx, c, kind.request("look up", string(kind)+"?"+filter.Encode()), kind.listKey())
	slices.SortFunc(found, OldestFirst)
	return found, err
}

// Each visits all of the project's resources of a kind, a page at a time.
func Each[T any](ctx context.Context, c *Connection, kind Kind, visit func(T)) error {
	r := kind.request("look up", string(kind)+"?"+url.Values{"project_id": {c.ProjectID}}.Encode())
	return pages(ctx, c, r.everything(), kind.listKey(), func(page []T) bool {
		for _, item := range page {
			visit(item)
		}
		return true
	})
}

// OldestFirst is the order of a List.
func OldestFirst[T Embedder](a, b T) int {
	return cmp.Or(cmp.Compare(a.Common().Created, b.Common().Created), cmp.Compare(a.Common().ID, b.Common().ID))
}

// Get returns nil if the service itself says that it has no such resource.
func Get[T Embedder](ctx context.Context, c *Connection, kind Kind, id string) (*T, error) {
	return optional(one[T](ctx, c, kind.request("show", pathOf(string(kind), id)), strings.TrimSuffix(kind.listKey(), "s")))
}

// Resources is List for what all kinds have in common.
func (c *Connection) Resources(ctx context.Context, kind Kind, filter url.Values) ([]Resource, error) {
	return List[Resource](ctx, c, kind, filter)
}

// Resource is Get for what all kinds have in common.
func (c *Connection) Resource(ctx context.Context, kind Kind, id string) (*Resource, error) {
	return Get[Resource](ctx, c, kind, id)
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
