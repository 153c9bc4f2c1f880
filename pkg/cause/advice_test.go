package cause

import (
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
)

func TestRefusalsAreNoOutagesAndNameTheField(t *testing.T) {
	const unsupported = "Provider 'ovn' does not support a requested option: "
	var (
		member  = Call{Service: Octavia, What: "the member", Otherwise: api.LoadBalancerMemberErrorReason}
		cluster = Call{Service: Octavia, What: "to create it", Otherwise: api.InfrastructureFailedReason}
		server  = Call{Service: Nova, What: "the server", Otherwise: api.InstanceCreateFailedReason}
		lookUp  = Call{Service: Neutron, What: "to look up the subnet", Otherwise: api.InfrastructureFailedReason, Read: true}
	)
	for _, c := range []struct {
		call                      Call
		status                    int
		key, words, reason, field string
	}{
		{member, 501, "Server", unsupported + "Subnet is required for Member creation if it is not the same as LB VIP subnet", api.LoadBalancerMemberErrorReason, "apiServerLoadBalancer.subnets"},
		{cluster, 501, "Server", unsupported + "OVN provider does not support allowed_cidrs option", api.UnsupportedByCloudReason, "allowedCIDRs"},
		{cluster, 501, "Server", unsupported + strings.Repeat("long ", 500), api.UnsupportedByCloudReason, "apiServerLoadBalancer.provider"},
		{cluster, 500, "Server", "Provider 'amphora' reports error: Quota exceeded for resources: ['port'].", api.QuotaExceededReason, "quota of ports"},
		{cluster, 500, "Server", "Provider 'amphora' reports error: IP address 10.6.0.9 already allocated in subnet " + id, api.AddressInUseReason, "apiServerFixedIP"},
		{server, 403, "forbidden", "Only volume-backed servers are allowed for flavors with zero disk.", api.ImageDoesNotFitReason, "rootVolume"},
		{server, 403, "forbidden", "Quota exceeded, too many servers in group", api.QuotaExceededReason, "serverGroup"},
		{lookUp, 400, "InvalidInput", "Invalid input for operation: 10.9.0.0/33 is not in a CIDR format.", api.LookupRejectedReason, "cidr in managedSubnets"},
	} {
		failure := Answered(c.call, c.status, nil, errorBody(c.call.Service, c.key, c.words))
		got := Of(failure)
		if got.Reason != c.reason || got.Inconclusive() || MayStillLand(failure) || !strings.Contains(got.Message, c.field) || len(got.Message) > api.MaxMessageBytes {
			t.Errorf("%.80s: %s %q, may land: %t", c.words, got.Reason, got.Message, MayStillLand(failure))
		}
	}
}

func TestOtherServerErrorsAreOutagesAndMayLand(t *testing.T) {
	for status, body := range map[int][]byte{
		500: errorBody(Octavia, "Server", "Provider 'amphora' reports error: timed out"),
		501: []byte("<html><h1>501 Not Implemented</h1></html>"),
	} {
		failure := Answered(Call{Service: Octavia, Otherwise: api.LoadBalancerMemberErrorReason}, status, nil, body)
		if got := Of(failure); got.Reason != api.CloudUnavailableReason || !MayStillLand(failure) {
			t.Errorf("%d: %s, may land: %t", status, got.Reason, MayStillLand(failure))
		}
	}
}

func TestOnlyAForbiddenReadSuggestsRoles(t *testing.T) {
	for status, key := range map[int]string{400: "HTTPBadRequest", 403: "PolicyNotAuthorized"} {
		got := Of(Answered(Call{Service: Neutron, What: "to list ports", Read: true}, status, nil, errorBody(Neutron, key, "No.")))
		if roles := strings.Contains(got.Message+got.Entry().Advice, "roles"); roles != (status == 403) || !got.Inconclusive() {
			t.Errorf("%d: %s %q %q", status, got.Reason, got.Message, got.Entry().Advice)
		}
	}
}
