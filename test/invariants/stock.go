package invariants

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/tenant"
)

func serversUnfitForStock(h History) []Violation {
	found, failed := findings{invariant: StockCanTakeOver}, h.FailedBuilds()
	for _, life := range h.Servers.lives() {
		var previous infrav1alpha1.OpenStackServerStatus
		for _, v := range life {
			server := v.Object
			foreignFinalizers(&found, server, infrav1alpha1.OpenStackServerFinalizer)
			// An empty status is a new object's, or was dropped as a move drops it.
			if flaw := flawForStock(server, previous); flaw != "" && !reflect.ValueOf(server.Status).IsZero() {
				found.addf("OpenStackServer %s %s", server.Name, flaw)
			}
			if previous = server.Status; failed[ptr.Deref(previous.InstanceID, "")] {
				previous.InstanceID = nil
			}
		}
	}
	return found.list
}

func flawForStock(server *infrav1alpha1.OpenStackServer, previous infrav1alpha1.OpenStackServerStatus) string {
	status := server.Status
	inError := ptr.Deref(status.InstanceState, "") == infrav1.InstanceStateError
	incomplete := status.Resolved == nil || status.Resources == nil
	switch {
	case status.Ready && (status.InstanceID == nil || status.InstanceState == nil):
		return "was ready without instanceID or instanceState, which stock dereferences"
	case previous.InstanceID != nil && ptr.Deref(status.InstanceID, "") == "":
		return "lost its instanceID, which is stock's only guard against a second server"
	case previous.Ready && !ptr.Equal(status.InstanceID, previous.InstanceID):
		// Before that, a twin from a create whose answer was lost may take the place of a failed build.
		return "changed its instanceID after it had been ready"
	case inError && status.InstanceID == nil:
		return "was in ERROR without a server, and stock never retries that"
	case incomplete && (inError || slices.Contains(server.Finalizers, infrav1alpha1.OpenStackServerFinalizer)):
		return "lacked status.resolved or status.resources, so stock's deletion would panic or provision"
	case !incomplete && len(status.Resources.Ports) > len(status.Resolved.Ports):
		return "had more ports in status.resources than in status.resolved"
	}
	return ""
}

// misalignedPorts finds recorded ports that are not the ones resolved at the same index.
func misalignedPorts(e Evidence) []Violation {
	found := findings{invariant: StockCanTakeOver}
	for _, server := range e.Servers.Live() {
		resolved, resources := server.Status.Resolved, server.Status.Resources
		if resolved == nil || resources == nil {
			continue
		}
		for i := range min(len(resolved.Ports), len(resources.Ports)) {
			j := slices.IndexFunc(e.Resources, func(r tenant.Resource) bool { return r.ID == resources.Ports[i].ID })
			if j >= 0 && e.Resources[j].Name != resolved.Ports[i].Name {
				found.addf("OpenStackServer %s records %s for port %q", server.Name, e.Resources[j], resolved.Ports[i].Name)
			}
		}
	}
	return found.list
}

func machinesUnfitForStock(h History) []Violation {
	final := []string{api.InstanceDeletedReason, api.NoValidHostReason, api.InstanceStateErrorReason}
	found := findings{invariant: StockCanTakeOver}
	for _, life := range h.Machines.lives() {
		wasFailed := false
		for _, v := range life {
			machine := v.Object
			foreignFinalizers(&found, machine, infrav1.MachineFinalizer)
			reason, failed := conditions.GetReason(machine, api.ReadyCondition), machine.Status.FailureReason != nil
			if reason == api.InstanceDeletedReason && !failed {
				found.addf("OpenStackMachine %s lost its server without a failureReason, so stock could build another", machine.Name)
			}
			if failed && !wasFailed && !slices.Contains(final, reason) {
				found.addf("OpenStackMachine %s was marked failed for %q, and stock never retries that", machine.Name, reason)
			}
			wasFailed = failed
		}
	}
	return found.list
}

// foreignFinalizers lets a test hold an object with a finalizer under the reserved domain "test".
func foreignFinalizers(found *findings, object client.Object, stocks string) {
	for _, finalizer := range object.GetFinalizers() {
		if finalizer != stocks && !strings.Contains(finalizer, ".test/") {
			found.addf("%s had finalizer %s, which stock would never remove", object.GetName(), finalizer)
		}
	}
}
