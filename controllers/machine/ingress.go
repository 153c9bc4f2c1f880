package machine

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// ingress is a control plane's way in: a load balancer member or the API floating IP.
type ingress struct {
	*subject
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

func (s *subject) ensureIngress(ctx context.Context) *cause.Cause {
	if !s.controlPlane() {
		return nil
	}
	s.found.ingressChecked = true
	s.found.ingress = s.checkIngress(ctx)
	return s.found.ingress
}

// checkIngress asks the cloud at every reconcile, as stock does.
func (s *subject) checkIngress(ctx context.Context) *cause.Cause {
	if why := s.awaitInfrastructure(); why != nil {
		return why
	}
	cluster := s.openStackCluster
	if !usesLoadBalancer(cluster) && !usesFloatingIP(cluster) {
		return nil
	}
	s.Recheck(s.Timers.IngressCheckInterval)
	if usesLoadBalancer(cluster) {
		return s.withCloud(ctx, ingress.ensureMembers)
	}
	if slices.Contains(slices.Collect(maps.Values(peers(ctx, s.Client, s.machine))), true) {
		s.Recheck(s.Timers.FloatingIPCheckInterval)
	}
	return s.withCloud(ctx, ingress.ensureFloatingIP)
}

// peers tells of each other control plane in the cluster whether it is troubled.
func peers(ctx context.Context, cache client.Reader, member client.Object) map[string]bool {
	machines := &infrav1.OpenStackMachineList{}
	kube.ListInCluster(ctx, cache, machines, member)
	found := map[string]bool{}
	for i := range machines.Items {
		if peer := &machines.Items[i]; hasIngress(peer) && peer.Name != member.GetName() {
			found[peer.Name] = troubled(peer)
		}
	}
	return found
}

// troubled is true of a machine that has served and does not now. It may let go of the API floating IP without further sign.
func troubled(machine *infrav1.OpenStackMachine) bool {
	served := report.Get(machine, api.APIServerIngressReadyCondition) != nil || isControlPlane(machine) && hasServed(machine)
	return served && !report.IsTrue(machine, api.ReadyCondition)
}

func (s *subject) withCloud(ctx context.Context, use func(ingress, context.Context) *cause.Cause) *cause.Cause {
	request := reconcile.ForMachine(s.machine, s.openStackCluster, s.server)
	request.Urgent = !s.machine.Status.Ready
	connection, release, why := s.Connect(ctx, request)
	defer release()
	if why != nil {
		return why
	}
	in := ingress{s, connection}
	if why = use(in, ctx); why.Inconclusive() && why.Entry().Shared {
		return in.noteRefusal(why)
	}
	return why
}

// addresses are the server's latest, or those that the machine last showed.
func (s *subject) addresses() []corev1.NodeAddress {
	if !s.Deleting() && len(s.server.Status.Addresses) > 0 {
		return s.server.Status.Addresses
	}
	return s.machine.Status.Addresses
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

func (s *subject) resourceName() string { return stock.ResourceName(s.Key.Namespace, s.clusterName()) }
