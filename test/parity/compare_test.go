package parity

import (
	"testing"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/harness"
)

func TestOnlyStampsAreTakenOutOfRequests(t *testing.T) {
	for body, want := range map[string]object{
		`{"port": {"description": "see [ticket=7] [candor-owner=a] [candor-attempt=2]"}}`:      {"port.description": "see [ticket=7]"},
		`{"port": {"description": "[candor-owner=a] first", "security_groups": []}}`:           {"port.description": "[candor-owner=a] first", "port.security_groups": []any{}},
		`{"volume": {"description": "x [candor-owner=a]", "metadata": {"candor-owner": "a"}}}`: {"volume.description": "x [candor-owner=a]"},
		`{"server": {"metadata": {"candor-owner": "a", "role": ""}}, "os:scheduler_hints": {"rack": 0}}`: {
			"server.metadata": object{"role": ""}, "os:scheduler_hints.rack": 0.0,
		},
	} {
		got, err := requestFields([]byte(body))
		if err == nil {
			err = harness.Differs(got, want)
		}
		if err != nil {
			t.Errorf("%s: %v", body, err)
		}
	}
}

func TestExcusesAreNarrow(t *testing.T) {
	addresses := []infrav1.FixedIP{{IPAddress: ptr.To("10.6.0.9")}}
	c := &testCase{ControlPlane: true, Cluster: clusterCase{Endpoint: floatingIP}, Spec: infrav1.OpenStackMachineSpec{
		Ports: []infrav1.PortOpts{{FixedIPs: addresses}, {FixedIPs: addresses, Network: &infrav1.NetworkParam{}}},
	}}
	for d, want := range map[deviation]bool{
		{kind: builtOtherwise, fact: fact{label("port", 0), "port.fixed_ips"}}:  true,
		{kind: builtOtherwise, fact: fact{label("port", 0), "port.network_id"}}: false,
		{kind: builtOtherwise, fact: fact{label("port", 1), "port.fixed_ips"}}:  false,
		{kind: leaked, fact: fact{resource: apiAddress}}:                        true,
		{kind: destroyed, fact: fact{resource: apiAddress}}:                     false,
		{kind: leaked, fact: fact{resource: label("port", 0)}}:                  false,
	} {
		if got := excuseFor(c, d) != nil; got != want {
			t.Errorf("%s %v: excused is %t", d.kind, d.fact, got)
		}
	}
}
