package resolve_test

import (
	"testing"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/resolve"
)

func TestEachNodeGroupHasAStampOfItsOwn(t *testing.T) {
	nameOf := func(nodes resolve.NodeGroup) string {
		group, why := nodes.OwnGroup(api.HardAntiAffinity, &infrav1alpha1.OpenStackServerSpec{})
		if why != nil {
			t.Fatal(why)
		}
		return group.Stamp.AppendTo(group.Name)
	}
	plane := resolve.NodeGroup{Namespace: "team", Cluster: "prod", Endpoint: "203.0.113.7", ControlPlane: true}
	// Groups in users' clouds have such names.
	if got, want := nameOf(plane), "prod-control-plane [candor-for=team/prod] [candor-owner=5067705016b35118]"; got != want {
		t.Errorf("the name is %q, want %q", got, want)
	}

	namesake, workers := plane, plane
	namesake.Endpoint = "203.0.113.8"
	workers.ControlPlane, workers.Workers = false, "prod-control-plane"
	if nameOf(namesake) == nameOf(plane) || nameOf(workers) == nameOf(plane) {
		t.Errorf("%q and %q must differ from %q", nameOf(namesake), nameOf(workers), nameOf(plane))
	}
}
