package simulator_test

import (
	"encoding/json"
	"testing"
)

func TestConformanceOfRules(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST network security-groups {"security_group": {"name": "g"}}`, 201, `{"security_group": {"id": "=group"}}`)
		rule := func(members string) string {
			return `POST network security-group-rules {"security_group_rule": {"security_group_id": "$group", "direction": "ingress", ` + members + `}}`
		}
		for _, c := range []struct{ members, kind, message string }{
			{`"protocol": "tcp", "port_range_min": 200, "port_range_max": 100`, "SecurityGroupInvalidPortRange", "For TCP/UDP protocols, port_range_min must be <= port_range_max"},
			{`"protocol": "tcp", "port_range_min": 22`, "SecurityGroupInvalidPortRange", "For TCP/UDP *"},
			{`"protocol": "udp", "port_range_min": 1, "port_range_max": 70000`, "SecurityGroupInvalidPortValue", "Invalid value for port 70000"},
			{`"port_range_min": 22, "port_range_max": 22`, "SecurityGroupProtocolRequiredWithPorts", "Must also specify protocol if port range is given."},
			{`"protocol": "4", "port_range_min": 22, "port_range_max": 22`, "SecurityGroupInvalidProtocolForPort", "Ports cannot be specified for protocol 4. *"},
			{`"protocol": "icmp", "port_range_min": 300`, "SecurityGroupInvalidIcmpValue", "Invalid value for ICMP type (port_range_min) 300. It must be 0 to 255."},
			{`"protocol": "icmp", "port_range_max": 3`, "SecurityGroupMissingIcmpType", "ICMP code (port-range-max) 3 is provided *"},
			{`"remote_ip_prefix": "10.0.0.0/33"`, "InvalidCIDR", "Invalid CIDR 10.0.0.0/33 given as IP prefix."},
			{`"remote_ip_prefix": "2001:db8::/32"`, "SecurityGroupRuleParameterConflict", "Conflicting value ethertype IPv4 for CIDR 2001:db8::/32"},
			{`"remote_ip_prefix": "10.0.0.0/8", "remote_group_id": "$group"`, "SecurityGroupMultipleRemoteEntites", "Only one of remote_ip_prefix *"},
		} {
			s.want(rule(c.members), 400, neutronError(c.kind, c.message))
		}
		s.want(rule(`"remote_group_id": "$nope"`), 404, neutronError("SecurityGroupNotFound", "Security group $nope does not exist"))
		s.want(rule(`"protocol": "tcp", "port_range_min": 1, "port_range_max": 65535, "remote_ip_prefix": "192.0.2.1"`), 201,
			`{"security_group_rule": {"port_range_min": null, "port_range_max": null, "remote_ip_prefix": "192.0.2.1/32"}}`)
	})
}

func TestConformanceOfRulesInBulk(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST network security-groups {"security_group": {"name": "g"}}`, 201, `{"security_group": {"id": "=group"}}`)
		s.want(`POST network security-groups {"security_group": {"name": "h"}}`, 201, `{"security_group": {"id": "=other"}}`)
		s.want("GET network security-groups?name=g&name=nope", 200, `{"security_groups": [{"id": "$group"}]}`)
		rule := func(group, protocol string) string {
			return `{"security_group_id": "` + group + `", "direction": "ingress", "protocol": "` + protocol + `"}`
		}
		bulk := func(first, second string) string {
			return `POST network security-group-rules {"security_group_rules": [` + first + `, ` + second + `]}`
		}
		s.want(bulk(rule("$group", "tcp"), rule("$other", "udp")), 400, neutronError("SecurityGroupNotSingleGroupRules", "Only allowed to update rules for one *"))
		s.want(bulk(rule("$group", "tcp"), rule("$group", "udp")), 201, `{"security_group_rules": [{"protocol": "tcp"}, {"protocol": "udp"}]}`)
		s.want(bulk(rule("$group", "icmp"), rule("$group", "udp")), 409, neutronError("SecurityGroupRuleExists", "Security group rule already exists. *"))
		// The refused request has made neither.
		s.want(bulk(rule("$group", "icmp"), rule("$group", "sctp")), 201, `{"security_group_rules": [{"protocol": "icmp"}, {"protocol": "sctp"}]}`)
	})
}

func TestConformanceOfSubnets(t *testing.T) {
	onBothClouds(t, func(s *script) {
		subnet := func(members string) string {
			return `POST network subnets {"subnet": {"network_id": "$net", "ip_version": 4, ` + members + `}}`
		}
		badCIDR := neutronError("InvalidInput", "Invalid input for operation: 10.9.0.0/33 is not in a CIDR format.")
		s.want(subnet(`"cidr": "10.9.0.0/33"`), 400, badCIDR)
		s.want("GET network subnets?cidr=10.9.0.0/33", 400, badCIDR)

		badServer := neutronError("HTTPBadRequest", "Invalid input for dns_nameservers. Reason: 'dns' is not a valid nameserver. 'dns' is not a valid IP address.")
		s.want(subnet(`"cidr": "10.9.0.0/24", "dns_nameservers": ["dns"]`), 400, badServer)
		update := func(servers string) string {
			return `PUT network subnets/$subnet {"subnet": {"dns_nameservers": [` + servers + `]}}`
		}
		s.want(update(`"192.0.2.1"`), 200, "")
		s.want(update(`"dns"`), 400, badServer)
		s.want(update(`"192.0.2.2", "192.0.2.2"`), 400, neutronError("HTTPBadRequest", "Invalid input for dns_nameservers. Reason: Duplicate nameserver '192.0.2.2'."))
		s.want(update(`"192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4", "192.0.2.5", "192.0.2.6"`), 400,
			neutronError("DNSNameServersExhausted", "Unable to complete operation for $subnet. The number of DNS nameservers exceeds the limit 5."))
		s.want("GET network subnets/$subnet", 200, `{"subnet": {"dns_nameservers": ["192.0.2.1"]}}`)
	})
}

