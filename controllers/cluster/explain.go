package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// explain adds to the wrapper's explanation what only a cluster has: fields to blame, a load balancer, and things that block a deletion.
func (s *subject) explain(ctx context.Context, err error) *cause.Cause {
	switch last := s.Last; {
	case errors.Is(s.Halt, errNotActive):
		return s.balancerCause()
	case s.Halt != nil && last.Query.Has("cidr") && cause.HasStatus(last.Err, http.StatusBadRequest):
		return blaming(fieldOf(last), cause.Of(s.Halt))
	case s.Halt == nil && err == nil:
		return s.balancer.brokenPart
	case s.EndedInRefusal(err):
		return s.explainRefusal(ctx, last)
	default:
		return s.Explain(err, missingEndpoint(s.draft()))
	}
}

func (s *subject) explainRefusal(ctx context.Context, last wrapper.Exchange) *cause.Cause {
	why, field := cause.Of(last.Err), fieldOf(last)
	switch {
	case why.Reason != api.InfrastructureFailedReason:
		return why
	case cause.HasStatus(last.Err, http.StatusBadRequest) && field != "":
		return blaming(field, why)
	case !cause.HasStatus(last.Err, http.StatusConflict):
		return why
	case cause.IsImmutable(last.Err), last.Kind == cloud.LoadBalancerKind && last.Method == http.MethodDelete:
		return s.balancerCause()
	case last.Method == http.MethodDelete, last.Action == "remove_router_interface":
		return cmp.Or(s.explainHolders(ctx, last), why)
	default:
		return why
	}
}

// missingEndpoint explains, from the spec, the two ways in which upstream finds no endpoint without asking the cloud.
func missingEndpoint(draft *infrav1.OpenStackCluster) *cause.Cause {
	switch spec := draft.Spec; {
	case report.Get(draft, infrav1.APIEndpointReadyCondition) == nil, report.IsTrue(draft, infrav1.APIEndpointReadyCondition):
		return nil
	case stock.FloatingAPI(&spec) && draft.Status.ExternalNetwork == nil:
		return cause.New(api.NetworkNotFoundReason, "The API floating IP needs an external network, and the cluster has none")
	case !spec.APIServerLoadBalancer.IsEnabled() && spec.APIServerFixedIP == nil:
		return cause.New(api.ControlPlaneEndpointMissingReason,
			"The cluster has no API endpoint: it has neither a load balancer nor a floating IP, and controlPlaneEndpoint is not set")
	default:
		return nil
	}
}

func blaming(field string, why *cause.Cause) *cause.Cause {
	named := cause.New(why.Reason, "Check %s. %s", field, why.Text())
	named.Detail = why.Detail
	return named
}

// specFields are the parts of an OpenStackCluster from which upstream fills in a request.
var specFields = map[cloud.Kind]string{
	cloud.NetworkKind:      "spec.networkMTU, spec.disablePortSecurity and spec.tags",
	cloud.SubnetKind:       "spec.managedSubnets",
	cloud.RouterKind:       "spec.externalNetwork and spec.externalRouterIPs",
	cloud.RuleKind:         "the rules in spec.managedSecurityGroups",
	cloud.LoadBalancerKind: "spec.apiServerLoadBalancer and spec.apiServerFixedIP",
	cloud.ListenerKind:     "spec.apiServerLoadBalancer.allowedCIDRs and additionalPorts",
	cloud.MonitorKind:      "spec.apiServerLoadBalancer.monitor",
}

// fieldOf names what to change for a request that was refused as invalid, or returns "".
func fieldOf(e wrapper.Exchange) string {
	switch words := cause.Words(e.Err); {
	case e.Method == http.MethodDelete:
		return ""
	case e.Action == "tags":
		return "spec.tags"
	case e.Kind == cloud.SubnetKind && (e.Method == http.MethodPut || strings.Contains(words, "nameserver")):
		return "spec.managedSubnets[0].dnsNameservers"
	case e.Kind == cloud.SubnetKind && strings.Contains(strings.ToLower(words), "cidr"):
		return "spec.managedSubnets[0].cidr"
	}
	return specFields[e.Kind]
}
