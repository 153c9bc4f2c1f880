package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

const (
	octaviaActive   = "ACTIVE"
	octaviaError    = "ERROR"
	octaviaCreating = "PENDING_CREATE"
	octaviaDeleting = "PENDING_DELETE"
)

// balancerPool is the pool for one port of the API load balancer, under upstream's names.
type balancerPool struct {
	// id is "" if there is no such pool.
	id, name, memberName string
	port                 int
	members              []cloud.Member
	// proven is set if more than its name shows that it is the cluster's.
	proven bool
}

func (p balancerPool) target() string { return fmt.Sprint("member/", p.port) }

// own returns the machine's member, or nil.
func (p balancerPool) own() *cloud.Member {
	if i := slices.IndexFunc(p.members, func(m cloud.Member) bool { return m.Name == p.memberName }); i >= 0 {
		return &p.members[i]
	}
	return nil
}

// balancerPools returns those that the spec asks for, by name only.
func (s *subject) balancerPools() (named []balancerPool) {
	for _, port := range stock.BalancerPorts(&s.openStackCluster.Spec) {
		name := stock.BalancerPartName(s.resourceName(), port)
		named = append(named, balancerPool{name: name, memberName: name + "-" + s.Key.Name, port: port})
	}
	return named
}

// eachPool looks the pools up and visits them in turn, until one has a cause.
func (in ingress) eachPool(ctx context.Context, visit func(balancerPool) *cause.Cause) *cause.Cause {
	wanted := in.balancerPools()
	for _, named := range wanted {
		asked := in.Clock.Now()
		pool, err := in.findPool(ctx, named)
		if err != nil {
			return cause.Of(err)
		}
		record := in.record.creates
		in.record.creates = record.Settle(asked, in.Timers.LateCreateWindow, func(c creates.Create) creates.Finding {
			return findingOfMember(c, record, pool, wanted, in.ingressIsDone())
		})
		if why := in.storeRecord(ctx); why != nil {
			return why
		}
		if why := visit(pool); why != nil {
			return why
		}
	}
	return nil
}

// findPool fills in the pool of the cluster's load balancer, if there is one. Among
// namesakes that nothing else tells apart, it is that with a member at the machine's address.
func (in ingress) findPool(ctx context.Context, named balancerPool) (balancerPool, error) {
	namesakes, err := in.cloud.PoolsNamed(ctx, named.name)
	if err != nil {
		return named, err
	}
	first := named
	for _, namesake := range namesakes {
		evidence, err := in.balancerEvidence(ctx, namesake.Balancers[0].ID)
		if err != nil {
			return named, err
		}
		if !evidence.Allows(ownership.Adopt) {
			continue
		}
		candidate := named
		candidate.id, candidate.proven = namesake.ID, evidence.Maker == ownership.Ours
		if candidate.members, err = in.cloud.Members(ctx, namesake.ID); err != nil {
			return named, err
		}
		if candidate.proven || candidate.own() != nil && hasAddress(in.addresses(), candidate.own().Address) {
			return candidate, nil
		}
		if first.id == "" {
			first = candidate
		}
	}
	return first, nil
}

func (in ingress) ensureMembers(ctx context.Context) *cause.Cause {
	network := in.openStackCluster.Status.Network
	if network == nil || network.ID == "" {
		return cause.New(api.LoadBalancerMemberErrorReason, "OpenStackCluster %q has no status.network, so the control plane's address for the API endpoint is unknown", in.openStackCluster.Name)
	}
	ports, err := in.cloud.PortsOf(ctx, *in.server.Status.InstanceID)
	if err != nil {
		return cause.Of(err)
	}
	f := memberFacts{timers: in.Timers, served: hasServed(in.machine), memberIsNew: in.record.ingress.NewMember, knownAddresses: in.addresses()}
	_, f.address = in.clusterPort(ports)
	if f.address == "" {
		return verdict.OffNetwork(network.Name)
	}
	for name, troubled := range peers(ctx, in.Client, in.machine) {
		if !troubled {
			f.soundPeers = append(f.soundPeers, name)
		}
	}
	why := in.eachPool(ctx, func(p balancerPool) *cause.Cause {
		in.noteMember(p)
		f.pool, f.octaviaNow = p, in.cloud.Now(cause.Octavia)
		return in.applyMemberPlan(ctx, p, f.address, planMember(f))
	})
	if why != nil {
		return why
	}
	in.noteMembersWhole()
	in.record.ingress.NewMember = false
	return in.storeRecord(ctx)
}

