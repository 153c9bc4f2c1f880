package lives

import (
	"fmt"
	"net/http"

	"k8s.io/utils/ptr"
)

// changesByHand are made in the cloud, behind the provider's back.
var changesByHand = []episode{
	{(*author).managesGroups, func(a *author) {
		a.byHand("delete a managed rule", func(r *run) {
			r.request(r.project.Network, http.MethodDelete, "security-group-rules/"+r.id(ruleLabel(workerGroup, "egress IPv6")), nil)
		})
	}},
	{(*author).managesGroups, func(a *author) {
		a.serial++
		port := 7000 + a.serial
		a.byHand("add a rule to a managed group", func(r *run) {
			r.request(r.project.Network, http.MethodPost, "security-group-rules", object{"security_group_rule": object{
				"security_group_id": workerGroup, "direction": "ingress", "protocol": "tcp", "port_range_min": port, "port_range_max": port,
			}})
		})
	}},
	{(*author).managesGroups, func(a *author) {
		name := a.newName("renamed")
		a.byHand("rename the workers' group", func(r *run) { r.rename(workerGroup, r.project.Network, "security-groups", "security_group", name) })
	}},
	{(*author).hasAttachedAPIAddress, func(a *author) {
		address := a.apiAddress()
		a.byHand("detach the API's address", func(r *run) { r.attach(address, nil) })
	}},
	{(*author).hasBastionAddress, func(a *author) {
		address := a.bastionAddress()
		a.byHand("detach the bastion's address", func(r *run) { r.attach(address, nil) })
	}},
	{func(a *author) bool { return a.hasBastionAddress() && a.spec.Bastion.FloatingIP == nil }, func(a *author) {
		own := label("floating IP", a.newName("own"))
		a.byHand("give the bastion an address of one's own", func(r *run) {
			r.attach(bastionAddress, nil)
			r.createFloatingIP(own, ptr.To(label("port", clusterName+"-bastion-0")))
		})
		a.lasting = append(a.lasting, ownAddress)
		a.spec.Bastion.Enabled = ptr.To(false)
		a.apply("disable the bastion")
	}},
	{func(a *author) bool {
		return a.hasBalancer() && !a.hasAPIAddress() && a.hasExternalNetwork() && !a.hasBastion() && !a.addressOnVIP
	}, func(a *author) {
		a.addressOnVIP = true
		own := label("floating IP", a.newName("own"))
		a.byHand("put an address of one's own on the load balancer", func(r *run) { r.createFloatingIP(own, ptr.To(vipPort)) })
		a.lasting = append(a.lasting, ownAddress)
		a.spec.Bastion = a.drawBastion()
		a.spec.Bastion.FloatingIP = nil
		a.apply("enable the bastion")
	}},
	{func(a *author) bool { return a.hasBalancer() && a.hasControlPlane() }, func(a *author) {
		member := label("member", fmt.Sprint(a.listenerName(), "-", a.controlPlane()))
		pool := label("pool", a.listenerName())
		a.byHand("delete a member", func(r *run) {
			r.request(r.project.LoadBalancer, http.MethodDelete, "lbaas/pools/"+r.id(pool)+"/members/"+r.id(member), nil)
		})
	}},
	{(*author).hasBalancer, func(a *author) {
		monitor := label("monitor", a.listenerName())
		a.byHand("delete the monitor", func(r *run) {
			r.request(r.project.LoadBalancer, http.MethodDelete, "lbaas/healthmonitors/"+r.id(monitor), nil)
		})
	}},
	{(*author).mayLoseBalancer, (*author).loseBalancer},
	// A quicker Octavia has the new one within a reconcile, and Ready then shows nothing.
	{func(a *author) bool { return a.mayLoseBalancer() && a.cloud.name == slowOctavia }, (*author).loseBalancer},
}

func (a *author) mayLoseBalancer() bool { return a.hasBalancer() && !a.addressOnVIP }

func (a *author) loseBalancer() {
	a.byHand("delete the load balancer", func(r *run) {
		r.request(r.project.LoadBalancer, http.MethodDelete, "lbaas/loadbalancers/"+r.id(balancer)+"?cascade=true", nil)
	}, endpointLost)
	// Stock's machines may look before its cluster has the new one.
	a.then("wait for another resync", func(*run) {})
}

// byHand adds a change, and a step in which the provider may undo it.
func (a *author) byHand(name string, do func(*run), troubles ...trouble) {
	a.add(step{name: name, do: do, hurried: true, troubles: troubles})
	a.then("wait for a resync", func(*run) {}, troubles...)
}

func (a *author) listenerName() string {
	return fmt.Sprint(balancerName, "-", ptr.Deref(a.spec.APIServerPort, 6443))
}

func (a *author) hasAttachedAPIAddress() bool {
	return a.hasAPIAddress() && (a.hasBalancer() || a.hasControlPlane())
}

func (a *author) hasBastionAddress() bool { return a.hasBastion() && a.hasExternalNetwork() }

func (a *author) apiAddress() string {
	if a.cluster.APIServerFloatingIP != nil {
		return suppliedForAPI
	}
	return apiAddress
}

func (a *author) bastionAddress() string {
	if a.spec.Bastion.FloatingIP != nil {
		return suppliedForBastion
	}
	return bastionAddress
}
