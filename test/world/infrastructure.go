package world

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// This file has the lives of OpenStackClusters.

var InfrastructureLives = []Life{
	{"managed cluster", RealControllers, ManagedCluster, false},
	{"cluster on an existing network", RealControllers, ExistingNetwork, false},
	{"address pool", RealControllers, AddressPool{}, false},
	{"retaining pool", RealControllers, AddressPool{retains: true}, false},
}

// Blueprint is an OpenStackCluster's spec, and how many resources of each kind it makes.
type Blueprint struct {
	Edit  func(*World, *infrav1.OpenStackClusterSpec)
	makes map[tenant.Kind]int
}

const (
	networkKind tenant.Kind = "network"
	routerKind  tenant.Kind = "router"
	groupKind   tenant.Kind = "security group"
)

var ManagedCluster = Blueprint{
	func(_ *World, spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSubnets, spec.ManagedSecurityGroups = []infrav1.SubnetSpec{{CIDR: "10.6.0.0/24"}}, &infrav1.ManagedSecurityGroups{AllowAllInClusterTraffic: true}
		spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)}
		spec.Bastion = &infrav1.Bastion{Enabled: ptr.To(true), Spec: ptr.To(Shape{}.Spec())}
	},
	map[tenant.Kind]int{networkKind: 1, routerKind: 1, groupKind: 3, tenant.LoadBalancerKind: 1, tenant.FloatingIPKind: 2, tenant.ServerKind: 1, tenant.PortKind: 1},
}

var ExistingNetwork = Blueprint{
	func(w *World, spec *infrav1.OpenStackClusterSpec) {
		spec.Network, spec.Subnets = &infrav1.NetworkParam{ID: &w.Project.Net.ID}, []infrav1.SubnetParam{{ID: &w.Project.Net.SubnetID}}
		spec.Tags = richTags
	},
	map[tenant.Kind]int{tenant.FloatingIPKind: 1},
}

// Create does not wait.
func (b Blueprint) Create(w *World) {
	infra := fixture.NewOpenStackCluster(Named(ClusterName))
	infra.OwnerReferences = fixture.OwnedBy(clusterv1.ClusterKind, w.CreateOwner())
	b.Edit(w, &infra.Spec)
	w.Must(w.Kube.Create(infra))
}

func (b Blueprint) Live(w *World) {
	b.Create(w)
	w.Await(SweepLimit, func() []string { return b.Flaws(w) })
	b.End(w)
}

// End deletes the cluster, and checks what is left.
func (b Blueprint) End(w *World) {
	b.Delete(w)
	w.awaitGone(&infrav1.OpenStackCluster{ObjectMeta: Named(ClusterName)})
}

func (Blueprint) Delete(w *World) {
	w.ok(client.IgnoreNotFound(w.Kube.Delete(&infrav1.OpenStackCluster{ObjectMeta: Named(ClusterName)})))
}

// Infra is nil once the OpenStackCluster is gone.
func (w *World) Infra() *infrav1.OpenStackCluster {
	infra := &infrav1.OpenStackCluster{}
	if w.Kube.Get(KeyOf(ClusterName), infra) != nil {
		return nil
	}
	return infra
}

// Flaws is empty for a cluster that is ready and whole, or gone.
func (b Blueprint) Flaws(w *World) []string {
	infra := w.Infra()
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
	flaws := w.DiffersFrom(b.makes)
	cloud, status := w.Knobs.Snapshot(), infra.Status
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

// Infrastructure lists all that the project holds beside what the test made.
func (w *World) Infrastructure() []tenant.Resource {
	list, cloud := w.Resources(), w.Knobs.Snapshot()
	for kind, all := range map[tenant.Kind][]simulator.Resource{
		networkKind: cloud.Networks, routerKind: cloud.Routers, groupKind: cloud.SecurityGroups, tenant.LoadBalancerKind: cloud.LoadBalancers,
	} {
		for _, r := range Where(all, func(r simulator.Resource) bool { return strings.HasPrefix(r.Name, "k8s-") }) {
			list = append(list, tenant.Resource{Kind: kind, ID: r.ID, Name: r.Name})
		}
	}
	for _, ip := range cloud.FloatingIPs {
		list = append(list, tenant.Resource{Kind: tenant.FloatingIPKind, ID: ip.ID, Name: ip.Address})
	}
	return list
}

func (w *World) DiffersFrom(wanted map[tenant.Kind]int) []string {
	held := map[tenant.Kind]int{}
	for _, r := range w.Infrastructure() {
		held[r.Kind]++
	}
	if fmt.Sprint(held) != fmt.Sprint(wanted) {
		return []string{fmt.Sprintf("the project holds %v, not %v", held, wanted)}
	}
	return nil
}

// awaitGone has the checker look for what is left once the object and all late requests are done.
func (w *World) awaitGone(object conditions.Getter) {
	w.AwaitRemoval(object)
	evidence := w.evidence()
	evidence.Resources = w.Infrastructure()
	w.report(invariants.CheckDeleted(evidence))
	w.expectOnlyRefusalsLeft()
	w.checkClusterHistory()
}

// expectOnlyRefusalsLeft is stricter than the checker, which excuses all that a Warning names. Here nobody else touches the cloud.
func (w *World) expectOnlyRefusalsLeft() {
	for _, message := range w.Warnings(api.LeftBehindEvent, "") {
		if !strings.Contains(message, "refuses to delete it") {
			w.Problemf("a needless Warning: %s", message)
		}
	}
}

// checkClusterHistory finds a cluster that was silent for long, or ready too early.
func (w *World) checkClusterHistory() {
	versions := w.Recorder.History().Clusters
	for i, v := range versions {
		if v.Object.Status.Ready && v.Object.Spec.ControlPlaneEndpoint == nil {
			w.Problemf("the cluster was ready without an endpoint")
		}
		if len(v.Object.Status.Conditions) == 0 && i+1 < len(versions) && versions[i+1].Seen.Sub(v.Seen) > 35*time.Second {
			w.Problemf("the cluster said nothing for %s", versions[i+1].Seen.Sub(v.Seen))
		}
	}
}

// PlayCluster is MustPlay, in parallel, for a test that makes its own OpenStackCluster or pool.
func PlayCluster(t *testing.T, script func(*World)) {
	t.Helper()
	t.Parallel()
	MustPlay(t, Setup{RealControllers, BriskCloud}, script)
}

// With returns a blueprint with a further edit.
func (b Blueprint) With(edit func(*infrav1.OpenStackClusterSpec)) Blueprint {
	return Blueprint{func(w *World, spec *infrav1.OpenStackClusterSpec) {
		b.Edit(w, spec)
		edit(spec)
	}, b.makes}
}

// Ready creates the cluster, and waits until it is ready and whole.
func (b Blueprint) Ready(w *World) {
	b.Create(w)
	w.Await(time.Minute, func() []string { return b.Flaws(w) })
}
