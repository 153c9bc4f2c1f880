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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
)

// firstReportWithin is how long a new OpenStackServer gets to say something before the machine says Provisioning. That spares most a write.
const firstReportWithin = 3 * time.Second

// ensureServer creates the OpenStackServer if there is none. It never changes one.
func (s *subject) ensureServer(ctx context.Context) *cause.Cause {
	if s.server != nil {
		return s.explainUpdate(s.Patch(ctx, s.AddFinalizer))
	}
	server, why := s.newServer()
	if why != nil {
		return why
	}
	err := s.Patch(ctx, func() {
		s.AddFinalizer()
		kube.Annotate(s.machine, map[string]string{api.OwnerTokenAnnotation: creates.TokenOf(server)})
	})
	if err != nil {
		return s.explainUpdate(err)
	}
	err = s.Client.Create(ctx, server)
	switch {
	case apierrors.IsInvalid(err):
		return cause.New(api.InvalidMachineSpecReason, "The OpenStackServer for this spec is refused: %s", cause.Clean(err.Error()))
	case client.IgnoreAlreadyExists(err) == nil:
		s.server = server
		return nil
	}
	return s.ExplainWrite("create the OpenStackServer", err)
}

// firstReportDueIn is not positive once the server has reported, or has had its time.
func (s *subject) firstReportDueIn() time.Duration {
	age := s.Clock.Since(cmp.Or(s.server.CreationTimestamp.Time, s.Clock.Now()))
	if len(s.server.Status.Conditions) > 0 || age < -firstReportWithin {
		return 0
	}
	return firstReportWithin - age
}

func (s *subject) newServer() (*infrav1alpha1.OpenStackServer, *cause.Cause) {
	if s.owner == nil {
		return nil, cause.AwaitingMachine()
	}
	if why := s.awaitInfrastructure(); why != nil {
		return nil, why
	}
	bootstrap := ptr.Deref(s.owner.Spec.Bootstrap.DataSecretName, "")
	if bootstrap == "" {
		return nil, cause.AwaitingBootstrapData()
	}
	spec, why := resolve.ServerSpec(&s.machine.Spec, s.openStackCluster,
		resolve.Placement{FailureDomain: s.owner.Spec.FailureDomain, BootstrapSecret: bootstrap, ControlPlane: s.controlPlane()})
	if why != nil {
		return nil, why
	}

	server := &infrav1alpha1.OpenStackServer{Spec: *spec}
	server.Namespace, server.Name = s.Key.Namespace, s.Key.Name
	server.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: infrav1.SchemeGroupVersion.String(),
		Kind:       "OpenStackMachine",
		Name:       s.Key.Name,
		UID:        s.machine.UID,
	}}
	server.Labels = map[string]string{clusterv1.ClusterNameLabel: s.clusterName()}
	if filter, filtered := s.machine.Labels[clusterv1.WatchLabel]; filtered {
		server.Labels[clusterv1.WatchLabel] = filter
	}
	server.Finalizers = []string{infrav1alpha1.OpenStackServerFinalizer}
	kube.Annotate(server, inheritance(s.machine))
	return server, nil
}

// inheritance is what a new OpenStackServer learns from its machine. One that has had a server never gets another.
func inheritance(machine *infrav1.OpenStackMachine) map[string]string {
	id, token := knownServerID(machine), creates.TokenOf(machine)
	switch {
	case id == "" && token == "":
		return map[string]string{api.OwnerTokenAnnotation: creates.NewToken(machine.Name), api.CreatesAnnotation: creates.Record{}.String()}
	case id == "" || token == "":
		return map[string]string{api.InstanceIDAnnotation: id, api.OwnerTokenAnnotation: token}
	}
	return map[string]string{
		api.InstanceIDAnnotation: id, api.OwnerTokenAnnotation: token,
		api.ProjectAnnotation: machine.Annotations[api.ProjectAnnotation], api.RegionAnnotation: machine.Annotations[api.RegionAnnotation],
	}
}

func knownServerID(machine *infrav1.OpenStackMachine) string {
	return cmp.Or(stock.ProvidedID(machine), ptr.Deref(machine.Status.InstanceID, ""))
}

func (s *subject) awaitInfrastructure() *cause.Cause {
	switch {
	case s.cluster == nil:
		return cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for Cluster %q, which does not exist", s.clusterName())
	case s.openStackCluster == nil:
		return cause.New(api.WaitingForClusterInfrastructureReason, "Waiting for the OpenStackCluster of Cluster %q, which does not exist", s.clusterName())
	case !s.openStackCluster.Status.Ready:
		return cause.AwaitingInfrastructure(s.openStackCluster.Name)
	default:
		return nil
	}
}

// storeOwnership copies to the machine what must outlive its OpenStackServer, and with publish the providerID.
// That is written once. As in stock, only the machine's own identityRef gives it a region.
func (s *subject) storeOwnership(ctx context.Context, publish bool) *cause.Cause {
	publish = publish && !hasServed(s.machine)
	if stored := s.machine.Status.InstanceID; publish && stored != nil && *stored != *s.server.Status.InstanceID {
		// A duplicate has taken the first server's place, and status must not name the old one beside the providerID.
		s.Recheck(kube.Again.RequeueAfter)
		return cause.Provisioning()
	}
	return s.explainUpdate(s.Patch(ctx, func() {
		if publish {
			region := ptr.Deref(s.machine.Spec.IdentityRef, infrav1.OpenStackIdentityReference{}).Region
			s.machine.Spec.ProviderID = ptr.To(fmt.Sprintf("openstack://%s/%s", region, *s.server.Status.InstanceID))
		}
		// A server that is on its way out may be that of an earlier machine of this name.
		if creates.TokenOf(s.server) == "" || !s.server.DeletionTimestamp.IsZero() {
			return
		}
		kube.Annotate(s.machine, map[string]string{api.OwnerTokenAnnotation: creates.TokenOf(s.server)})
		if location := cloud.LocationIn(s.server.Annotations); hasServed(s.machine) {
			kube.Annotate(s.machine, map[string]string{api.ProjectAnnotation: location.Project, api.RegionAnnotation: location.Region})
		}
	}))
}
