package machine

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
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
	return !usesLoadBalancer(cluster) && !ptr.Deref(cluster.Spec.DisableAPIServerFloatingIP, false) && !ptr.Deref(cluster.Spec.DisableExternalNetwork, false)
}

func (p *pass) ensureIngress(ctx context.Context) *cause.Cause {
	if !p.controlPlane() {
		return nil
	}
	why := p.checkIngress(ctx)
	stored := report.CauseIn(p.machine, api.APIServerIngressReadyCondition)
	switch {
	case why == nil:
	case why.Reason == api.WaitingForLoadBalancerReason:
		why = p.judgeMemberWait(why, stored)
	case report.IsTrue(p.machine, api.APIServerIngressReadyCondition) && (report.Blind(why) || why.Reason == api.WaitingForClusterInfrastructureReason):
		return why
	}
	report.Set(p.machine, api.APIServerIngressReadyCondition, why)
	return why
}

// checkIngress asks the cloud when a fact has changed, and otherwise about once per resync.
func (p *pass) checkIngress(ctx context.Context) *cause.Cause {
	if why := p.awaitInfrastructure(); why != nil {
		return why
	}
	cluster := p.openStackCluster
	if !usesLoadBalancer(cluster) && !usesFloatingIP(cluster) {
		return nil
	}
	facts := fmt.Sprint(p.server.Status.Addresses, cluster.Generation, p.peerAddresses(ctx, p.machine))
	if facts == p.memory.ingressFor && time.Since(p.memory.ingressAt) < 10*p.options.RetryMaxDelay && report.IsTrue(p.machine, api.APIServerIngressReadyCondition) {
		return nil
	}
	p.memory.ingressFor = ""
	return p.withCloud(ctx, func(in ingress) *cause.Cause {
		ensure := in.ensureFloatingIP
		if usesLoadBalancer(cluster) {
			ensure = in.ensureMembers
		}
		why := ensure(ctx)
		if why == nil {
			p.memory.ingressFor, p.memory.ingressAt = facts, time.Now()
		}
		return why
	})
}

// peerAddresses holds the cluster's other control planes by name. It changes when one comes, goes or loses a port.
func (r *Reconciler) peerAddresses(ctx context.Context, member client.Object) map[string][]corev1.NodeAddress {
	machines := &infrav1.OpenStackMachineList{}
	kube.InCluster(ctx, r.client, machines, member)
	addresses := map[string][]corev1.NodeAddress{}
	for i := range machines.Items {
		if peer := &machines.Items[i]; hasIngress(peer) && peer.Name != member.GetName() {
			addresses[peer.Name] = heldAddresses(peer)
		}
	}
	return addresses
}

// heldAddresses is empty for a machine whose server is gone, though its status keeps them.
func heldAddresses(machine *infrav1.OpenStackMachine) []corev1.NodeAddress {
	if machine.Status.FailureReason != nil {
		return nil
	}
	return machine.Status.Addresses
}

func (p *pass) withCloud(ctx context.Context, use func(ingress) *cause.Cause) *cause.Cause {
	request := access.Request{
		Key: p.key, Urgent: !p.machine.Status.Ready,
		Identities: []infrav1.OpenStackIdentityReference{ptr.Deref(p.machine.Spec.IdentityRef, p.openStackCluster.Spec.IdentityRef)},
	}
	if p.server != nil {
		request.Home, request.Identities = access.HomeOf(p.server), append(request.Identities, p.server.Spec.IdentityRef)
	}
	grant := p.connector.Connect(ctx, request)
	defer grant.Release()
	switch {
	case grant.Parked:
		p.interrupted = &ctrl.Result{RequeueAfter: p.options.RetryMaxDelay}
		return report.Provisioning()
	case grant.Cause != nil:
		return grant.Cause
	default:
		return use(ingress{p, grant.Connection})
	}
}

// clusterPort returns the server's port on the cluster's network and its address there, IPv4 first.
func (in ingress) clusterPort(ctx context.Context, reason string) (portID, address string, why *cause.Cause) {
	network := in.openStackCluster.Status.Network
	if network == nil || network.ID == "" {
		return "", "", cause.New(reason, "OpenStackCluster %q has no status.network, so the control plane's address for the API endpoint is unknown", in.openStackCluster.Name)
	}
	ports, err := in.cloud.PortsOf(ctx, *in.server.Status.InstanceID)
	if err != nil {
		return "", "", cause.Of(err)
	}
	// Where two ports qualify, the order of the machine's addresses decides, as in stock.
	for _, wantIPv4 := range []bool{true, false} {
		for _, known := range in.server.Status.Addresses {
			for _, port := range ports {
				for _, ip := range port.FixedIPs {
					parsed, err := netip.ParseAddr(ip.IPAddress)
					if err == nil && port.NetworkID == network.ID && ip.IPAddress == known.Address && parsed.Is4() == wantIPv4 {
						return port.ID, ip.IPAddress, nil
					}
				}
			}
		}
	}
	return "", "", cause.New(reason, "The control plane has no address on the cluster's network %q; it needs a port there", network.Name)
}

// resourceName is how upstream names a cluster in the cloud.
func (p *pass) resourceName() string { return p.key.Namespace + "-" + p.clusterName() }
