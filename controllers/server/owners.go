package server

import (
	"context"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

func init() {
	answers((*subject).readOptIn)
}

// owners are the objects above an OpenStackServer. Each may be nil.
type owners struct {
	machine          *infrav1.OpenStackMachine
	cluster          *clusterv1.Cluster
	openStackCluster *infrav1.OpenStackCluster
	// clusterName is "" for a server that stands alone.
	clusterName string
}

func findOwners(ctx context.Context, tools *reconcile.Tools, server *infrav1alpha1.OpenStackServer) (o owners, err error) {
	machineName := kube.OwnerName(server, "OpenStackMachine")
	if o.machine, err = kube.Find[infrav1.OpenStackMachine](ctx, tools.Client, server.Namespace, machineName); err != nil {
		return o, err
	}
	isMachine := func(ref metav1.OwnerReference) bool { return ref.UID == o.machine.UID }
	if o.machine != nil && !slices.ContainsFunc(server.OwnerReferences, isMachine) {
		// The cache may still hold an earlier machine of this name, whose providerID is not ours.
		if o.machine, err = kube.Find[infrav1.OpenStackMachine](ctx, tools.Live, server.Namespace, machineName); err != nil {
			return o, err
		}
	}
	o.clusterName = kube.ClusterName(server)
	if o.clusterName == "" && o.machine != nil {
		// Stock leaves the label empty if the OpenStackCluster has none.
		o.clusterName = kube.ClusterName(o.machine)
	}
	o.cluster, o.openStackCluster, err = kube.FindClusters(ctx, tools.Client, server.Namespace, o.clusterName)
	return o, err
}

// watched goes by the nearest owner, since stock puts no watch label on an OpenStackServer.
func (o owners) watched(server *infrav1alpha1.OpenStackServer, filter string) bool {
	_, labelled := server.Labels[clusterv1.WatchLabel]
	switch {
	case o.machine != nil:
		return kube.Watched(o.machine, filter)
	case labelled:
		return kube.Watched(server, filter)
	case o.openStackCluster != nil:
		return kube.Watched(o.openStackCluster, filter)
	case o.cluster != nil:
		return kube.Watched(o.cluster, filter)
	default:
		return true
	}
}

func (o owners) machineIsBeingMoved() bool { return o.machine != nil && kube.BeingMoved(o.machine) }

func (o owners) pause(server *infrav1alpha1.OpenStackServer) report.Pause {
	if o.machine != nil {
		return report.PauseOf(o.cluster, server, o.machine)
	}
	return report.PauseOf(o.cluster, server)
}

// identity is the owner's present one, since the server's own cannot be changed when a Secret is retired.
func (o owners) identity(server *infrav1alpha1.OpenStackServer) infrav1.OpenStackIdentityReference {
	switch {
	case o.machine != nil && o.machine.Spec.IdentityRef != nil:
		return *o.machine.Spec.IdentityRef
	case o.openStackCluster != nil && (o.machine != nil || kube.OwnerName(server, "OpenStackCluster") != ""):
		return o.openStackCluster.Spec.IdentityRef
	default:
		return server.Spec.IdentityRef
	}
}

// setting takes an annotation from the nearest object that has it. kube.SettingsChanged must know it.
func (s *subject) setting(ctx context.Context, annotation string) (value string, isSet bool) {
	sources := []map[string]string{s.server.Annotations}
	if machine := s.owners.machine; machine != nil {
		sources = append(sources, machine.Annotations)
		templateName := machine.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
		// The cache holds the templates, so the only error is that this one is gone.
		if template, _ := kube.Find[infrav1.OpenStackMachineTemplate](ctx, s.Client, s.Key.Namespace, templateName); template != nil {
			sources = append(sources, template.Annotations)
		}
	}
	if s.owners.cluster != nil {
		sources = append(sources, s.owners.cluster.Annotations)
	}
	return resolve.Nearest(annotation, sources...)
}

func (s *subject) readOptIn(ctx context.Context, _ plan.ReadOptIn) (plan.OptIn, error) {
	value, isSet := s.setting(ctx, api.RetryFailedBuildsAnnotation)
	if !isSet {
		return plan.OptIn{Yes: s.controller.retryFailedBuilds}, nil
	}
	yes, err := strconv.ParseBool(value)
	if err != nil {
		return plan.OptIn{Invalid: strconv.Quote(cause.Truncate(value, 32))}, nil
	}
	return plan.OptIn{Yes: yes}, nil
}
