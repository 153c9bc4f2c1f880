package machine

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// ensureServer creates the OpenStackServer if there is none. It never changes one.
func (p *pass) ensureServer(ctx context.Context) *cause.Cause {
	create := p.server == nil
	if !create && controllerutil.ContainsFinalizer(p.machine, infrav1.MachineFinalizer) {
		return nil
	}
	if create {
		server, why := p.newServer()
		if why != nil {
			return why
		}
		p.server = server
	}
	err := p.Store.Patch(ctx, p.machine, func() { controllerutil.AddFinalizer(p.machine, infrav1.MachineFinalizer) })
	if err != nil || !create {
		return p.ExplainWrite("update the OpenStackMachine", err)
	}
	err = p.Client.Create(ctx, p.server)
	if apierrors.IsInvalid(err) {
		return cause.New(api.InvalidMachineSpecReason, "The OpenStackServer for this spec is refused: %s", cause.Clean(err.Error()))
	}
	return p.ExplainWrite("create the OpenStackServer", client.IgnoreAlreadyExists(err))
}

func (p *pass) newServer() (*infrav1alpha1.OpenStackServer, *cause.Cause) {
	if p.owner == nil {
		return nil, cause.New(api.WaitingForMachineReason, "Waiting for a Machine to own this OpenStackMachine")
	}
	if why := p.awaitInfrastructure(); why != nil {
		return nil, why
	}
	bootstrap := ptr.Deref(p.owner.Spec.Bootstrap.DataSecretName, "")
	if bootstrap == "" {
		return nil, cause.New(api.WaitingForBootstrapDataReason, "Waiting for the bootstrap provider to write the machine's bootstrap data")
	}
	spec, why := resolve.ServerSpec(&p.machine.Spec, p.openStackCluster,
		resolve.Placement{FailureDomain: p.owner.Spec.FailureDomain, BootstrapSecret: bootstrap, ControlPlane: p.controlPlane()})
	if why != nil {
		return nil, why
	}

	server := &infrav1alpha1.OpenStackServer{Spec: *spec}
	server.Namespace, server.Name = p.key.Namespace, p.key.Name
	server.OwnerReferences = []metav1.OwnerReference{{APIVersion: infrav1.SchemeGroupVersion.String(), Kind: "OpenStackMachine", Name: p.key.Name, UID: p.machine.UID}}
	server.Labels = map[string]string{clusterv1.ClusterNameLabel: p.clusterName()}
	if filter, filtered := p.machine.Labels[clusterv1.WatchLabel]; filtered {
		server.Labels[clusterv1.WatchLabel] = filter
	}
	// A machine that has had a server never gets another.
	if id := cmp.Or(kube.ProvidedID(p.machine), ptr.Deref(p.machine.Status.InstanceID, "")); id != "" {
		server.Annotations = map[string]string{api.InstanceIDAnnotation: id}
	}
	return server, nil
}

func (p *pass) awaitInfrastructure() *cause.Cause {
	switch {
	case p.cluster == nil:
		return cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for Cluster %q, which does not exist", p.clusterName())
	case p.openStackCluster == nil:
		return cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for the OpenStackCluster of Cluster %q, which does not exist", p.clusterName())
	case !p.openStackCluster.Status.Ready:
		return cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for OpenStackCluster %q to be ready", p.openStackCluster.Name)
	default:
		return nil
	}
}

// publishProviderID writes it once. As in stock, only the machine's own identityRef gives it a region.
func (p *pass) publishProviderID(ctx context.Context) *cause.Cause {
	if kube.ProvidedID(p.machine) != "" {
		return nil
	}
	// If a twin has taken the first server's place, status must not name the old one beside the new providerID.
	if stored := p.stored.Status.InstanceID; stored != nil && *stored != *p.server.Status.InstanceID {
		if why := p.ExplainWrite("update the OpenStackMachine's status", p.writeStatus(ctx)); why != nil {
			return why
		}
	}
	region := ptr.Deref(p.machine.Spec.IdentityRef, infrav1.OpenStackIdentityReference{}).Region
	return p.ExplainWrite("set the providerID", p.Store.Patch(ctx, p.machine, func() {
		p.machine.Spec.ProviderID = ptr.To(fmt.Sprintf("openstack://%s/%s", region, *p.server.Status.InstanceID))
	}))
}
