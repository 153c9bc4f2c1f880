package simulator_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/simulator"
)

func TestConformanceOfNovaRefusals(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST image images {"name": "big", "disk_format": "raw", "container_format": "bare", "min_disk": 20}`, 201, `{"id": "=big", "status": "queued"}`)
		s.want(boot("a", `"imageRef": "$big"`), 400, badRequest("Image $big is not active."))
		s.want("PUT image images/$big/file data", 204, "")
		long := strings.Repeat("A", 65600)
		for members, message := range map[string]string{
			`"imageRef": "$nope"`:                                   "Can not find requested image",
			`"imageRef": "$big"`:                                    "Flavor's disk is smaller than the minimum size specified in image metadata. Flavor disk is 1073741824 bytes, minimum size is 21474836480 bytes.",
			`"flavorRef": "nope"`:                                   "Flavor nope could not be found.",
			`"key_name": "nope"`:                                    "Invalid key_name provided.",
			`"availability_zone": "nope"`:                           "The requested availability zone is not available",
			`"security_groups": [{"name": "nope"}]`:                 "Unable to find security_group with name or id 'nope'",
			`"networks": [{"port": "$nope"}]`:                       "Port id $nope could not be found.",
			`"metadata": {"k": "` + long[:256] + `"}`:               "Invalid input for field/attribute k. Value: A*. 'A*' is too long",
			`"tags": ["` + long[:61] + `"]`:                         "Invalid input for field/attribute 0. Value: A*. 'A*' is too long",
			`"user_data": "` + long + `"`:                           "Invalid input for field/attribute user_data. Value: AAAA*. 'AAAA*' is too long",
			`"imageRef": "", ` + rootVolume("$nope"):                "Block Device Mapping is Invalid: failed to get volume $nope.",
			`"name": "a"}, "os:scheduler_hints": {"group": "$nope"`: "Instance group $nope could not be found.",
		} {
			s.want(boot("a", members), 400, badRequest(message))
		}
		s.want(boot("a", `"user_data": "`+long+long+`"`), 413,
			`{"code": "413 Request Entity Too Large", "message": "Request is too large. Larger than max_request_body_size (114688).<br /><br />\n\n\n"}`)
		s.want("GET compute@2.999 servers", 406, fault("computeFault", "Version 2.999 is not supported by the API. Minimum is 2.1 and maximum is 2.*."))
		s.want("GET compute servers/$nope", 404, fault("itemNotFound", "Instance $nope could not be found."))
		if id := s.header.Get("X-Openstack-Request-Id"); !strings.HasPrefix(id, "req-") || id != s.header.Get("X-Compute-Request-Id") {
			s.t.Errorf("the headers are %v", s.header)
		}

		s.want(`admin PUT compute os-quota-sets/$project {"quota_set": {"instances": 0, "cores": 0}}`, 200, `{"quota_set": {"instances": 0}}`)
		s.want(boot("a", ""), 403, fault("forbidden", "Quota exceeded for cores, instances: Requested 1, 1, but already used 0, 0 of 0, 0 cores, instances"))
		s.want("GET compute limits", 200, `{"limits": {"absolute": {"maxTotalInstances": 0, "totalInstancesUsed": 0, "maxTotalRAMSize": -1}}}`)
		s.want("GET compute os-quota-sets/$project/detail", 200, `{"quota_set": {"cores": {"limit": 0, "in_use": 0, "reserved": 0}}}`)
		s.want(`PUT compute os-quota-sets/$project {"quota_set": {"instances": 5}}`, 403, fault("forbidden", "Policy doesn't allow os_compute_api:os-quota-sets:update to be performed."))
		s.want("GET compute os-keypairs/nope", 404, fault("itemNotFound", "Keypair nope not found for user $user"))
		s.want("GET compute os-availability-zone", 200, `{"availabilityZoneInfo": [{"zoneName": "az*", "zoneState": {"available": true}}, {"zoneName": "az*"}]}`)
	})
}

func rootVolume(id string) string {
	return `"block_device_mapping_v2": [{"uuid": "` + id + `", "source_type": "volume", "destination_type": "volume", "boot_index": 0, "delete_on_termination": true}]`
}

func TestConformanceOfServerLifeCycle(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.newPort("port", "")
		s.newServer("vm", `"networks": [{"port": "$port"}], "tags": ["t"], "metadata": {"k": "v"}`, "ACTIVE")
		s.want("GET compute servers/$vm", 200, `{"server": {"tags": ["t"], "metadata": {"k": "v"}, "tenant_id": "$project", "locked": false, "fault": "-",
			"image": {"id": "$image"}, "flavor": {"original_name": "m1.small", "id": "-"}, "key_name": null, "config_drive": "",
			"addresses": {"nodes": [{"addr": "10.6.*", "version": 4, "OS-EXT-IPS:type": "fixed"}]}}}`)
		s.want("GET compute@2.1 servers/$vm", 200, `{"server": {"tags": "-", "flavor": {"id": "$small"}}}`)
		s.want("GET network ports?device_id=$vm", 200, `{"ports": [{"id": "$port", "device_owner": "compute:az*", "status": "ACTIVE"}]}`)
		s.want("GET compute servers/$vm/os-interface", 200, `{"interfaceAttachments": [{"port_id": "$port", "net_id": "$net"}]}`)
		s.want(boot("b", `"networks": [{"port": "$port"}]`), 409, fault("conflictingRequest", "Port $port is still in use."))
		s.want(`admin PUT compute os-quota-sets/$project {"quota_set": {"instances": 0}}`, 400,
			badRequest("Quota limit 0 for instances must be greater than or equal to already used and reserved 1."))

		s.want(`POST compute servers/$vm/action {"os-stop": null}`, 202, "")
		s.awaitServer("vm", "SHUTOFF")
		s.want(`POST compute servers/$vm/action {"os-stop": null}`, 409, fault("conflictingRequest", "Cannot 'stop' instance $vm while it is in vm_state stopped"))
		s.want(`POST compute servers/$vm/action {"lock": null}`, 202, "")
		s.want("DELETE compute servers/$vm", 409, fault("conflictingRequest", "Instance $vm is locked"))
		s.want(`POST compute servers/$vm/action {"unlock": null}`, 202, "")
		s.want(`admin POST compute servers/$vm/action {"os-resetState": {"state": "error"}}`, 202, "")
		s.want("GET compute servers/$vm", 200, `{"server": {"status": "ERROR", "fault": "-"}}`)

		s.want("DELETE compute servers/$vm", 204, "")
		s.await("GET compute servers/$vm", 404, fault("itemNotFound", "Instance $vm could not be found."))
		s.want("GET network ports/$port", 200, `{"port": {"device_id": "", "device_owner": "", "status": "DOWN"}}`)
		s.want("GET compute servers/$vm/os-instance-actions", 200,
			`{"instanceActions": [{"action": "delete", "user_id": "$user", "project_id": "$project"}, {"action": "resetState"},
				{"action": "unlock"}, {"action": "lock"}, {"action": "stop"}, {"action": "create"}]}`)
	})
}

// Nova's API takes a port that no host has bound yet. The build that then loses it unbinds it from the winner.
func TestConformanceOfTwoBuildsWithOnePort(t *testing.T) {
	onBothCloudsWith(t, simulator.Settings{ScheduleTime: time.Second}, func(s *script) {
		const onPort = `"networks": [{"port": "$port"}]`
		for try := 1; ; try++ {
			s.newPort("port", "")
			name := fmt.Sprint("twin", try)
			s.vars["name"] = name
			s.want(boot(name, onPort), 202, "")
			err := s.try(boot(name, onPort), 202, "")
			if err == nil {
				break
			}
			if try == 10 {
				s.t.Fatalf("the first build always had the port before the second was asked for: %v", err)
			}
		}
		s.await("GET compute servers?name=$name&status=ERROR", 200, `{"servers": [{"name": "$name"}]}`)
		s.await("GET compute servers?name=$name&status=ACTIVE", 200, `{"servers": [{"id": "=winner"}]}`)
		s.want("GET network ports/$port", 200, `{"port": {"device_id": ""}}`)
		s.want("GET compute servers/$winner/os-interface", 200, `{"interfaceAttachments": []}`)
	})
}

func TestConformanceOfServerLists(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.newServer("gone", `"tags": ["t"], "metadata": {"k": "v"}`, "ACTIVE")
		s.want("DELETE compute servers/$gone", 204, "")
		s.await("GET compute servers/$gone", 404, "")
		s.newPort("direct", `, "binding:vnic_type": "direct"`)
		s.newServer("unbound", `"networks": [{"port": "$direct"}]`, "ERROR")
		s.newServer("nohost", `"flavorRef": "$impossible"`, "ERROR")
		s.want("GET compute servers/$nohost", 200, `{"server": {"hostId": "", "addresses": {}, "updated": "=updated", "fault": {"code": 500, "message": "No valid host was found. "}}}`)

		const list, ever = "GET compute servers/detail?", "changes-since=2020-01-01T00:00:00Z"
		const none, live = `{"servers": []}`, `{"servers": [{"name": "nohost"}, {"name": "unbound"}], "servers_links": "-"}`
		// A deleted server's addresses are not compared: now and then Nova's cache keeps them.
		s.want(list+ever, 200, `{"servers": [{"name": "nohost", "fault": "-"}, {"name": "unbound", "fault": {"message": "Exceeded maximum number of retries.*"}},
			{"id": "$gone", "status": "DELETED", "tags": [], "metadata": {}, "fault": "-"}]}`)
		s.want(list+ever+"&tags=t", 200, none)
		s.want(list+ever+"&name=%5EGON.%24", 200, `{"servers": [{"id": "$gone"}]}`)
		s.want(list+"name=%5Enohost%24", 200, `{"servers": [{"id": "$nohost"}]}`)
		s.want(list+"name=%5E(nohost%7Cunbound)%24", 200, none)
		s.want(list+"name=(", 400, badRequest("Invalid input for query parameters name. Value: (. '(' is not a 'regex'"))
		s.want(list+"uuid=$gone", 200, live)
		s.want(list+"deleted=true", 200, live)
		s.want(list+"status=DELETED", 403, fault("forbidden", "Only administrators may list deleted instances"))
		s.want(list+"limit=2", 200, `{"servers_links": [{"rel": "next", "href": "*/servers/detail?limit=2&marker=$unbound"}]}`)
		s.want(list+"marker=$gone", 200, none)
		s.want(list+"marker=$nope", 400, badRequest("marker [$nope] not found"))

		s.want(list+"name=nohost&changes-since=$updated", 200, `{"servers": [{"id": "$nohost"}]}`)
		s.want(list+"name=nohost&changes-since="+strings.TrimSuffix(s.vars["updated"], "Z")+".500Z", 200, none)
		if date, err := http.ParseTime(s.header.Get("Date")); err != nil || date.Format(time.RFC3339) < s.vars["updated"] {
			s.t.Errorf("the Date is %q after an update at %s", s.header.Get("Date"), s.vars["updated"])
		}
	})
}

// Only a server in a cell that is down has a status here.
func TestConformanceOfTheBriefServerList(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.newServer("server", `"networks": [{"uuid": "$net"}]`, "ACTIVE")
		s.want("GET compute@2.69 servers", 200, `{"servers": [{"id": "$server", "name": "server", "status": "-"}]}`)
	})
}

func TestConformanceOfServerGroups(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST compute os-server-groups {"server_group": {"name": "g", "policies": ["anti-affinity"]}}`, 200, `{"server_group": {"id": "=group"}}`)
		const inGroup = `"availability_zone": "az1"}, "os:scheduler_hints": {"group": "$group"`
		s.newServer("first", inGroup, "ACTIVE")
		s.newServer("second", inGroup, "ERROR")
		s.want("GET compute servers/$second", 200, `{"server": {"fault": {"message": "No valid host was found. There are not enough hosts available."}}}`)
		s.want(`admin PUT compute os-quota-sets/$project {"quota_set": {"server_group_members": 1}}`, 200, "")
		s.want(boot("third", inGroup), 403, fault("forbidden", "Quota exceeded, too many servers in group"))

		s.want("GET compute os-server-groups", 200, `{"server_groups": [{"id": "$group", "policies": ["anti-affinity"], "members": ["*", "*"]}]}`)
		s.want(`admin PUT compute os-quota-sets/$project {"quota_set": {"server_groups": 1}}`, 200, "")
		s.want(`POST compute os-server-groups {"server_group": {"name": "h", "policies": ["affinity"]}}`, 403, fault("forbidden", "Quota exceeded, too many server groups."))
		s.want("DELETE compute os-server-groups/$group", 204, "")
		s.want("DELETE compute os-server-groups/$group", 404, fault("itemNotFound", "Instance group $group could not be found."))
	})
}
