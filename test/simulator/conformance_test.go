package simulator_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestConformanceOfKeystone(t *testing.T) {
	onBothClouds(t, func(s *script) {
		const refused = `{"error": {"code": 401, "title": "Unauthorized", "message": "The request you have made requires authentication."}}`
		login := func(password string) string {
			return `POST identity auth/tokens {"auth": {"scope": {"project": {"id": "$project"}},
				"identity": {"methods": ["password"], "password": {"user": {"id": "$user", "password": "` + password + `"}}}}}`
		}
		s.want(login("$password"), 201, `{"token": {"project": {"id": "$project", "domain": {"id": "default"}}, "expires_at": "*Z"}}`)
		s.want(login("wrong"), 401, refused)

		useCredential := func(secret string) string {
			return `POST identity auth/tokens {"auth": {"identity": {"methods": ["application_credential"], "application_credential": {"id": "$id", "secret": "` + secret + `"}}}}`
		}
		s.want(`POST identity users/$user/application_credentials {"application_credential": {"name": "a"}}`, 201, `{"application_credential": {"id": "=id", "secret": "=secret"}}`)
		s.want(useCredential("$secret"), 201, `{"token": {"project": {"id": "$project"}}}`)
		s.want(useCredential("wrong"), 401, refused)
		s.want("DELETE identity users/$user/application_credentials/$id", 204, "")
		s.want(useCredential("$secret"), 404, fault("error", "Could not find Application Credential: $id."))
	})
}

