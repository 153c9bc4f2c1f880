package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file notices that a running server has lost a port.

// ReadAttachedPorts fills in AttachedPorts.
type ReadAttachedPorts struct{ ServerID string }

func (a ReadAttachedPorts) String() string { return "read the ports of server " + a.ServerID }

// checkAttachedPorts compares the server's ports with the spec. It asks Neutron only when something hints at a loss.
func checkAttachedPorts(f Facts) decision {
	read := ReadAttachedPorts{ServerID: f.Record.ServerID}
	if !f.done(read) && !f.mayHaveLostPort() {
		return proceed
	}
	if d := f.run(read); d.stops() {
		return d
	}
	matched := f.matchAttachedPorts()
	// Stock needs this list aligned with the resolved ports, and leaks a port at every reconcile for an ID that is dead.
	aligned := min(len(matched), len(f.resolvedWithAttachedPorts().Ports))
	f.Record.PortIDs = idsUpToGap(matched[:aligned])

	d := update(f.Record)
	if missing := slices.Index(matched, nil); missing >= 0 {
		d.cause = verdict.PortLost(missing).WithDetail("port %s", f.portNames()[missing])
	}
	return d
}

func (f Facts) mayHaveLostPort() bool {
	wanted, addresses := len(f.Object.Spec.Ports), f.Server.Addresses()
	before, now := internalIPs(f.Status.Addresses), internalIPs(addresses)
	switch {
	case len(f.Record.PortIDs) != wanted:
		// An earlier reconcile has found one missing, or the status was lost.
		return true
	case len(f.Record.Creates.Unconfirmed) > 0:
		// A duplicate may have unbound a port that Nova still shows on our server.
		return true
	case len(now) < wanted && !slices.Equal(f.Status.Addresses, addresses):
		return true
	default:
		return slices.ContainsFunc(before, func(address string) bool { return !slices.Contains(now, address) })
	}
}

// matchAttachedPorts finds for each port in the spec an attached one, or nil.
func (f Facts) matchAttachedPorts() []*cloud.Port {
	isRecorded := func(index int, port cloud.Port) bool {
		return index < len(f.Record.PortIDs) && port.ID == f.Record.PortIDs[index]
	}
	matched := make([]*cloud.Port, len(f.Object.Spec.Ports))
	for _, fits := range []func(int, cloud.Port) bool{isRecorded, f.fitsPort, f.isOnNetwork} {
		for index := range matched {
			for i, port := range f.AttachedPorts {
				if matched[index] == nil && fits(index, port) && !slices.Contains(matched, &f.AttachedPorts[i]) {
					matched[index] = &f.AttachedPorts[i]
				}
			}
		}
	}
	return matched
}

// resolvedWithAttachedPorts makes up for a lost status. The ports themselves tell what a look-up might no longer find.
func (f Facts) resolvedWithAttachedPorts() *infrav1alpha1.ResolvedServerSpec {
	if len(f.Resolved.Ports) == len(f.Object.Spec.Ports) {
		return f.Resolved
	}
	matched := f.matchAttachedPorts()
	if slices.Contains(matched, nil) {
		return f.Resolved
	}
	resolved := f.Resolved.DeepCopy()
	resolved.Ports = f.portOutlines()
	for index, port := range matched {
		resolved.Ports[index].NetworkID = port.NetworkID
	}
	return resolved
}

func internalIPs(addresses []corev1.NodeAddress) (ips []string) {
	for _, address := range addresses {
		if address.Type == corev1.NodeInternalIP {
			ips = append(ips, address.Address)
		}
	}
	return ips
}
