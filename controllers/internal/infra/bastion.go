package infra

import (
	"context"
	"net/url"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func isBastion(server client.Object) bool { return kube.OwnerName(server, "OpenStackCluster") != "" }

// bastion returns the bastion's OpenStackServer, or nil if there is none.
func (c *clusterPass) bastion(ctx context.Context) (*infrav1alpha1.OpenStackServer, error) {
	server, err := kube.Find[infrav1alpha1.OpenStackServer](ctx, c.Client, c.key.Namespace, c.clusterName+"-bastion")
	if err != nil {
		return nil, cause.OfKubernetes("read the bastion's OpenStackServer", err)
	}
	return server, nil
}

// portsOf asks Neutron only if the server's status is lost.
func (c *clusterPass) portsOf(ctx context.Context, server *infrav1alpha1.OpenStackServer) (ids []string, err error) {
	if resources := server.Status.Resources; resources != nil {
		for _, port := range resources.Ports {
			ids = append(ids, port.ID)
		}
	}
	serverID := server.Annotations[api.InstanceIDAnnotation]
	if len(ids) > 0 || serverID == "" {
		return ids, nil
	}
	ports, err := c.cloud.Resources(ctx, cloud.PortKind, url.Values{"device_id": {serverID}})
	for _, port := range ports {
		ids = append(ids, port.ID)
	}
	return ids, err
}

// bastionClient is upstream's client for a cluster. The only object that upstream deletes is the bastion's OpenStackServer.
type bastionClient struct {
	*draft
	cluster *clusterPass
}

// Delete first releases the bastion's addresses, which upstream overlooks if the cluster's status lacks them.
func (b bastionClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	c := b.cluster
	if bastion := object.(*infrav1alpha1.OpenStackServer); bastion.DeletionTimestamp.IsZero() {
		ports, err := c.portsOf(ctx, bastion)
		if err == nil && len(ports) > 0 {
			err = c.releaseAddressesOn(ctx, ports...)
		}
		if err != nil {
			return c.stopAt(err)
		}
	}
	return b.draft.Delete(ctx, object, options...)
}
