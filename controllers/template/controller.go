// Package template writes into an OpenStackMachineTemplate's status what its machines have, so that the cluster-autoscaler can scale from zero.
package template

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/resolve"
)

// repeatAfter keeps a Warning from expiring. A template has no conditions, so that is all the record there is.
const repeatAfter = 10 * time.Minute

type controller struct {
	reconcile.Environment
	client     client.Client
	events     *report.EventRecorder
	images     *kube.ORCImages
	dependents kube.Dependents
	memories   kube.Memories[memory]
}

// memory spares requests and Events.
type memory struct {
	backoff pace.Backoff
	said    string
	saidAt  time.Time
}

// Setup adds the controller to a manager.
func Setup(mgr ctrl.Manager, env reconcile.Environment, concurrency int) error {
	c := &controller{Environment: env, client: mgr.GetClient(), events: report.NewEventRecorder(mgr.GetEventRecorderFor(diagnosis.TemplateEventSource))}
	ofCluster := handler.EnqueueRequestsFromMapFunc(c.templatesOf)
	built, err := ctrl.NewControllerManagedBy(mgr).
		For(&infrav1.OpenStackMachineTemplate{}).
		Watches(&clusterv1.Cluster{}, ofCluster, kube.On(clusterChanged)).
		WithOptions(ctrlcontroller.Options{MaxConcurrentReconciles: concurrency, RateLimiter: pace.ErrorLimiter(env.Timers.RetryMaxDelay)}).
		Build(c)
	c.images = kube.NewORCImages(mgr, built, &c.dependents)
	return err
}

func clusterChanged(before, after *clusterv1.Cluster) bool {
	return kube.PauseChanged(before, after) || kube.AnnotationsChanged(before, after, api.PCIAliasesAnnotation)
}

func (c *controller) templatesOf(ctx context.Context, cluster client.Object) (requests []ctrl.Request) {
	templates := &infrav1.OpenStackMachineTemplateList{}
	if err := c.client.List(ctx, templates, client.InNamespace(cluster.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the OpenStackMachineTemplates", "namespace", cluster.GetNamespace())
	}
	for i := range templates.Items {
		if template := &templates.Items[i]; kube.OwnerName(template, clusterv1.ClusterKind) == cluster.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(template)})
		}
	}
	return requests
}

// Reconcile implements controller-runtime's Reconciler.
func (c *controller) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	template, err := kube.Find[infrav1.OpenStackMachineTemplate](ctx, c.client, request.Namespace, request.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	if template == nil || !template.DeletionTimestamp.IsZero() || !kube.Watched(template, c.WatchFilter) {
		c.memories.Forget(request.NamespacedName)
		c.dependents.Forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	// No Cluster owns a ClusterClass's template, which may mean nothing before it is patched.
	cluster, infra, err := kube.FindClusters(ctx, c.client, template.Namespace, kube.OwnerName(template, clusterv1.ClusterKind))
	if err != nil || cluster == nil || annotations.IsPaused(cluster, template) {
		return ctrl.Result{}, err
	}
	if infra == nil {
		return ctrl.Result{RequeueAfter: c.Timers.RetryMaxDelay}, nil
	}

	found, why := c.lookUp(ctx, template, cluster, infra)
	if found != nil {
		if err := c.publish(ctx, template, found.status(template.Status)); err != nil {
			return kube.Outcome(err)
		}
	}
	c.announce(ctx, template, found, why)
	backoff := c.memories.Of(template).backoff.Next(why, c.Timers.RetryMaxDelay)
	if why == nil {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: timers.Sooner(backoff, repeatAfter)}, nil
}

// lookUp returns nil without a flavor. With one, it returns what it has found, whatever else is wrong.
func (c *controller) lookUp(ctx context.Context, template *infrav1.OpenStackMachineTemplate, cluster *clusterv1.Cluster, infra *infrav1.OpenStackCluster) (*node, *cause.Cause) {
	spec := &template.Spec.Template.Spec
	credentials, why := c.Identities.Credentials(ctx, template.Namespace, ptr.Deref(spec.IdentityRef, infra.Spec.IdentityRef), nil)
	if why != nil {
		return nil, why
	}
	connection, err := c.Pool.Connect(ctx, credentials)
	if err != nil {
		return nil, cause.Of(err)
	}
	resolver := resolve.Resolver{Cloud: connection, ImageRef: func(ctx context.Context, name string) (string, *cause.Cause) {
		return c.images.ID(ctx, client.ObjectKeyFromObject(template), name)
	}}

	flavor, why := resolver.WholeFlavor(ctx, spec.Flavor, spec.FlavorID)
	if why != nil {
		return nil, why
	}
	extraSpecs, err := connection.ExtraSpecs(ctx, flavor.ID)
	if err != nil && !cause.IsRefusal(err) {
		// An outage must not take the GPUs out of the status.
		return nil, cause.Of(err)
	}
	var specsProblem *cause.Cause
	if err != nil {
		specsProblem = cause.New(api.PolicyForbidsReason, "The flavor's extra specs, and so its GPUs, cannot be read: %s", cause.Words(err))
	}
	annotation, _ := resolve.Nearest(api.PCIAliasesAnnotation, template.Annotations, cluster.Annotations)
	aliases, aliasProblem := parseAliases(annotation)
	image, imageProblem := resolver.Image(ctx, spec.Image)
	found := &node{flavor: flavor, rootVolume: spec.RootVolume, image: image, devices: devicesIn(extraSpecs, aliases)}
	return found, cause.FirstProblem(imageProblem, aliasProblem, specsProblem)
}

// publish applies the status, which removes what Candor wrote before and no longer finds, and keeps what others have added.
func (c *controller) publish(ctx context.Context, template *infrav1.OpenStackMachineTemplate, status infrav1.OpenStackMachineTemplateStatus) error {
	applied, err := json.Marshal(map[string]any{"apiVersion": infrav1.SchemeGroupVersion.String(), "kind": "OpenStackMachineTemplate", "status": status})
	if err != nil {
		return err
	}
	return c.client.Status().Patch(ctx, template, client.RawPatch(types.ApplyPatchType, applied), client.FieldOwner("candor"), client.ForceOwnership)
}

// announce leaves the template's state in its latest Event, which is where the plugin reads it.
func (c *controller) announce(ctx context.Context, template *infrav1.OpenStackMachineTemplate, found *node, why *cause.Cause) {
	memory := c.memories.Of(template)
	switch {
	case why.Inconclusive() && len(template.Status.Capacity) > 0:
		// What was published holds.
	case why != nil && !why.IsWait():
		if memory.said != why.Message || time.Since(memory.saidAt) >= repeatAfter {
			c.events.Warn(ctx, template, why.Reason, "%s", why.Message)
			memory.said, memory.saidAt = why.Message, time.Now()
		}
	case found != nil:
		if message := found.String(); memory.said != message {
			c.events.Note(template, api.CapacityPublishedEvent, "%s", cause.Truncate(message, api.MaxMessageBytes))
			memory.said = message
		}
	}
}
