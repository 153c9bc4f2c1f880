package invariants_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capoerrors "sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/errors"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

const (
	password = "correct-horse-battery-staple"
	userData = "#cloud-config\nruncmd:\n- kubeadm join --token abcdef.0123456789abcdef --discovery-token-ca-cert-hash sha256:5e88\n"
)

type (
	machine = infrav1.OpenStackMachine
	server  = infrav1alpha1.OpenStackServer
)

// story is the evidence of one machine that was built and runs. Each step takes a second.
type story struct {
	invariants.Evidence
	now time.Time
}

func ready(status corev1.ConditionStatus, reason, message string) clusterv1beta1.Conditions {
	return clusterv1beta1.Conditions{{Type: api.ReadyCondition, Status: status, Reason: reason, Message: message}}
}

func running() *story {
	s := &story{}
	s.Secrets = []string{password, userData}
	s.Machines = invariants.Versions[*machine]{{Object: &machine{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}}}
	s.Servers = invariants.Versions[*server]{{Object: &server{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}}}
	s.machine(func(m *machine) { m.Finalizers = []string{infrav1.MachineFinalizer} })
	s.says(api.ProvisioningReason, "Creating the server.")
	s.server(func(o *server) {
		o.Finalizers = []string{infrav1alpha1.OpenStackServerFinalizer}
		o.Status.Resolved = &infrav1alpha1.ResolvedServerSpec{Ports: []infrav1.ResolvedPortSpec{{Name: "worker-0"}}}
		o.Status.Resources = &infrav1alpha1.ServerResources{Ports: []infrav1.PortStatus{{ID: "port-1"}}}
	})
	s.create("worker")
	s.server(func(o *server) {
		o.Status.Ready, o.Status.InstanceID, o.Status.InstanceState = true, ptr.To("vm-1"), &infrav1.InstanceStateActive
	})
	s.machine(func(m *machine) {
		m.Spec.ProviderID, m.Status.InstanceID = ptr.To("openstack:///vm-1"), ptr.To("vm-1")
		m.Status.Ready, m.Status.Conditions = true, ready(corev1.ConditionTrue, "", "")
	})
	s.holds(tenant.ServerKind, "vm-1", "worker")
	s.holds(tenant.PortKind, "port-1", "worker-0")
	return s
}

func (s *story) tick() time.Time {
	s.now = s.now.Add(time.Second)
	return s.now
}

func (s *story) machine(edit func(*machine)) {
	next := s.Machines[len(s.Machines)-1].Object.DeepCopy()
	edit(next)
	s.Machines = append(s.Machines, invariants.Version[*machine]{Object: next, Seen: s.tick()})
}

func (s *story) server(edit func(*server)) {
	next := s.Servers[len(s.Servers)-1].Object.DeepCopy()
	edit(next)
	s.Servers = append(s.Servers, invariants.Version[*server]{Object: next, Seen: s.tick()})
}

func (s *story) says(reason, message string) {
	s.machine(func(m *machine) { m.Status.Conditions = ready(corev1.ConditionFalse, reason, message) })
}

func (s *story) fails(reason string) {
	s.machine(func(m *machine) {
		m.Status.Conditions = ready(corev1.ConditionFalse, reason, "It went wrong.")
		m.Status.FailureReason = ptr.To(capoerrors.DeprecatedCAPIUpdateMachineError)
	})
}

func (s *story) create(name string) {
	s.Creates = append(s.Creates, invariants.Create{Name: name, Sent: s.tick()})
}

func (s *story) holds(kind tenant.Kind, id, name string) {
	s.Resources = append(s.Resources, tenant.Resource{Kind: kind, ID: id, Name: name})
}

func (s *story) warns(reason, message string) {
	s.Events = append(s.Events, invariants.Version[*corev1.Event]{
		Object: &corev1.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: message},
	})
}

func (s *story) dropStatus() {
	s.server(func(o *server) { o.Status = infrav1alpha1.OpenStackServerStatus{} })
}

func (s *story) removeServer() {
	s.server(func(*server) {})
	s.Servers[len(s.Servers)-1].Gone = true
}

