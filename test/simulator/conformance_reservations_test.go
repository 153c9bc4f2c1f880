package simulator_test

import "testing"

func TestConformanceOfAFullGroupsReservation(t *testing.T) {
	onBothClouds(t, func(s *script) {
		s.want(`POST volume volumes {"volume": {"size": 1, "imageRef": "$image"}}`, 202, `{"volume": {"id": "=root"}}`)
		s.await("GET volume volumes/$root", 200, `{"volume": {"status": "available"}}`)
		s.want(`POST compute os-server-groups {"server_group": {"name": "full", "policies": ["affinity"]}}`, 200, `{"server_group": {"id": "=group"}}`)
		s.want(`admin PUT compute os-quota-sets/$project {"quota_set": {"server_group_members": 0}}`, 200, "")

		request := boot("a", `"imageRef": "", `+rootVolume("$root"))
		s.want(request[:len(request)-1]+`, "os:scheduler_hints": {"group": "$group"}}`, 403, fault("forbidden", "Quota exceeded, too many servers in group"))

		s.want("GET volume volumes/$root", 200, `{"volume": {"status": "reserved", "attachments": []}}`)
		s.want("GET volume@3.27 attachments?volume_id=$root", 200, `{"attachments": [{"id": "=held", "status": "reserved", "instance": "=unborn", "volume_id": "$root"}]}`)
		s.want("GET compute servers/$unborn", 404, "")
		s.want("DELETE volume@3.27 attachments/$held", 200, `{"attachments": []}`)
		s.want("GET volume volumes/$root", 200, `{"volume": {"status": "available"}}`)
	})
}
