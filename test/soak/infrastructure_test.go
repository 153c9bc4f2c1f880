package soak

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// This file has the lives of OpenStackClusters and pools.

var infrastructureLives = []life{
	{"managed cluster", realControllers, managedCluster, false},
	{"cluster on an existing network", realControllers, existingNetwork, false},
	{"address pool", realControllers, addressPool{}, false},
	{"retaining pool", realControllers, addressPool{retains: true}, false},
}

// blueprint is an OpenStackCluster's spec, and how many resources of each kind it makes.
type blueprint struct {
	edit  func(*world, *infrav1.OpenStackClusterSpec)
	makes map[tenant.Kind]int
}

const (
	networkKind tenant.Kind = "network"
	routerKind  tenant.Kind = "router"
	groupKind   tenant.Kind = "security group"
)

var managedCluster = blueprint{
	func(_ *world, spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSubnets, spec.ManagedSecurityGroups = []infrav1.SubnetSpec{{CIDR: "10.6.0.0/24"}}, &infrav1.ManagedSecurityGroups{AllowAllInClusterTraffic: true}
		spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		spec.Bastion = &infrav1.Bastion{Enabled: ptr.To(true), Spec: ptr.To(shape{}.spec())}
	},
	map[tenant.Kind]int{networkKind: 1, routerKind: 1, groupKind: 3, tenant.LoadBalancerKind: 1, tenant.FloatingIPKind: 2, tenant.ServerKind: 1, tenant.PortKind: 1},
}

var existingNetwork = blueprint{
	func(w *world, spec *infrav1.OpenStackClusterSpec) {
		spec.Network, spec.Subnets = &infrav1.NetworkParam{ID: &w.project.Net.ID}, []infrav1.SubnetParam{{ID: &w.project.Net.SubnetID}}
		spec.Tags = richTags
	},
	map[tenant.Kind]int{tenant.FloatingIPKind: 1},
}

func (b blueprint) create(w *world) {
	infra := fixture.NewOpenStackCluster(named(clusterName))
	infra.OwnerReferences = fixture.OwnedBy(clusterv1.ClusterKind, w.createOwner())
	b.edit(w, &infra.Spec)
	w.must(w.kube.Create(infra))
}

func (b blueprint) live(w *world) {
	b.create(w)
	w.await(sweepLimit, func() []string { return b.flaws(w) })
	b.end(w)
}

func (b blueprint) end(w *world) {
	b.delete(w)
	w.awaitGone(&infrav1.OpenStackCluster{ObjectMeta: named(clusterName)})
}

func (blueprint) delete(w *world) {
	w.ok(client.IgnoreNotFound(w.kube.Delete(&infrav1.OpenStackCluster{ObjectMeta: named(clusterName)})))
}

// infra is nil once the OpenStackCluster is gone.
func (w *world) infra() *infrav1.OpenStackCluster {
	infra := &infrav1.OpenStackCluster{}
	if w.kube.Get(keyOf(clusterName), infra) != nil {
		return nil
	}
	return infra
}

// flaws is empty for a cluster that is ready and whole, or gone.
func (b blueprint) flaws(w *world) []string {
	infra := w.infra()
	if infra == nil {
		return nil
	}
	for _, c := range infra.Status.Conditions {
		if c.Status != corev1.ConditionTrue || c.Message != "" {
			return []string{fmt.Sprintf("the cluster has %s=%s %s %q", c.Type, c.Status, c.Reason, c.Message)}
		}
	}
	if !infra.Status.Ready || !conditions.IsTrue(infra, api.ResourcesReadyCondition) || infra.DeletionTimestamp != nil {
		return []string{"the cluster is neither ready nor gone, and does not say why"}
	}
	flaws := w.differsFrom(b.makes)
	cloud, status := w.knobs.Snapshot(), infra.Status
	address := func(address string, attached bool) bool {
		return slices.ContainsFunc(cloud.FloatingIPs, func(ip simulator.FloatingIP) bool { return ip.Address == address && (ip.PortID != "") == attached })
	}
	has := func(all []simulator.Resource, id string) bool {
		return slices.ContainsFunc(all, func(r simulator.Resource) bool { return r.ID == id })
	}
	managed := infra.Spec.ManagedSubnets != nil
	for what, sound := range map[string]bool{
		"endpoint":        address(infra.Spec.ControlPlaneEndpoint.Host, managed),
		"network":         has(cloud.Networks, status.Network.ID) && len(status.Network.Subnets) == 1,
		"router":          !managed || has(cloud.Routers, status.Router.ID),
		"load balancer":   !managed || has(cloud.LoadBalancers, status.APIServerLoadBalancer.ID),
		"security groups": !managed || status.WorkerSecurityGroup != nil && has(cloud.SecurityGroups, status.WorkerSecurityGroup.ID),
		"bastion":         !managed || status.Bastion != nil && address(status.Bastion.FloatingIP, true),
	} {
		if !sound {
			flaws = append(flaws, "the cluster is ready without its "+what)
		}
	}
	return flaws
}

