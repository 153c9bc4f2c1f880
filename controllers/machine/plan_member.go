package machine

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/verdict"
)

// memberFacts is all that the plan for a control plane's member in one pool is made from.
type memberFacts struct {
	timers timers.Timers
	// served is set once the machine has been ready, and memberIsNew while a member that it got since has yet to work.
	served, memberIsNew bool
	// address is the one on the cluster's network, and knownAddresses are all of the machine's.
	address        string
	knownAddresses []corev1.NodeAddress
	// soundPeers are the cluster's other control planes that are not known to be in trouble.
	soundPeers []string
	pool       balancerPool
	octaviaNow time.Time
}

// memberPlan is zero for a member that is in order.
type memberPlan struct {
	create bool
	// remove is in the way. replace is in ERROR, and goes when it is the machine's turn.
	remove, replace *cloud.Member
	// pending is the state of a member that Octavia is working on, and warnOf the ID of one in ERROR that stays.
	pending, warnOf string
	cause           *cause.Cause
}

func planMember(f memberFacts) memberPlan {
	pool := f.pool
	switch {
	case pool.id == "" && f.served:
		// The cluster makes it again, or says why it cannot. A new machine would not help.
		wait := cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for the API load balancer's pool %q, which is gone", pool.name)
		return memberPlan{cause: wait.RetryIn(f.timers.RetryMaxDelay)}
	case pool.id == "":
		return memberPlan{cause: cause.New(api.LoadBalancerMemberErrorReason, "The load balancer has no pool %q", pool.name)}
	}
	for _, member := range pool.members {
		hasOurName, hasOurAddress := member.Name == pool.memberName, member.Address == f.address && member.Port == pool.port
		// Ours at an old address goes. So does an earlier control plane's at our address, since Octavia takes an address only once.
		switch objection := f.memberEvidence(member).Objection(ownership.Delete); {
		case hasOurName != hasOurAddress && objection == "":
			return memberPlan{remove: &member}
		case hasOurName && objection != "":
			return memberPlan{cause: cause.New(api.LoadBalancerMemberErrorReason,
				"Pool %q has a member of this machine's name at another address. %s", pool.name, objection)}
		}
	}
	switch member := pool.own(); {
	case member == nil:
		return memberPlan{create: true}
	case member.Status == octaviaCreating || member.Status == octaviaDeleting:
		return memberPlan{pending: member.Status}
	case member.Status == octaviaError:
		return planFailedMember(f, member)
	default:
		return memberPlan{}
	}
}

func planFailedMember(f memberFacts, member *cloud.Member) memberPlan {
	if member.OperatingStatus == "ONLINE" || f.served && !f.memberIsNew {
		// It may carry traffic. Were all members marked so, replacing them would take the API away.
		return memberPlan{warnOf: member.ID}
	}
	plan := memberPlan{cause: verdict.MemberFailed(*member, f.pool.port)}
	// A broken load balancer gets one try per delay.
	if f.octaviaNow.Sub(cloud.ParseTime(member.Created)) >= f.timers.MemberReplaceAfter {
		plan.replace = member
	}
	return plan
}

// findingOfMember tells what a look-up of one pool shows of a create. wanted are all the pools that the spec asks for.
// late is set once a deletion is done with the load balancer, but for its unconfirmed creates.
func findingOfMember(c creates.Create, record creates.Record, pool balancerPool, wanted []balancerPool, late bool) creates.Finding {
	switch {
	case !slices.ContainsFunc(wanted, func(other balancerPool) bool { return other.target() == c.Target }):
		// Nobody will look for it again.
		return creates.Missing
	case c.Target != pool.target():
		return creates.NoNews
	case pool.own() == nil:
		return creates.Missing
	case late:
		// Only the create keeps the deletion looking until the member is gone.
		return creates.NoNews
	case len(record.Unconfirmed) == 1 && c.Attempt == record.Latest:
		// A member bears no stamp, so it accounts for a create only if no other can have made it.
		return creates.Accounted
	default:
		return creates.Missing
	}
}
