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
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file says what is known of a control plane's way in. The rule in package owner decides what that allows.

// balancerID is "" while the OpenStackCluster's status names no load balancer.
func balancerID(cluster *infrav1.OpenStackCluster) string {
	return ptr.Deref(cluster.Status.APIServerLoadBalancer, infrav1.LoadBalancer{}).ID
}

// balancerEvidence judges the load balancer of a pool that has the right name. A cluster
// of this name in another management cluster gives its own the same names.
func (in ingress) balancerEvidence(ctx context.Context, id string) (owner.Evidence, error) {
	switch recorded := balancerID(in.openStackCluster); {
	case id == recorded:
		return owner.Evidence{Maker: owner.Ours}, nil
	case recorded != "":
		return owner.Evidence{Maker: owner.Another}, nil
	}
	balancer, err := in.cloud.LoadBalancer(ctx, id)
	if balancer == nil {
		return owner.Evidence{Maker: owner.Another}, err
	}
	return owner.Evidence{
		Maker:        owner.MakerOf(cloud.StampIn(balancer.Description), in.openStackCluster.Annotations[api.OwnerTokenAnnotation], false),
		OtherProject: cmp.Or(balancer.ProjectID, in.cloud.ProjectID) != in.cloud.ProjectID,
	}, nil
}

// memberEvidence judges a member, which bears no stamp. Its name shows the machine only
// in a pool that is known to be the cluster's. In any other it needs one of the machine's addresses too.
func (f memberFacts) memberEvidence(member cloud.Member) owner.Evidence {
	name, ofControlPlane := strings.CutPrefix(member.Name, f.pool.name+"-")
	var e owner.Evidence
	if ofControlPlane && (f.pool.proven || member.Address == f.address || hasAddress(f.machine, member.Address)) {
		e.Maker = owner.Stock
	}
	if ofControlPlane && slices.Contains(f.soundPeers, name) {
		e.UsedBy = "control plane " + name
	}
	return e
}

func hasAddress(machine *infrav1.OpenStackMachine, address string) bool {
	return slices.ContainsFunc(machine.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == address })
}

// addressEvidence judges the API floating IP while it is loose. An endpoint that names it is leave to use it, unless
// the cluster that it was made for still has it as its own endpoint, and is only between two control planes.
func (in ingress) addressEvidence(ctx context.Context, ip *cloud.FloatingIP) (owner.Evidence, *cause.Cause) {
	if ptr.Deref(in.openStackCluster.Spec.APIServerFloatingIP, "") == ip.Address {
		return owner.Evidence{Supplied: true}, nil
	}
	clusters := &infrav1.OpenStackClusterList{}
	if err := in.Client.List(ctx, clusters, client.UnsafeDisableDeepCopy); err != nil {
		return owner.Evidence{}, cause.OfKubernetes("list the OpenStackClusters", err)
	}
	for i := range clusters.Items {
		other := &clusters.Items[i]
		if other.UID == in.openStackCluster.UID || endpointAddress(other) != ip.Address {
			continue
		}
		likeStocks := ip.Description == names.GetDescription(stock.ResourceName(other.Namespace, kube.ClusterName(other)))
		token := other.Annotations[api.OwnerTokenAnnotation]
		maker := owner.MakerOf(cloud.StampIn(ip.Description), token, likeStocks)
		// A copy has the original's token, which is bound to the original's name.
		if maker == owner.Stock || maker == owner.Ours && owner.Bound(token, client.ObjectKeyFromObject(other).String()) {
			return owner.Evidence{UsedBy: "another cluster, as its API endpoint"}, nil
		}
	}
	return owner.Evidence{Supplied: true}, nil
}
