package cause

import (
	"errors"
	"net/http"
)

var groupFull = rule{services: on(Nova), statuses: status(403), body: saying(`too many servers in group`)}

// IsGroupFull reports whether Nova has refused a server because its group has all the members that the quota allows.
func IsGroupFull(err error) bool {
	var failure *Failure
	return errors.As(err, &failure) && groupFull.matches(failure)
}

// advice names the field to change, for refusals whose own words do not. The first match wins.
var advice = []struct {
	answer rule
	text   string
}{
	{rule{services: on(Nova), statuses: status(403), body: zeroDisk},
		"Set rootVolume, or choose a flavor that has a disk."},
	{groupFull,
		"Name another serverGroup, or have the quota server_group_members raised."},
	{rule{services: on(Octavia), statuses: status(501), body: saying(`does not support.*subnet`)},
		"Put the control planes on the load balancer's subnet (ports, or apiServerLoadBalancer.subnets), or change apiServerLoadBalancer.provider."},
	{rule{services: on(Octavia), statuses: status(501), body: saying(`does not support.*allowed_cidrs`)},
		"Remove apiServerLoadBalancer.allowedCIDRs, or change apiServerLoadBalancer.provider."},
	{rule{services: on(Octavia), statuses: status(501), body: unsupportedByProvider},
		"Change apiServerLoadBalancer.provider, or ask for nothing that it lacks."},
	{rule{services: on(Octavia), statuses: status(500), body: saying(`quota exceeded.*port`)},
		"A load balancer needs a port: have Neutron's quota of ports raised."},
	{rule{services: on(Octavia), statuses: status(500), body: saying(`reports error.*already allocated`)},
		"Free the address, or change apiServerFixedIP."},
	{rule{services: on(Neutron), statuses: status(400), body: saying(`not in a CIDR format`)},
		"Correct the cidr in managedSubnets, or in the subnet's filter."},
}

func adviceFor(f *Failure) string {
	for _, a := range advice {
		if a.answer.matches(f) {
			return a.text
		}
	}
	if f.Read && f.Status == http.StatusForbidden && f.Key != "" && f.Service != Keystone {
		return "Check the user's roles."
	}
	return ""
}
