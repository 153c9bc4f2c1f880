package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

const (
	octaviaError    = "ERROR"
	octaviaCreating = "PENDING_CREATE"
	octaviaDeleting = "PENDING_DELETE"
)

// pool is one port of the API load balancer, under upstream's names.
type pool struct {
	id, name, memberName string
	port                 int
	members              []cloud.Member
	// proven is set if more than its name shows that it is the cluster's.
	proven bool
}

func (p *pass) pools() []pool {
	spec := p.openStackCluster.Spec
	ports := spec.APIServerLoadBalancer.AdditionalPorts
	if spec.ControlPlaneEndpoint != nil {
		ports = append([]int{int(spec.ControlPlaneEndpoint.Port)}, ports...)
	}
	var named []pool
	for _, port := range ports {
		name := fmt.Sprintf("%s-%d", stock.BalancerName(p.resourceName()), port)
		named = append(named, pool{name: name, memberName: name + "-" + p.key.Name, port: port})
	}
	return named
}

// eachPool visits the pools in turn until one has a cause. A pool that does not exist has no ID.
func (in ingress) eachPool(ctx context.Context, visit func(pool) *cause.Cause) *cause.Cause {
	asked := in.Clock.Now()
	timeIsUp := func(c attempt.Create) bool { return asked.Sub(c.At) >= in.options.LateCreateWindow }
	for _, found := range in.pools() {
		if err := in.findPool(ctx, &found); err != nil {
			return cause.Of(err)
		}
		// A member bears no stamp, so it accounts for a create only if no other can have made it.
		if len(in.creates.Unconfirmed) == 1 && found.own() != nil {
			in.creates.Settle(in.creates.Latest, found.target())
		}
		if found.own() == nil {
			in.creates.Drop(func(c attempt.Create) bool { return c.Target == found.target() && timeIsUp(c) })
		}
		if why := in.storeCreates(ctx); why != nil {
			return why
		}
		if why := visit(found); why != nil {
			return why
		}
	}
	in.creates.Drop(timeIsUp)
	return in.storeCreates(ctx)
}

// findPool fills in the pool of the cluster's load balancer, if there is one. Among
// namesakes that nothing else tells apart, it is that with a member at the machine's address.
func (in ingress) findPool(ctx context.Context, p *pool) error {
	named, err := in.cloud.PoolsNamed(ctx, p.name)
	if err != nil {
		return err
	}
	for _, other := range named {
		evidence, err := in.balancerEvidence(ctx, other.Balancers[0].ID)
		if err != nil {
			return err
		}
		if !evidence.Allows(owner.Adopt) {
			continue
		}
		candidate := *p
		candidate.id, candidate.proven = other.ID, evidence.Maker == owner.Ours
		if candidate.members, err = in.cloud.Members(ctx, other.ID); err != nil {
			return err
		}
		certain := candidate.proven || candidate.own() != nil && hasAddress(in.machine, candidate.own().Address)
		if certain || p.id == "" {
			*p = candidate
		}
		if certain {
			break
		}
	}
	return nil
}

func (p pool) target() string { return fmt.Sprint("member/", p.port) }

// own returns the machine's member, or nil.
func (p pool) own() *cloud.Member {
	if i := slices.IndexFunc(p.members, func(m cloud.Member) bool { return m.Name == p.memberName }); i >= 0 {
		return &p.members[i]
	}
	return nil
}

func (in ingress) storeCreates(ctx context.Context) *cause.Cause {
	if in.creates.Empty() {
		return nil
	}
	return in.ExplainWrite("update the OpenStackMachine", in.Store.PatchWithRetry(ctx, in.machine, map[string]string{api.CreatesAnnotation: in.creates.String()}))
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
	f := memberFacts{machine: in.machine, options: in.options}
	if _, f.address = in.clusterPort(ports); f.address == "" {
		return cause.New(api.LoadBalancerMemberErrorReason, "The control plane has no address on the cluster's network %q; it needs a port there", network.Name)
	}
	for name, troubled := range in.peers(ctx, in.machine) {
		if !troubled {
			f.soundPeers = append(f.soundPeers, name)
		}
	}
	return in.eachPool(ctx, func(p pool) *cause.Cause {
		f.pool, f.octaviaNow = p, in.cloud.Now(cause.Octavia)
		return in.applyMemberPlan(ctx, p, f.address, planMember(f))
	})
}

