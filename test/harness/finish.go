package harness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

// finish lifts the faults, checks the machines, deletes them as a user would, and checks what is left.
func (s *Scenario) finish() {
	if asksPlugin() {
		s.abandon()
		return
	}
	defer func() {
		if s.T.Failed() {
			s.T.Logf("%s", s.Report())
			s.abandon()
		}
	}()
	if s.T.Failed() {
		return
	}
	s.Proxy.RemoveRules()
	s.Proxy.SetLatency(0)
	s.CheckInvariants()

	s.deleteAll(&clusterv1.MachineDeploymentList{})
	s.deleteAll(&clusterv1.MachineList{})
	s.deleteAll(&infrav1.OpenStackMachineList{})
	// Deleting the cluster takes its load balancer along, and would hide a forgotten member.
	members := slices.DeleteFunc(s.Inventory().Leftovers(), func(r tenant.Resource) bool { return r.Kind != tenant.MemberKind })
	s.deleteAll(&clusterv1.ClusterList{})
	s.deleteAll(&infrav1alpha1.OpenStackServerList{})
	s.awaitNone(&ipamv1.IPAddressClaimList{})
	s.deleteAll(&infrav1alpha1.OpenStackFloatingIPPoolList{})
	s.deleteAll(&orcv1.ImageList{})

	s.check("after deletion", func(e invariants.Evidence) []invariants.Violation {
		// Stock leaves the endpoint's address of a cluster that has no control plane.
		e.Resources = slices.DeleteFunc(append(e.Resources, members...), func(r tenant.Resource) bool {
			return s.setup.host != nil || (s.Env.Stock && r.Kind == tenant.FloatingIPKind && r.Name == s.endpoint)
		})
		return invariants.CheckDeleted(e)
	})
}

// CheckInvariants waits until the invariants hold for the machines that exist. Every scenario ends with it.
func (s *Scenario) CheckInvariants() {
	s.T.Helper()
	s.check("before deletion", func(e invariants.Evidence) []invariants.Violation {
		if s.sharesProject {
			e.Resources = nil // Names repeat, and only the scenario knows whose each is.
		}
		return invariants.CheckRunning(e)
	})
}

func (s *Scenario) check(when string, judge func(invariants.Evidence) []invariants.Violation) {
	s.T.Helper()
	// Events, and the removal of a late duplicate, take a moment.
	err := poll(s.Patience/2, func() (err error) {
		for _, violation := range invariants.Without(judge(s.evidence()), s.waived...) {
			err = errors.Join(err, errors.New(violation.String()))
		}
		return err
	})
	if err != nil {
		s.T.Fatalf("invariants are broken %s:\n%v", when, err)
	}
}

func (s *Scenario) evidence() invariants.Evidence {
	s.T.Helper()
	e := invariants.Evidence{History: s.History(), Resources: s.Inventory().Leftovers()}
	for _, request := range s.Proxy.Requests().Where(faults.Compute, http.MethodPost, "/servers$") {
		e.Creates = append(e.Creates, invariants.Create{Name: request.Name, Sent: request.Time})
	}
	// A secret may be on any line, but a panic belongs to the scenario that its line names.
	var log strings.Builder
	for line := range strings.Lines(s.ManagerLog()) {
		if !strings.Contains(line, "Observed a panic") || strings.Contains(line, s.Namespace) {
			log.WriteString(line)
		}
	}
	e.Log = log.String()
	s.secretsMu.Lock()
	defer s.secretsMu.Unlock()
	e.Secrets = slices.Clone(s.secrets)
	return e
}

// ManagerLog returns all that the provider has logged on this bed, for every scenario, less what TraceFlag adds.
func (s *Scenario) ManagerLog() string {
	content, err := os.ReadFile(s.Env.Bed.Provider.LogPath())
	if !errors.Is(err, os.ErrNotExist) {
		s.Must(err)
	}
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(string(content))), onlyTraced), "")
}

// list returns the namespace's objects of a kind, which need not be installed.
func (s *Scenario) list(list client.ObjectList) (objects []client.Object, err error) {
	if err := s.Client.List(s.Ctx, list, client.InNamespace(s.Namespace)); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.DeepCopyObject().(client.Object); ok {
			objects = append(objects, object)
		}
		return nil
	})
	return objects, err
}

func (s *Scenario) deleteAll(list client.ObjectList) {
	objects, err := s.list(list)
	s.Must(err)
	if len(objects) > 0 {
		s.Delete(objects...)
		s.awaitNone(list)
	}
}

func (s *Scenario) awaitNone(list client.ObjectList) {
	s.Eventually(fmt.Sprintf("the scenario's %T is empty", list), func() error {
		objects, err := s.list(list)
		if len(objects) > 0 {
			return fmt.Errorf("%s is left, with finalizers %v", objects[0].GetName(), objects[0].GetFinalizers())
		}
		return err
	})
}

// abandon removes a failed scenario's objects by force, so that they do not keep the shared managers busy.
func (s *Scenario) abandon() {
	release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	for _, list := range []client.ObjectList{
		&clusterv1.MachineDeploymentList{}, &clusterv1.MachineSetList{}, &clusterv1.MachineList{}, &infrav1.OpenStackMachineList{},
		&clusterv1.ClusterList{}, &infrav1.OpenStackClusterList{}, &infrav1alpha1.OpenStackServerList{},
		&infrav1alpha1.OpenStackFloatingIPPoolList{}, &orcv1.ImageList{},
	} {
		// The test has failed already, and more errors would only bury the first.
		objects, _ := s.list(list)
		for _, object := range objects {
			_ = s.Client.Delete(s.Ctx, object)
			_ = s.Client.Patch(s.Ctx, object, release)
		}
	}
}
