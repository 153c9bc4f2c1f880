package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

// These scenarios count on two hosts, one in each of the zones az1 and az2.

func annotateCluster(s *harness.Scenario, key, value string) {
	cluster := &clusterv1.Cluster{ObjectMeta: s.Meta(harness.ClusterName)}
	s.Patch(cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, key, value) })
}

func antiAffinity(value string) harness.MachineOption {
	return func(b *harness.Blueprint) { b.Annotations[api.AntiAffinityAnnotation] = value }
}

func TestHardAntiAffinity(t *testing.T) {
	s := harness.New(t)
	annotateCluster(s, api.AntiAffinityAnnotation, api.HardAntiAffinity)
	first, second := s.Machine("first", harness.ControlPlane()), s.Machine("second", harness.ControlPlane())
	harness.Equal(s, "whether they share a host", first.Ready().VM().HostID == second.Ready().VM().HostID, false)
	group := harness.Only(s, "server groups", s.Inventory().ServerGroups)
	harness.Equal(s, "its policies", group.Policies, []string{"anti-affinity"})
	harness.Equal(s, "its members", len(group.Members), 2)

	third := s.Machine("third", harness.ControlPlane()).Says(api.NoValidHostReason,
		`It needs a host that has none of first, second, for the hard anti-affinity of server group "cluster-control-plane".`)

	first.Delete().Gone()
	harness.Equal(s, "the group that stays", harness.Only(s, "server groups", s.Inventory().ServerGroups).ID, group.ID)
	second.Delete()
	third.Delete().Gone()
	second.Gone()
	harness.Equal(s, "server groups", len(s.Inventory().ServerGroups), 0)
}

func TestSoftAntiAffinitySpreadsAndOutgrowsItsGroup(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.ServerGroupMembers, 4))
	s.Deployment("workers", 5, antiAffinity(api.SoftAntiAffinity), harness.RootVolume(1))
	machines := s.MachinesOf("workers", 5)
	for _, m := range machines {
		m.Ready().NeverFailed()
	}

	group, membersOn := harness.Only(s, "server groups", s.Inventory().ServerGroups), map[string]int{}
	for _, m := range machines {
		if vm := m.VM(); slices.Contains(group.Members, vm.ID) {
			membersOn[vm.HostID]++
		} else {
			s.HasEvent(m.Name, api.OutsideServerGroupEvent, "too many servers in group")
		}
	}
	harness.Equal(s, "members", len(group.Members), 4)
	for _, count := range membersOn {
		harness.Equal(s, "members on a host", count, 2)
	}
}

func TestNoValidHostNamesWhatTheServerNeeds(t *testing.T) {
	s := harness.New(t)
	_, err := s.Project.UploadImageAs(s.Ctx, images.CreateOpts{Name: "arm", Properties: map[string]string{"architecture": "aarch64"}})
	s.Must(err)
	s.Machine("choosy", harness.Flavor(tenant.ImpossibleFlavor), harness.Image("arm"), harness.Zone("az2")).Says(api.NoValidHostReason,
		`It needs a host in zone "az2"; that meets trait:HW_CPU_X86_AVX512F=required, for flavor "m1.impossible"; with the image's architecture aarch64.`)
}

func TestControlPlanesThatShareAHost(t *testing.T) {
	s := harness.New(t)
	const warning = "The loss of one host would cost the control plane its quorum"
	metric := fmt.Sprintf(`^candor_control_plane_quorum_at_risk\{cluster_name="cluster",cluster_namespace=%q\} 1$`, s.Namespace)
	s.Machine("a", harness.ControlPlane(), harness.Zone("az1")).Join()
	s.Machine("b", harness.ControlPlane(), harness.Zone("az2")).Join()
	s.Machine("worker", harness.Zone("az1")).Join()
	harness.Equal(s, "whether two hosts get the warning", strings.Contains(pluginPrints(s, 0, whyAlone), warning), false)

	third := s.Machine("c", harness.ControlPlane(), harness.Zone("az1")).Join()
	pluginPrints(s, 0, []string{"why", "-o", "json"}, warning, "2 of its 3 machines share a host (a, c)")
	scrapeMatches(s, true, metric)

	third.Delete().Gone()
	scrapeMatches(s, false, metric)
}

func groupOutlivesARollback(s *harness.Scenario) {
	s.Waive(invariants.Explained, invariants.StockCanTakeOver)
	member := s.Machine("member", harness.ControlPlane(), antiAffinity(api.HardAntiAffinity)).Ready()
	harness.Only(s, "server groups", s.Inventory().ServerGroups)

	stock, err := s.Env.Bed.Builder.Stock(s.Ctx)
	s.Must(err)
	s.Must(s.Env.Bed.Provider.Start(s.Ctx, bed.Launch{Binary: stock, Args: harness.StockFlags()}))
	leftovers(s)
	member.Ready().Delete().Gone()

	runCommands(s, leftovers(s, "server group cluster-control-plane "+s.Namespace+"/cluster"))
	harness.Equal(s, "server groups", len(s.Inventory().ServerGroups), 0)
}
