package server

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// checkPorts compares a running server's ports with the spec. It asks Neutron only when something hints at a loss.
func (p *pass) checkPorts(ctx context.Context, addresses []corev1.NodeAddress) *cause.Cause {
	status, wanted := &p.server.Status, len(p.server.Spec.Ports)
	before, now := internalIPs(status.Addresses), internalIPs(addresses)
	lost := slices.ContainsFunc(before, func(address string) bool { return !slices.Contains(now, address) })
	tooFew := len(now) < wanted && !slices.Equal(status.Addresses, addresses)
	// An outage may have taken the place of a loss.
	stored := report.CauseIn(p.server, api.ReadyCondition)
	lost = lost || stored != nil && stored.Reason == api.PortDeletedReason || stored.Inconclusive() && p.served()
	// A duplicate may have unbound a port that Nova still shows on our server.
	if !lost && !tooFew && len(p.creates.Unconfirmed) == 0 && len(status.Resources.Ports) == wanted {
		return nil
	}
	attached, err := p.cloud.PortsOf(ctx, p.id)
	if err != nil {
		return cause.Of(err)
	}

	matched := p.matchPorts(attached)
	missing := slices.Index(matched, nil)
	if len(status.Resolved.Ports) != wanted && missing < 0 {
		// Status was lost. The ports themselves tell what a look-up might no longer find.
		status.Resolved.Ports = resolve.PortOutlines(p.key.Name, p.clusterName(), &p.server.Spec)
		for i, port := range matched {
			status.Resolved.Ports[i].NetworkID = port.NetworkID
		}
	}
	// Stock needs the two lists aligned, and leaks a port at every reconcile for an ID that is dead.
	status.Resources.Ports = nil
	for i := 0; i < len(status.Resolved.Ports) && i < wanted && matched[i] != nil; i++ {
		status.Resources.Ports = append(status.Resources.Ports, infrav1.PortStatus{ID: matched[i].ID})
	}
	if missing < 0 {
		return nil
	}
	return cause.New(api.PortDeletedReason, "The server has lost its port ports[%d]: it was deleted or detached", missing).
		WithDetail("port %s", resolve.PortNames(p.key.Name, &p.server.Spec)[missing])
}

// matchPorts finds for each port in the spec an attached one: the one recorded, else of its name, else on its network.
func (p *pass) matchPorts(attached []cloud.Port) []*cloud.Port {
	recorded, portNames := recordedPorts(p.server), resolve.PortNames(p.key.Name, &p.server.Spec)
	matched := make([]*cloud.Port, len(portNames))
	for _, fits := range []func(int, cloud.Port) bool{
		func(i int, port cloud.Port) bool { return i < len(recorded) && port.ID == recorded[i] },
		func(i int, port cloud.Port) bool { return port.Name == portNames[i] && onNetworkOf(p.server, i, port) },
		func(i int, port cloud.Port) bool { return onNetworkOf(p.server, i, port) },
	} {
		for i := range matched {
			for j, port := range attached {
				if matched[i] == nil && fits(i, port) && !slices.Contains(matched, &attached[j]) {
					matched[i] = &attached[j]
				}
			}
		}
	}
	return matched
}

func internalIPs(addresses []corev1.NodeAddress) []string {
	var ips []string
	for _, address := range addresses {
		if address.Type == corev1.NodeInternalIP {
			ips = append(ips, address.Address)
		}
	}
	return ips
}
