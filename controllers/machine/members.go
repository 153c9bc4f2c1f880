package machine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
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
}

func (p *pass) pools() []pool {
	spec := p.openStackCluster.Spec
	ports := spec.APIServerLoadBalancer.AdditionalPorts
	if spec.ControlPlaneEndpoint != nil {
		ports = append([]int{int(spec.ControlPlaneEndpoint.Port)}, ports...)
	}
	var named []pool
	for _, port := range ports {
		name := fmt.Sprintf("k8s-clusterapi-cluster-%s-kubeapi-%d", p.resourceName(), port)
		named = append(named, pool{name: name, memberName: name + "-" + p.key.Name, port: port})
	}
	return named
}

// eachPool visits the pools in turn until one has a cause. A pool that does not exist has no ID.
func (in ingress) eachPool(ctx context.Context, visit func(pool) *cause.Cause) *cause.Cause {
	for _, found := range in.pools() {
		var err error
		if found.id, err = in.cloud.PoolID(ctx, found.name); found.id != "" {
			found.members, err = in.cloud.Members(ctx, found.id)
		}
		if err != nil {
			return cause.Of(err)
		}
		if why := visit(found); why != nil {
			return why
		}
	}
	return nil
}

func (in ingress) ensureMembers(ctx context.Context) *cause.Cause {
	_, address, why := in.clusterPort(ctx, api.LoadBalancerMemberErrorReason)
	if why != nil {
		return why
	}
	return in.eachPool(ctx, func(p pool) *cause.Cause { return in.ensureMember(ctx, p, address) })
}

func (in ingress) ensureMember(ctx context.Context, p pool, address string) *cause.Cause {
	if p.id == "" {
		return cause.New(api.LoadBalancerMemberErrorReason, "The load balancer has no pool %q", p.name)
	}
	for _, member := range p.members {
		ours, here := member.Name == p.memberName, member.Address == address && member.Port == p.port
		// One of an earlier control plane gives way, since Octavia takes an address only once.
		if ours && !here || here && !ours && strings.HasPrefix(member.Name, p.name+"-") {
			return in.deleteMember(ctx, p, member)
		}
	}
	i := slices.IndexFunc(p.members, func(m cloud.Member) bool { return m.Name == p.memberName })
	switch {
	case i < 0:
		err := in.cloud.CreateMember(ctx, p.id, in.newMember(p, address))
		if cause.MayStillLand(err) {
			in.memory.memberMayLandUntil = time.Now().Add(in.options.LateCreateWindow)
		}
		return in.changed(ctx, err, octaviaCreating)
	case p.members[i].Status == octaviaCreating || p.members[i].Status == octaviaDeleting:
		return in.waitForOctavia("its member is in state " + p.members[i].Status)
	case p.members[i].Status != octaviaError:
		return nil
	}
	// Report first and replace later, so that a broken load balancer gets one try per delay.
	if retryAt := &in.memory.memberRetryAt; retryAt.IsZero() {
		*retryAt = time.Now().Add(in.options.RetryMaxDelay)
	} else if time.Now().After(*retryAt) && in.cloud.DeleteMember(ctx, p.id, p.members[i].ID) == nil {
		*retryAt = time.Time{}
	}
	return cause.New(api.LoadBalancerMemberErrorReason, "The control plane's load balancer member for port %d is in state ERROR", p.port).WithDetail("member %s", p.members[i].ID)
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
	return in.changed(ctx, in.cloud.DeleteMember(ctx, p.id, member.ID), octaviaDeleting)
}

// changed judges the answer to a change of members. "Immutable" means that the load balancer is either busy or broken.
func (in ingress) changed(ctx context.Context, err error, pending string) *cause.Cause {
	if err == nil {
		return in.waitForOctavia("its member is in state " + pending)
	}
	if !cause.HasStatus(err, 409) || !strings.Contains(cause.Words(err), "immutable") {
		return cause.Of(err)
	}
	if known := in.openStackCluster.Status.APIServerLoadBalancer; known != nil && known.ID != "" {
		if balancer, _ := in.cloud.LoadBalancer(ctx, known.ID); balancer != nil && balancer.Status == octaviaError {
			return cause.New(api.LoadBalancerMemberErrorReason, "The load balancer is in state ERROR, and Octavia refuses changes to it: %s", cause.Words(err)).
				WithDetail("load balancer %s", balancer.ID)
		}
	}
	return in.waitForOctavia("the load balancer is busy with another change")
}

func (in ingress) waitForOctavia(state string) *cause.Cause {
	return cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia to update the API load balancer: %s", state).RetryIn(in.options.PollInterval)
}

// judgeMemberWait turns a wait into a problem when it is overdue, or is one more try at a member that failed.
func (p *pass) judgeMemberWait(wait, stored *cause.Cause) *cause.Cause {
	if stored == nil {
		return wait
	}
	if stored.Reason == api.LoadBalancerMemberErrorReason {
		return cmp.Or(p.memory.problem, stored)
	}
	since := report.Get(p.machine, api.APIServerIngressReadyCondition).LastTransitionTime.Time
	if stored.Reason != wait.Reason || time.Since(since) < p.options.MemberOverdueAfter {
		return wait
	}
	_, state, _ := strings.Cut(wait.Message, ": ")
	return cause.New(api.LoadBalancerMemberErrorReason, "Octavia has not added the control plane to the API load balancer after %s: %s", p.options.MemberOverdueAfter, state)
}

// removeMembers returns nil once they are gone.
func (in ingress) removeMembers(ctx context.Context) *cause.Cause {
	return in.eachPool(ctx, func(p pool) *cause.Cause {
		if i := slices.IndexFunc(p.members, func(m cloud.Member) bool { return m.Name == p.memberName }); i >= 0 {
			return in.deleteMember(ctx, p, p.members[i])
		}
		return nil
	})
}
