package machine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// firstReportWithin is how long a new OpenStackServer gets to say something before the machine says Provisioning. That spares most a write.
const firstReportWithin = 3 * time.Second

// ensureServer creates the OpenStackServer if there is none. It never changes one.
func (p *pass) ensureServer(ctx context.Context) *cause.Cause {
	addFinalizer := func() { controllerutil.AddFinalizer(p.machine, infrav1.MachineFinalizer) }
	if p.server != nil {
		return p.ExplainWrite("update the OpenStackMachine", p.Store.Patch(ctx, p.machine, addFinalizer))
	}
	server, why := p.newServer()
	if why != nil {
		return why
	}
	err := p.Store.Patch(ctx, p.machine, func() {
		addFinalizer()
		kube.Annotate(p.machine, map[string]string{api.OwnerTokenAnnotation: owner.Token(server)})
	})
	if err != nil {
		return p.ExplainWrite("update the OpenStackMachine", err)
	}
	err = p.Client.Create(ctx, server)
	switch {
	case apierrors.IsInvalid(err):
		return cause.New(api.InvalidMachineSpecReason, "The OpenStackServer for this spec is refused: %s", cause.Clean(err.Error()))
	case client.IgnoreAlreadyExists(err) == nil:
		p.server = server
		return nil
	}
	return p.ExplainWrite("create the OpenStackServer", err)
}

// firstReportDueIn is not positive once the server has reported, or has had its time.
func (p *pass) firstReportDueIn() time.Duration {
	age := p.Clock.Since(cmp.Or(p.server.CreationTimestamp.Time, p.Clock.Now()))
	if len(p.server.Status.Conditions) > 0 || age < -firstReportWithin {
		return 0
	}
	return firstReportWithin - age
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
	server.Finalizers = []string{infrav1alpha1.OpenStackServerFinalizer}
	kube.Annotate(server, inheritance(p.machine))
	return server, nil
}

// inheritance is what a new OpenStackServer learns from its machine. One that has had a server never gets another.
func inheritance(machine *infrav1.OpenStackMachine) map[string]string {
	id, token := knownServerID(machine), owner.Token(machine)
	switch {
	case id == "" && token == "":
		return map[string]string{api.OwnerTokenAnnotation: owner.NewToken(machine.Name), api.CreatesAnnotation: attempt.Record{}.String()}
	case id == "" || token == "":
		return map[string]string{api.InstanceIDAnnotation: id, api.OwnerTokenAnnotation: token}
	}
	return map[string]string{
		api.InstanceIDAnnotation: id, api.OwnerTokenAnnotation: token,
		api.ProjectAnnotation: machine.Annotations[api.ProjectAnnotation], api.RegionAnnotation: machine.Annotations[api.RegionAnnotation],
	}
}

func knownServerID(machine *infrav1.OpenStackMachine) string {
	return cmp.Or(kube.ProvidedID(machine), ptr.Deref(machine.Status.InstanceID, ""))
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

// storeOwnership copies to the machine what must outlive its OpenStackServer, and with publish the providerID.
// That is written once. As in stock, only the machine's own identityRef gives it a region.
func (p *pass) storeOwnership(ctx context.Context, publish bool) *cause.Cause {
	publish = publish && kube.ProvidedID(p.machine) == ""
	if stored := p.stored.Status.InstanceID; publish && stored != nil && *stored != *p.server.Status.InstanceID {
		// A duplicate has taken the first server's place, and status must not name the old one beside the providerID.
		p.Recheck(kube.Again.RequeueAfter)
		return report.Provisioning()
	}
	return p.ExplainWrite("update the OpenStackMachine", p.Store.Patch(ctx, p.machine, func() {
		if publish {
			region := ptr.Deref(p.machine.Spec.IdentityRef, infrav1.OpenStackIdentityReference{}).Region
			p.machine.Spec.ProviderID = ptr.To(fmt.Sprintf("openstack://%s/%s", region, *p.server.Status.InstanceID))
		}
		// A server that is on its way out may be that of an earlier machine of this name.
		if owner.Token(p.server) == "" || !p.server.DeletionTimestamp.IsZero() {
			return
		}
		kube.Annotate(p.machine, map[string]string{api.OwnerTokenAnnotation: owner.Token(p.server)})
		if home := access.HomeOf(p.server); kube.ProvidedID(p.machine) != "" {
			kube.Annotate(p.machine, map[string]string{api.ProjectAnnotation: home.Project, api.RegionAnnotation: home.Region})
		}
	}))
}