func (in ingress) applyMemberPlan(ctx context.Context, p balancerPool, address string, plan memberPlan) (why *cause.Cause) {
	switch {
	case plan.pending != "":
		why = in.waitForOctavia("its member is in state " + plan.pending)
	case plan.replace != nil && in.mayReplace(*plan.replace):
		why = in.deleteMember(ctx, p, *plan.replace)
	case plan.remove != nil:
		why = in.deleteMember(ctx, p, *plan.remove)
	case plan.create:
		why = in.createMember(ctx, p, address)
	case plan.warnOf != "" && !slices.Contains(in.memory.warnedOf, plan.warnOf):
		in.memory.warnedOf = append(in.memory.warnedOf, plan.warnOf)
		in.Events.Warn(ctx, in.machine, api.LoadBalancerMemberErrorReason,
			"Load balancer member %s for port %d is in state ERROR. It is left alone, since it may still carry traffic.", plan.warnOf, p.port)
	}
	return cmp.Or(plan.cause, why)
}

func (in ingress) createMember(ctx context.Context, p balancerPool, address string) *cause.Cause {
	in.record.creates = in.record.creates.Open(in.Clock.Now(), p.target())
	in.record.ingress.NewMember = hasServed(in.machine)
	if err := in.Patch(ctx, func() { kube.Annotate(in.machine, in.record.annotations()) }); err != nil {
		return in.explainUpdate(err)
	}
	err := in.cloud.CreateMember(ctx, p.id, in.newMember(p, address))
	in.record.creates = in.record.creates.Answered(p.target(), in.Clock.Now(), err)
	return cause.FirstProblem(in.storeRecord(ctx), in.changed(ctx, p, err, octaviaCreating))
}

func (in ingress) newMember(p balancerPool, address string) pools.CreateMemberOpts {
	cluster := in.openStackCluster
	member := pools.CreateMemberOpts{Address: address, ProtocolPort: p.port, Name: p.memberName, Tags: cluster.Spec.Tags}
	// Octavia must be told the subnet only if its own address is on another network.
	balancer, network := cluster.Status.APIServerLoadBalancer, cluster.Status.Network
	if balancer != nil && balancer.LoadBalancerNetwork != nil && balancer.LoadBalancerNetwork.ID != network.ID && len(network.Subnets) > 0 {
		member.SubnetID = network.Subnets[0].ID
	}
	return member
}

func (in ingress) deleteMember(ctx context.Context, p balancerPool, member cloud.Member) *cause.Cause {
	if member.Status == octaviaDeleting {
		return in.waitForOctavia("its member is in state " + octaviaDeleting)
	}
	return in.changed(ctx, p, in.cloud.DeleteMember(ctx, p.id, member.ID), octaviaDeleting)
}

// changed judges the answer to a change of members. "Immutable" means that the load balancer or the pool is either busy or broken.
func (in ingress) changed(ctx context.Context, p balancerPool, err error, pending string) *cause.Cause {
	if err == nil {
		return in.waitForOctavia("its member is in state " + pending)
	}
	if !cause.IsImmutable(err) {
		return in.noteRefusal(cause.Of(err))
	}
	if id := balancerID(in.openStackCluster); id != "" {
		if balancer, _ := in.cloud.LoadBalancer(ctx, id); balancer != nil && balancer.Status == octaviaError {
			return verdict.MemberRefused(cause.Words(err)).
				WithDetail("load balancer %s", balancer.ID)
		}
	}
	if found, _ := in.cloud.Resource(ctx, cloud.PoolKind, p.id); found != nil && found.Status == octaviaError {
		return cause.New(api.LoadBalancerMemberErrorReason, "The load balancer's pool for port %d is in state ERROR, and Octavia refuses changes to it", p.port).
			WithDetail("pool %s", p.id)
	}
	return in.waitForOctavia("the load balancer is busy with another change")
}

// removeMembers returns nil once they are gone.
func (in ingress) removeMembers(ctx context.Context) *cause.Cause {
	return in.eachPool(ctx, func(p balancerPool) *cause.Cause {
		member := p.own()
		if member == nil {
			return nil
		}
		objection := memberFacts{knownAddresses: in.addresses(), pool: p}.memberEvidence(*member).Objection(ownership.Delete)
		if objection == "" {
			return in.deleteMember(ctx, p, *member)
		}
		in.Events.Warn(ctx, in.machine, api.LeftBehindEvent, "Left in OpenStack: load balancer member %s (%s). %s.", member.Name, member.ID, objection)
		return nil
	})
}
