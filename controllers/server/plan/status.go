package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Status is the OpenStackServer's status, less its conditions.
type Status struct {
	InstanceID    string
	InstanceState string
	Addresses     []corev1.NodeAddress
	Resolved      *infrav1alpha1.ResolvedServerSpec
	PortIDs       []string

	// The rest is news for the conditions, and is never read back.

	// InstanceIsReady is set if the server itself is in order, whatever else holds the object up.
	InstanceIsReady bool
	// PoolAddress is nil if there is no news of the floating IP from the pool.
	PoolAddress *Verdict
}

// Verdict has no cause if all is well.
type Verdict struct{ Cause *cause.Cause }

// nextStatus keeps each field until this reconcile has found something newer.
func (f Facts) nextStatus() Status {
	s := f.Status
	s.Resolved, s.PortIDs = f.Resolved, f.Record.PortIDs
	s.InstanceID, s.InstanceState = f.instance()
	switch {
	case f.Object.Deleting:
	case f.serverIsConfirmed() && f.verdictOnServer() == nil:
		return f.withRunningServer(s)
	case f.done(ReadAddressClaim{}):
		if wait := awaitAddress(f); len(wait.actions) == 0 {
			later := cause.New(api.ProvisioningReason, "The floating IP is attached once the server is ACTIVE")
			s.PoolAddress = &Verdict{cmp.Or(wait.cause, later)}
		}
	}
	return s
}

// instance names only a server that is ours, or is provably gone.
func (f Facts) instance() (id, state string) {
	id, state = f.Status.InstanceID, f.Status.InstanceState
	switch {
	case f.Record.ServerID == "":
		id = ""
	case f.Record.ServerID == f.NewServerID, f.serverIsConfirmed():
		id = f.Record.ServerID
	}
	switch {
	case id == "":
		// Stock writes ERROR for any refused create, and then never tries again.
		return "", ""
	case f.Object.Deleting, !f.serverIsConfirmed():
		return id, state
	case f.markedForRebuild():
		return id, cloud.StateError
	case f.verdictOnServer().Inconclusive():
		return id, state
	default:
		return id, f.serverState()
	}
}

func (f Facts) withRunningServer(s Status) Status {
	ports := checkAttachedPorts(f)
	if !isConclusive(ports) {
		return s
	}
	s.Resolved = f.resolvedWithAttachedPorts()
	if ports.cause != nil {
		s.Addresses = f.Server.Addresses()
		return s
	}
	s.InstanceIsReady = true
	address := attachAddress(f)
	if !isConclusive(address) {
		return s
	}
	s.Addresses = f.Server.Addresses()
	if f.Object.Spec.FloatingIPPoolRef == nil {
		return s
	}
	s.PoolAddress = &Verdict{address.cause}
	if address.cause == nil {
		s.Addresses = f.addressesWithPools()
	}
	return s
}

// isConclusive reports whether a step got as far as a verdict.
func isConclusive(d decision) bool {
	return len(d.actions) == 0 && !d.requeueNow && !d.cause.Inconclusive()
}
