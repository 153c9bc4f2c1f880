package scenarios

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func TestPortFiltersMatchNoneOrSeveral(t *testing.T) {
	s := harness.New(t)
	for _, cidr := range []string{"10.71.0.0/24", "10.72.0.0/24"} {
		_, err := s.Project.CreateNetwork(s.Ctx, "storage", cidr)
		s.Must(err)
	}
	noSubnet := portOn(s.Project.Net)
	noSubnet.FixedIPs = []infrav1.FixedIP{{Subnet: &infrav1.SubnetParam{Filter: &infrav1.SubnetFilter{Name: "subnet-nope"}}}}
	twoNetworks := infrav1.PortOpts{Network: &infrav1.NetworkParam{Filter: &infrav1.NetworkFilter{Name: "storage"}}}

	none, several := s.Machine("none", withPorts(noSubnet)), s.Machine("several", withPorts(twoNetworks))

	cannotCreate(none, api.SubnetNotFoundReason, "subnet-nope")
	cannotCreate(several, api.FilterAmbiguousReason, "storage", "2 networks")
	projectHolds(s, nil)
}

func TestNeutronRefusesToDeleteAPort(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	refusal := s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodDelete, Path: "/ports/", Do: faults.Answer(http.StatusConflict,
		`{"NeutronError": {"type": "ServicePortInUse", "message": "Port cannot be deleted directly via the port API", "detail": ""}}`)})

	m.Delete().Says(api.PortDeleteFailedReason, "cannot be deleted directly")
	projectHolds(s, held{tenant.PortKind: 1})

	refusal.Remove()
	m.Gone()
	projectHolds(s, nil)
}

func TestKubernetesRefusesTheOpenStackServer(t *testing.T) {
	s := harness.New(t)
	sample := s.Machine("first").Ready().OpenStackServer()
	one := corev1.ResourceList{"count/openstackservers." + infrav1.GroupName: resource.MustParse("1")}
	quota := &corev1.ResourceQuota{ObjectMeta: s.Meta("servers"), Spec: corev1.ResourceQuotaSpec{Hard: one}}
	s.Create(quota)
	// The bed has no controller that counts usage.
	s.PatchStatus(quota, func() { quota.Status = corev1.ResourceQuotaStatus{Hard: one, Used: one} })
	s.Eventually("the quota is in force", func() error {
		err := s.Client.Create(s.Ctx, &infrav1alpha1.OpenStackServer{ObjectMeta: s.Meta("probe"), Spec: sample.Spec}, client.DryRunAll)
		return harness.Differs(apierrors.IsForbidden(err), true)
	})

	m := s.Machine("second").Says(api.KubernetesErrorReason, "OpenStackServer", "quota")

	s.Delete(quota)
	m.Ready().NeverFailed()
}
