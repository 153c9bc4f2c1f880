package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file has the floating IP that a server gets from a pool, through an IPAddressClaim.

// AddressClaim is what is known of the IPAddressClaim.
type AddressClaim struct {
	Exists  bool
	Created time.Time
	// Ours is set if the OpenStackServer owns it, and BeingMoved if clusterctl is moving it or its IPAddress.
	Ours, BeingMoved bool
	// Answered is set once the claim names an IPAddress, and Address once that has been seen.
	Answered bool
	Address  string
	// Words are what the pool's controller says about the claim, and PoolTrouble what holds up a pool of CAPO's.
	Words       string
	PoolTrouble *cause.Cause
}

// Claiming the address.

// ReadAddressClaim fills in AddressClaim.
type ReadAddressClaim struct{}

func (ReadAddressClaim) String() string { return "read the address claim" }

// CreateAddressClaim asks the pool for an address.
type CreateAddressClaim struct{}

func (CreateAddressClaim) String() string { return "create the address claim" }

// awaitAddress holds the server back until its pool has given it an address.
func awaitAddress(f Facts) decision {
	if f.Object.Spec.FloatingIPPoolRef == nil {
		return proceed
	}
	if d := f.run(ReadAddressClaim{}); d.stops() {
		return d
	}
	if !f.AddressClaim.Exists {
		// Without the Cluster, the claim may be about to be restored too.
		if d := f.inOrder(awaitCluster, writing(CreateAddressClaim{})); d.stops() {
			return d
		}
	}
	return stop(f.verdictOnClaim())
}

// verdictOnClaim is nil once the address is known.
func (f Facts) verdictOnClaim() *cause.Cause {
	claim, pool := f.AddressClaim, f.Object.Spec.FloatingIPPoolRef
	if claim.Address != "" {
		return nil
	}
	overdueAfter := f.Timers.AddressOverdueAfter
	left := overdueAfter - f.Now.Sub(cmp.Or(claim.Created, f.Now))
	if claim.Answered {
		// The claim has reached the cache ahead of its address.
		left = f.Timers.BusyPollInterval
	}
	return verdict.Address{Pool: pool, Words: claim.Words, PoolTrouble: claim.PoolTrouble, Left: left, OverdueAfter: overdueAfter}.Cause()
}

// Attaching it.

// ReadFloatingIP fills in FloatingIP, which is nil if Neutron has none.
type ReadFloatingIP struct{ Address string }

func (ReadFloatingIP) String() string { return "read the floating IP" }

// ReadFloatingIPPort is answered with nil if the port is gone.
type ReadFloatingIPPort struct {
	answeredWith[*cloud.Port]
	ID string
}

func (ReadFloatingIPPort) String() string { return "read the floating IP's port" }

// AttachFloatingIP puts it on the first of the ports that can take it.
type AttachFloatingIP struct{ PortIDs []string }

func (AttachFloatingIP) String() string { return "attach the floating IP" }

func attachAddress(f Facts) decision {
	pool := f.Object.Spec.FloatingIPPoolRef
	if d := awaitAddress(f); pool == nil || d.stops() || slices.Contains(f.Server.Addresses(), f.poolsAddress()) {
		return d
	}
	address := f.AddressClaim.Address
	switch d := f.run(ReadFloatingIP{Address: address}); {
	case d.stops():
		return d
	case f.FloatingIP == nil:
		why := cause.New(api.FloatingIPErrorReason, "The floating IP from pool %q does not exist in Neutron", pool.Name)
		return stop(why.WithDetail("address %s", address))
	case slices.Contains(f.Record.PortIDs, f.FloatingIP.PortID):
		return proceed
	default:
		return f.inOrder(requireFreeAddress, writing(AttachFloatingIP{PortIDs: f.Record.PortIDs}))
	}
}

// requireFreeAddress keeps a new machine from taking another's floating IP, as when two pools list one.
// A machine that has served takes its own back, as in stock.
func requireFreeAddress(f Facts) decision {
	ip, evidence := f.FloatingIP, ownership.Evidence{Supplied: true}
	if ip.PortID != "" && !f.Object.Served {
		if d := f.run(ReadFloatingIPPort{ID: ip.PortID}); d.stops() {
			return d
		}
		if port := answerTo(f, ReadFloatingIPPort{}); port != nil && ownership.MakerOf(port.Stamp(), f.Record.Token, false) == ownership.Another {
			evidence = ownership.Evidence{UsedBy: "another machine"}
		}
	}
	objection := evidence.Objection(ownership.Move)
	if objection == "" {
		return proceed
	}
	why := cause.New(api.FloatingIPErrorReason, "The floating IP from pool %q is left where it is. %s: detach it, or take it out of the pool",
		f.Object.Spec.FloatingIPPoolRef.Name, objection)
	return stop(why.WithDetail("address %s, port %s", ip.Address, ip.PortID))
}

func (f Facts) poolsAddress() corev1.NodeAddress {
	return corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: f.AddressClaim.Address}
}

// addressesWithPools has the pool's address even while Nova has yet to show it. The server's name stays last.
func (f Facts) addressesWithPools() []corev1.NodeAddress {
	addresses := f.Server.Addresses()
	if slices.Contains(addresses, f.poolsAddress()) {
		return addresses
	}
	return slices.Insert(addresses, len(addresses)-1, f.poolsAddress())
}

// Releasing it.

// ReadAddressClaimAfresh reads past the cache, and fills in AddressClaim.
type ReadAddressClaimAfresh struct{}

func (ReadAddressClaimAfresh) String() string { return "read the address claim afresh" }

// ReleaseAddressClaim takes the finalizer off the claim.
type ReleaseAddressClaim struct {
	Delete bool
	// Disown keeps the claim from being collected with the OpenStackServer.
	Disown bool
}

func (a ReleaseAddressClaim) String() string {
	switch {
	case a.Delete:
		return "delete the address claim"
	case a.Disown:
		return "disown the address claim"
	default:
		return "release the address claim"
	}
}

// releaseAddress keeps the claim of an address that still serves elsewhere, so that the pool keeps the address.
func releaseAddress(f Facts) decision {
	if f.Object.Spec.FloatingIPPoolRef == nil {
		return proceed
	}
	claim := f.AddressClaim
	if d := f.run(ReadAddressClaimAfresh{}); d.stops() || !claim.Exists {
		return d
	}
	var evidence ownership.Evidence
	if claim.Ours {
		evidence.Maker = ownership.Ours
	}
	if f.Object.Orphaned || claim.BeingMoved {
		evidence.UsedBy = "another management cluster"
	}
	mayDelete := evidence.Allows(ownership.Delete)
	return f.run(ReleaseAddressClaim{Delete: mayDelete, Disown: claim.Ours && !mayDelete})
}
