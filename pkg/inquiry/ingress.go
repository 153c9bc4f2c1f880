package inquiry

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file judges the way to a running server: its floating IP, or its place in the API load balancer.

// examineIngress looks at the load balancer only for a control plane without a Node. One that has a Node is left to drift.
func (p *project) examineIngress(ctx context.Context, m *machine) (*cause.Cause, time.Time) {
	if why, since := ingressRefusal(m); why != nil {
		return why, since
	}
	if c := conditions.Get(m.server, api.FloatingAddressFromPoolReadyCondition); c != nil && c.Status == corev1.ConditionFalse && c.Message != "" {
		// Stock has found no way to the address, and asked the cloud for nothing that it could refuse.
		why := cause.New(api.FloatingIPErrorReason, "The floating IP from the pool is not attached. It must exist, and a router must join "+
			"the machine's subnet to its network. Stock CAPO says: %s", cause.Clean(c.Message))
		return why, c.LastTransitionTime.Time
	}
	if m.Group != diagnosis.ControlPlaneGroup || m.Joined || m.cluster == nil || !m.cluster.Spec.APIServerLoadBalancer.IsEnabled() {
		return nil, time.Time{}
	}
	if network, resolved := m.cluster.Status.Network, m.server.Status.Resolved; network != nil && resolved != nil {
		if !slices.ContainsFunc(resolved.Ports, func(port infrav1.ResolvedPortSpec) bool { return port.NetworkID == network.ID }) {
			return verdict.OffNetwork(network.Name), m.Created
		}
	}
	balancer, _ := p.balancerOf(ctx, m.cluster)
	switch why := p.failures[drift.LoadBalancers]; {
	case why != nil && why.Entry().Kind == cause.Outage && p.troublesProvider(why) && !m.hasServed():
		return why, time.Time{}
	case balancer == nil:
	case balancer.Status == "ERROR" && !m.hasServed():
		return verdict.MemberRefused(""), cloud.ParseTime(balancer.Updated)
	default:
		m.lookCloser(func(ctx context.Context) { p.askAboutMember(ctx, m, balancer) })
	}
	return nil, time.Time{}
}

// askAboutMember looks in the pool for the API server's own port.
func (p *project) askAboutMember(ctx context.Context, m *machine, balancer *cloud.Resource) {
	if m.cluster.Spec.ControlPlaneEndpoint == nil {
		return
	}
	port := int(m.cluster.Spec.ControlPlaneEndpoint.Port)
	poolName := stock.BalancerPartName(stock.ResourceName(m.Namespace, stock.ClusterName(m.cluster)), port)
	pools, err := p.connection.PoolsNamed(ctx, poolName)
	at := slices.IndexFunc(pools, func(pool cloud.BalancerPool) bool { return pool.Balancers[0].ID == balancer.ID })
	var members []cloud.Member
	if at >= 0 {
		members, err = p.connection.Members(ctx, pools[at].ID)
	}
	if err != nil {
		p.noteGap("a load balancer's members", cause.Of(err).Text())
	}
	for _, member := range members {
		switch made := cloud.ParseTime(member.Created); {
		case member.Name != poolName+"-"+m.InfraName:
		case member.Status == "ERROR" && member.OperatingStatus != "ONLINE":
			m.report(verdict.MemberFailed(member, port), made)
		case member.Status == "PENDING_CREATE" && p.connection.Now(cause.Octavia).Sub(made) >= p.Timers.MemberOverdueAfter:
			m.report(verdict.MemberOverdue(p.Timers.MemberOverdueAfter, "its member is in state PENDING_CREATE"), made)
		}
	}
}
