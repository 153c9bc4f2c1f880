package manager

import (
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	"sigs.k8s.io/cluster-api-provider-openstack/feature"
	"sigs.k8s.io/cluster-api/controllers/crdmigrator"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/capo-candor/candor/pkg/cloud"
)

// setupUpstream adds the controllers that Candor takes as they are. They share its connections.
func setupUpstream(ctx context.Context, mgr ctrl.Manager, f *Flags, scopes cloud.ScopeFactory) error {
	c, filter := mgr.GetClient(), f.own.WatchFilter
	workers := func(n int) controller.Options { return controller.Options{MaxConcurrentReconciles: n} }

	err := migrator(mgr, f.skippedMigrations).SetupWithManager(ctx, mgr, workers(1))
	if err != nil || !feature.Gates.Enabled(feature.AutoScaleFromZero) {
		return err
	}
	templates := &capo.OpenStackMachineTemplateReconciler{Client: c, ScopeFactory: scopes, WatchFilterValue: filter, Recorder: mgr.GetEventRecorderFor("openstackmachinetemplate-controller")}
	return templates.SetupWithManager(ctx, mgr, workers(f.templateConcurrency))
}

func migrator(mgr ctrl.Manager, skipped []string) *crdmigrator.CRDMigrator {
	m := &crdmigrator.CRDMigrator{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), Config: map[client.Object]crdmigrator.ByObjectConfig{}}
	for _, phase := range skipped {
		m.SkipCRDMigrationPhases = append(m.SkipCRDMigrationPhases, crdmigrator.Phase(phase))
	}
	// It reads past the cache, which lacks the managed fields that it cleans.
	for _, kind := range []client.Object{
		&infrav1.OpenStackCluster{}, &infrav1.OpenStackClusterTemplate{}, &infrav1.OpenStackMachine{}, &infrav1.OpenStackMachineTemplate{},
		&infrav1alpha1.OpenStackServer{}, &infrav1alpha1.OpenStackFloatingIPPool{}, &infrav1alpha1.OpenStackClusterIdentity{},
	} {
		m.Config[kind] = crdmigrator.ByObjectConfig{UseCache: false}
	}
	return m
}
