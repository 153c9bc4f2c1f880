package infra

import (
	"net/http"
	"strings"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// This file names the field of an OpenStackCluster that the cloud has called invalid.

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

// field names what to change for a request that was refused as invalid, or returns "".
func (e exchange) field() string {
	switch words := cause.Words(e.err); {
	case e.method == http.MethodDelete:
		return ""
	case e.action == "tags":
		return "spec.tags"
	case e.kind == cloud.SubnetKind && (e.method == http.MethodPut || strings.Contains(words, "nameserver")):
		return "spec.managedSubnets[0].dnsNameservers"
	case e.kind == cloud.SubnetKind && strings.Contains(strings.ToLower(words), "cidr"):
		return "spec.managedSubnets[0].cidr"
	}
	return specFields[e.kind]
}
