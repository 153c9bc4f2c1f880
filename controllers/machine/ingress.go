package machine

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// ingress is a control plane's way in: a load balancer member or the API floating IP.
type ingress struct {
	*pass
	cloud *cloud.Connection
}

func hasIngress(machine *infrav1.OpenStackMachine) bool {
	return isControlPlane(machine) || report.Get(machine, api.APIServerIngressReadyCondition) != nil
}

func usesLoadBalancer(cluster *infrav1.OpenStackCluster) bool {
	return cluster.Spec.APIServerLoadBalancer.IsEnabled()
}

func usesFloatingIP(cluster *infrav1.OpenStackCluster) bool {
	return !usesLoadBalancer(cluster) && stock.FloatingAPI(&cluster.Spec)
}

func (p *pass) ensureIngress(ctx context.Context) *cause.Cause {
	if !p.controlPlane() {
		return nil
	}
	why := p.checkIngress(ctx)
	noNews := why.Inconclusive() || why != nil && why.Reason == api.WaitingForClusterInfrastructureReason
	if noNews && report.IsTrue(p.machine, api.APIServerIngressReadyCondition) {
		return why
	}
	report.Set(p.machine, api.APIServerIngressReadyCondition, why)
	return why
}

// checkIngress asks the cloud at every reconcile, as stock does.
func (p *pass) checkIngress(ctx context.Context) *cause.Cause {
	if why := p.awaitInfrastructure(); why != nil {
		return why
	}
	cluster := p.openStackCluster
	if !usesLoadBalancer(cluster) && !usesFloatingIP(cluster) {
		return nil
	}
	p.Recheck(p.options.IngressCheckInterval)
	if usesLoadBalancer(cluster) {
		return p.withCloud(ctx, func(in ingress) *cause.Cause { return in.ensureMembers(ctx) })
	}
	if slices.Contains(slices.Collect(maps.Values(p.peers(ctx, p.machine))), true) {
		p.Recheck(p.options.FloatingIPCheckInterval)
	}
	return p.withCloud(ctx, func(in ingress) *cause.Cause { return in.ensureFloatingIP(ctx) })
}

// peers tells of each other control plane in the cluster whether it is troubled.
func (r *reconciler) peers(ctx context.Context, member client.Object) map[string]bool {
	machines := &infrav1.OpenStackMachineList{}
	kube.ListInCluster(ctx, r.Client, machines, member)
	peers := map[string]bool{}
	for i := range machines.Items {
		if peer := &machines.Items[i]; hasIngress(peer) && peer.Name != member.GetName() {
			peers[peer.Name] = troubled(peer)
		}
	}
	return peers
}

// troubled is true of a machine that has served and does not now. It may let go of the API floating IP without further sign.
func troubled(machine *infrav1.OpenStackMachine) bool {
	served := report.Get(machine, api.APIServerIngressReadyCondition) != nil || isControlPlane(machine) && kube.ProvidedID(machine) != ""
	return served && !report.IsTrue(machine, api.ReadyCondition)
}

func (p *pass) withCloud(ctx context.Context, use func(ingress) *cause.Cause) *cause.Cause {
	request := access.ForMachine(p.machine, p.openStackCluster, p.server)
	request.Urgent = !p.machine.Status.Ready
	grant := p.Connector.Connect(ctx, request)
	defer grant.Release()
	switch {
	case grant.Parked:
		p.reportSlow(ctx, grant.Cause)
		p.Interrupt(p.options.RetryMaxDelay)
		return report.Provisioning()
	case grant.Cause != nil:
		return grant.Cause
	default:
		return use(ingress{p, grant.Connection})
	}
}

// clusterPort returns which of the server's ports is on the cluster's network, and its address there, IPv4 first.
func (in ingress) clusterPort(ports []cloud.Port) (portID, address string) {
	network := ptr.Deref(in.openStackCluster.Status.Network, infrav1.NetworkStatusWithSubnets{})
	// Where two ports qualify, the order of the machine's addresses decides, as in stock.
	for _, wantIPv4 := range []bool{true, false} {
		for _, known := range in.server.Status.Addresses {
			for _, port := range ports {
				for _, ip := range port.FixedIPs {
					parsed, err := netip.ParseAddr(ip.IPAddress)
					if err == nil && port.NetworkID == network.ID && ip.IPAddress == known.Address && parsed.Is4() == wantIPv4 {
						return port.ID, ip.IPAddress
					}
				}
			}
		}
	}
	return "", ""
}

func (p *pass) resourceName() string { return stock.ResourceName(p.key.Namespace, p.clusterName()) }
