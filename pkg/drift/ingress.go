package drift

import (
	"slices"

	"github.com/capo-candor/candor/api"
)

// This file has the API floating IP, and a control plane's members.

// checkAddress takes "" for a port that is not known.
func checkAddress(address, portID string) Check {
	return func(in *Inventory) []Finding {
		subject, listed := called("The API floating IP", address), in.addresses[address]
		if len(listed) == 0 {
			return gone(subject)
		}
		var f flaws
		f.note(listed[0].PortID == "", "is detached")
		f.note(bothDiffer(listed[0].PortID, portID), "is attached to something else")
		return f.of(api.RestoringReason, subject)
	}
}

// Ingress is a control plane's way in: its members, or else the API floating IP, which any control plane may hold.
type Ingress struct {
	Members []Member
	Address string
}

// Member is known by its ID, which is all that a pool shows of it.
type Member struct {
	ID, PoolName string
	Port         int
}

// Checks implements Wants.
func (w Ingress) Checks() map[List]Check {
	if w.Address != "" {
		return map[List]Check{FloatingIPs: checkAddress(w.Address, "")}
	}
	return map[List]Check{Pools: w.checkMembers}
}

func (w Ingress) checkMembers(in *Inventory) (found []Finding) {
	for _, member := range w.Members {
		if !slices.ContainsFunc(in.pools[member.PoolName], func(p pool) bool { return slices.Contains(p.Members, reference{member.ID}) }) {
			found = append(found, MemberLost(member.Port))
		}
	}
	return found
}

// MemberLost is the finding for a control plane that a pool lacks.
func MemberLost(port int) Finding {
	return one(api.RestoringReason, "%s lacks this control plane's member", partName("pool", port))[0]
}
