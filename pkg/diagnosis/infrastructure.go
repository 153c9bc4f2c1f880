package diagnosis

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Infrastructure returns what Candor says holds up an OpenStackCluster, which may be nil. It is nil if nothing does.
func Infrastructure(infra *infrav1.OpenStackCluster) *Finding {
	if infra == nil {
		return nil
	}
	all := infra.Status.Conditions
	ready, specific, reachable := find(all, api.ReadyCondition), find(all, api.ResourcesReadyCondition), find(all, api.CloudReachableCondition)
	switch {
	case ready == nil:
		return nil
	case notTrue(reachable) && ready.Status == corev1.ConditionTrue:
		f := reported(reachable, false)
		f.Level = Unobserved
		return f
	// After a rollback, stock rewrites Ready and leaves Candor's condition as it was.
	case notTrue(specific) && specific.Message == ready.Message:
		return reported(specific, false)
	}
	return nil
}

// infrastructureLead is the sentence with which a summary begins, or "" if the machines tell the same.
func infrastructureLead(f *Finding, machines []Machine) string {
	if f == nil || slices.ContainsFunc(machines, func(m Machine) bool { return m.Finding != nil && strings.HasSuffix(f.Message, m.Finding.Message) }) {
		return ""
	}
	state := "is not ready"
	if f.Level == Unobserved {
		state = "cannot be observed"
	}
	return "The cluster's infrastructure " + state + ": " + cause.Truncate(f.Message, api.MaxMessageBytes*2/3)
}
