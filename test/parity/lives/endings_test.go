package lives

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/parity/dice"
)

// endings begin with the most common one.
var endings = []episode{
	{always, (*author).deleteAll},
	{func(a *author) bool {
		return a.hasAttachedAPIAddress() && a.hasBalancer() && a.spec.APIServerFloatingIP == nil
	}, (*author).keepAPIAddress},
	{func(a *author) bool {
		return a.hasAttachedAPIAddress() && !a.hasBalancer() && a.spec.APIServerFloatingIP == nil
	}, (*author).keepAPIAddress},
	{func(a *author) bool {
		return a.hasAPIAddress() && !a.hasAttachedAPIAddress() && a.spec.APIServerFloatingIP == nil && !a.hasNeighbour
	}, func(a *author) {
		heir := &infrav1.OpenStackClusterSpec{
			IdentityRef: fixture.Identity(fixture.CredentialsName), Network: a.network(edgeNetwork), APIServerFloatingIP: ptr.To(addressOf(apiAddress)),
		}
		a.then("name the API's address in another cluster's spec", func(r *run) {
			r.keep(apiAddress)
			r.home.createCluster(neighbourName, heir)
		})
		a.deleteAll()
	}},
	{func(a *author) bool { return a.hasAttachedAPIAddress() && a.spec.APIServerFloatingIP == nil }, func(a *author) {
		port := label("port", "of a new API")
		a.add(step{name: "make a port of one's own", hurried: true, do: func(r *run) {
			r.create(port, r.project.Network, "ports", object{"port": object{"network_id": label("network", edgeNetwork)}})
		}})
		a.briefly("move the API's address to it", func(r *run) {
			r.keep(apiAddress)
			r.attach(apiAddress, &port)
		})
		a.lasting = append(a.lasting, addressMoved)
		a.deleteAll()
	}},
	{func(a *author) bool { return a.hasBalancer() && !a.managesNetwork() }, func(a *author) {
		a.briefly("rename the load balancer to keep it", func(r *run) {
			r.rename(balancer, r.project.LoadBalancer, "lbaas/loadbalancers", "loadbalancer", "kept")
			r.keepAttached(vipPort)
		})
		a.deleteAll()
	}},
	{(*author).managesNetwork, func(a *author) {
		port := label("port", "of one's own")
		a.briefly("put a port of one's own on the cluster's network", func(r *run) {
			r.create(port, r.project.Network, "ports", object{"port": object{"name": "database", "network_id": managedNetwork}})
		})
		a.deleteAll()
		a.add(step{name: "delete that port", deletes: true, do: func(r *run) { r.must(r.project.DeletePort(r.ctx, r.id(port))) }})
	}},
	{always, func(a *author) {
		a.addNamesake()
		a.deleteAll()
	}},
	{always, (*author).rollBackWithAGroup},
}

func (a *author) keepAPIAddress() {
	a.add(step{name: "detach the API's address to keep it", hurried: true, pause: dice.OneOf(a, time.Second, time.Minute), do: func(r *run) {
		r.keep(apiAddress)
		r.attach(apiAddress, nil)
	}})
	a.deleteAll()
}

func (a *author) deleteAll() {
	machines, claims := slices.Clone(a.machines), slices.Clone(a.claims)
	if a.moved && a.pool != nil {
		a.add(step{name: "delete the pool that the move left behind", deletes: true, do: func(r *run) { r.source.deletePool() }})
	}
	a.add(step{name: "delete the cluster", deletes: true, do: func(r *run) { r.home.deleteCluster(machines) }})
	if a.pool == nil {
		return
	}
	a.add(step{name: "delete the pool", deletes: true, do: func(r *run) {
		for _, claim := range claims {
			r.home.deleteClaim(claim)
		}
		time.Sleep(time.Minute)
		r.home.deletePool()
	}})
}
