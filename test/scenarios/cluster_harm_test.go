package scenarios

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func editCluster(s *harness.Scenario, edit func(*infrav1.OpenStackClusterSpec)) {
	s.T.Helper()
	infra := s.OpenStackCluster()
	s.Patch(infra, func() { edit(&infra.Spec) })
}

// addressOfBastion waits until it has one.
func addressOfBastion(s *harness.Scenario) (address string) {
	s.T.Helper()
	s.Eventually("the bastion has its address", func() error {
		if address = ptr.Deref(s.OpenStackCluster().Status.Bastion, infrav1.BastionStatus{}).FloatingIP; address == "" {
			return errors.New("it has none")
		}
		return nil
	})
	return address
}

// floatingIP is zero if the project does not have the address.
func floatingIP(s *harness.Scenario, address string) floatingips.FloatingIP {
	all := s.Inventory().FloatingIPs
	if i := slices.IndexFunc(all, func(ip floatingips.FloatingIP) bool { return ip.FloatingIP == address }); i >= 0 {
		return all[i]
	}
	return floatingips.FloatingIP{}
}

func clusterStayedReady(s *harness.Scenario) {
	s.T.Helper()
	wasReady := false
	for _, v := range s.History().Clusters {
		ready := conditions.IsTrue(v.Object, api.ReadyCondition)
		if wasReady && !ready {
			s.T.Fatalf("the cluster's Ready was %+v", conditions.Get(v.Object, api.ReadyCondition))
		}
		wasReady = ready
	}
}

func TestBastionBesideAnAPIAddressOfTheUsers(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork(), harness.LoadBalancer())
	balancer, err := loadbalancers.Get(s.Ctx, s.Project.LoadBalancer, s.OpenStackCluster().Status.APIServerLoadBalancer.ID).Extract()
	s.Must(err)
	own, err := s.Project.CreateFloatingIP(s.Ctx)
	s.Must(err)
	s.Project.Keep(own.ID)
	s.Must(floatingips.Update(s.Ctx, s.Project.Network, own.ID, floatingips.UpdateOpts{PortID: &balancer.VipPortID}).Err)
	_, machine := s.MachineObjects("bastion")

	editCluster(s, func(spec *infrav1.OpenStackClusterSpec) { spec.Bastion = &infrav1.Bastion{Spec: &machine.Spec} })

	harness.Equal(s, "whether the bastion has the API's address", addressOfBastion(s) == own.FloatingIP, false)
	harness.Equal(s, "the port of the API's address", floatingIP(s, own.FloatingIP).PortID, balancer.VipPortID)
}

func sshFrom(first, last int) func(*infrav1.OpenStackClusterSpec) {
	return func(spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSecurityGroups.WorkerNodesSecurityGroupRules = []infrav1.SecurityGroupRuleSpec{{
			Name: "ssh", Direction: "ingress", EtherType: ptr.To("IPv4"), Protocol: ptr.To("tcp"), PortRangeMin: &first, PortRangeMax: &last,
		}}
	}
}

func TestClusterSurvivesSlips(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork(), harness.ManagedSecurityGroups(), harness.Bastion(), harness.ClusterSpec(sshFrom(2222, 2222)))
	address := addressOfBastion(s)
	good := s.OpenStackCluster()
	restore := func() {
		editCluster(s, func(spec *infrav1.OpenStackClusterSpec) { *spec = *good.Spec.DeepCopy() })
		s.Has(s.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionTrue, "")
	}
	s.Proxy.ResetRequests()

	untouched := noWrites(s)
	s.SetCredentials(anotherProject(s))
	s.Has(s.OpenStackCluster(), api.CloudReachableCondition, corev1.ConditionFalse, api.WrongProjectReason, s.Project.ID)
	s.SetCredentials(s.CloudsYAML())
	s.Has(s.OpenStackCluster(), api.CloudReachableCondition, corev1.ConditionTrue, "")
	s.Must(untouched())

	editCluster(s, func(spec *infrav1.OpenStackClusterSpec) { spec.Bastion.Spec.Flavor = ptr.To("m1.smal") })
	clusterSays(s, api.FlavorNotFoundReason, "spec.bastion", "m1.smal")
	restore()
	editCluster(s, func(spec *infrav1.OpenStackClusterSpec) { spec.Bastion.Spec.SSHKeyName = "nope" })
	clusterSays(s, api.KeyPairNotFoundReason, "spec.bastion", "nope")
	restore()
	editCluster(s, sshFrom(200, 100))
	clusterSays(s, api.InfrastructureFailedReason, "spec.managedSecurityGroups", "port_range_min")
	restore()
	editCluster(s, func(spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSubnets[0].DNSNameservers = []string{"192.0.2.1,192.0.2.2"}
	})
	clusterSays(s, api.InfrastructureFailedReason, "spec.managedSubnets[0].dnsNameservers")
	restore()

	harness.Equal(s, "deletions", len(s.Proxy.Requests().Where("", http.MethodDelete, "")), 0)
	harness.Equal(s, "the bastion's address", addressOfBastion(s), address)

	// Edits that are sound still apply.
	editCluster(s, func(spec *infrav1.OpenStackClusterSpec) {
		spec.Bastion.Spec.Tags = []string{"second"}
		sshFrom(2223, 2223)(spec)
	})
	s.Eventually("the bastion is replaced", func() error {
		bastion := ptr.Deref(s.OpenStackCluster().Status.Bastion, infrav1.BastionStatus{})
		return harness.Differs(bastion.FloatingIP != "" && bastion.ID != good.Status.Bastion.ID, true)
	})
	group, err := groups.Get(s.Ctx, s.Project.Network, good.Status.WorkerSecurityGroup.ID).Extract()
	s.Must(err)
	opens := func(port int) bool {
		return slices.ContainsFunc(group.Rules, func(r rules.SecGroupRule) bool { return r.PortRangeMin == port })
	}
	harness.Equal(s, "whether the old and the new port are open", []bool{opens(2222), opens(2223)}, []bool{false, true})
	clusterStayedReady(s)
}

