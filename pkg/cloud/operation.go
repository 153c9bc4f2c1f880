package cloud

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Operation is what a request of upstream's does to Neutron or Octavia.
type Operation struct {
	Method string
	// Kind is empty for a request that is not about one. Action is what follows the ID in the path.
	Kind       Kind
	ID, Action string
}

// OperationOf reads a request's method and the path of its URL.
func OperationOf(method, path string) Operation {
	steps := strings.Split(path, "/")
	i := slices.IndexFunc(steps, func(step string) bool { return Kind(step).Noun() != "" })
	if i < 0 {
		return Operation{Method: method}
	}
	steps = append(steps[i:], "", "")
	return Operation{Method: method, Kind: Kind(steps[0]), ID: steps[1], Action: steps[2]}
}

var (
	verbs   = map[string]string{http.MethodGet: "look up", http.MethodPost: "create", http.MethodPut: "update", http.MethodDelete: "delete"}
	actions = map[string]string{"tags": "tag", "add_router_interface": "attach the subnet to", "remove_router_interface": "detach the subnet from"}
)

// Call words the operation as a part of a cluster's infrastructure.
func (o Operation) Call(service cause.Service) cause.Call {
	call := cause.Call{Service: service, What: "a look-up", Otherwise: api.InfrastructureFailedReason, Read: o.Method == http.MethodGet}
	if o.Kind != "" {
		call.What = "to " + cmp.Or(actions[o.Action], verbs[o.Method]) + " the " + o.Kind.Noun()
	}
	return call
}