func TestConformanceOfNeutron(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST network networks {"network": {"name": "tiny"}}`, 201, `{"network": {"id": "=tiny", "status": "ACTIVE", "subnets": [], "tags": []}}`)
		s.want(`POST network subnets {"subnet": {"network_id": "$tiny", "cidr": "10.10.0.0/30", "ip_version": 4, "enable_dhcp": false}}`, 201,
			`{"subnet": {"id": "=sub", "gateway_ip": "10.10.0.1", "allocation_pools": [{"start": "10.10.0.2", "end": "10.10.0.2"}]}}`)
		s.want(`POST network subnets {"subnet": {"network_id": "$tiny", "cidr": "10.10.0.0/30", "ip_version": 4}}`, 400,
			neutronError("InvalidInput", "Invalid input for operation: Requested subnet with cidr: 10.10.0.0/30 for network: $tiny overlaps with another subnet."))
		port := func(members string) string {
			return `POST network ports {"port": {"network_id": "$tiny"` + members + `}}`
		}
		s.want(port(""), 201, `{"port": {"id": "=only", "fixed_ips": [{"ip_address": "10.10.0.2"}], "security_groups": ["*"], "port_security_enabled": true}}`)
		s.want(port(""), 409, neutronError("IpAddressGenerationFailure", "No more IP addresses available on network $tiny."))
		s.want(port(`, "fixed_ips": [{"ip_address": "10.10.0.2"}]`), 409, neutronError("IpAddressAlreadyAllocated", "IP address 10.10.0.2 already allocated in subnet $sub"))
		s.want(port(`, "fixed_ips": [{"subnet_id": "$sub", "ip_address": "10.11.0.2"}]`), 400,
			neutronError("InvalidIpForSubnet", "IP address 10.11.0.2 is not a valid IP for the specified subnet."))
		s.want(port(`, "network_id": "$nope"`), 404, neutronError("NetworkNotFound", "Network $nope could not be found."))
		s.want(port(`, "network_id": "$net", "security_groups": ["$nope"]`), 404, neutronError("SecurityGroupNotFound", "Security group $nope does not exist"))
		s.want(port(`, "network_id": "$net", "tags": ["t"]`), 201, `{"port": {"id": "=tagged"}}`)
		s.want("GET network ports/$tagged", 200, `{"port": {"tags": []}}`)
		s.want(port(`, "description": "`+strings.Repeat("A", 256)+`"`), 400,
			neutronError("HTTPBadRequest", "Invalid input for description. Reason: 'A*' exceeds maximum length of 255."))
		s.want("GET network security-groups?name=default", 200, `{"security_groups": [{"id": "=group"}]}`)
		s.want(port(`, "network_id": "$net", "port_security_enabled": false, "security_groups": ["$group"]`), 400,
			neutronError("PortSecurityAndIPRequiredForSecurityGroups", "Port security must be enabled and port must have an IP address in order to use security groups."))
		s.want("DELETE network networks/$tiny", 409, neutronError("NetworkInUse", "Unable to complete operation on network $tiny.*"))
		s.want("GET network ports/$nope", 404, neutronError("PortNotFound", "Port $nope could not be found."))

		s.want(`PUT network ports/$only/tags {"tags": ["a"]}`, 200, `{"tags": ["a"]}`)
		s.want("GET network ports?tags=a", 200, `{"ports": [{"id": "$only"}]}`)
		s.want("GET network ports?tags=a,b", 200, `{"ports": []}`)
		s.want("GET network ports?fixed_ips=ip_address%3D10.10.0.2", 200, `{"ports": [{"id": "$only"}]}`)

		s.want(`POST network floatingips {"floatingip": {"floating_network_id": "$public"}}`, 201, `{"floatingip": {"id": "=fip", "port_id": null, "status": "DOWN"}}`)
		s.want(`PUT network floatingips/$fip {"floatingip": {"port_id": "$only"}}`, 404, neutronError("ExternalGatewayForFloatingIPNotFound",
			"External network $public is not reachable from subnet $sub.  Therefore, cannot associate Port $only with a Floating IP."))
		s.want(`POST network floatingips {"floatingip": {"floating_network_id": "$public", "floating_ip_address": "203.0.113.77"}}`, 403,
			neutronError("PolicyNotAuthorized", "(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy"))
		s.want(`POST network routers {"router": {"external_gateway_info": {"network_id": "$public"}}}`, 201,
			`{"router": {"id": "=router", "external_gateway_info": {"external_fixed_ips": [{"ip_address": "203.0.113.*"}]}}}`)
		s.want(`PUT network routers/$router/add_router_interface {"subnet_id": "$sub"}`, 200, `{"subnet_id": "$sub"}`)
		s.want(`PUT network floatingips/$fip {"floatingip": {"port_id": "$only"}}`, 200, `{"floatingip": {"fixed_ip_address": "10.10.0.2"}}`)
		s.await("GET network floatingips/$fip", 200, `{"floatingip": {"status": "ACTIVE"}}`)
		s.want("DELETE network ports/$only", 204, "")
		s.want("GET network floatingips/$fip", 200, `{"floatingip": {"port_id": null}}`)

		s.want(`admin PUT network quotas/$project {"quota": {"port": 0, "force": true}}`, 200, `{"quota": {"port": 0}}`)
		s.want(port(""), 409, neutronError("OverQuota", "Quota exceeded for resources: ['port']."))
		s.want("GET network quotas/$project/details.json", 200, `{"quota": {"floatingip": {"limit": -1, "used": 1, "reserved": 0}}}`)
	})
}

func TestConformanceOfTrunks(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.newPort("parent", "")
		s.newPort("child", "")
		s.want(`POST network trunks {"trunk": {"port_id": "$parent", "sub_ports": [{"port_id": "$child", "segmentation_type": "vlan", "segmentation_id": 7}]}}`,
			201, `{"trunk": {"id": "=trunk", "status": "DOWN"}}`)
		s.want(`POST network trunks {"trunk": {"port_id": "$parent"}}`, 409, neutronError("ParentPortInUse",
			"Port $parent is currently in use and is not eligible for use as a parent port."))
		s.want("GET network ports/$parent", 200, `{"port": {"trunk_details": {"trunk_id": "$trunk", "sub_ports": [{"port_id": "$child"}]}}}`)
		s.want("DELETE network ports/$parent", 409, neutronError("PortInUseAsTrunkParent", "Port $parent is currently a parent port for trunk $trunk."))
		s.want("DELETE network ports/$child", 409, neutronError("PortInUseAsSubPort", "Port $child is currently a subport for trunk $trunk."))
		s.newServer("vm", `"networks": [{"port": "$parent"}]`, "ACTIVE")
		s.want("DELETE network trunks/$trunk", 409, neutronError("TrunkInUse", "Trunk $trunk is currently in use."))
		s.want(`PUT network trunks/$trunk/remove_subports {"sub_ports": [{"port_id": "$child"}]}`, 200, `{"id": "$trunk", "sub_ports": []}`)
	})
}

func TestConformanceOfGlance(t *testing.T) {
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/image" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write([]byte("data"))
	}))
	defer source.Close()
	onBothClouds(t, func(s *script) {
		s.want("GET image images/$nope", 404, `{"code": "404 Not Found", "title": "Not Found", "message": "No image found with ID $nope<br /><br />\n\n\n"}`)
		s.want(`POST image images {"name": "mine", "disk_format": "raw", "container_format": "bare", "tags": ["a"], "os_distro": "x"}`, 201,
			`{"id": "=id", "status": "queued", "visibility": "shared", "owner": "$project", "os_distro": "x", "size": null}`)
		s.want("GET image images?name=mine&tag=a", 200, `{"images": [{"id": "$id"}]}`)
		s.want("GET image images?name=mine&tag=a&tag=b", 200, `{"images": []}`)
		if !strings.Contains(s.project.Image.Endpoint, "//127.0.0.1") {
			s.t.Skip("only a Glance on this machine can download from this test")
		}
		download := func(path string) string {
			return `POST image images/$id/import {"method": {"name": "web-download", "uri": "` + source.URL + path + `"}}`
		}
		s.want(download("/missing"), 202, "")
		s.await("GET image images/$id", 200, `{"status": "queued", "os_glance_failed_import": "files"}`)
		s.await(download("/image"), 202, "")
		s.await("GET image images/$id", 200, `{"status": "active", "os_hash_algo": "sha512"}`)
		s.want("POST image images/$id/actions/deactivate", 204, "")
		s.want("GET image images?name=mine", 200, `{"images": [{"status": "deactivated"}]}`)
	})
}

func TestConformanceOfCinder(t *testing.T) {
	onBothClouds(t, func(s *script) {
		volume := func(members string) string { return `POST volume volumes {"volume": {"size": 1` + members + `}}` }
		s.want(volume(`, "volume_type": "nope"`), 404, fault("itemNotFound", "Volume type with name nope could not be found."))
		s.want(volume(`, "availability_zone": "nope"`), 400, badRequest("Availability zone 'nope' is invalid."))
		s.want(volume(`, "imageRef": "$nope"`), 400, badRequest("Invalid image identifier or unable to access requested image."))

		s.want(volume(`, "size": 60000`), 202, `{"volume": {"id": "=huge", "status": "creating"}}`)
		s.await("GET volume volumes/$huge", 200, `{"volume": {"status": "error"}}`)
		s.await("GET volume@3.5 messages?resource_uuid=$huge", 200,
			`{"messages": [{"event_id": "VOLUME_VOLUME_001_003", "user_message": "schedule allocate volume:Could not find any available weighted backend."}]}`)
		s.want(boot("a", `"imageRef": "", `+rootVolume("$huge")), 400, badRequest("Block Device $huge is not bootable."))
		s.want("DELETE volume volumes/$huge", 202, "")
		s.await("GET volume volumes/$huge", 404, fault("itemNotFound", "Volume $huge could not be found."))

		s.want(volume(`, "name": "root", "imageRef": "$image", "metadata": {"k": "v"}`), 202, `{"volume": {"id": "=root", "bootable": "false"}}`)
		s.await("GET volume volumes/detail?name=root", 200, `{"volumes": [{"status": "available", "bootable": "true", "metadata": {"k": "v"}, "volume_type": "__DEFAULT__"}]}`)
		s.want(`admin PUT volume os-quota-sets/$project {"quota_set": {"gigabytes": 5}}`, 200, "")
		s.want(volume(`, "size": 10`), 413, `{"overLimit": {"retryAfter": "0",
			"message": "VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota. Requested 10G, quota is 5G and 1G has been consumed."}}`)
		s.want("GET volume os-quota-sets/$project?usage=true", 200, `{"quota_set": {"gigabytes": {"limit": 5, "in_use": 1}}}`)
		s.want("GET volume limits", 200, `{"limits": {"absolute": {"maxTotalVolumeGigabytes": 5, "totalVolumesUsed": 1}}}`)

		s.newServer("vm", `"availability_zone": "az1", "imageRef": "", `+rootVolume("$root"), "ACTIVE")
		s.want("GET compute servers/$vm", 200, `{"server": {"image": "", "os-extended-volumes:volumes_attached": [{"id": "$root", "delete_on_termination": true}]}}`)
		s.want("GET volume volumes/$root", 200, `{"volume": {"status": "in-use", "attachments": [{"server_id": "$vm"}]}}`)
		s.want(boot("b", `"imageRef": "", `+rootVolume("$root")), 400, badRequest(
			"Invalid volume: Invalid input received: Invalid volume: Volume $root status must be available or downloading to reserve, but the current status is in-use. (HTTP 400) (Request-ID: req-*)"))
		s.want("DELETE volume volumes/$root", 400, badRequest("Invalid volume: Volume status must be available or error or error_restoring or error_extending or error_managing and "+
			"must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, or be disassociated from snapshots after volume transfer."))
		s.want("DELETE compute servers/$vm", 204, "")
		s.await("GET volume volumes/$root", 404, "")
	})
}

func TestConformanceOfOctavia(t *testing.T) {
	onBothClouds(t, func(s *script) {
		settle := func() {
			s.await("GET load-balancer lbaas/loadbalancers/$lb", 200, `{"loadbalancer": {"provisioning_status": "ACTIVE"}}`)
		}
		s.want(`POST load-balancer lbaas/loadbalancers {"loadbalancer": {"vip_subnet_id": "$nope"}}`, 400, octaviaError("Subnet $nope not found."))
		s.want(`POST load-balancer lbaas/loadbalancers {"loadbalancer": {"vip_subnet_id": "$subnet"}}`, 201,
			`{"loadbalancer": {"id": "=lb", "provisioning_status": "PENDING_CREATE", "provider": "amphora", "vip_port_id": "=vip", "vip_network_id": "$net"}}`)
		settle()
		s.want("GET network ports/$vip", 200, `{"port": {"name": "octavia-lb-$lb", "device_owner": "Octavia"}}`)
		s.want(`POST load-balancer lbaas/listeners {"listener": {"loadbalancer_id": "$lb", "protocol": "TCP", "protocol_port": 6443}}`, 201, `{"listener": {"id": "=listener"}}`)
		settle()
		s.want(`POST load-balancer lbaas/pools {"pool": {"name": "api", "listener_id": "$listener", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, 201, `{"pool": {"id": "=pool"}}`)
		settle()
		s.want(`POST load-balancer lbaas/pools {"pool": {"listener_id": "$listener", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}}`, 409,
			octaviaError("This listener already has a default pool"))
		s.want("GET load-balancer lbaas/pools?loadbalancer_id=$lb&name=api", 200, `{"pools": [{"id": "$pool", "loadbalancers": [{"id": "$lb"}]}]}`)
		member := func(address string) string {
			return `POST load-balancer lbaas/pools/$pool/members {"member": {"name": "m", "address": "` + address + `", "protocol_port": 6443}}`
		}
		s.want(member("10.6.0.5"), 201, `{"member": {"id": "=member", "provisioning_status": "PENDING_CREATE"}}`)
		settle()
		s.want("GET load-balancer lbaas/pools/$pool/members?name=m", 200, `{"members": [{"id": "$member", "provisioning_status": "ACTIVE"}]}`)
		s.want(member("10.6.0.5"), 409, octaviaError("Another member on this pool is already using ip 10.6.0.5 on protocol_port 6443"))
		s.want(`admin PUT load-balancer lbaas/quotas/$project {"quota": {"member": 1}}`, 202, `{"quota": {"member": 1}}`)
		s.want(member("10.6.0.6"), 403, octaviaError("Quota has been met for resources: Member"))
		s.want("DELETE load-balancer lbaas/pools/$pool/members/$member", 204, "")
		s.await("GET load-balancer lbaas/pools/$pool/members/$member", 404, octaviaError("Member $member not found."))
		s.want("GET load-balancer lbaas/pools/$nope/members", 404, `{"code": 404, "title": "Bad Request", "description": "Pool $nope not found."}`)
		s.want("GET load-balancer lbaas/pools/$nope", 404, octaviaError("Pool $nope not found."))
		s.want("DELETE load-balancer lbaas/loadbalancers/$lb", 400, octaviaError("Validation failure: Cannot delete Load Balancer $lb - it has children"))
	})
}
