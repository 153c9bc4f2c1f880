package cluster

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
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
)

func isBastion(server client.Object) bool { return kube.OwnerName(server, "OpenStackCluster") != "" }

// bastion returns the bastion's OpenStackServer, or nil if there is none.
func (s *subject) bastion(ctx context.Context) (*infrav1alpha1.OpenStackServer, error) {
	server, err := kube.Find[infrav1alpha1.OpenStackServer](ctx, s.Client, s.Key.Namespace, s.clusterName+"-bastion")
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
func (s *subject) portsOf(ctx context.Context, server *infrav1alpha1.OpenStackServer) (ids []string, err error) {
	ids, serverID := stock.PortIDs(server), instanceOf(server)
	if len(ids) > 0 || serverID == "" {
		return ids, nil
	}
	ports, err := s.Cloud.Resources(ctx, cloud.PortKind, url.Values{"device_id": {serverID}})
	for _, port := range ports {
		ids = append(ids, port.ID)
	}
	return ids, err
}

// bastionClient is upstream's client for a cluster. The only object that upstream creates and deletes is the bastion's OpenStackServer.
type bastionClient struct {
	*wrapper.Draft
	cluster *subject
}

// Create adds the finalizer, without which the API server would remove the object even as its server is being made.
// The empty record tells it from one for which stock may have asked the cloud already.
func (b bastionClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	controllerutil.AddFinalizer(object, infrav1alpha1.OpenStackServerFinalizer)
	kube.Annotate(object, map[string]string{api.OwnerTokenAnnotation: creates.NewToken(object.GetName()), api.CreatesAnnotation: creates.Record{}.String()})
	return b.Draft.Create(ctx, object, options...)
}

// Delete first releases the bastion's addresses, which upstream overlooks if the cluster's status lacks them.
func (b bastionClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	s := b.cluster
	if err := s.vetBastionEdit(ctx); err != nil {
		return err
	}
	if bastion := object.(*infrav1alpha1.OpenStackServer); bastion.DeletionTimestamp.IsZero() {
		ports, err := s.portsOf(ctx, bastion)
		if err == nil && len(ports) > 0 {
			err = s.ReleaseAddressesOn(ctx, ports...)
		}
		if err != nil {
			return s.StopAt(err)
		}
	}
	return b.Draft.Delete(ctx, object, options...)
}

// DeleteFloatingIP is the first step by which upstream replaces a bastion.
func (n clusterNetwork) DeleteFloatingIP(id string) error {
	if err := n.cluster.vetBastionEdit(n.ctx); err != nil {
		return err
	}
	return n.NetworkClient.DeleteFloatingIP(id)
}

// vetBastionEdit ends the reconcile if upstream is about to delete a bastion for one that the cloud would refuse.
func (s *subject) vetBastionEdit(ctx context.Context) error {
	if s.bastionVetted || s.Deleting() || !s.infra.Spec.Bastion.IsEnabled() {
		return nil
	}
	old, err := s.bastion(ctx)
	if old == nil || !old.DeletionTimestamp.IsZero() || instanceOf(old) == "" {
		return s.StopAt(err)
	}
	why := s.refusalOfBastion(ctx, old)
	switch {
	case why == nil:
		s.bastionVetted = true
		return nil
	case why.Inconclusive():
		return s.StopAt(why)
	}
	kept := cause.New(api.InfrastructureFailedReason, "The old bastion stays, because spec.bastion cannot be built. %s", why.Text())
	if why.Entry().Kind == cause.Problem {
		kept.Reason = why.Reason
	}
	return s.StopAt(kept.RetryIn(wrapper.MaxBackoff(s.Environment)))
}

func (s *subject) refusalOfBastion(ctx context.Context, old *infrav1alpha1.OpenStackServer) *cause.Cause {
	draft := s.draft()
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
	return resolve.Resolver{Cloud: s.Cloud, ImageRef: s.orcImageID, StopAtOutage: true}.Replacement(ctx, old, s.resourceName(), spec)
}

func (s *subject) orcImageID(ctx context.Context, name string) (string, *cause.Cause) {
	image, err := kube.Find[orcv1alpha1.Image](ctx, s.Live, s.Key.Namespace, name)
	if err != nil {
		return "", cause.OfKubernetes("read the ORC Image", err)
	}
	return resolve.ORCImageID(name, image)
}
