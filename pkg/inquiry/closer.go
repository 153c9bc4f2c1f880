package inquiry

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/capo-candor/candor/pkg/diagnosis"
)

// This file makes the requests that are about one machine each.

// mostLooks bounds the consoles that are read, and also the machines whose history or fault is.
const mostLooks = 20

func (in *inquiry) lookCloser(ctx context.Context, machines []*machine) {
	unclear := slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return len(m.closerLooks) == 0 })
	each(in, "Asking about single servers", in.choose("the details", unclear), func(m *machine) {
		for i := 0; i < len(m.closerLooks); i++ {
			m.closerLooks[i](ctx)
		}
	})
}

// choose takes a machine from each node group in turn, since those of one tend to share their cause. Control planes go first.
func (in *inquiry) choose(what string, machines []*machine) []*machine {
	if len(machines) <= mostLooks {
		return machines
	}
	in.noteGap(fmt.Sprintf("%s of %s", what, diagnosis.Count(len(machines)-mostLooks, "more machine")),
		fmt.Sprintf("one run reads %d; name a cluster, a node group or a machine", mostLooks))
	turn, taken := map[*machine]int{}, map[[3]string]int{}
	for _, m := range machines {
		group := [3]string{m.Namespace, m.Cluster, m.Group}
		turn[m] = 2 * taken[group]
		if m.Group != diagnosis.ControlPlaneGroup {
			turn[m]++
		}
		taken[group]++
	}
	slices.SortStableFunc(machines, func(a, b *machine) int { return cmp.Compare(turn[a], turn[b]) })
	return machines[:mostLooks]
}