func (in ingress) applyMemberPlan(ctx context.Context, p pool, address string, plan memberPlan) (why *cause.Cause) {
	switch {
	case plan.pending != "":
		why = in.waitForOctavia("its member is in state " + plan.pending)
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

func (in ingress) createMember(ctx context.Context, p pool, address string) *cause.Cause {
	in.creates.Open(in.Clock.Now(), p.target())
	err := in.Store.Patch(ctx, in.machine, func() { kube.Annotate(in.machine, map[string]string{api.CreatesAnnotation: in.creates.String()}) })
	if err != nil {
		return in.ExplainWrite("update the OpenStackMachine", err)
	}
	err = in.cloud.CreateMember(ctx, p.id, in.newMember(p, address))
	in.creates.Answered(p.target(), in.Clock.Now(), err)
	return cause.FirstProblem(in.storeCreates(ctx), in.changed(ctx, p, err, octaviaCreating))
}

func (in ingress) newMember(p pool, address string) pools.CreateMemberOpts {
	cluster := in.openStackCluster
	member := pools.CreateMemberOpts{Address: address, ProtocolPort: p.port, Name: p.memberName, Tags: cluster.Spec.Tags}
	// Octavia must be told the subnet only if its own address is on another network.
	balancer, network := cluster.Status.APIServerLoadBalancer, cluster.Status.Network
	if balancer != nil && balancer.LoadBalancerNetwork != nil && balancer.LoadBalancerNetwork.ID != network.ID && len(network.Subnets) > 0 {
		member.SubnetID = network.Subnets[0].ID
	}
	return member
}

func (in ingress) deleteMember(ctx context.Context, p pool, member cloud.Member) *cause.Cause {
	if member.Status == octaviaDeleting {
		return in.waitForOctavia("its member is in state " + octaviaDeleting)
	}
	return in.changed(ctx, p, in.cloud.DeleteMember(ctx, p.id, member.ID), octaviaDeleting)
}

// changed judges the answer to a change of members. "Immutable" means that the load balancer or the pool is either busy or broken.
func (in ingress) changed(ctx context.Context, p pool, err error, pending string) *cause.Cause {
	if err == nil {
		return in.waitForOctavia("its member is in state " + pending)
	}
	if !cause.IsImmutable(err) {
		return cause.Of(err)
	}
	if id := balancerID(in.openStackCluster); id != "" {
		if balancer, _ := in.cloud.LoadBalancer(ctx, id); balancer != nil && balancer.Status == octaviaError {
			return cause.New(api.LoadBalancerMemberErrorReason, "The load balancer is in state ERROR, and Octavia refuses changes to it: %s", cause.Words(err)).
				WithDetail("load balancer %s", balancer.ID)
		}
	}
	if found, _ := in.cloud.Resource(ctx, cloud.PoolKind, p.id); found != nil && found.Status == octaviaError {
		return cause.New(api.LoadBalancerMemberErrorReason, "The load balancer's pool for port %d is in state ERROR, and Octavia refuses changes to it", p.port).WithDetail("pool %s", p.id)
	}
	return in.waitForOctavia("the load balancer is busy with another change")
}

// waitForOctavia is a problem when the wait is overdue, or is one more try at a member that failed.
func (in ingress) waitForOctavia(state string) *cause.Cause {
	switch stored := report.CauseIn(in.machine, api.APIServerIngressReadyCondition); {
	case stored == nil || !in.machine.DeletionTimestamp.IsZero():
	case stored.Reason == api.LoadBalancerMemberErrorReason:
		return stored
	case stored.Reason == api.WaitingForLoadBalancerReason &&
		in.Clock.Since(report.Get(in.machine, api.APIServerIngressReadyCondition).LastTransitionTime.Time) >= in.options.MemberOverdueAfter:
		return cause.New(api.LoadBalancerMemberErrorReason, "Octavia has not added the control plane to the API load balancer after %s: %s", in.options.MemberOverdueAfter, state)
	}
	return cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia to update the API load balancer: %s", state).RetryIn(in.options.PollInterval)
}

// removeMembers returns nil once they are gone.
func (in ingress) removeMembers(ctx context.Context) *cause.Cause {
	return in.eachPool(ctx, func(p pool) *cause.Cause {
		member := p.own()
		if member == nil {
			return nil
		}
		objection := memberFacts{machine: in.machine, pool: p}.memberEvidence(*member).Objection(owner.Delete)
		if objection == "" {
			return in.deleteMember(ctx, p, *member)
		}
		in.Events.Warn(ctx, in.machine, api.LeftBehindEvent, "Left in OpenStack: load balancer member %s (%s). %s.", member.Name, member.ID, objection)
		return nil
	})
}
