package server

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

func (p *pass) gatherOwners(ctx context.Context) (err error) {
	if p.machine, err = kube.Find[infrav1.OpenStackMachine](ctx, p.Client, p.key.Namespace, kube.OwnerName(p.server, "OpenStackMachine")); err != nil {
		return err
	}
	if p.machine != nil && !slices.ContainsFunc(p.server.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == p.machine.UID }) {
		// The cache may still hold an earlier machine of this name, whose providerID is not ours.
		if p.machine, err = kube.Find[infrav1.OpenStackMachine](ctx, p.Store.Live, p.key.Namespace, p.machine.Name); err != nil {
			return err
		}
	}
	p.cluster, p.openStackCluster, err = kube.FindClusters(ctx, p.Client, p.key.Namespace, p.clusterName())
	return err
}

// clusterName is "" for a server that stands alone. Stock leaves the label empty if the OpenStackCluster has none.
func (p *pass) clusterName() string {
	if name := kube.ClusterName(p.server); name != "" || p.machine == nil {
		return name
	}
	return kube.ClusterName(p.machine)
}

// awaitCluster holds back a server that is restored ahead of its Cluster, since that may turn out to be paused.
func (p *pass) awaitCluster() *cause.Cause {
	if p.cluster == nil && p.clusterName() != "" {
		return cause.New(api.WaitingForClusterInfrastructureReason, "Cluster %q does not exist", p.clusterName())
	}
	return nil
}

// watched goes by the nearest owner, since stock puts no watch label on an OpenStackServer.
func (p *pass) watched() bool {
	var decisive client.Object = p.server
	_, labelled := p.server.Labels[clusterv1.WatchLabel]
	switch {
	case p.machine != nil:
		decisive = p.machine
	case labelled:
	case p.openStackCluster != nil:
		decisive = p.openStackCluster
	case p.cluster != nil:
		decisive = p.cluster
	default:
		return true
	}
	return kube.Watched(decisive, p.options.WatchFilter)
}

func (p *pass) pause() report.Pause {
	if p.machine != nil {
		return report.PauseOf(p.cluster, p.server, p.machine)
	}
	return report.PauseOf(p.cluster, p.server)
}

func (p *pass) abandoned() bool {
	return kube.Abandoned(p.server) || p.machine != nil && kube.Abandoned(p.machine)
}
