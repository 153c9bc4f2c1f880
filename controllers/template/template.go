// Package template reconciles OpenStackMachineTemplates. It is upstream's controller, unchanged but for Candor's connections.
package template

import (
	"context"

	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Setup adds the controller to a manager.
func Setup(ctx context.Context, mgr ctrl.Manager, env reconcile.Environment, concurrency int) error {
	templates := &capo.OpenStackMachineTemplateReconciler{
		Client:           mgr.GetClient(),
		ScopeFactory:     cloud.ScopeFactory{Identities: env.Identities, Pool: env.Pool},
		WatchFilterValue: env.WatchFilter,
		Recorder:         mgr.GetEventRecorderFor("openstackmachinetemplate-controller"),
	}
	return templates.SetupWithManager(ctx, mgr, controller.Options{MaxConcurrentReconciles: concurrency})
}
