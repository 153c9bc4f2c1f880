package leftovers

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
)

const stocks = "Created by cluster-api-provider-openstack cluster team-prod"

// stockCluster is all that stock makes for a cluster with one machine.
func stockCluster() *Inventory {
	return &Inventory{
		servers: []cloud.Server{{ID: "s", Name: "node", Volumes: []cloud.AttachedVolume{{ID: "v"}}}},
		volumes: []cloud.Volume{{ID: "v", Name: "node-root", Description: "Root volume for node"}},
		ports: []cloud.Port{
			{Resource: cloud.Resource{ID: "p", Name: "node-0", Description: stocks}, NetworkID: "n", DeviceID: "s", DeviceOwner: "compute:az1", SecurityGroups: []string{"g"}},
			{Resource: cloud.Resource{ID: "i"}, NetworkID: "n", DeviceID: "r", DeviceOwner: "network:router_interface"},
		},
		floatingIPs: []cloud.FloatingIP{{Resource: cloud.Resource{ID: "f", Description: stocks}, Address: "203.0.113.7", PortID: "p"}},
		resources: map[cloud.Kind][]cloud.Resource{
			cloud.RouterKind:        {{ID: "r", Name: "k8s-clusterapi-cluster-team-prod", Description: stocks}},
			cloud.NetworkKind:       {{ID: "n", Name: "k8s-clusterapi-cluster-team-prod"}},
			cloud.SecurityGroupKind: {{ID: "g", Name: "k8s-cluster-team-prod-secgroup-worker"}},
		},
	}
}

func TestFind(t *testing.T) {
	type object struct {
		role        role
		name, token string
		field       string
	}
	cluster, machine := object{role: clusterRole, name: "prod"}, object{role: machineRole, name: "node"}
	ofMachine := "server delete --wait s; port delete p; volume delete v"
	stamp := func(in *Inventory) {
		in.servers[0].Stamp = cloud.Stamp{Owner: "old", For: "team/prod/node"}
		in.ports[0].Description = in.servers[0].Stamp.AppendTo(stocks)
		in.volumes[0].Stamp = in.servers[0].Stamp
	}
	inGroup := func(members ...string) func(*Inventory) {
		return func(in *Inventory) {
			name := cloud.Stamp{Owner: "hash", For: "team/prod"}.AppendTo("workers")
			in.serverGroups = []cloud.ServerGroup{{ID: "sg", Name: name, Members: members}, {ID: "theirs", Name: "workers"}}
		}
	}
	for name, test := range map[string]struct {
		change  func(*Inventory)
		objects []object
		want    string
	}{
		"all of stock's":            {nil, nil, "floating ip delete f; " + ofMachine + "; router remove port r i; router delete r; network delete n; security group delete g"},
		"all has objects":           {nil, []object{cluster, machine}, ""},
		"the machine has none":      {nil, []object{cluster}, ofMachine},
		"an object names the ID":    {nil, []object{cluster, {machineRole, "other", "", "openstack:///s"}}, ""},
		"an object has the token":   {stamp, []object{cluster, {machineRole, "node", "old", ""}}, ""},
		"a namesake has none":       {stamp, []object{cluster, machine}, ""},
		"a namesake has another":    {stamp, []object{cluster, {machineRole, "node", "new", ""}}, ofMachine},
		"only the cluster has none": {nil, []object{machine}, "r: The port node-0 still; n: The port node-0 still; g: The port node-0 still"},
		"a stranger has taken the port and the volume": {
			func(in *Inventory) { in.servers[0].Name = "rescue" }, []object{cluster}, "",
		},
		"Nova deletes the volume": {
			func(in *Inventory) { in.servers[0].Volumes[0].DeleteOnTermination = true }, []object{cluster}, "server delete --wait s; port delete p; v: Nova deletes it with",
		},
		"a server group goes after its member": {
			inGroup("s"), []object{cluster}, "server delete --wait s; server group delete sg; port delete p; volume delete v",
		},
		"a server group whose member is gone": {
			func(in *Inventory) {
				inGroup("x")(in)
				in.goneServers = map[string]bool{"x": true}
			}, []object{cluster, machine}, "server group delete sg",
		},
		"a server group with a stranger":      {inGroup("x"), []object{cluster, machine}, "sg: Server x is in"},
		"a server group that an object wants": {inGroup(), []object{cluster, machine, {machineRole, "new", "", "hash"}}, ""},
		"a server group whose member has an object": {
			inGroup("s"), []object{cluster, {machineRole, "other", "", "openstack:///s"}}, "",
		},
		"an ID that a shell would run": {
			func(in *Inventory) { in.volumes[0].ID = "$(v)" }, []object{cluster}, "server delete --wait s; port delete p; $(v): The cloud gives it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			in, accounts := stockCluster(), Accounts{words: map[string]bool{}, untokened: map[holder]bool{}}
			if test.change != nil {
				test.change(in)
			}
			for _, o := range test.objects {
				u := &unstructured.Unstructured{Object: map[string]any{"kind": "Any", "spec": o.field}}
				u.SetNamespace("team")
				u.SetName(o.name)
				u.SetAnnotations(map[string]string{api.OwnerTokenAnnotation: o.token})
				if err := accounts.add(o.role, u); err != nil {
					t.Fatal(err)
				}
			}
			var got []string
			for _, l := range in.Find(accounts, Named{"team/prod", "v"}).Leftovers {
				if got = append(got, l.Commands...); l.Note != "" {
					got = append(got, l.ID+": "+strings.Join(strings.Fields(l.Note)[:4], " "))
				}
			}
			if diff := cmp.Diff(test.want, strings.ReplaceAll(strings.Join(got, "; "), "openstack ", "")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
