package manager

import (
	"context"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/controllers/crdmigrator"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

// setupMigrator adds Cluster API's controller that moves stored objects to the current version of their CRD, as stock does.
func setupMigrator(ctx context.Context, mgr ctrl.Manager, skipped []string) error {
	return migrator(mgr, skipped).SetupWithManager(ctx, mgr, controller.Options{MaxConcurrentReconciles: 1})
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
