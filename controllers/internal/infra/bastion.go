package infra

import (
	"context"
	"net/url"
	"strings"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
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

// instanceOf returns the ID of the Nova server, or "" if there is none yet.
func instanceOf(server *infrav1alpha1.OpenStackServer) string {
	return ptr.Deref(server.Status.InstanceID, server.Annotations[api.InstanceIDAnnotation])
}

// portsOf asks Neutron only if the server's status is lost.
func (c *clusterPass) portsOf(ctx context.Context, server *infrav1alpha1.OpenStackServer) (ids []string, err error) {
	if resources := server.Status.Resources; resources != nil {
		for _, port := range resources.Ports {
			ids = append(ids, port.ID)
		}
	}
	serverID := instanceOf(server)
	if len(ids) > 0 || serverID == "" {
		return ids, nil
	}
	ports, err := c.cloud.Resources(ctx, cloud.PortKind, url.Values{"device_id": {serverID}})
	for _, port := range ports {
		ids = append(ids, port.ID)
	}
	return ids, err
}

// bastionClient is upstream's client for a cluster. The only object that upstream creates and deletes is the bastion's OpenStackServer.
type bastionClient struct {
	*draft
	cluster *clusterPass
}

// Create adds the finalizer, without which the API server would remove the object even as its server is being made.
// The empty record tells it from one for which stock may have asked the cloud already.
func (b bastionClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	controllerutil.AddFinalizer(object, infrav1alpha1.OpenStackServerFinalizer)
	kube.Annotate(object, map[string]string{api.OwnerTokenAnnotation: owner.NewToken(object.GetName()), api.CreatesAnnotation: attempt.Record{}.String()})
	return b.draft.Create(ctx, object, options...)
}

// Delete first releases the bastion's addresses, which upstream overlooks if the cluster's status lacks them.
func (b bastionClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	c := b.cluster
	if err := c.vetBastionEdit(ctx); err != nil {
		return err
	}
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

// DeleteFloatingIP is the first step by which upstream replaces a bastion.
func (n clusterNetwork) DeleteFloatingIP(id string) error {
	if err := n.cluster.vetBastionEdit(n.ctx); err != nil {
		return err
	}
	return n.addressClient.DeleteFloatingIP(id)
}

// vetBastionEdit ends the pass if upstream is about to delete a bastion for one that the cloud would refuse.
func (c *clusterPass) vetBastionEdit(ctx context.Context) error {
	if c.bastionVetted || c.deleting() || !c.infra.Spec.Bastion.IsEnabled() {
		return nil
	}
	old, err := c.bastion(ctx)
	if old == nil || !old.DeletionTimestamp.IsZero() || instanceOf(old) == "" {
		return c.stopAt(err)
	}
	why := c.refusalOfBastion(ctx, old)
	switch {
	case why == nil:
		c.bastionVetted = true
		return nil
	case why.Inconclusive():
		return c.stopAt(why)
	}
	kept := cause.New(api.InfrastructureFailedReason, "The old bastion stays, because spec.bastion cannot be built. %s", why.Text())
	if why.Entry().Kind == cause.Problem {
		kept.Reason = why.Reason
	}
	return c.stopAt(kept.RetryIn(c.options.RetryMaxDelay * 2 / 3))
}

func (c *clusterPass) refusalOfBastion(ctx context.Context, old *infrav1alpha1.OpenStackServer) *cause.Cause {
	draft := c.working()
	zone := ptr.Deref(draft.Spec.Bastion.AvailabilityZone, "")
	// An administrator may write zone:host, or :host.
	if name, _, _ := strings.Cut(zone, ":"); name != "" {
		if _, known := draft.Status.FailureDomains[name]; !known {
			return cause.New(api.AvailabilityZoneNotFoundReason, "Nova has no availability zone %q", name)
		}
	}
	machine := ptr.Deref(draft.Spec.Bastion.Spec, infrav1.OpenStackMachineSpec{})
	spec, why := resolve.ServerSpec(&machine, draft, resolve.Placement{FailureDomain: zone})
	if why != nil {
		return why
	}
	return resolve.Resolver{Cloud: c.cloud, ImageRef: c.orcImageID, StopAtOutage: true}.Replacement(ctx, old, c.resourceName(), spec)
}

func (c *clusterPass) orcImageID(ctx context.Context, name string) (string, *cause.Cause) {
	image, err := kube.Find[orcv1alpha1.Image](ctx, c.Store.Live, c.key.Namespace, name)
	if err != nil {
		return "", cause.OfKubernetes("read the ORC Image", err)
	}
	return resolve.ORCImageID(name, image)
}
