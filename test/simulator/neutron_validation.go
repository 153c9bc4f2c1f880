package simulator

import (
	"net/http"
	"net/netip"
	"slices"
)

const maxNameservers = 5

// parseCIDR takes an address alone as a prefix of full length, as Neutron does.
func parseCIDR(text string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

// checkCIDR serves a create and a list's filter, which share a converter.
func checkCIDR(text string) *reply {
	if _, ok := parseCIDR(text); ok {
		return nil
	}
	return neutronError(http.StatusBadRequest, "InvalidInput", "Invalid input for operation: %s is not in a CIDR format.", text)
}

func (c *call) checkNameservers(subnetID string, hosts []string) *reply {
	const invalid = "Invalid input for dns_nameservers. Reason: "
	for i, host := range hosts {
		if _, err := netip.ParseAddr(host); err != nil {
			return c.invalid(invalid+"'%s' is not a valid nameserver. '%[1]s' is not a valid IP address.", host)
		}
		if slices.Contains(hosts[:i], host) {
			return c.invalid(invalid+"Duplicate nameserver '%s'.", host)
		}
	}
	if len(hosts) > maxNameservers {
		return neutronError(http.StatusBadRequest, "DNSNameServersExhausted",
			"Unable to complete operation for %s. The number of DNS nameservers exceeds the limit %d.", subnetID, maxNameservers)
	}
	return nil
}

// portRange tells a port of zero from none, which a stored rule does not.
type portRange struct {
	Min *int `json:"port_range_min"`
	Max *int `json:"port_range_max"`
}

var (
	protocolsWithPorts = []nullable{"dccp", "sctp", "tcp", "udp", "udplite", "33", "132", "6", "17", "136"}
	icmpProtocols      = []nullable{"icmp", "icmpv6", "ipv6-icmp", "1", "58"}
)

const maxPort = 65535

func badRule(kind, format string, args ...any) *reply {
	return neutronError(http.StatusBadRequest, kind, format, args...)
}

// checkRule also puts the rule in the form in which Neutron stores it.
func (c *call) checkRule(rule *securityRule) *reply {
	var ports portRange
	if refusal := decode(c, ruleKind.singular, &ports); refusal != nil {
		return refusal
	}
	if rule.PortMin == 1 && rule.PortMax == maxPort {
		rule.PortMin, rule.PortMax, ports = 0, 0, portRange{}
	}
	if refusal := ports.check(rule.Protocol); refusal != nil {
		return refusal
	}
	if rule.RemotePrefix != "" {
		prefix, ok := parseCIDR(string(rule.RemotePrefix))
		switch {
		case !ok:
			return badRule("InvalidCIDR", "Invalid CIDR %s given as IP prefix.", rule.RemotePrefix)
		case prefix.Addr().Is6() != (rule.EtherType == "IPv6"):
			return badRule("SecurityGroupRuleParameterConflict", "Conflicting value ethertype %s for CIDR %s", rule.EtherType, prefix)
		case rule.RemoteGroupID != "":
			return badRule("SecurityGroupMultipleRemoteEntites", "Only one of remote_ip_prefix or remote_group_id or remote_address_group_id may be provided.")
		}
		rule.RemotePrefix = nullable(prefix.String())
	}
	if _, ok := c.securityGroups.find(c, string(rule.RemoteGroupID)); !ok && rule.RemoteGroupID != "" {
		return securityGroupKind.notFound(string(rule.RemoteGroupID))
	}
	return nil
}

func (p portRange) check(protocol nullable) *reply {
	hasPorts := slices.Contains(protocolsWithPorts, protocol)
	for _, port := range []*int{p.Min, p.Max} {
		if port != nil && (*port < 0 || *port > maxPort || (*port == 0 && hasPorts)) {
			return badRule("SecurityGroupInvalidPortValue", "Invalid value for port %d", *port)
		}
	}
	switch {
	case p.Min == nil && p.Max == nil:
		return nil
	case protocol == "":
		return badRule("SecurityGroupProtocolRequiredWithPorts", "Must also specify protocol if port range is given.")
	case slices.Contains(icmpProtocols, protocol):
		return p.checkICMP()
	case !hasPorts:
		// Neutron gives the protocol's number here, even if the request had its name.
		return badRule("SecurityGroupInvalidProtocolForPort",
			"Ports cannot be specified for protocol %s. Ports are only supported for DCCP, SCTP, TCP, UDP, UDPLITE.", protocol)
	case p.Min == nil || p.Max == nil || *p.Min > *p.Max:
		return badRule("SecurityGroupInvalidPortRange", "For TCP/UDP protocols, port_range_min must be <= port_range_max")
	}
	return nil
}

func (p portRange) checkICMP() *reply {
	const tooLarge = "Invalid value for ICMP %s %d. It must be 0 to 255."
	switch {
	case p.Min != nil && *p.Min > 255:
		return badRule("SecurityGroupInvalidIcmpValue", tooLarge, "type (port_range_min)", *p.Min)
	case p.Max != nil && *p.Max > 255:
		return badRule("SecurityGroupInvalidIcmpValue", tooLarge, "code (port_range_max)", *p.Max)
	case p.Min == nil:
		return badRule("SecurityGroupMissingIcmpType", "ICMP code (port-range-max) %d is provided but ICMP type (port-range-min) is missing.", *p.Max)
	}
	return nil
}
