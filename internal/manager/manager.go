// Package manager builds the process: flags, caches, webhooks and controllers.
package manager

import (
	"context"
	"errors"
	"fmt"
	"os"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	logsv1 "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/feature"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/metrics"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/webhooks"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubeconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/controllers/summary"
	"github.com/capo-candor/candor/internal/version"
	"github.com/capo-candor/candor/pkg/monitoring"
)

// leaseName is stock's, so that the two never work at once during a swap.
const leaseName = "controller-leader-election-capo"

// Run works until ctx ends or the lease is lost.
func Run(ctx context.Context, f *Flags) error {
	f.limitVerbosity()
	if err := errors.Join(f.validate(), logsv1.ValidateAndApply(f.logs, nil)); err != nil {
		return err
	}
	ctrl.SetLogger(klog.Background())
	defer klog.Flush()
	if f.caFile != "" {
		var err error
		if f.own.DefaultCA, err = os.ReadFile(f.caFile); err != nil {
			return fmt.Errorf("reading --ca-certs: %w", err)
		}
	}
	mgr, err := newManager(f)
	if err != nil {
		return err
	}
	metrics.RegisterAPIPrometheusMetrics()
	record.InitFromRecorder(controllers.UpstreamRecorder(mgr.GetEventRecorderFor("openstack-controller")))

	set, err := controllers.Setup(ctx, mgr, f.own)
	if err != nil {
		return err
	}
	summaries := &summary.Reconciler{Client: mgr.GetClient(), WatchFilter: f.own.WatchFilter, JoinGrace: f.own.NodeJoinGrace}
	serving := mgr.GetWebhookServer().StartedChecker()
	if err := errors.Join(
		set.AddInfrastructure(ctx),
		set.AddGuests(),
		summaries.SetupWithManager(ctx, mgr),
		monitoring.Register(ctx, mgr, f.own.WatchFilter, set.Fleet, set.Survey),
		setupMigrator(ctx, mgr, f.skippedMigrations),
		errors.Join(webhooks.RegisterAllWithManager(mgr)...),
		mgr.AddHealthzCheck("webhook", serving),
		mgr.AddReadyzCheck("webhook", serving),
	); err != nil {
		return fmt.Errorf("setting up the manager: %w", err)
	}
	if feature.Gates.Enabled(feature.AutoScaleFromZero) {
		if err := set.AddTemplates(); err != nil {
			return fmt.Errorf("setting up the OpenStackMachineTemplate controller: %w", err)
		}
	}
	ctrl.Log.Info("Starting", "version", version.String())
	return mgr.Start(ctx)
}

func newManager(f *Flags) (ctrl.Manager, error) {
	config, err := kubeconfig.GetConfigWithContext(os.Getenv("KUBECONTEXT"))
	if err != nil {
		return nil, fmt.Errorf("finding the management cluster: %w", err)
	}
	config.QPS, config.Burst = f.kubeQPS, f.kubeBurst
	tlsOptions, diagnostics, err := capiflags.GetManagerOptions(f.serving)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, ipamv1.AddToScheme,
		infrav1.AddToScheme, infrav1alpha1.AddToScheme, orcv1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}

	options := ctrl.Options{
		Scheme: scheme, Metrics: *diagnostics, HealthProbeBindAddress: f.healthAddress, PprofBindAddress: f.profilerAddress,
		WebhookServer:  webhook.NewServer(webhook.Options{Host: f.webhookHost, Port: f.webhookPort, CertDir: f.webhookCertDir, TLSOpts: tlsOptions}),
		Logger:         ctrl.Log.WithSink(quietEvents{ctrl.Log.GetSink()}),
		LeaderElection: f.leaderElect, LeaderElectionID: leaseName, LeaderElectionReleaseOnCancel: true,
		LeaseDuration: &f.leaseDuration, RenewDeadline: &f.renewDeadline, RetryPeriod: &f.leaseRetry,
		Cache:  cache.Options{SyncPeriod: &f.syncPeriod, DefaultTransform: slim},
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}},
	}
	options.Controller.UsePriorityQueue = ptr.To(feature.Gates.Enabled(feature.PriorityQueue))
	if f.namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{f.namespace: {}}
	}
	held, unfenced := &lease{clock: clock.RealClock{}, duration: f.leaseDuration}, rest.CopyConfig(config)
	if f.leaderElect {
		config.Wrap(held.fence)
		options.LeaderElectionResourceLockInterface, f.own.Fence = held, held
	}
	mgr, err := ctrl.NewManager(config, options)
	if err == nil {
		held.Interface, err = leaderelection.NewResourceLock(unfenced, mgr, leaderelection.Options{
			LeaderElection: f.leaderElect, LeaderElectionID: leaseName, LeaderElectionNamespace: f.leaseNamespace, RenewDeadline: f.renewDeadline,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("creating the manager: %w", err)
	}
	return mgr, nil
}

// slim keeps out of the cache what is never read from the numerous kinds. Of a
// Secret only the version matters, and kubectl copies its data into an annotation.
func slim(cached any) (any, error) {
	switch object := cached.(type) {
	case *metav1.PartialObjectMetadata:
		if object.Kind == "Secret" {
			object.ObjectMeta = metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion}
		}
	case *clusterv1.Machine, *infrav1.OpenStackMachine, *infrav1alpha1.OpenStackServer:
		object.(metav1.Object).SetManagedFields(nil)
	}
	return cached, nil
}