func TestConformanceOfRevisions(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST network routers {"router": {"external_gateway_info": {"network_id": "$public"}}}`, 201, `{"router": {"id": "=router"}}`)
		s.want(`PUT network routers/$router/add_router_interface {"subnet_id": "$subnet"}`, 200, "")
		s.newPort("port", "")
		s.want(`POST network floatingips {"floatingip": {"floating_network_id": "$public"}}`, 201,
			`{"floatingip": {"id": "=fip", "revision_number": 0, "updated_at": "*Z"}}`)
		revision := func() int {
			var shown struct {
				FloatingIP struct {
					Revision int `json:"revision_number"`
				}
			}
			if _, body := s.send("GET network floatingips/$fip"); json.Unmarshal(body, &shown) != nil {
				s.t.Fatalf("the floating IP is %s", body)
			}
			return shown.FloatingIP.Revision
		}
		const attach = `PUT network floatingips/$fip {"floatingip": {"port_id": "$port"}}`
		for _, step := range []struct {
			request string
			status  int
			moves   bool
		}{
			{`PUT network floatingips/$fip/tags {"tags": ["a"]}`, 200, true},
			{`PUT network floatingips/$fip/tags {"tags": ["a"]}`, 200, false},
			{"PUT network floatingips/$fip/tags/b", 201, true},
			{"DELETE network floatingips/$fip/tags/b", 204, true},
			{attach, 200, true},
			{`PUT network floatingips/$fip {"floatingip": {"port_id": null}}`, 200, true},
			{attach, 200, true},
			{"DELETE network ports/$port", 204, true},
		} {
			before := revision()
			s.want(step.request, step.status, "")
			if after := revision(); (after > before) != step.moves {
				s.t.Errorf("%s took the revision from %d to %d", step.request, before, after)
			}
		}
	})
}

func (s *script) newBalancer(name, members string) {
	s.t.Helper()
	s.want(`POST load-balancer lbaas/loadbalancers {"loadbalancer": {"name": "`+name+`", "vip_subnet_id": "$subnet"`+members+`}}`, 201,
		`{"loadbalancer": {"id": "=`+name+`", "vip_port_id": "=vip"}}`)
	s.awaitBalancer(name)
}

func (s *script) awaitBalancer(name string) {
	s.t.Helper()
	s.await("GET load-balancer lbaas/loadbalancers/$"+name, 200, `{"loadbalancer": {"provisioning_status": "ACTIVE"}}`)
}

func TestConformanceOfRenaming(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST network routers {"router": {}}`, 201, `{"router": {"id": "=router"}}`)
		s.want(`POST network security-groups {"security_group": {"name": "g"}}`, 201, `{"security_group": {"id": "=group"}}`)
		s.want(`POST volume volumes {"volume": {"size": 1}}`, 202, `{"volume": {"id": "=volume"}}`)
		s.await("GET volume volumes/$volume", 200, status("volume", "available"))
		s.newBalancer("lb", "")
		for _, c := range []struct{ collection, key, id string }{
			{"network networks", "network", "$net"},
			{"network routers", "router", "$router"},
			{"network security-groups", "security_group", "$group"},
			{"volume volumes", "volume", "$volume"},
			{"load-balancer lbaas/loadbalancers", "loadbalancer", "$lb"},
		} {
			body := `{"` + c.key + `": {"name": "kept", "description": "mine"}}`
			s.want("PUT "+c.collection+"/"+c.id+" "+body, 200, "")
			s.await("GET "+c.collection+"/"+c.id, 200, body)
			s.want("GET "+c.collection+"?name=kept", 200, `{"`+c.key+`s": [{"id": "`+c.id+`"}]}`)
		}
		s.awaitBalancer("lb")

		s.want(`POST network floatingips {"floatingip": {"floating_network_id": "$public"}}`, 201, `{"floatingip": {"id": "=fip"}}`)
		s.want(`PUT network floatingips/$fip {"floatingip": {"description": "mine"}}`, 200, `{"floatingip": {"description": "mine"}}`)
	})
}

func TestConformanceOfOctaviasListsAndPorts(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.newBalancer("lb", "")
		s.want("admin GET load-balancer lbaas/loadbalancers?id=$lb", 200, `{"loadbalancers": [{"project_id": "$project"}]}`)
		s.want("admin GET load-balancer lbaas/loadbalancers?project_id=$project&name=lb&limit=1", 200,
			`{"loadbalancers_links": [{"rel": "next", "href": "*/lbaas/loadbalancers?limit=1&marker=$lb"}]}`)

		s.want(`admin PUT network quotas/$project {"quota": {"port": 0, "force": true}}`, 200, "")
		s.want(`POST load-balancer lbaas/loadbalancers {"loadbalancer": {"vip_subnet_id": "$subnet"}}`, 500, `{"faultcode": "Server",
			"faultstring": "Provider 'amphora' reports error: Quota exceeded for resources: ['port'].\nNeutron server returns request_ids: ['req-*']"}`)
		s.want("GET load-balancer lbaas/loadbalancers", 200, `{"loadbalancers": [{"id": "$lb"}]}`)
	})
}
