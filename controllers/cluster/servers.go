package cluster

import (
	"cmp"
	"context"
	"slices"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// findServersCause returns what holds up the bastion, or the machines that wait for a pool.
func (s *subject) findServersCause(ctx context.Context) *cause.Cause {
	servers := &infrav1alpha1.OpenStackServerList{}
	kube.ListInCluster(ctx, s.Client, servers, s.infra)
	slices.SortFunc(servers.Items, func(a, b infrav1alpha1.OpenStackServer) int { return cmp.Compare(a.Name, b.Name) })
	for i := range servers.Items {
		if why := clusterWideCause(&servers.Items[i]); why != nil {
			return why
		}
	}
	return nil
}

// clusterWideCause returns a server's problem if that is one of the cluster's infrastructure.
func clusterWideCause(server *infrav1alpha1.OpenStackServer) *cause.Cause {
	why := report.CauseIn(server, api.ReadyCondition)
	switch {
	case why == nil || why.IsWait():
		return nil
	case isBastion(server):
		why.Message = cause.Truncate("The bastion is not ready. "+why.Message, api.MaxMessageBytes)
		return why
	case why.Reason == api.FloatingIPErrorReason && server.Spec.FloatingIPPoolRef != nil && server.Status.InstanceID == nil:
		return why
	default:
		return nil
	}
}
