// Package scenarios tests the manager end to end, on the simulator or on a real cloud. Most scenarios are in its
// test files. The core ones are here, so that the tests of a release can run them against what is shipped.
package scenarios

import (
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// Core runs the core scenarios as parallel subtests. They finish after the calling test's body, so stop the bed in a
// Cleanup. The bed needs ORC's manager.
func Core(t *testing.T, env *harness.Env) {
	for _, scenario := range []struct {
		name    string
		run     func(*harness.Scenario)
		options []harness.Option
	}{
		{name: "ImageFilterMatchesNothing", run: imageFilterMatchesNothing},
		{name: "ImageIDIsUnknown", run: imageIDIsUnknown},
		{name: "ORCImageIsMissing", run: orcImageIsMissing},
		{name: "ORCImportFailed", run: orcImportFailed},
		{name: "NoValidHost", run: noValidHost},
		{name: "InstanceQuota", run: instanceQuota},
		{name: "FloatingIPRefused", run: floatingIPRefused, options: []harness.Option{harness.APIFloatingIP()}},
		{name: "ServerVanishes", run: serverVanishes},
		{name: "ServerVanishesDuringMove", run: serverVanishesDuringMove},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			scenario.run(env.New(t, scenario.options...))
		})
	}
}

// cannotCreate expects a cause on all three objects: under its own reason in Ready, and under stock's in InstanceReady.
func cannotCreate(m *harness.Machine, reason string, texts ...string) {
	m.Says(reason, texts...).
		Has(api.InstanceReadyCondition, corev1.ConditionFalse, api.InstanceCreateFailedReason, texts...).
		ServerHas(api.ReadyCondition, corev1.ConditionFalse, reason, texts...).
		ServerHas(api.InstanceReadyCondition, corev1.ConditionFalse, api.InstanceCreateFailedReason, texts...)
}

func serverCreates(s *harness.Scenario) faults.Requests {
	return s.Proxy.Requests().Where(faults.Compute, http.MethodPost, "/servers$")
}

func imageFilterMatchesNothing(s *harness.Scenario) {
	m := s.Machine("worker", harness.Image("flatcar-nope"))
	cannotCreate(m, api.ImageNotFoundReason, "flatcar-nope")

	_, err := s.Project.UploadImage(s.Ctx, "flatcar-nope")
	s.Must(err)
	m.Ready().NeverFailed()
}

func imageIDIsUnknown(s *harness.Scenario) {
	id := uuid.NewString()
	m := s.Machine("worker", harness.ImageID(id))
	cannotCreate(m, api.ImageNotFoundReason, id)

	_, err := s.Project.UploadImageAs(s.Ctx, images.CreateOpts{ID: id, Name: "late"})
	s.Must(err)
	m.Ready().NeverFailed()
}

func orcImageIsMissing(s *harness.Scenario) {
	m := s.Machine("worker", harness.ImageRef("flatcar-orc"))
	m.Says(api.ImageNotFoundReason, "flatcar-orc").
		ServerHas(api.ReadyCondition, corev1.ConditionFalse, api.ImageNotFoundReason, "flatcar-orc")

	s.Create(s.ImportedImage("flatcar-orc", orcv1.ImageImport{Filter: &orcv1.ImageFilter{Name: ptr.To[orcv1.OpenStackName](tenant.Image)}}))
	m.Ready().NeverFailed()
}

func orcImportFailed(s *harness.Scenario) {
	image := s.ImportedImage("flatcar-orc", orcv1.ImageImport{ID: ptr.To(uuid.NewString())})
	s.Create(image)
	m := s.Machine("worker", harness.ImageRef(image.Name))

	cannotCreate(m, api.ImageImportFailedReason, image.Name, s.ImportFailure(image))
	m.NeverFailed()
}

func noValidHost(s *harness.Scenario) {
	m := s.Machine("worker", harness.Flavor(tenant.ImpossibleFlavor))

	m.Says(api.NoValidHostReason, "ERROR", "No valid host").Failed().
		Has(api.InstanceReadyCondition, corev1.ConditionFalse, api.InstanceStateErrorReason, "No valid host")
	harness.Equal(s, "requests for a server", len(serverCreates(s)), 1)
}

func instanceQuota(s *harness.Scenario) {
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 0))
	m := s.Machine("worker")
	cannotCreate(m, api.QuotaExceededReason, "Quota exceeded for instances")

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	m.Ready().NeverFailed()
	s.HasEvent(m.Name, api.QuotaExceededReason, "Quota exceeded for instances")
	s.HasEvent(m.Name, api.RecoveredEvent)
}

func floatingIPRefused(s *harness.Scenario) {
	refusal := s.Proxy.Add(faults.Rule{
		Service: faults.Network, Method: http.MethodPut, Path: "/floatingips/[^/]+$",
		Do: faults.Answer(http.StatusForbidden, `{"NeutronError": {"type": "PolicyNotAuthorized", `+
			`"message": "rule:update_floatingip is disallowed by policy", "detail": ""}}`),
	})
	m := s.Machine("control-plane", harness.ControlPlane())
	m.Says(api.FloatingIPErrorReason, "disallowed by policy").
		Has(api.APIServerIngressReadyCondition, corev1.ConditionFalse, api.FloatingIPErrorReason)
	for _, version := range s.History().Machines {
		harness.Equal(s, "status.ready without ingress", version.Object.Status.Ready, false)
	}

	refusal.Remove()
	m.Ready().NeverFailed()
	inventory := s.Inventory()
	harness.Equal(s, "the port of the endpoint's address",
		harness.Only(s, "floating IPs", inventory.FloatingIPs).PortID, harness.Only(s, "ports", inventory.Ports).ID)
}

func serverVanishes(s *harness.Scenario) {
	m := s.Machine("worker").Ready()
	staysGone(s, m, func(id string) { s.Must(s.Project.DeleteServer(s.Ctx, id)) })
}

func serverVanishesDuringMove(s *harness.Scenario) {
	m := s.Machine("worker").Ready()
	staysGone(s, m, func(id string) {
		s.SetPaused(true)
		m.Has(api.PausedCondition, corev1.ConditionTrue, "").ServerHas(api.PausedCondition, corev1.ConditionTrue, "")
		s.Must(s.Project.DeleteServer(s.Ctx, id))
		m.DropStatus()
		s.SetPaused(false)
	})
}

func staysGone(s *harness.Scenario, m *harness.Machine, vanish func(id string)) {
	machine, server := m.OpenStackMachine(), m.OpenStackServer()
	vanish(m.InstanceID())

	m.Says(api.InstanceDeletedReason).Failed()
	s.Consistently("no second server is requested", func() error { return harness.Differs(len(serverCreates(s)), 1) })
	harness.Equal(s, "servers", len(s.Inventory().Servers), 0)
	harness.Equal(s, "the generation of the OpenStackMachine", m.OpenStackMachine().Generation, machine.Generation)
	harness.Equal(s, "the generation of the OpenStackServer", m.OpenStackServer().Generation, server.Generation)
}
