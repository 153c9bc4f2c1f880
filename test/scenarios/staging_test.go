package scenarios

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// creatable is a kind of resource whose create has no idempotency key.
type creatable struct {
	name    string
	service faults.Service
	path    string
}

var (
	aPort   = creatable{"Port", faults.Network, "/ports$"}
	aVolume = creatable{"Volume", faults.Volume, "/volumes$"}
	aServer = creatable{"Server", faults.Compute, "/servers$"}
)

// creates is a rule for every request for such a resource.
func (c creatable) creates(do faults.Action) faults.Rule {
	return faults.Rule{Service: c.service, Method: http.MethodPost, Path: c.path, Do: do}
}

// nthCreate is a rule for one such request, counted from 1.
func (c creatable) nthCreate(n int, do faults.Action) faults.Rule {
	rule := c.creates(do)
	rule.Skip, rule.Times = n-1, 1
	return rule
}

func (c creatable) requests(s *harness.Scenario) faults.Requests {
	return s.Proxy.Requests().Where(c.service, http.MethodPost, c.path)
}

func awaitHits(s *harness.Scenario, rule *faults.ActiveRule, hits int) {
	s.T.Helper()
	s.Eventually("the fault has been met", func() error {
		if got := rule.Hits(); got < hits {
			return fmt.Errorf("it was met %d times of %d", got, hits)
		}
		return nil
	})
}

// held counts the project's resources by kind.
type held map[tenant.Kind]int

// projectHolds waits until the machines have exactly these resources between them.
func projectHolds(s *harness.Scenario, want held) {
	s.T.Helper()
	s.Eventually("the project holds what it should", func() error {
		got := held{}
		for _, resource := range s.Inventory().Leftovers() {
			got[resource.Kind]++
		}
		return harness.Differs(got, want)
	})
}

// bootedFromVolumes is what so many machines with a root volume have.
func bootedFromVolumes(machines int) held {
	return held{tenant.ServerKind: machines, tenant.PortKind: machines, tenant.VolumeKind: machines}
}

// force removes an object past its finalizers, as an impatient operator does.
func force(s *harness.Scenario, objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Delete(object)
		s.Must(client.IgnoreNotFound(s.Client.Patch(s.Ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))))
		s.Gone(object)
	}
}

func annotate(s *harness.Scenario, object client.Object, key, value string) {
	s.T.Helper()
	s.Patch(object, func() {
		meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, key, value)
		object.SetAnnotations(meta.Annotations)
	})
}

// whilePaused makes changes that the controllers see all at once, as after a move or a restore.
func whilePaused(s *harness.Scenario, m *harness.Machine, change func()) {
	s.T.Helper()
	pause(s, m)
	change()
	s.SetPaused(false)
}

func pause(s *harness.Scenario, m *harness.Machine) {
	s.T.Helper()
	s.SetPaused(true)
	m.Has(api.PausedCondition, corev1.ConditionTrue, "").ServerHas(api.PausedCondition, corev1.ConditionTrue, "")
}

// neverLapsed fails the test if a machine's Ready has been anything but True since it first was.
func neverLapsed(s *harness.Scenario, m *harness.Machine) {
	s.T.Helper()
	wasReady := false
	for _, version := range s.History().Machines.Named(m.Name) {
		for _, c := range version.Object.Status.Conditions {
			if c.Type != api.ReadyCondition {
				continue
			}
			if wasReady && c.Status != corev1.ConditionTrue {
				s.T.Fatalf("%s stopped being ready: %s %s", m.Name, c.Reason, c.Message)
			}
			wasReady = c.Status == corev1.ConditionTrue
		}
	}
	m.Ready().NeverFailed()
}

// timesTold counts the Events about a machine that have a reason, with their repeats.
func timesTold(s *harness.Scenario, m *harness.Machine, reason string) (times int) {
	for _, event := range slices.DeleteFunc(s.Events(m.Name), func(e corev1.Event) bool { return e.Reason != reason }) {
		times += max(int(event.Count), 1)
	}
	return times
}

func keyPair(name string) harness.MachineOption {
	return harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.SSHKeyName = name })
}

func withPorts(ports ...infrav1.PortOpts) harness.MachineOption {
	return harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.Ports = ports })
}

func portOn(network tenant.Network) infrav1.PortOpts {
	return infrav1.PortOpts{Network: &infrav1.NetworkParam{ID: &network.ID}}
}

// act sends a server an action that takes no arguments.
func act(s *harness.Scenario, id, action string) {
	s.T.Helper()
	compute := s.Project.Compute
	response, err := compute.Post(s.Ctx, compute.ServiceURL("servers", id, "action"), map[string]*struct{}{action: nil}, nil, nil)
	s.Must(err)
	s.Must(response.Body.Close())
}

// strangersServer creates a server that is no machine's, on a port of its own.
func strangersServer(s *harness.Scenario, opts servers.CreateOpts) string {
	s.T.Helper()
	port, err := s.Project.CreatePort(s.Ctx, "stranger")
	s.Must(err)
	opts.FlavorRef, err = s.Project.FlavorID(s.Ctx, tenant.Flavor)
	s.Must(err)
	opts.Networks = []servers.Network{{Port: port}}
	server, err := servers.Create(s.Ctx, s.Project.Compute, opts, nil).Extract()
	s.Must(err)
	s.Project.Keep(server.ID)
	s.Eventually("the stranger's server runs", func() error {
		now, err := s.Project.Server(s.Ctx, server.ID)
		s.Must(err)
		return harness.Differs(now.Status, "ACTIVE")
	})
	return server.ID
}
