package lives

import (
	"net/http"
	"slices"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/test/simulator"
)

// This file has the machines and claims that come and go. Package parity draws machines' specs.

type machine struct {
	name                                       string
	controlPlane, fromPool, dataVolume, spread bool
}

const quotaFault = "Quota exceeded for instances: Requested 1, but already used 3 of 2 instances"

var machineChanges = []episode{
	// Which of two takes an API floating IP is a race.
	{func(a *author) bool { return a.hasBalancer() || !a.hasControlPlane() }, func(a *author) { a.addMachine(machine{controlPlane: true}) }},
	{func(a *author) bool { return slices.ContainsFunc(a.machines, a.deletable) }, func(a *author) {
		a.deleteMachine(slices.IndexFunc(a.machines, a.deletable))
	}},
	{always, func(a *author) {
		m := machine{name: a.newName("restored"), dataVolume: true}
		a.briefly("restore a volume for "+m.name, func(r *run) {
			r.create(label("volume", "of "+m.name), r.project.Volume, "volumes", object{"volume": object{"name": m.name + "-data", "size": 1}})
		})
		a.lasting = append(a.lasting, buildFailed)
		a.machines = append(a.machines, m)
		a.then("add "+m.name+", whose builds fail for a quota for a minute", func(r *run) {
			r.knobs.Configure(func(s *simulator.Settings) { s.BuildFault = quotaFault })
			r.home.createMachine(m)
			time.Sleep(time.Minute)
			r.knobs.Configure(func(s *simulator.Settings) { s.BuildFault = "" })
		})
	}},
}

var poolChanges = []episode{
	{func(a *author) bool { return a.canClaim() && a.routed() }, func(a *author) { a.addMachine(machine{fromPool: true}) }},
	{(*author).canClaim, (*author).addClaim},
	{func(a *author) bool { return len(a.claims) > 0 }, (*author).deleteClaim},
	{(*author).hasPoolMachine, func(a *author) {
		a.deleteMachine(slices.IndexFunc(a.machines, usesPool))
		if a.canClaim() {
			a.addClaim()
		}
	}},
	{(*author).hasPoolMachine, func(a *author) {
		a.then("restore the pool without its annotations and status", func(r *run) { r.home.stripPool() })
		a.deleteMachine(slices.IndexFunc(a.machines, usesPool))
	}},
	{func(a *author) bool { return a.canClaim() && a.pool.PreAllocatedFloatingIPs == nil }, (*author).loseAnAddress},
	{func(a *author) bool {
		return a.pool != nil && a.spareAddresses == 0 && len(a.claims) == 0 && !a.hasPoolMachine() && a.pool.PreAllocatedFloatingIPs == nil
	}, func(a *author) {
		a.loseAnAddress()
		a.then("restore the pool, which has no other address", func(r *run) { r.home.stripPool() })
		a.addClaim()
	}},
}

func (a *author) loseAnAddress() {
	a.addClaim()
	address := claimedAddress(a.claims[len(a.claims)-1])
	a.byHand("release a claim's address", func(r *run) { r.request(r.project.Network, http.MethodDelete, "floatingips/"+r.id(address), nil) })
	a.lasting = append(a.lasting, addressLost)
}

func usesPool(m machine) bool { return m.fromPool }

func (a *author) hasPoolMachine() bool  { return slices.ContainsFunc(a.machines, usesPool) }
func (a *author) hasControlPlane() bool { return a.controlPlane() != "" }

func (a *author) controlPlane() string {
	for _, m := range a.machines {
		if m.controlPlane {
			return m.name
		}
	}
	return ""
}

// deletable leaves out a control plane with which stock would release the API's address.
func (a *author) deletable(m machine) bool {
	return !m.controlPlane || a.hasBalancer() || !a.hasAPIAddress() || a.spec.APIServerFloatingIP != nil
}

// canClaim is false while the pool could choose among addresses, which upstream does by chance.
func (a *author) canClaim() bool { return a.pool != nil && a.spareAddresses <= 1 }

func (a *author) addMachine(m machine) {
	m.name = a.newName("worker")
	if m.controlPlane {
		m.name = a.newName("control-plane")
	}
	if m.fromPool {
		a.spareAddresses = 0
	}
	a.machines = append(a.machines, m)
	a.then("add "+m.name, func(r *run) { r.home.createMachine(m) })
}

func (a *author) deleteMachine(i int) {
	m := a.machines[i]
	a.machines = slices.Delete(a.machines, i, i+1)
	if m.fromPool {
		a.giveBack()
	}
	a.then("delete "+m.name, func(r *run) { r.home.deleteMachine(m.name) })
}

func (a *author) addClaim() {
	name := a.newName("claim")
	a.claims, a.spareAddresses = append(a.claims, name), 0
	a.then("add "+name, func(r *run) { r.home.createClaim(name) })
}

func (a *author) deleteClaim() {
	name := a.claims[0]
	a.claims = a.claims[1:]
	a.giveBack()
	a.then("delete "+name, func(r *run) { r.home.deleteClaim(name) })
}

// giveBack counts an address as spare if it may be.
func (a *author) giveBack() {
	if a.pool.ReclaimPolicy == infrav1alpha1.ReclaimRetain || a.pool.PreAllocatedFloatingIPs != nil {
		a.spareAddresses++
	}
}
