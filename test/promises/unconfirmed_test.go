//go:build promises

package promises

import (
	"context"
	"net/http"
	"slices"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// create is a request whose answer can be lost, with a machine that sends it and what that machine should end up with.
type create struct {
	name    string
	service faults.Service
	path    string
	options []harness.MachineOption
	ends    []tenant.Kind
}

var (
	// This machine has no root volume, for which Nova would refuse a second server.
	serverCreate = create{"Server", faults.Compute, "/servers", nil, []tenant.Kind{tenant.ServerKind, tenant.PortKind}}
	portCreate   = create{"Port", faults.Network, "/ports", nil, []tenant.Kind{tenant.ServerKind, tenant.PortKind}}
	volumeCreate = create{"Volume", faults.Volume, "/volumes", []harness.MachineOption{harness.RootVolume(1)},
		[]tenant.Kind{tenant.ServerKind, tenant.PortKind, tenant.VolumeKind}}
)

func unconfirmedCreates() (stories []story) {
	for _, c := range []create{serverCreate, portCreate, volumeCreate} {
		stories = append(stories,
			story{name: c.name + "LandedBeforeTheUpgrade", play: c.landedBeforeTheUpgrade},
			story{name: c.name + "LandsAfterALookUp", play: c.landsAfterALookUp},
			story{name: c.name + "LandsOnceTheMachineIsReady", play: c.landsOnceTheMachineIsReady})
	}
	return stories
}

// loseAnswer creates a machine whose create gets a 504. The service then stays down, so that the
// released manager cannot find out what came of it.
func (c create) loseAnswer(r *run, lose func(instead faults.Action) faults.Action) (m *harness.Machine, outage *faults.ActiveRule) {
	timeOut, began := faults.GatewayError(http.StatusGatewayTimeout), make(chan *faults.ActiveRule, 1)
	r.Proxy.Add(faults.Rule{Service: c.service, Method: http.MethodPost, Path: c.path + "$", Times: 1,
		Do: lose(func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
			began <- r.Proxy.Add(faults.Rule{Service: c.service, Do: timeOut})
			return timeOut(ctx, forward)
		})})
	m = r.Machine("worker", c.options...).Says(api.CloudUnavailableReason, "504")
	r.stored(m, r.unconfirmedAnnotation)
	return m, <-began
}

func (c create) endsWithOneOfEach(r *run, m *harness.Machine) {
	r.T.Helper()
	m.Ready()
	r.holds(c.ends...)
	m.StaysReady().NeverLapsed()
	r.holds(c.ends...)
	inventory := r.Inventory()
	harness.Equal(r.Scenario, "the server, and the port's server",
		[]string{inventory.Servers[0].ID, inventory.Ports[0].DeviceID}, []string{m.InstanceID(), m.InstanceID()})
}

func (c create) landedBeforeTheUpgrade(r *run) {
	m, outage := c.loseAnswer(r, faults.LoseAnswer)

	r.upgrade()

	outage.Remove()
	c.endsWithOneOfEach(r, m)
	// Nothing stored rules out a server's create that names the port, so a manager may replace that to void it.
	if c.name == portCreate.name {
		return
	}
	creates := r.Proxy.Requests().Where(c.service, http.MethodPost, c.path+"$")
	harness.Equal(r.Scenario, "further creates", slices.DeleteFunc(creates, func(request faults.Request) bool { return request.Faulted }), nil)
}

func (c create) landsAfterALookUp(r *run) {
	var late faults.Held
	m, outage := c.loseAnswer(r, late.Hold)

	r.upgrade()

	r.Proxy.Add(faults.Rule{Service: c.service, Method: http.MethodGet, Path: c.path + "(/detail)?$", Do: faults.After(func() {
		if _, err := late.Release(r.Ctx); err != nil {
			r.T.Errorf("sending the late create: %v", err)
		}
	})})
	outage.Remove()
	c.endsWithOneOfEach(r, m)
	harness.Equal(r.Scenario, "creates that are still on their way", late.Len(), 0)
}

func (c create) landsOnceTheMachineIsReady(r *run) {
	var late faults.Held
	m, outage := c.loseAnswer(r, late.Hold)

	r.upgrade()

	outage.Remove()
	m.Ready()
	r.land(&late)
	c.endsWithOneOfEach(r, m)
}

// land sends the one create that was held back, and returns the cloud's status.
func (r *run) land(late *faults.Held) int {
	r.T.Helper()
	statuses, err := late.Release(r.Ctx)
	r.Must(err)
	return harness.Only(r.Scenario, "late creates", statuses)
}

func deletionAwaitsALateCreate(r *run) {
	var late faults.Held
	m, outage := portCreate.loseAnswer(r, late.Hold)
	m.Delete()
	r.Eventually("the OpenStackServer is being deleted", func() error { return harness.Differs(m.OpenStackServer().DeletionTimestamp != nil, true) })

	r.upgrade()

	outage.Remove()
	m.Says(api.DeletingReason)
	r.Consistently("the deletion waits", func() error { return m.IsSaying(api.DeletingReason) })
	harness.Equal(r.Scenario, "Neutron's answer to the late create", r.land(&late), http.StatusCreated)
	r.holds()
}
