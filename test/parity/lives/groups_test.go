package lives

import (
	"net/http"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// This file has the machines that ask for a server group. Stock makes none, so a group is excused only while it is as it should be.

const spreadPrefix = "spread"

var (
	wholeGroup = label("server group", "with all of its machines")
	emptyGroup = label("server group", "without members")
)

var groupChanges = []episode{
	{always, func(a *author) {
		a.addSpreadMachines(2)
		a.deleteMachine(len(a.machines) - 1)
		a.deleteMachine(len(a.machines) - 1)
	}},
	{always, func(a *author) {
		a.add(step{name: "lose the answer to the next server group", hurried: true, do: func(r *run) {
			lost := faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout))
			r.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/os-server-groups$", Times: 1, Do: lost})
		}})
		a.addSpreadMachines(3)
	}},
	{(*author).canMove, func(a *author) {
		a.addSpreadMachines(1)
		a.move()
		a.addSpreadMachines(1)
	}},
}

func (a *author) addSpreadMachines(count int) {
	var added []machine
	for range count {
		added = append(added, machine{name: a.newName(spreadPrefix), spread: true})
	}
	a.machines, a.lasting = append(a.machines, added...), append(a.lasting, spread)
	a.then("add machines with anti-affinity", func(r *run) {
		for _, m := range added {
			r.home.createMachine(m)
		}
	})
}

func (a *author) rollBackWithAGroup() {
	a.addSpreadMachines(2)
	first := len(a.steps)
	a.addSpreadMachines(1)
	a.deleteAll()
	a.rollBackAt(first)
}

func groupState(group simulator.ServerGroup, servers []simulator.Server) string {
	isLeftOut := func(s simulator.Server) bool {
		return strings.HasPrefix(s.Name, spreadPrefix) && s.Metadata[api.OwnerStampKey] != "" && !slices.Contains(group.Members, s.ID)
	}
	switch {
	case len(group.Members) == 0:
		return "without members"
	case slices.ContainsFunc(servers, isLeftOut):
		return "with some of its machines"
	default:
		return "with all of its machines"
	}
}
