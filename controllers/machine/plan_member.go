package machine

import (
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// memberFacts is all that the plan for a control plane's member in one pool is made from.
type memberFacts struct {
	machine *infrav1.OpenStackMachine
	options Options
	address string
	// soundPeers are the cluster's other control planes that are not known to be in trouble.
	soundPeers []string
	pool       pool
	octaviaNow time.Time
}

// memberPlan is zero for a member that is in order.
type memberPlan struct {
	create bool
	remove *cloud.Member
	// pending is the state of a member that Octavia is working on, and warnOf the ID of one in ERROR that stays.
	pending, warnOf string
	cause           *cause.Cause
}

func planMember(f memberFacts) memberPlan {
	p := f.pool
	switch {
	case p.id == "" && kube.ProvidedID(f.machine) != "":
		// The cluster makes it again, or says why it cannot. A new machine would not help.
		return memberPlan{cause: cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for the API load balancer's pool %q, which is gone", p.name).RetryIn(f.options.RetryMaxDelay)}
	case p.id == "":
		return memberPlan{cause: cause.New(api.LoadBalancerMemberErrorReason, "The load balancer has no pool %q", p.name)}
	}
	for _, member := range p.members {
		ours, here := member.Name == p.memberName, member.Address == f.address && member.Port == p.port
		// One of an earlier control plane gives way, since Octavia takes an address only once.
		switch objection := f.memberEvidence(member).Objection(owner.Delete); {
		case ours != here && objection == "":
			return memberPlan{remove: &member}
		case ours && objection != "":
			return memberPlan{cause: cause.New(api.LoadBalancerMemberErrorReason, "Pool %q has a member of this machine's name at another address. %s", p.name, objection)}
		}
	}
	member, stored := p.own(), report.CauseIn(f.machine, api.APIServerIngressReadyCondition)
	switch {
	case member == nil:
		return memberPlan{create: true}
	case member.Status == octaviaCreating || member.Status == octaviaDeleting:
		return memberPlan{pending: member.Status}
	case member.Status != octaviaError:
		return memberPlan{}
	case member.OperatingStatus == "ONLINE" || kube.ProvidedID(f.machine) != "" && stored == nil:
		// Were all members marked so, replacing them would take the API away.
		return memberPlan{warnOf: member.ID}
	}
	plan := memberPlan{cause: cause.New(api.LoadBalancerMemberErrorReason, "The control plane's load balancer member for port %d is in state ERROR", p.port).WithDetail("member %s", member.ID)}
	// Report first and replace later, so that a broken load balancer gets one try per delay.
	if stored != nil && stored.Reason == plan.cause.Reason && f.octaviaNow.Sub(member.Created()) >= f.options.MemberReplaceAfter {
		plan.remove = member
	}
	return plan
}
