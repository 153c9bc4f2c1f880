package invariants

import (
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/tenant"
)

func duplicates(e Evidence) []Violation {
	found := findings{invariant: NoDuplicates}
	first := map[tenant.Resource]string{}
	for _, r := range e.Resources {
		key := tenant.Resource{Kind: r.Kind, Name: r.Name}
		if other, taken := first[key]; taken && r.Name != "" {
			found.addf("%s has the name of %s", r, other)
		}
		first[key] = r.ID
	}
	return found.list
}

func recreations(e Evidence) []Violation {
	failed := e.FailedBuilds()
	counts := func(id string) bool { return id != "" && !failed[id] }
	return slices.Concat(
		createsAfterID(e.Creates, e.Machines, func(m *infrav1.OpenStackMachine) bool {
			return m.Spec.ProviderID != nil || counts(ptr.Deref(m.Status.InstanceID, ""))
		}),
		createsAfterID(e.Creates, e.Servers, func(s *infrav1alpha1.OpenStackServer) bool {
			return counts(ptr.Deref(s.Status.InstanceID, "")) || counts(s.Annotations[api.InstanceIDAnnotation])
		}))
}

// FailedBuilds returns the IDs of the servers that were in ERROR without ever being ready, and were said to be built again.
func (h History) FailedBuilds() map[string]bool {
	failed := map[string]bool{}
	for _, v := range h.Servers {
		status, ready := v.Object.Status, conditions.Get(v.Object, api.ReadyCondition)
		inError := ptr.Deref(status.InstanceState, "") == infrav1.InstanceStateError && status.InstanceID != nil && !status.Ready
		repeated := ready != nil && ready.Severity == clusterv1beta1.ConditionSeverityWarning || v.Object.Annotations[api.FailedBuildAnnotation] != ""
		if inError && repeated {
			failed[*status.InstanceID] = true
		}
	}
	return failed
}

// createsAfterID goes by when a request was sent. One that was sent before and lands later makes a duplicate instead.
func createsAfterID[T client.Object](creates []Create, versions Versions[T], hasID func(T) bool) []Violation {
	found := findings{invariant: NeverRecreated}
	for _, life := range versions.lives() {
		i := slices.IndexFunc(life, func(v Version[T]) bool { return hasID(v.Object) })
		if i < 0 {
			continue
		}
		known, last := life[i], life[len(life)-1]
		for _, create := range creates {
			if create.Name == known.Object.GetName() && create.Sent.After(known.Seen) && (!last.Gone || create.Sent.Before(last.Seen)) {
				found.addf("a server was requested for %s after it had one", create.Name)
			}
		}
	}
	return found.list
}

func changedProviderIDs(h History) []Violation {
	found := findings{invariant: StableProviderID}
	for _, life := range h.Machines.lives() {
		var first string
		for _, v := range life {
			id := ptr.Deref(v.Object.Spec.ProviderID, "")
			if first == "" {
				first = id
			}
			if id != first {
				found.addf("OpenStackMachine %s went from %q to %q", v.Object.Name, first, id)
			}
			if instance := v.Object.Status.InstanceID; instance != nil && id != "" && !strings.HasSuffix(id, "/"+*instance) {
				found.addf("OpenStackMachine %s has providerID %q and instance %s", v.Object.Name, id, *instance)
			}
		}
	}
	return found.list
}

func leftovers(e Evidence) []Violation {
	named := map[string]bool{}
	for _, v := range e.Events {
		if v.Object.Type == corev1.EventTypeWarning && v.Object.Reason == api.LeftBehindEvent {
			for _, word := range strings.FieldsFunc(v.Object.Message, separates) {
				named[strings.TrimRight(word, ".")] = true
			}
		}
	}
	found := findings{invariant: NothingLeft}
	for _, r := range e.Resources {
		if !named[r.ID] && !named[r.Name] {
			found.addf("%s is left, and no %s Warning names it", r, api.LeftBehindEvent)
		}
	}
	for _, machine := range e.Machines.Live() {
		found.addf("OpenStackMachine %s is left", machine.Name)
	}
	for _, server := range e.Servers.Live() {
		found.addf("OpenStackServer %s is left", server.Name)
	}
	return found.list
}

func separates(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.", r)
}
