//go:build release

package release

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func TestUpgradeAndRollback(t *testing.T) {
	testSwap(t, (*plane).upgradeTo)
}

func TestSwapOfTheImageAlone(t *testing.T) {
	testSwap(t, (*plane).setImage)
}

// testSwap keeps the healthy machines in a project of their own, so that any write to it is one too many.
// When it ends stock runs, and the scenarios have it delete every machine and check that nothing is left.
func testSwap(t *testing.T, swap func(*plane, provider)) {
	const missingImage = "flatcar-nope"
	pl := newPlane(t, stock, newCloud(t))
	healthy := pl.env.New(t, harness.Bastion(), harness.LoadBalancer())
	stuck := pl.env.New(t)

	stuck.Must(stuck.Project.SetQuota(stuck.Ctx, tenant.Instances, 0))
	overQuota, wrongImage := stuck.Machine("over-quota"), stuck.Machine("wrong-image", harness.Image(missingImage))
	running := []*harness.Machine{
		healthy.Machine("control-plane", harness.ControlPlane()),
		healthy.Machine("worker"),
		healthy.Machine("on-volume", harness.RootVolume(10)),
	}
	for _, machine := range running {
		machine.Ready()
	}
	stuck.Eventually("stock has given up on the machine over quota", func() error {
		server := &infrav1alpha1.OpenStackServer{ObjectMeta: stuck.Meta(overQuota.Name)}
		return errors.Join(stuck.Get(server), harness.Differs(string(ptr.Deref(server.Status.InstanceState, "")), "ERROR"))
	})
	before := resources(healthy)

	upgraded := pl.stopProvider()
	swap(pl, candor)
	overQuota.Says(api.QuotaExceededReason, "Quota exceeded")
	wrongImage.Says(api.ImageNotFoundReason, missingImage)
	stuck.Must(stuck.Project.SetQuota(stuck.Ctx, tenant.Instances, tenant.Unlimited))
	_, err := stuck.Project.UploadImage(stuck.Ctx, missingImage)
	stuck.Must(err)
	overQuota.Ready().NeverFailed()
	wrongImage.Ready().NeverFailed()
	awaitCandor(healthy)
	staysUntouched(healthy, upgraded)
	harness.Equal(healthy, "resources after the upgrade", resources(healthy), before)

	healthy.Machine("by-candor", harness.ControlPlane(), harness.RootVolume(10)).Ready()
	before = resources(healthy)
	leaveStuckMachines(pl.env.New(t))

	rolledBack := pl.stopProvider()
	swap(pl, stock)
	for _, s := range []*harness.Scenario{healthy, stuck} {
		awaitStock(s, rolledBack)
		staysUntouched(s, rolledBack)
		neverFlapped(s)
	}
	harness.Equal(healthy, "resources after the rollback", resources(healthy), before)
	if columns := pl.columns(healthy.Namespace); slices.Contains(columns, "REASON") {
		t.Errorf("after the rollback the columns are %v", columns)
	}
}

// leaveStuckMachines has Candor stop at each stage of a build, for stock to delete what there is.
func leaveStuckMachines(s *harness.Scenario) {
	s.T.Helper()
	wrongImage := s.Machine("wrong-image", harness.Image("flatcar-nope"))
	s.Machine("no-host", harness.Flavor(tenant.ImpossibleFlavor)).Says(api.NoValidHostReason).Failed()
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	s.Machine("over-quota", harness.RootVolume(10)).Says(api.QuotaExceededReason)
	wrongImage.Says(api.ImageNotFoundReason)
}

// resources lists what the provider made in the project, the bastion's server and floating IP included.
func resources(s *harness.Scenario) []string {
	var names []string
	for _, resource := range s.Inventory().Leftovers() {
		names = append(names, resource.String())
	}
	slices.Sort(names)
	return names
}

// awaitCandor waits until Candor has taken over each server. Before that, the absence of writes would prove nothing.
func awaitCandor(s *harness.Scenario) {
	s.T.Helper()
	s.Eventually("Candor has taken over", func() (err error) {
		history := s.History()
		for _, server := range history.Servers.Live() {
			err = errors.Join(err, harness.Differs(server.Annotations[api.InstanceIDAnnotation], ptr.Deref(server.Status.InstanceID, "an ID")))
		}
		for _, machine := range history.Machines.Live() {
			if !conditions.Has(machine, api.PausedCondition) {
				err = errors.Join(err, fmt.Errorf("%s has no %s condition", machine.Name, api.PausedCondition))
			}
		}
		return err
	})
}

func awaitStock(s *harness.Scenario, since time.Time) {
	s.T.Helper()
	s.Eventually("stock has looked at each server", func() error {
		for _, server := range s.History().Servers.Live() {
			if len(s.Proxy.Requests().Since(since).Where(faults.Compute, http.MethodGet, "/servers/"+*server.Status.InstanceID+"$")) == 0 {
				return fmt.Errorf("it has not asked for %s", server.Name)
			}
		}
		return nil
	})
}

func staysUntouched(s *harness.Scenario, since time.Time) {
	s.T.Helper()
	s.Consistently("the cloud sees no write", func() error {
		if writes := s.Proxy.Requests().Since(since).Writes(); len(writes) > 0 {
			return fmt.Errorf("it saw\n%s", writes)
		}
		return nil
	})
}

// neverFlapped goes through every write: what was ready once has been ready ever since.
func neverFlapped(s *harness.Scenario) {
	s.T.Helper()
	wasReady := map[string]bool{}
	observe := func(what string, ready bool) {
		s.T.Helper()
		if wasReady[what] && !ready {
			s.T.Errorf("%s was true, and then was not", what)
		}
		wasReady[what] = ready
	}
	history := s.History()
	for _, version := range history.Machines {
		machine := version.Object
		observe("Ready of OpenStackMachine "+machine.Name, conditions.IsTrue(machine, api.ReadyCondition))
		observe("status.ready of OpenStackMachine "+machine.Name, machine.Status.Ready)
	}
	for _, version := range history.Servers {
		observe("status.ready of OpenStackServer "+version.Object.Name, version.Object.Status.Ready)
	}
	for what, ready := range wasReady {
		if !ready {
			s.T.Errorf("%s is not true at the end", what)
		}
	}
}