// infrastructure lists all that the project holds beside what the test made.
func (w *world) infrastructure() []tenant.Resource {
	list, cloud := w.resources(), w.knobs.Snapshot()
	for kind, all := range map[tenant.Kind][]simulator.Resource{
		networkKind: cloud.Networks, routerKind: cloud.Routers, groupKind: cloud.SecurityGroups, tenant.LoadBalancerKind: cloud.LoadBalancers,
	} {
		for _, r := range where(all, func(r simulator.Resource) bool { return strings.HasPrefix(r.Name, "k8s-") }) {
			list = append(list, tenant.Resource{Kind: kind, ID: r.ID, Name: r.Name})
		}
	}
	for _, ip := range cloud.FloatingIPs {
		list = append(list, tenant.Resource{Kind: tenant.FloatingIPKind, ID: ip.ID, Name: ip.Address})
	}
	return list
}

func (w *world) differsFrom(wanted map[tenant.Kind]int) []string {
	held := map[tenant.Kind]int{}
	for _, r := range w.infrastructure() {
		held[r.Kind]++
	}
	if fmt.Sprint(held) != fmt.Sprint(wanted) {
		return []string{fmt.Sprintf("the project holds %v, not %v", held, wanted)}
	}
	return nil
}

// awaitGone has the checker look for what is left once the object and all late requests are done.
func (w *world) awaitGone(object conditions.Getter) {
	w.await(sweepLimit, func() []string {
		if w.kube.Get(client.ObjectKeyFromObject(object), object) != nil {
			return nil
		}
		return []string{fmt.Sprintf("%T is left, and says %q", object, conditions.GetMessage(object, api.ResourcesReadyCondition))}
	})
	evidence := w.evidence()
	evidence.Resources = w.infrastructure()
	w.report(invariants.CheckDeleted(evidence))
	w.expectOnlyRefusalsLeft()
	w.checkClusterHistory()
}

// expectOnlyRefusalsLeft is stricter than the checker, which excuses all that a Warning names. Here nobody else touches the cloud.
func (w *world) expectOnlyRefusalsLeft() {
	for _, message := range w.warnings(api.LeftBehindEvent, "") {
		if !strings.Contains(message, "refuses to delete it") {
			w.problemf("a needless Warning: %s", message)
		}
	}
}

// checkClusterHistory finds a cluster that was silent for long, or ready too early.
func (w *world) checkClusterHistory() {
	versions := w.recorder.History().Clusters
	for i, v := range versions {
		if v.Object.Status.Ready && v.Object.Spec.ControlPlaneEndpoint == nil {
			w.problemf("the cluster was ready without an endpoint")
		}
		if len(v.Object.Status.Conditions) == 0 && i+1 < len(versions) && versions[i+1].Seen.Sub(v.Seen) > 35*time.Second {
			w.problemf("the cluster said nothing for %s", versions[i+1].Seen.Sub(v.Seen))
		}
	}
}

// addressPool serves two claims, of which one goes before the pool.
type addressPool struct{ retains bool }

const poolName = "pool"

func (p addressPool) create(w *world) {
	policy := infrav1alpha1.ReclaimDelete
	if p.retains {
		policy = infrav1alpha1.ReclaimRetain
	}
	w.must(w.kube.Create(fixture.NewPool(named(poolName), policy)))
}

func (p addressPool) live(w *world) {
	p.create(w)
	for _, name := range []string{"first", "second"} {
		w.must(w.kube.Create(&ipamv1.IPAddressClaim{
			TypeMeta: metav1.TypeMeta{Kind: "IPAddressClaim"}, ObjectMeta: named(name),
			Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{Kind: "OpenStackFloatingIPPool", Name: poolName}},
		}))
	}
	w.await(sweepLimit, w.poolFlaws)
	w.must(client.IgnoreNotFound(w.kube.Delete(&ipamv1.IPAddressClaim{ObjectMeta: named("first")})))
	w.await(sweepLimit, w.poolFlaws)
	p.delete(w)
	w.awaitGone(&infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)})
}

func (addressPool) delete(w *world) {
	for _, object := range []client.Object{
		&infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)}, &ipamv1.IPAddressClaim{ObjectMeta: named("first")}, &ipamv1.IPAddressClaim{ObjectMeta: named("second")},
	} {
		w.ok(client.IgnoreNotFound(w.kube.Delete(object)))
	}
}

// poolFlaws is empty once each claim has an address of its own, and the project no other but those that the pool retains.
func (w *world) poolFlaws() (flaws []string) {
	pool, claims := &infrav1alpha1.OpenStackFloatingIPPool{}, &ipamv1.IPAddressClaimList{}
	if w.kube.Get(keyOf(poolName), pool) != nil {
		return nil
	}
	if !conditions.IsTrue(pool, api.ResourcesReadyCondition) {
		return []string{"the pool says " + conditions.GetMessage(pool, api.ResourcesReadyCondition)}
	}
	w.kube.List(claims)
	free := w.infrastructure()
	if pool.Spec.ReclaimPolicy == infrav1alpha1.ReclaimRetain {
		free = slices.DeleteFunc(free, func(r tenant.Resource) bool { return slices.Contains(pool.Status.AvailableIPs, r.Name) })
	}
	for _, claim := range claims.Items {
		address := &ipamv1.IPAddress{}
		_ = w.kube.Get(keyOf(claim.Status.AddressRef.Name), address) // Without one, no floating IP matches.
		if i := slices.IndexFunc(free, func(r tenant.Resource) bool { return r.Name == address.Spec.Address }); i >= 0 {
			free = slices.Delete(free, i, i+1)
		} else {
			flaws = append(flaws, "claim "+claim.Name+" has no address of its own")
		}
	}
	for _, r := range free {
		flaws = append(flaws, fmt.Sprint(r, " is spare"))
	}
	return flaws
}