func (s *story) deleted() {
	s.removeServer()
	s.machine(func(*machine) {})
	s.Machines[len(s.Machines)-1].Gone = true
	s.Resources = nil
}

type example struct {
	name   string
	happen func(*story)
	// breaks is empty where all must hold.
	breaks invariants.Invariant
}

func run(t *testing.T, check func(invariants.Evidence) []invariants.Violation, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			s := running()
			e.happen(s)
			found := check(s.Evidence)
			if others := invariants.Without(found, e.breaks); len(others) > 0 {
				t.Errorf("unexpected violations: %v", others)
			}
			if e.breaks != "" && len(found) == 0 {
				t.Errorf("%q was not found broken", e.breaks)
			}
			if text := fmt.Sprint(found); slices.ContainsFunc(s.Secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
				t.Errorf("a violation repeats a secret: %s", text)
			}
		})
	}
}

func TestExplained(t *testing.T) {
	says := func(reason, message string) func(*story) {
		return func(s *story) {
			s.says(reason, message)
			s.says(api.ProvisioningReason, "A later, good message hides nothing.")
		}
	}
	run(t, invariants.CheckRunning, []example{
		{"a running machine", func(*story) {}, ""},
		{"a good message", says(api.ImageNotFoundReason, `Image "a" matches no image in Glance.`), ""},
		{"silence", func(s *story) { s.machine(func(m *machine) { m.Status = infrav1.OpenStackMachineStatus{} }) }, invariants.Explained},
		{"True while not ready", func(s *story) { s.machine(func(m *machine) { m.Status.Ready = false }) }, invariants.Explained},
		{"conditions without Ready", func(s *story) {
			s.server(func(o *server) { o.Status.Conditions = clusterv1beta1.Conditions{{Type: api.PausedCondition}} })
		}, invariants.Explained},
		{"no reason", says("", "Waiting."), invariants.Explained},
		{"no message", says("Waiting", ""), invariants.Explained},
		{"a reason with a space", says("Not Found", "Waiting."), invariants.Explained},
		{"a long message", says("Waiting", strings.Repeat("x", api.MaxMessageBytes+1)), invariants.Explained},
		{"half a character", says("Waiting", "caf\xc3"), invariants.Explained},
		{"a pointer", says("Waiting", "State 0xc000a1b2c0 is unexpected."), invariants.Explained},
		{"JSON", says("Waiting", `{"forbidden": {"code": 403}}`), invariants.Explained},
		{"HTML", says("Waiting", "<html><h1>504</h1>"), invariants.Explained},
		{"a request ID", says("Waiting", "Failed (req-0a1b2c3d-0000)."), invariants.Explained},
	})
}

func TestOneServer(t *testing.T) {
	run(t, invariants.CheckRunning, []example{
		{"two servers", func(s *story) { s.holds(tenant.ServerKind, "vm-2", "worker") }, invariants.NoDuplicates},
		{"two ports", func(s *story) { s.holds(tenant.PortKind, "port-2", "worker-0") }, invariants.NoDuplicates},
		{"a trunk named as its port", func(s *story) { s.holds(tenant.TrunkKind, "trunk-1", "worker-0") }, ""},
		{"a second create", func(s *story) { s.create("worker") }, invariants.NeverRecreated},
		{"another machine's create", func(s *story) { s.create("other") }, ""},
		{"a create after the status was lost", func(s *story) { s.dropStatus(); s.create("worker") }, invariants.NeverRecreated},
		{"a create after the OpenStackServer went", func(s *story) { s.removeServer(); s.create("worker") }, invariants.NeverRecreated},
		{"a create for a successor of the same name", func(s *story) { s.deleted(); s.create("worker") }, ""},
		{"a new providerID", func(s *story) {
			s.machine(func(m *machine) { m.Spec.ProviderID = ptr.To("openstack://RegionOne/vm-1") })
		}, invariants.StableProviderID},
		{"a providerID of another server", func(s *story) {
			s.machine(func(m *machine) { m.Status.InstanceID = ptr.To("vm-2") })
		}, invariants.StableProviderID},
	})
}

