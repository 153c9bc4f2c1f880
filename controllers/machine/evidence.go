package machine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file says what is known of a control plane's way in. The rule in package ownership decides what that allows.

// balancerID is "" while the OpenStackCluster's status names no load balancer.
func balancerID(cluster *infrav1.OpenStackCluster) string {
	return ptr.Deref(cluster.Status.APIServerLoadBalancer, infrav1.LoadBalancer{}).ID
}

// balancerEvidence judges the load balancer of a pool that has the right name. A cluster
// of this name in another management cluster gives its own the same names.
func (in ingress) balancerEvidence(ctx context.Context, id string) (ownership.Evidence, error) {
	switch recorded := balancerID(in.openStackCluster); {
	case id == recorded:
		return ownership.Evidence{Maker: ownership.Ours}, nil
	case recorded != "":
		return ownership.Evidence{Maker: ownership.Another}, nil
	}
	balancer, err := in.cloud.LoadBalancer(ctx, id)
	if balancer == nil {
		return ownership.Evidence{Maker: ownership.Another}, err
	}
	return ownership.Evidence{
		Maker:        ownership.MakerOf(balancer.Stamp(), in.openStackCluster.Annotations[api.OwnerTokenAnnotation], false),
		OtherProject: cmp.Or(balancer.ProjectID, in.cloud.ProjectID) != in.cloud.ProjectID,
	}, nil
}

// memberEvidence judges a member, which bears no stamp. Its name shows the machine only
// in a pool that is known to be the cluster's. In any other it needs one of the machine's addresses too.
func (f memberFacts) memberEvidence(member cloud.Member) ownership.Evidence {
	name, ofControlPlane := strings.CutPrefix(member.Name, f.pool.name+"-")
	var e ownership.Evidence
	if ofControlPlane && (f.pool.proven || member.Address == f.address || hasAddress(f.knownAddresses, member.Address)) {
		e.Maker = ownership.Stock
	}
	if ofControlPlane && slices.Contains(f.soundPeers, name) {
		e.UsedBy = "control plane " + name
	}
	return e
}

func hasAddress(addresses []corev1.NodeAddress, address string) bool {
	return slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return a.Address == address })
}

// addressEvidence judges the API floating IP while it is loose. An endpoint that names it is leave to use it, unless
// the cluster that it was made for still has it as its own endpoint, and is only between two control planes.
func (in ingress) addressEvidence(ctx context.Context, ip *cloud.FloatingIP) (ownership.Evidence, *cause.Cause) {
	if ptr.Deref(in.openStackCluster.Spec.APIServerFloatingIP, "") == ip.Address {
		return ownership.Evidence{Supplied: true}, nil
	}
	clusters := &infrav1.OpenStackClusterList{}
	if err := in.Client.List(ctx, clusters, client.UnsafeDisableDeepCopy); err != nil {
		return ownership.Evidence{}, cause.OfKubernetes("list the OpenStackClusters", err)
	}
	for i := range clusters.Items {
		other := &clusters.Items[i]
		if other.UID == in.openStackCluster.UID || endpointAddress(other) != ip.Address {
			continue
		}
		likeStocks := ip.Description == names.GetDescription(stock.ResourceName(other.Namespace, kube.ClusterName(other)))
		token := other.Annotations[api.OwnerTokenAnnotation]
		maker := ownership.MakerOf(ip.Stamp(), token, likeStocks)
		// A copy has the original's token, which is bound to the original's name.
		if maker == ownership.Stock || maker == ownership.Ours && creates.TokenIsFor(token, client.ObjectKeyFromObject(other).String()) {
			return ownership.Evidence{UsedBy: "another cluster, as its API endpoint"}, nil
		}
	}
	return ownership.Evidence{Supplied: true}, nil
}