func TestDetachedAPIAddressOutlivesItsCluster(t *testing.T) {
	for name, options := range map[string][]harness.Option{"LoadBalancer": balancedCluster, "ControlPlane": {harness.APIFloatingIP()}} {
		t.Run(name, func(t *testing.T) {
			s := harness.New(t, options...)
			plane := s.Machine("control-plane", harness.ControlPlane()).Ready()
			kept := floatingIP(s, s.Cluster().Spec.ControlPlaneEndpoint.Host)
			s.Project.Keep(kept.ID)

			// A reconcile would attach it again, as stock's does.
			whilePaused(s, plane, func() {
				s.Must(floatingips.Update(s.Ctx, s.Project.Network, kept.ID, floatingips.UpdateOpts{PortID: ptr.To("")}).Err)
				s.Delete(s.Cluster(), s.OpenStackCluster(), plane.Machine(), plane.OpenStackMachine())
			})

			s.Gone(&infrav1.OpenStackCluster{ObjectMeta: s.Meta(harness.ClusterName)})
			s.HasEvent(harness.ClusterName, api.LeftBehindEvent, kept.FloatingIP)
			harness.Equal(s, "the address", floatingIP(s, kept.FloatingIP).ID, kept.ID)
		})
	}
}

func TestClusterDeletionSparesAServerWithASimilarName(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork())
	port, err := ports.Create(s.Ctx, s.Project.Network, ports.CreateOpts{Name: "cluster2-worker-0", NetworkID: s.OpenStackCluster().Status.Network.ID}).Extract()
	s.Must(err)
	flavor, err := s.Project.FlavorID(s.Ctx, tenant.Flavor)
	s.Must(err)
	image, err := s.Project.UploadImage(s.Ctx, s.Unique("other"))
	s.Must(err)
	server, err := servers.Create(s.Ctx, s.Project.Compute, servers.CreateOpts{
		Name: "cluster2-worker", FlavorRef: flavor, ImageRef: image, Networks: []servers.Network{{Port: port.ID}},
	}, nil).Extract()
	s.Must(err)
	s.Must(servers.WaitForStatus(s.Ctx, s.Project.Compute, server.ID, "ACTIVE"))
	cluster := s.Cluster()

	s.Delete(cluster)

	clusterSays(s, api.DeletionBlockedReason, "server cluster2-worker has a port on the network")
	s.Must(s.Project.DeleteServer(s.Ctx, server.ID))
	s.Must(s.Project.DeletePort(s.Ctx, port.ID))
	harness.Equal(s, "the manager's deletions", len(s.Proxy.Requests().Where("", http.MethodDelete, "/ports/")), 0)
	s.Gone(cluster)
}

func TestClusterWithTheNameOfAnother(t *testing.T) {
	s := harness.New(t, balancedCluster...)
	first := s.OpenStackCluster()
	second := &infrav1.OpenStackCluster{ObjectMeta: s.Meta(harness.ClusterName), Spec: *first.Spec.DeepCopy()}
	second.OwnerReferences, second.Spec.ControlPlaneEndpoint = first.OwnerReferences, nil
	endpoint := first.Spec.ControlPlaneEndpoint.DeepCopy()
	// To the cloud, this is the same as a second management cluster.
	s.Patch(first, func() {
		metav1.SetMetaDataAnnotation(&first.ObjectMeta, clusterv1.PausedAnnotation, "")
		first.Finalizers = nil
	})
	s.Delete(first)
	s.Gone(first)
	untouched := noWrites(s)

	s.Create(second)

	s.Has(second, api.ResourcesReadyCondition, corev1.ConditionFalse, api.NameConflictReason, "another cluster of this name")
	s.Patch(second, func() { second.Spec.ControlPlaneEndpoint = endpoint })
	s.Has(second, api.ResourcesReadyCondition, corev1.ConditionTrue, "")
	s.Must(untouched())
}

func TestClusterRefusalsNameTheirField(t *testing.T) {
	t.Run("Cidr", func(t *testing.T) {
		s := harness.New(t, harness.NoCluster(), harness.ManagedNetwork(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.ManagedSubnets[0].CIDR = "10.9.0.0/33" }))
		s.CreateCluster()
		clusterSays(s, api.LookupRejectedReason, "spec.managedSubnets[0].cidr")
	})
	t.Run("Address", func(t *testing.T) {
		s := harness.New(t, harness.NoCluster(), harness.APIFloatingIP(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.APIServerFloatingIP = ptr.To("203.0.113.1") }))
		s.CreateCluster()
		clusterSays(s, api.FloatingIPNotFoundReason, "spec.apiServerFloatingIP")
	})
}
