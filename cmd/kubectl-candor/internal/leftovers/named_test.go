package leftovers

import (
	"slices"
	"strings"
	"testing"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestWhatGetsACommand(t *testing.T) {
	type change func(*Inventory)
	port := func(in *Inventory) *cloud.Port { return &in.ports[0] }
	unbind := func(in *Inventory) { port(in).DeviceID, port(in).DeviceOwner = "", "" }
	noServer := func(in *Inventory) { in.servers = nil }
	stamped := func(in *Inventory) { in.servers[0].Stamp = cloud.Stamp{Owner: "token", For: "team/prod/node"} }
	failed := func(in *Inventory) { in.servers[0].Status = cloud.StateError }
	noVolume := func(in *Inventory) { in.servers[0].Volumes, in.volumes = nil, nil }
	noAddress := func(in *Inventory) { in.floatingIPs = nil }
	detachAddress := func(in *Inventory) { in.floatingIPs[0].PortID = "" }
	noRouter := func(in *Inventory) {
		noAddress(in)
		delete(in.resources, cloud.RouterKind)
		in.ports = in.ports[:1]
	}
	oldOVN := func(in *Inventory) {
		in.resources[cloud.LoadBalancerKind] = []cloud.Resource{{ID: "b", Name: "k8s-clusterapi-cluster-team-prod-kubeapi", Description: stocks}}
		in.ports = append(in.ports, cloud.Port{Resource: cloud.Resource{ID: "vip", Name: "ovn-lb-vip-b"}, NetworkID: "n"})
		in.floatingIPs[0].PortID = "vip"
	}
	for name, test := range map[string]struct {
		changes []change
		// clusterHere gives the management cluster an object for the cluster.
		clusterHere bool
		named, want string
	}{
		"a running cluster":                   {},
		"its name":                            {named: "team/prod", want: "f s p r n g"},
		"CAPO's form of its name":             {named: "team-prod", want: "f s p r n g"},
		"a name without the namespace":        {named: "prod node node-root"},
		"one server":                          {named: "s", want: "s p"},
		"an address":                          {named: "203.0.113.7", want: "f"},
		"what a server that stays uses":       {named: "p v r n g"},
		"a detached address":                  {changes: []change{detachAddress}, named: "team/prod", want: "s p r n g"},
		"a detached address by itself":        {changes: []change{detachAddress}, named: "f", want: "f"},
		"a VIP without a device":              {changes: []change{oldOVN}, named: "team/prod", want: "f s b p r n g"},
		"all is idle":                         {changes: []change{noServer, unbind, noRouter}, want: "p n g"},
		"only a router may serve":             {changes: []change{noServer, unbind, noAddress}},
		"a free port of a cluster here":       {changes: []change{noServer, unbind, noAddress}, clusterHere: true, want: "p"},
		"a free port with an address":         {changes: []change{noServer, unbind}, clusterHere: true},
		"the port of a server in the making":  {changes: []change{stamped, unbind, noAddress}, clusterHere: true},
		"a failed build":                      {changes: []change{failed, noVolume}, clusterHere: true, want: "s p"},
		"a failed build of a running cluster": {changes: []change{failed, noVolume}},
		"a failed build with a volume":        {changes: []change{failed}, clusterHere: true},
		"a server that failed after it ran": {
			changes: []change{failed, noVolume, func(in *Inventory) { in.servers[0].LaunchedAt = "then" }}, clusterHere: true,
		},
		"a volume of a server that is not listed": {
			changes: []change{noServer, func(in *Inventory) {
				in.volumes[0].Attachments = slices.Grow(in.volumes[0].Attachments, 1)[:1]
				in.volumes[0].Attachments[0].ServerID = "s"
			}},
			named: "team/prod v",
		},
		"a renamed router": {
			changes: []change{func(in *Inventory) { in.resources[cloud.RouterKind][0].Name += "-keep" }}, named: "team/prod", want: "f s p g",
		},
	} {
		t.Run(name, func(t *testing.T) {
			in, accounts := stockCluster(), Accounts{untokened: map[holder]bool{}}
			for _, change := range test.changes {
				change(in)
			}
			if test.clusterHere {
				accounts.untokened[holder{clusterRole, "team-prod"}] = true
			}
			var got []string
			for _, l := range in.Find(accounts, strings.Fields(test.named)).Leftovers {
				if len(l.Commands) > 0 {
					got = append(got, l.ID)
				}
			}
			if !slices.Equal(got, strings.Fields(test.want)) {
				t.Errorf("there are commands for %q, want %q", got, test.want)
			}
		})
	}
}

func TestNamesThatCAPOWouldConfuseStayApart(t *testing.T) {
	if (Named{"a/b-c"}).hasCluster("a-b/c") {
		t.Error("a/b-c names a-b/c")
	}
}
