package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Cluster is what is wrong above a cluster's machines. The zero value means nothing.
type Cluster struct {
	// Infrastructure is nil unless something holds up the OpenStackCluster.
	Infrastructure *Finding
	// Notices tell of drift, of credentials that run out, and of Cluster API's own verdict. The worst is first.
	Notices []*Finding
	// Recheck is as for a Machine.
	Recheck time.Time
}

// DiagnoseCluster takes nil for an object that is missing.
func DiagnoseCluster(cluster *clusterv1.Cluster, infra *infrav1.OpenStackCluster, machines []Machine, now time.Time, joinGrace time.Duration) Cluster {
	return Cluster{Infrastructure: Infrastructure(infra), Notices: Notices(infra)}.withVerdict(cluster, machines, now, joinGrace)
}

// DiagnoseCluster is the function of that name for an OpenStackCluster about which the cloud was asked.
func (a Answer) DiagnoseCluster(cluster *clusterv1.Cluster, machines []Machine, now time.Time, joinGrace time.Duration) Cluster {
	return Cluster{Infrastructure: a.Trouble, Notices: slices.Clone(a.Notices)}.withVerdict(cluster, machines, now, joinGrace)
}

// withVerdict adds Cluster API's own, unless the infrastructure explains that.
func (c Cluster) withVerdict(cluster *clusterv1.Cluster, machines []Machine, now time.Time, joinGrace time.Duration) Cluster {
	if c.Infrastructure == nil || c.Infrastructure.Level == Unobserved {
		var verdict *Finding
		if verdict, c.Recheck = clusterVerdict(cluster, machines, now, joinGrace); verdict != nil {
			c.Notices = append(c.Notices, verdict)
		}
	}
	slices.SortStableFunc(c.Notices, func(a, b *Finding) int { return cmp.Compare(a.Level, b.Level) })
	return c
}

// Notices returns those of an OpenStackCluster, which may be nil.
func Notices(infra *infrav1.OpenStackCluster) []*Finding {
	if infra == nil || !infra.DeletionTimestamp.IsZero() {
		return nil
	}
	return noticesIn(infra.Status.Conditions)
}

// Headline is that of the machines, unless that would be an all-clear while something else is wrong.
func (c Cluster) Headline(machines []Machine) string {
	switch {
	case slices.ContainsFunc(machines, func(m Machine) bool { return m.Finding != nil || len(m.Notices) > 0 }):
		return Headline(machines)
	case c.Infrastructure != nil && c.Infrastructure.Level != Unobserved && len(machines) == 0:
		return "Its infrastructure is not ready, and it has no machines."
	case c.Infrastructure != nil && c.Infrastructure.Level != Unobserved:
		return "Its infrastructure is not ready."
	case len(c.Notices) == 0:
		return Headline(machines)
	case c.Notices[0].Level == Drifted:
		return "The cluster's infrastructure differs from its spec."
	case c.Notices[0].Level == Expiring:
		return "The cluster's credentials expire soon."
	default:
		return "The cluster is not available."
	}
}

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
