package tenant_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"

	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func TestProjectIsListedAndRemoved(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cloud, err := harness.Simulate(ctx, simulator.Settings{})
	must(err)
	p, err := cloud.NewProject(ctx, "test")
	must(err)
	far, err := p.InRegion(ctx, simulator.RegionTwo)
	must(err)

	must(p.Route(ctx, p.Net))
	_, err = p.CreateFloatingIP(ctx)
	must(err)
	port, err := p.CreatePort(ctx, "fixture")
	must(err)
	image, err := p.UploadImage(ctx, "own")
	must(err)
	flavor, err := p.FlavorID(ctx, tenant.Flavor)
	must(err)
	trunk, err := trunks.Create(ctx, p.Network, trunks.CreateOpts{Name: "trunk", PortID: port}).Extract()
	must(err)
	server, err := servers.Create(ctx, p.Compute, servers.CreateOpts{
		Name: "locked", ImageRef: image, FlavorRef: flavor, Networks: []servers.Network{{Port: port}},
	}, nil).Extract()
	must(err)
	must(p.LockServer(ctx, server.ID))
	balancer, err := loadbalancers.Create(ctx, p.LoadBalancer, loadbalancers.CreateOpts{Name: "api", VipSubnetID: p.Net.SubnetID}).Extract()
	must(err)
	volume, err := volumes.Create(ctx, far.Volume, volumes.CreateOpts{Name: "far", Size: 1}, nil).Extract()
	must(err)

	inventory, err := p.Inventory(ctx)
	must(err)
	if diff := cmp.Diff([]tenant.Resource{
		{Kind: tenant.ServerKind, ID: server.ID, Name: "locked"},
		{Kind: tenant.TrunkKind, ID: trunk.ID, Name: "trunk"},
		{Kind: tenant.VolumeKind, ID: volume.ID, Name: "far"},
		{Kind: tenant.LoadBalancerKind, ID: balancer.ID, Name: "api"},
	}, inventory.Leftovers()); diff != "" {
		t.Errorf("leftovers (-want +got):\n%s", diff)
	}

	controls := cloud.Simulator.Project(p.ID)
	must(p.Remove(ctx))
	left := controls.Snapshot()
	if count := len(left.Servers) + len(left.Ports) + len(left.Trunks) + len(left.Volumes) + len(left.FloatingIPs) +
		len(left.LoadBalancers) + len(left.Networks) + len(left.Routers) + len(left.SecurityGroups); count > 0 {
		t.Errorf("%d resources are left: %+v", count, left)
	}
	if projects.Get(ctx, cloud.Clients.Identity, p.ID).Err == nil {
		t.Error("the project is left")
	}
}
