package world

import (
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// This file has what people do to a machine's resources, behind the manager's back.

// ActOnServer ignores Nova's refusals, which depend on the server's state.
func (w *World) ActOnServer(m *Machine, vm simulator.Server, action string) {
	nova := w.Project.Compute
	switch action {
	case "delete":
		if servers.Delete(w.Ctx, nova, vm.ID).Err == nil {
			w.Locked(func() { m.Harmed, w.deletedVMs = true, append(w.deletedVMs, vm.ID) })
		}
	case "stop":
		if vm.Status == "ACTIVE" && servers.Stop(w.Ctx, nova, vm.ID).Err == nil {
			w.Locked(func() { m.Harmed = true })
		}
	case "start":
		_ = servers.Start(w.Ctx, nova, vm.ID)
	case "lock":
		_ = servers.Lock(w.Ctx, nova, vm.ID)
	case "migrate":
		_ = servers.LiveMigrate(w.Ctx, w.Project.Admin.Compute, vm.ID, servers.LiveMigrateOpts{})
	}
}

// DeletePort takes a machine's last port, since Neutron refuses to delete a trunk's parent.
func (w *World) DeletePort(name string) {
	m := w.Machine(name)
	ports := Where(w.Knobs.Snapshot().Ports, func(p simulator.Port) bool { return m != nil && m.owns(p.Name) })
	if len(ports) > 0 && w.Project.DeletePort(w.Ctx, ports[len(ports)-1].ID) == nil {
		w.Locked(func() { m.lostPort = true })
	}
}

// CreateVM asks for a server past the manager.
func (w *World) CreateVM(opts servers.CreateOpts, port string) (string, error) {
	page, err := images.List(w.Project.Image, images.ListOpts{Name: tenant.Image}).AllPages(w.Ctx)
	w.Must(err)
	found, err := images.ExtractImages(page)
	w.Must(err)
	opts.ImageRef, opts.Networks = found[0].ID, []servers.Network{{Port: port}}
	opts.FlavorRef, err = w.Project.FlavorID(w.Ctx, tenant.Flavor)
	w.Must(err)
	vm, err := servers.Create(w.Ctx, w.Project.Compute, opts, nil).Extract()
	if err != nil {
		return "", err
	}
	return vm.ID, nil
}