func TestNothingLeft(t *testing.T) {
	leaves := func(reason, message string) func(*story) {
		return func(s *story) {
			s.deleted()
			s.holds(tenant.VolumeKind, "volume-1", "worker-root")
			s.warns(reason, message)
		}
	}
	run(t, invariants.CheckDeleted, []example{
		{"a clean deletion", (*story).deleted, ""},
		{"objects that stay", func(s *story) { s.Resources = nil }, invariants.NothingLeft},
		{"named by ID", leaves(api.LeftBehindEvent, "Left volume volume-1."), ""},
		{"named by name", leaves(api.LeftBehindEvent, `Left volume "worker-root" behind.`), ""},
		{"another is named", leaves(api.LeftBehindEvent, "Left volume-10 and worker-root-2."), invariants.NothingLeft},
		{"named by an earlier Warning", leaves(api.VolumeOverdueReason, "volume-1 is slow."), invariants.NothingLeft},
	})
}

func TestNoSecrets(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(userData))
	run(t, invariants.CheckRunning, []example{
		{"a password in the log", func(s *story) { s.Log = "login with " + password }, invariants.NoSecrets},
		{"user data in a status", func(s *story) { s.says("Refused", userData) }, invariants.NoSecrets},
		{"the start of encoded user data in an Event", func(s *story) { s.warns("Refused", encoded[:30]) }, invariants.NoSecrets},
		{"its middle in an annotation", func(s *story) {
			s.server(func(o *server) { o.Annotations = map[string]string{"a": encoded[50:100]} })
		}, invariants.NoSecrets},
		{"a panic", func(s *story) { s.Log = `E1225 "Observed a panic" controller="openstackserver"` }, invariants.NoPanics},
	})
}

func TestStockCanTakeOver(t *testing.T) {
	const broken = invariants.StockCanTakeOver
	writes := func(edit func(*infrav1alpha1.OpenStackServerStatus)) func(*story) {
		return func(s *story) { s.server(func(o *server) { edit(&o.Status) }) }
	}
	type status = infrav1alpha1.OpenStackServerStatus
	run(t, invariants.CheckRunning, []example{
		{"a dropped status", (*story).dropStatus, ""},
		{"ready without a state", writes(func(s *status) { s.InstanceState = nil }), broken},
		{"a cleared ID", writes(func(s *status) { s.Ready, s.InstanceID = false, nil }), broken},
		{"another ID once ready", writes(func(s *status) { s.InstanceID = ptr.To("vm-2") }), broken},
		{"another ID before it is ready", func(s *story) {
			writes(func(s *status) { s.Ready = false })(s)
			writes(func(s *status) { s.InstanceID = ptr.To("vm-2") })(s)
		}, ""},
		{"a real ERROR", writes(func(s *status) { s.InstanceState = &infrav1.InstanceStateError }), ""},
		{"ERROR without a server", func(s *story) {
			s.dropStatus()
			writes(func(s *status) {
				s.InstanceState, s.Resolved, s.Resources = &infrav1.InstanceStateError, &infrav1alpha1.ResolvedServerSpec{}, &infrav1alpha1.ServerResources{}
			})(s)
		}, broken},
		{"a finalizer without resources", writes(func(s *status) { s.Resources = nil }), broken},
		{"more ports than resolved", writes(func(s *status) { s.Resolved.Ports = nil }), broken},
		{"ports out of order", writes(func(s *status) { s.Resolved.Ports[0].Name = "worker-1" }), broken},
		{"a new finalizer", func(s *story) { s.machine(func(m *machine) { m.Finalizers = []string{"example.org/new"} }) }, broken},
		{"a vanished server that failed", func(s *story) { s.fails(api.InstanceDeletedReason) }, ""},
		{"a vanished server that did not", func(s *story) { s.says(api.InstanceDeletedReason, "It is gone.") }, broken},
		{"failed for quota", func(s *story) { s.fails(api.QuotaExceededReason) }, broken},
	})
}
